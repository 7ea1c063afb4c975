"""Draws a prompt as a bar with its breakpoints, and describes the prefix that each breakpoint caches."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rich.text import Text

from ctxview.domain.regions import SYSTEM_PROMPT, SYSTEM_TOOLS, UNRECORDED, Scope
from ctxview.domain.request import MissingPart
from ctxview.engine.context.breakdown import Item
from ctxview.engine.context.inspection import Inspection
from ctxview.engine.context.sharing import Narrowing, SharedPrefix
from ctxview.engine.replay.results import BreakpointUse
from ctxview.output.text.context import distribute, item_amount
from ctxview.output.text.layout import cell, place, visible
from ctxview.output.text.palette import (
    BAD,
    FAINT,
    GOOD,
    SCOPE_COLOURS,
    SCOPE_NAMES,
    WARN,
    WRITTEN,
    Symbol,
    region_symbol,
    titled,
)
from ctxview.util.format import amount

_LIFETIMES = {"5m": "5 minutes", "1h": "1 hour"}
_WHO_SHARES: dict[Scope, str] = {
    "all_sessions": "All sessions in the workspace that use this model can share this prefix.",
    "project": "Sessions of this project can share this prefix.",
    "session": "Only later requests of this session can share this prefix.",
    "request": "Only an exact repeat of the request can share this prefix. Otherwise the write is wasted.",
}

_USES: dict[str | None, tuple[str, str, str]] = {  # A label, its colour and a sentence.
    "read": ("read", GOOD, "The prompt was read from the cache up to here."),
    "covered": ("read", GOOD, "A longer prefix was read from the cache, so this breakpoint costs nothing."),
    "not_cached": ("not cached", BAD, "This prefix was neither read from the cache nor written to it."),
    "refused": ("refused", BAD, "The request fails, so nothing is read or written."),
    None: ("", FAINT, "The request is incomplete, so it is not known whether this prefix was read."),
}


class _Run(NamedTuple):
    breakpoints_before: int
    tier: str
    symbol: Symbol


def number(index: int) -> str:
    return f"[{index + 1}]"


def _runs(inspection: Inspection, paint: Callable[[Item], Symbol]) -> list[tuple[_Run, int]]:
    ends = [share.breakpoint.covers for share in inspection.shares]

    def run_of(item: Item) -> _Run:
        region = item.label.region
        tier_of_region = {UNRECORDED.id: "unrecorded", SYSTEM_TOOLS.id: "tools", SYSTEM_PROMPT.id: "system"}
        tier = item.slot.tier if item.slot else tier_of_region.get(region.id, "messages")
        return _Run(bisect_right(ends, item.position), tier, paint(item))

    runs = groupby(inspection.breakdown.items, run_of)
    return [(run, sum(item.tokens for item in items)) for run, items in runs]


def _by_region(item: Item) -> Symbol:
    return region_symbol(item.label.region)


def bar(
    inspection: Inspection, selected: int | None, width: int, paint: Callable[[Item], Symbol] = _by_region
) -> Text:
    """Draws the bar below the tier names. The part after the selected breakpoint is grey."""
    runs = _runs(inspection, paint)
    numbers_width = sum(len(number(index)) for index in range(len(inspection.shares)))
    widths = distribute(max(width - numbers_width, 1), [tokens for _, tokens in runs])
    drawn = Text()
    tier_starts: dict[str, int] = {}
    numbered = 0
    for (run, _), cells in zip(runs, widths, strict=True):
        for index in range(numbered, run.breakpoints_before):
            drawn.append(number(index), "bold reverse" if index == selected else "bold")
        numbered = run.breakpoints_before
        if cells:
            tier_starts.setdefault(run.tier, len(drawn))
        glyph, colour = run.symbol
        covered = selected is None or run.breakpoints_before <= selected
        drawn.append((glyph if covered else "░") * cells, colour if covered else FAINT)
    return labelled_bar(drawn, tier_starts, width)


def labelled_bar(drawn: Text, starts: dict[str, int], width: int) -> Text:
    """Adds a line above a bar. `starts` maps the name of each part to its first column."""
    labels = Text(style=FAINT)
    for name, start in starts.items():
        label = f"┌{name} "
        labels.append(" " * (min(start, width - len(label)) - len(labels)) + label)
    return Text("\n").join([cell(labels, width), drawn])


def _scope_label(share: SharedPrefix) -> Text:
    if share.cacheable is False:
        return Text("probably too short" if share.near_minimum else "too short to cache", BAD)
    same_day = ", same day" if share.same_day else ""
    return Text(SCOPE_NAMES[share.scope] + same_day, SCOPE_COLOURS[share.scope])


def _use_label(use: BreakpointUse) -> Text:
    read = ("read + ", GOOD) if use.looked_back_to else ""
    if use.what == "written":
        return Text.assemble(read, (f"{amount(use.written or 0)} written", WRITTEN))
    label, colour, _ = _USES[use.what]
    return Text.assemble(read, (label, colour))


def use_sentence(use: BreakpointUse) -> Text:
    if use.what != "written":
        _, colour, sentence = _USES[use.what]
        return Text(sentence, colour)
    found = f"The lookback found the entry at {place(use.looked_back_to)}. " if use.looked_back_to else ""
    return Text.assemble((found, GOOD), (f"{amount(use.written or 0)} tokens were written here.", WRITTEN))


def summary(inspection: Inspection, uses: Sequence[BreakpointUse], index: int) -> Text:
    """Returns the list row of one breakpoint. `uses` is empty until the replay reaches the request."""
    share = inspection.shares[index]
    point = share.breakpoint
    return Text.assemble(
        (f"{number(index)} ", "bold"),
        cell(str(point.location), max(len(str(other.breakpoint.location)) for other in inspection.shares)),
        f"  {visible(point.ttl)} {amount(share.tokens):>7}  ",
        cell(_scope_label(share), max(_scope_label(other).cell_len for other in inspection.shares)),
        Text("  ") + _use_label(uses[index]) if uses else "",
        ("  automatic", FAINT) if point.automatic else "",
        (f"  in {share.sessions} of {inspection.sessions} sessions", FAINT) if share.sessions else "",
    )


def _narrowing(step: Narrowing) -> Text:
    to = "one day" if step.same_day else SCOPE_NAMES[step.scope]
    is_region = step.what == step.region.title
    what = f"the {step.what} region" if is_region else step.what
    reason = f", because of {visible(what)} at {place(step.location)}."
    return Text.assemble("Sharing is limited to ", (to, SCOPE_COLOURS[step.scope]), reason)


def _minimum(inspection: Inspection, share: SharedPrefix) -> Text:
    if share.minimum is None:
        model = visible(inspection.prompt.model.id or "this model")
        return Text(f"The minimum length that {model} caches is not known.", FAINT)
    limit = f"the model's minimum of {share.minimum:,} tokens"
    if share.near_minimum:
        return Text(f"The prefix is close to {limit}, so it might not be cached.", WARN)
    if share.cacheable:
        return Text(f"The prefix reaches {limit}.", GOOD)
    return Text(f"The prefix is below {limit}, so it is not cached.", BAD)


def new_facts(inspection: Inspection, index: int) -> Iterator[Text]:
    """Yields the facts about a breakpoint that were not already listed for an earlier breakpoint."""
    share, earlier = inspection.shares[index], inspection.shares[index - 1] if index else None
    yield from map(_narrowing, share.narrowed_by[len(earlier.narrowed_by) if earlier else 0 :])
    if not earlier or earlier.cacheable is False or earlier.near_minimum:
        yield _minimum(inspection, share)


def detail(inspection: Inspection, share: SharedPrefix) -> Iterator[Text]:
    yield Text(_WHO_SHARES[share.scope], f"bold {SCOPE_COLOURS[share.scope]}")
    yield from map(_narrowing, share.narrowed_by)
    yield _minimum(inspection, share)
    yield expiry(share.breakpoint.ttl)
    if share.breakpoint.automatic:
        yield Text("The top-level cache_control puts this breakpoint on the last block of each request.")
    if share.sessions:
        yield Text(f"{share.sessions} of the {inspection.sessions} loaded sessions sent exactly this prefix.")


def expiry(ttl: str) -> Text:
    if lifetime := _LIFETIMES.get(ttl):
        return Text(f"The cache entry expires {lifetime} after its last use.")
    return Text("The API refuses this cache_control value.", BAD)


def coverage(inspection: Inspection, share: SharedPrefix, width: int) -> Iterator[Text]:
    """Yields a row for each region of the request, with the tokens that the breakpoint covers."""
    covered = {row.region.id: row for row in share.rows}
    for region, _, items in inspection.breakdown.rows:
        inside = covered.get(region.id)
        if inside:
            whole = "" if len(inside.items) == len(items) else f" of {item_amount(items)}"
            figure = Text(item_amount(inside.items) + whole)
            yield cell(titled(region), width - len(figure)) + figure
        elif items:
            yield cell(f"░ {region.title}", width - 11, FAINT) + Text("not covered", FAINT)


def uncached_line(inspection: Inspection) -> Text:
    if not inspection.shares and inspection.prompt.request.missing is MissingPart.SETUP:
        return Text("This transcript does not record its breakpoints.", WARN)
    if inspection.call.has_unknown_breakpoints:
        return Text("The log may leave out breakpoints, so it does not show how much is cached.", WARN)
    if not inspection.shares:
        fix = "Add cache_control to the last block that stays the same."
        return Text(f"This request has no breakpoint, so nothing is cached. {fix}", BAD)
    rows = inspection.uncached
    if not any(item.slot for row in rows for item in row.items):
        return Text("Nothing is left uncached after the last breakpoint.", FAINT)
    regions = ", ".join(f"{visible(row.region.title)} {item_amount(row.items)}" for row in rows)
    return Text.assemble(("Uncached after the last breakpoint: ", "bold"), regions)
