"""Draws a draft for lessons and the sandbox: its blocks, how they are billed, and the cache's entries."""

from collections.abc import Iterator

from rich.text import Text

from ctxview.claude.api.model_table import table_id
from ctxview.engine.report.totals import add_up
from ctxview.features.learn.block_specs import first_words
from ctxview.features.learn.draft import Draft, Piece
from ctxview.features.learn.simulation import LiveEntry, PieceResult, Simulation
from ctxview.output.text import breakpoints, costs, diff_summary, timeline
from ctxview.output.text.layout import cell, short_model, visible
from ctxview.output.text.palette import BAD, FAINT, GOOD, WARN, WRITTEN
from ctxview.util.format import amount, counted, duration, excerpt

_ROLE, _MAX_NAME, _TOKENS, _BILLING, _BREAKPOINT = 9, 22, 7, 12, 7  # Column widths.
_MAX_ADDED = 2
_EXPIRES_SOON = 60  # Seconds.


def settings(draft: Draft) -> Text:
    facts = [short_model(table_id(draft.model))]
    facts += [f"tool_choice {visible(draft.tool_choice)}"] * (draft.tool_choice != "auto")
    facts += [f"automatic caching {visible(draft.automatic)}"] if draft.automatic else []
    return Text("  ".join(facts + ["keep-alive on"] * draft.keep_alive))


def bar(simulation: Simulation, index: int, width: int, shows_result: bool) -> Text:
    """Returns the request as a bar. It shows the billing, or the regions while the result is hidden."""
    inspection = simulation.inspection(index)
    if not shows_result:
        return breakpoints.bar(inspection, None, width)
    return breakpoints.bar(
        inspection, None, width, lambda item: timeline.PARTS[simulation.billing(index, item.position)]
    )


class BlockRows:
    """A row for each piece of the draft, followed by the last few pieces that a lesson's later turns add."""

    def __init__(
        self, draft: Draft, simulation: Simulation, index: int, shows_result: bool, is_labelled: bool
    ) -> None:
        names = {piece.name for piece in draft.pieces}
        added = [piece for piece in simulation.sent[index].draft.in_use if piece.name not in names]
        self._draft_count, self._added_count = len(names), len(added)
        self._pieces = [*draft.pieces, *[None] * (len(added) > _MAX_ADDED), *added[-_MAX_ADDED:]]
        self._call_result, self._results = simulation.analysis[index].result, simulation.piece_results(index)
        self._shows_result, self._is_labelled = shows_result, is_labelled
        named = (piece for piece in self._pieces if piece)
        self._name_width = min(max(len(_name(piece)) for piece in named), _MAX_NAME) + 1

    def __len__(self) -> int:
        return len(self._pieces)

    def row(self, index: int, width: int) -> Text:
        piece = self._pieces[index]
        if piece is None:
            hidden = self._added_count - _MAX_ADDED
            return Text(f"⋮ {counted(hidden, 'more block')}, added by later turns", FAINT)
        name_style = "strike" if piece.left_out else "bold" if index < self._draft_count else FAINT
        result = None if piece.left_out else self._results.get(piece.name)
        roles = {part.role.removesuffix("s") for part in piece.parts}
        room = width - _ROLE - self._name_width - _TOKENS - _BILLING - _BREAKPOINT - 3
        shows_divergence = result and result.differs and self._shows_cause
        differs = Text("✗ differs ", f"bold {BAD}") if shows_divergence else Text()
        line = Text.assemble(
            cell(roles.pop() if len(roles) == 1 else "turns", _ROLE + 1, FAINT),
            cell(_name(piece), self._name_width, name_style),
            f"{amount(result.tokens) if result and result.billings else '':>{_TOKENS}} ",
            cell(self._billing(piece, result), _BILLING),
            cell(self._breakpoint(piece, result), _BREAKPOINT + 1),
            cell(Text.assemble(differs, (visible(excerpt(first_words(piece), max(room, 1))), FAINT)), room),
        )
        if piece.left_out:
            line.stylize(FAINT)
        return line

    @property
    def _shows_cause(self) -> bool:
        waste = self._call_result.waste
        return self._is_labelled and waste is not None and waste.at_divergence

    def _billing(self, piece: Piece, result: PieceResult | None) -> Text:
        if result is None or not result.billings:
            reason = "left out" if result is None else "deferred" if piece.is_deferred else "dropped"
            return Text(reason, FAINT)
        if not self._shows_result:
            return Text()
        if self._call_result.refused:
            return Text("refused", BAD)
        look = timeline.PARTS[result.billings[0]]
        return Text(f"{look.glyph} {'part ' * (len(result.billings) > 1)}{result.billings[0]}", look.colour)

    def _breakpoint(self, piece: Piece, result: PieceResult | None) -> Text:
        if result and result.breakpoint_index is not None:
            number = breakpoints.number(result.breakpoint_index)
            return Text(f"{number} {visible(piece.ttl or 'auto')}", "bold")
        sign = "[↓]" if result and result.billings else "[ ]"
        return Text(f"{sign} {visible(piece.ttl)}", FAINT) if piece.ttl else Text()


