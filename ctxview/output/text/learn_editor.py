"""Draws a draft for lessons and the sandbox: its blocks, how they are billed, and the cache's entries."""

import re
from collections.abc import Iterator

from msgspec.structs import replace
from rich.text import Text

from ctxview.claude.api.model_table import table_id
from ctxview.domain.kinds import Kind
from ctxview.domain.miss import Miss
from ctxview.domain.models import Model
from ctxview.engine.report.totals import add_up
from ctxview.features.learn.block_specs import first_words
from ctxview.features.learn.draft import Draft, Piece
from ctxview.features.learn.simulation import LiveEntry, PieceResult, Simulation
from ctxview.output.text import breakpoints, costs, diff_summary, timeline
from ctxview.output.text.layout import cell, short_model, visible
from ctxview.output.text.palette import BAD, FAINT, GOOD, WARN, WRITTEN, region_symbol
from ctxview.util.format import amount, counted, duration, excerpt

_ROLE, _MAX_NAME, _TOKENS, _BILLING, _BREAKPOINT = 9, 22, 7, 12, 7  # Column widths.
_MAX_ADDED = 2
_EXPIRES_SOON = 60  # Seconds.
_PATH = re.compile(r"(tools|system|messages)\[\d+\](\.content(\[\d+\])?)?")
# In other kinds of miss, a path may be a place in the earlier request.
_PATH_IS_IN_REQUEST = (Kind.NO_BREAKPOINT, Kind.BELOW_MINIMUM, Kind.LOOKBACK_EXCEEDED)


def settings(draft: Draft) -> Text:
    facts = [short_model(table_id(draft.model))]
    facts += [f"tool_choice {visible(draft.tool_choice)}"] * (draft.tool_choice != "auto")
    facts += [f"automatic caching {visible(draft.automatic)}"] if draft.automatic else []
    return Text("  ".join(facts + ["keep-alive on"] * draft.keep_alive))


def bar(simulation: Simulation, index: int, width: int, shows_result: bool) -> Text:
    """Returns the request as a bar. It shows the billing, or the regions while the result is hidden."""
    inspection = simulation.inspection(index)
    if not shows_result:  # One glyph is used, because this screen has no legend for the regions.
        return breakpoints.bar(
            inspection, None, width, lambda item: region_symbol(item.label.region)._replace(glyph="■")
        )
    return breakpoints.bar(
        inspection, None, width, lambda item: timeline.PARTS[simulation.billing(index, item.position)]
    )


class BlockRows:
    """A row for each piece of the draft, followed by the last few pieces that a lesson's later turns add.

    With the result, a last row has the tokens that the API adds, so that the rows add up to the total.
    """

    def __init__(
        self, draft: Draft, simulation: Simulation, index: int, shows_result: bool, is_labelled: bool
    ) -> None:
        names = {piece.name for piece in draft.pieces}
        added = [piece for piece in simulation.sent[index].draft.in_use if piece.name not in names]
        self._draft_count, self.added_count = len(names), len(added)
        self._pieces = [*draft.pieces, *[None] * (len(added) > _MAX_ADDED), *added[-_MAX_ADDED:]]
        self._call_result, self._results = simulation.analysis[index].result, simulation.piece_results(index)
        self._shows_result, self._is_labelled = shows_result, is_labelled
        named = (piece for piece in self._pieces if piece)
        self._name_width = min(max(len(_name(piece)) for piece in named), _MAX_NAME) + 1
        self._from_api = _added_by_api(simulation, index) if shows_result else ""

    def __len__(self) -> int:
        return len(self._pieces) + (1 if self._from_api else 0)

    def row(self, index: int, width: int) -> Text:
        if index == len(self._pieces):
            return Text(self._from_api, FAINT)
        piece = self._pieces[index]
        if piece is None:
            hidden = self.added_count - _MAX_ADDED
            return Text(f"⋮ {counted(hidden, 'more block')}, added by later turns", FAINT)
        name_style = "strike" if piece.left_out else "bold" if index < self._draft_count else FAINT
        result = None if piece.left_out else self._results.get(piece.name)
        roles = {part.role.removesuffix("s") for part in piece.parts}
        if piece.is_deferred and result and result.billings:
            roles = {"deferred"}  # Tool search loaded it, so its place in the prompt is not among the tools.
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
        if not piece.ttl:
            return Text()
        return Text(f"[↓] {visible(piece.ttl)}" if result and result.billings else "unused", FAINT)


