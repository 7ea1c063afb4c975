"""A draft as rows of blocks, with what the cache makes of it, for lessons and the sandbox."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from ctxview.learn.draft import Draft, Piece
from ctxview.learn.outcome import Fate, Held, Outcome
from ctxview.learn.props import opening_of
from ctxview.model.models import table_id
from ctxview.model.words import duration, excerpt
from ctxview.render import breakpoints, money, timeline, verdict
from ctxview.render.figures import amount, counted, short_model
from ctxview.render.palette import BAD, FAINT, GOOD, WARN, WRITTEN
from ctxview.render.text import cell, visible
from ctxview.replay.totals import add_up

_ROLE, _MOST_NAME, _TOKENS, _FATE, _MARK = 9, 22, 7, 12, 7  # Columns.
_MOST_LATER = 2
_SOON = 60  # Seconds.


def settings(draft: Draft) -> Text:
    facts = [short_model(table_id(draft.model))]
    facts += [f"tool_choice {visible(draft.tool_choice)}"] * (draft.tool_choice != "auto")
    facts += [f"automatic caching {visible(draft.automatic)}"] if draft.automatic else []
    return Text("  ".join(facts + ["keep-alives"] * draft.keep_alive))


def bar(outcome: Outcome, index: int, width: int, is_told: bool) -> Text:
    """Until it is told what is read, the bar shows the regions."""
    view = outcome.view(index)
    if not is_told:
        return breakpoints.bar(view, None, width)
    return breakpoints.bar(
        view, None, width, lambda item: timeline.PARTS[outcome.billing(index, item.position)]
    )


class BlockRows:
    """The draft's pieces, and then the last of those that a lesson's later turns add."""

    def __init__(self, draft: Draft, outcome: Outcome, index: int, is_told: bool, is_labelled: bool) -> None:
        own = {piece.name for piece in draft.pieces}
        later = [piece for piece in outcome.sent[index].draft.in_use if piece.name not in own]
        self._own, self._later, self._fates = len(own), len(later), outcome.fates(index)
        self._pieces = [*draft.pieces, *[None] * (len(later) > _MOST_LATER), *later[-_MOST_LATER:]]
        self._turn = outcome.analysis.replay.turn(index)
        self._is_told, self._is_labelled = is_told, is_labelled
        named = (piece for piece in self._pieces if piece)
        self._name_width = min(max(len(_name(piece)) for piece in named), _MOST_NAME) + 1

    def __len__(self) -> int:
        return len(self._pieces)

    def row(self, index: int, width: int) -> Text:
        piece = self._pieces[index]
        if piece is None:
            return Text(f"⋮ {counted(self._later - _MOST_LATER, 'more block')}, added by later turns", FAINT)
        is_own = index < self._own
        fate = None if piece.left_out else self._fates.get(piece.name)
        roles = {part.role.removesuffix("s") for part in piece.parts}
        room = width - _ROLE - self._name_width - _TOKENS - _FATE - _MARK - 3
        differs = Text("✗ differs ", f"bold {BAD}") if fate and fate.differs and self._shows_cause else Text()
        line = Text.assemble(
            cell(roles.pop() if len(roles) == 1 else "turns", _ROLE + 1, FAINT),
            cell(_name(piece), self._name_width, "strike" if piece.left_out else "bold" if is_own else FAINT),
            f"{amount(fate.tokens) if fate and fate.billings else '':>{_TOKENS}} ",
            cell(self._billing(piece, fate), _FATE),
            cell(self._mark(piece, fate), _MARK + 1),
            cell(Text.assemble(differs, (visible(excerpt(opening_of(piece), max(room, 1))), FAINT)), room),
        )
        if piece.left_out:
            line.stylize(FAINT)
        return line

    @property
    def _shows_cause(self) -> bool:
        return self._is_labelled and self._turn.waste is not None and self._turn.waste.at_divergence

    def _billing(self, piece: Piece, fate: Fate | None) -> Text:
        if fate is None or not fate.billings:
            return Text("left out" if fate is None else "deferred" if piece.is_deferred else "dropped", FAINT)
        if not self._is_told:
            return Text()
        if self._turn.refused:
            return Text("refused", BAD)
        look = timeline.PARTS[fate.billings[0]]
        return Text(f"{look.glyph} {'part ' * (len(fate.billings) > 1)}{fate.billings[0]}", look.colour)

    def _mark(self, piece: Piece, fate: Fate | None) -> Text:
        if fate and fate.mark is not None:
            return Text(f"{breakpoints.number(fate.mark)} {visible(piece.ttl or 'auto')}", "bold")
        return (
            Text(f"{'[↓]' if fate and fate.billings else '[ ]'} {visible(piece.ttl)}", FAINT)
            if piece.ttl
            else Text()
        )


def _name(piece: Piece) -> str:
    blocks = len(piece.parts)
    return piece.name + (f" ×{blocks}" if blocks > 1 else "")


def totals(outcome: Outcome, requests: int) -> Text:
    """Of the first so many."""
    if not requests:
        return Text("Nothing is sent yet.", FAINT)
    analysis = outcome.analysis
    total = add_up(list(zip(analysis.calls[:requests], analysis.replay, strict=False)))
    return Text.assemble(
        f"{counted(requests, 'request')}   Hit rate ", money.hit_rate(total), "   Bill ", money.cost(total)
    )


def result(outcome: Outcome, index: int, is_labelled: bool) -> Text:
    turn, view = outcome.analysis.replay.turn(index), outcome.view(index)
    if turn.refused and turn.loss:
        return verdict.headline(turn.loss) + f" {turn.loss.fix}"
    split = turn.billed
    assert split
    parts = ((getattr(split, name), name, look) for name, look in timeline.PARTS.items())
    line = Text("  ").join(
        Text(f"{look.glyph} {amount(tokens)} {name}", look.colour) for tokens, name, look in parts if tokens
    )
    line.append(f"  {money.usd(turn.bill.cost if turn.bill else None)}", "bold")
    if outcome.sent[index].is_ping:
        return line + Text("  A keep-alive.", FAINT)
    if not is_labelled:
        return line
    if turn.miss:
        return line + "\n" + Text(f"{visible(turn.miss.summary)}.", BAD if turn.waste else WARN)
    short = [breakpoints.number(n) for n, share in enumerate(view.shares) if share.cacheable is False]
    return line + Text(f"  Too short to cache: {' '.join(short)}" if short else "", WARN)


def cache_lines(held: list[Held], is_now: bool, width: int, height: int) -> Iterator[Text]:
    """As many entries as fit, and a count of the rest."""
    label = Text.assemble(("Cache now " if is_now else "Cache before ", "bold"))
    if not held:
        yield label + Text("empty", FAINT)
        return
    lines = [label]
    for shown, entry in enumerate(held):
        words, more = _entry(entry), len(f"  +{len(held)}") * (shown < len(held) - 1)
        if shown and lines[-1].cell_len + 3 + words.cell_len + more * (len(lines) == height) > width:
            if len(lines) == height:
                lines[-1] += Text(f"  +{len(held) - shown}", FAINT)
                break
            lines.append(Text(" " * len(label)) + words)
        else:
            lines[-1] += Text.assemble((" │ " if shown else "", FAINT), words)
    yield from (cell(line, width) for line in lines)


def _entry(entry: Held) -> Text:
    return Text.assemble(
        (amount(entry.tokens), WRITTEN),
        f" to {visible(excerpt(entry.name, _MOST_NAME))}, ",
        (f"{duration(entry.seconds_left)} left", GOOD if entry.seconds_left > _SOON else WARN),
    )