def _name(piece: Piece) -> str:
    blocks = len(piece.parts)
    return piece.name + (f" ×{blocks}" if blocks > 1 else "")


def totals(simulation: Simulation, requests: int) -> Text:
    """Returns the hit rate and the bill of the first `requests` requests."""
    if not requests:
        return Text("No request has been sent yet.", FAINT)
    analysis = simulation.analysis
    total = add_up(list(zip(analysis.calls[:requests], analysis.replay, strict=False)))
    return Text.assemble(
        f"{counted(requests, 'request')}   Hit rate ", costs.hit_rate(total), "   Bill ", costs.cost(total)
    )


def result_line(simulation: Simulation, index: int, is_labelled: bool) -> Text:
    result, inspection = simulation.analysis[index].result, simulation.inspection(index)
    if result.refused and result.detected_miss:
        return diff_summary.miss_line(result.detected_miss) + f" {result.detected_miss.fix}"
    split = result.billed
    assert split
    parts = ((getattr(split, name), name, look) for name, look in timeline.PARTS.items())
    line = Text("  ").join(
        Text(f"{look.glyph} {amount(tokens)} {name}", look.colour) for tokens, name, look in parts if tokens
    )
    line.append(f"  {costs.usd(result.bill.cost if result.bill else None)}", "bold")
    if simulation.sent[index].is_ping:
        return line + Text("  Keep-alive request.", FAINT)
    if not is_labelled:
        return line
    if result.miss:
        return line + "\n" + Text(f"{visible(result.miss.summary)}.", BAD if result.waste else WARN)
    short = [breakpoints.number(n) for n, share in enumerate(inspection.shares) if share.cacheable is False]
    return line + Text(f"  Too short to cache: {' '.join(short)}" if short else "", WARN)


def cache_lines(live_entries: list[LiveEntry], is_now: bool, width: int, height: int) -> Iterator[Text]:
    """Yields lines with as many cache entries as fit, followed by the number of the others."""
    label = Text.assemble(("Cache now: " if is_now else "Cache before: ", "bold"))
    if not live_entries:
        yield label + Text("empty", FAINT)
        return
    lines = [label]
    for shown, entry in enumerate(live_entries):
        words, more = _entry(entry), len(f"  +{len(live_entries)}") * (shown < len(live_entries) - 1)
        if shown and lines[-1].cell_len + 3 + words.cell_len + more * (len(lines) == height) > width:
            if len(lines) == height:
                lines[-1] += Text(f"  +{len(live_entries) - shown}", FAINT)
                break
            lines.append(Text(" " * len(label)) + words)
        else:
            lines[-1] += Text.assemble((" │ " if shown else "", FAINT), words)
    yield from (cell(line, width) for line in lines)


def _entry(entry: LiveEntry) -> Text:
    return Text.assemble(
        (amount(entry.tokens), WRITTEN),
        f" up to {visible(excerpt(entry.name, _MAX_NAME))}, ",
        (f"{duration(entry.seconds_left)} left", GOOD if entry.seconds_left > _EXPIRES_SOON else WARN),
    )