def _added_by_api(simulation: Simulation, index: int) -> str:
    sizes = simulation.inspection(index).sizes
    ends = {"start": sum(sizes.opening.values()), "end": sum(sizes.closing.values())}
    added = [f"{amount(tokens)} tokens at the {end}" for end, tokens in ends.items() if tokens]
    return f"The API itself adds {' and '.join(added)}." if added else ""


def _name(piece: Piece) -> str:
    blocks = len(piece.parts)
    return piece.name + (f" ×{blocks}" if blocks > 1 else "")


def totals(simulation: Simulation, requests: int) -> Text:
    """Returns the hit rate and the bill of the first `requests` requests."""
    if not requests:
        return Text("No request has been sent yet.", FAINT)
    analysis = simulation.analysis
    played = list(zip(analysis.calls[:requests], analysis.replay, strict=False))
    # Without a cache, nobody would send the keep-alive requests.
    needed = [each for each, sent in zip(played, simulation.sent, strict=False) if not sent.is_ping]
    total = replace(add_up(played), without_cache=add_up(needed).without_cache)
    return Text.assemble(
        f"{counted(requests, 'request')}  Total hit rate ",
        costs.hit_rate(total),
        "  Bill ",
        costs.cost(total),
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
        summary = _with_block_names(result.miss, simulation.names_by_path(index))
        return line + "\n" + Text(f"{visible(summary)}.", BAD if result.waste else WARN)
    short = [breakpoints.number(n) for n, share in enumerate(inspection.shares) if share.cacheable is False]
    return line + Text(f"  Too short to cache: {' '.join(short)}" if short else "", WARN)


def _with_block_names(miss: Miss, names: dict[str, str]) -> str:
    """Returns the miss's summary with the names that the rows show, instead of paths such as system[0]."""
    if miss.kind not in _PATH_IS_IN_REQUEST:
        return miss.summary
    return _PATH.sub(lambda path: f'"{names[path[0]]}"' if path[0] in names else path[0], miss.summary)


def cache_lines(live_entries: list[LiveEntry], before: int | None, width: int, height: int) -> Iterator[Text]:
    """Yields lines with as many cache entries as fit, followed by the number of the others.

    `before` is the number of the request that found these entries, or None if they are in the cache now.
    """
    label = Text.assemble(("Cache now: " if before is None else f"Cache before request {before}: ", "bold"))
    if not live_entries:
        yield label + Text("empty", FAINT)
        return
    lines = [label]
    for shown, entry in enumerate(live_entries):
        words, more = _entry(entry), len(f"  +{len(live_entries)} more") * (shown < len(live_entries) - 1)
        if shown and lines[-1].cell_len + 3 + words.cell_len + more * (len(lines) == height) > width:
            if len(lines) == height:
                others = Text(f"  +{len(live_entries) - shown} more", FAINT)
                lines[-1].truncate(max(width - len(others), 1), overflow="ellipsis")
                lines[-1] += others
                break
            lines.append(Text(" " * len(label)) + words)
        else:
            lines[-1] += Text.assemble((" │ " if shown else "", FAINT), words)
    yield from (cell(line, width) for line in lines)


def _entry(entry: LiveEntry) -> Text:
    if entry.other_model:
        state = (f"only for {short_model(entry.other_model)}", WARN)
    elif not entry.is_ready:
        state = ("not ready yet", WARN)
    else:
        state = (f"{duration(entry.seconds_left)} left", GOOD if entry.seconds_left > _EXPIRES_SOON else WARN)
    name = visible(excerpt(entry.name, _MAX_NAME))
    return Text.assemble((amount(entry.tokens), WRITTEN), f" up to {name}, ", state)


def model_choice(id: str, model: Model) -> str:
    """Returns a row of the model menu, with the two facts that change a simulation most."""
    price = f"${model.prices.input:g}" if model.prices else "unknown"
    minimum = f"{model.minimum:,}" if model.minimum else "unknown"
    return f"{id:<26} {price:>6} per million tokens, minimum {minimum}"
