"""The request as a bar in the cache's order, and what each breakpoint makes shareable."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rich.text import Text

from ctxview.cache.sharing import Narrowing, Share
from ctxview.context.items import Item
from ctxview.context.regions import SYSTEM_PROMPT, SYSTEM_TOOLS, UNRECORDED, Scope
from ctxview.inspection import Inspection
from ctxview.model.request import Gap
from ctxview.render.context import item_amount, share_out
from ctxview.render.figures import amount, place
from ctxview.render.palette import (
    BAD,
    FAINT,
    GOOD,
    SCOPE_COLOURS,
    SCOPE_NAMES,
    WARN,
    WRITTEN,
    Look,
    look,
    titled,
)
from ctxview.render.text import cell, visible
from ctxview.replay.uses import Use

_WHO: dict[Scope, str] = {
    "all_sessions": "All sessions in the workspace that use this model can share it.",
    "project": "Sessions of this project can share it.",
    "session": "Only later requests of this session can share it.",
    "request": "Only an exact repeat can share it; otherwise it is written for nothing.",
}

_FATES: dict[str | None, tuple[str, str, str]] = {
    "read": ("read", GOOD, "Read from the cache up to here."),
    "covered": ("read", GOOD, "Inside a longer prefix that was read, so it costs nothing."),
    "not_cached": ("not cached", BAD, "Neither read nor written."),
    "refused": ("refused", BAD, "The request fails, so nothing is read or written."),
    None: ("", FAINT, "Whether it was read is not known: the request is incomplete."),
}


class _Run(NamedTuple):
    stretch: int  # How many breakpoints come before it.
    tier: str
    look: Look


def number(index: int) -> str:
    return f"[{index + 1}]"


def _runs(view: Inspection, paint: Callable[[Item], Look]) -> list[tuple[_Run, int]]:
    ends = [share.breakpoint.covers for share in view.shares]

    def run_of(item: Item) -> _Run:
        region = item.label.region
        unplaced = {UNRECORDED: "unrecorded", SYSTEM_TOOLS: "tools", SYSTEM_PROMPT: "system"}
        tier = item.slot.tier if item.slot else unplaced.get(region, "messages")
        return _Run(bisect_right(ends, item.position), tier, paint(item))

    return [(run, sum(item.tokens for item in items)) for run, items in groupby(view.breakdown.items, run_of)]


def _by_region(item: Item) -> Look:
    return look(item.label.region)


def bar(
    view: Inspection, selected: int | None, width: int, paint: Callable[[Item], Look] = _by_region
) -> Text:
    """The tiers' names over the bar. What the selected breakpoint does not cover is left unlit."""
    runs = _runs(view, paint)
    widths = share_out(
        max(width - sum(map(len, map(number, range(len(view.shares))))), 1), [tokens for _, tokens in runs]
    )
    drawn = Text()
    tier_starts: dict[str, int] = {}
    marks = 0
    for (run, _), cells in zip(runs, widths, strict=True):
        for mark in range(marks, run.stretch):
            drawn.append(number(mark), "bold reverse" if mark == selected else "bold")
        marks = run.stretch
        if cells:
            tier_starts.setdefault(run.tier, len(drawn))
        glyph, colour = run.look
        lit = selected is None or run.stretch <= selected
        drawn.append((glyph if lit else "░") * cells, colour if lit else FAINT)
    tiers = Text(style=FAINT)
    for tier, start in tier_starts.items():
        name = f"┌{tier} "
        tiers.append(" " * (min(start, width - len(name)) - len(tiers)) + name)
    return Text("\n").join([cell(tiers, width), drawn])


def _reach(share: Share) -> Text:
    if share.cacheable is False:
        return Text("probably too short" if share.near_minimum else "too short to cache", BAD)
    return Text(
        SCOPE_NAMES[share.scope] + (", same day" if share.same_day else ""), SCOPE_COLOURS[share.scope]
    )


def _use(use: Use) -> Text:
    if use.what == "written":
        return Text(f"{amount(use.written or 0)} written", WRITTEN)
    words, colour, _ = _FATES[use.what]
    return Text(words, colour)


def fate(use: Use) -> Text:
    if use.what != "written":
        _, colour, sentence = _FATES[use.what]
        return Text(sentence, colour)
    found = f"Looked back and read the entry at {visible(use.looked_back_to)}. " if use.looked_back_to else ""
    return Text.assemble((found, GOOD), (f"Written here: {amount(use.written or 0)} tokens.", WRITTEN))


def _uses(use: Use) -> Text:
    return Text.assemble(("read + ", GOOD) if use.looked_back_to else "", _use(use))


def summary(view: Inspection, uses: Sequence[Use], index: int) -> Text:
    """`uses` is empty while they are not known."""
    share = view.shares[index]
    mark = share.breakpoint
    return Text.assemble(
        (f"{number(index)} ", "bold"),
        cell(mark.path, max(len(other.breakpoint.path) for other in view.shares)),
        f"  {visible(mark.ttl)} {amount(share.tokens):>7}  ",
        cell(_reach(share), max(_reach(other).cell_len for other in view.shares)),
        Text("  ") + _uses(uses[index]) if uses else "",
        ("  automatic", FAINT) if mark.automatic else "",
        (f"  {share.sessions} of {view.sessions} sessions", FAINT) if share.sessions else "",
    )


def _narrowing(step: Narrowing) -> Text:
    where = place(step.path, step.offset)
    to = "one day" if step.same_day else "one request" if step.scope == "request" else SCOPE_NAMES[step.scope]
    return Text.assemble(
        "Narrowed to ", (to, SCOPE_COLOURS[step.scope]), f" by {visible(step.what)} at {where}."
    )


def _minimum(view: Inspection, share: Share) -> Text:
    if share.minimum is None:
        return Text(f"The minimum for {visible(view.prompt.model.id or 'this model')} is not known.", FAINT)
    limit = f"the model's minimum of {share.minimum:,} tokens"
    if share.near_minimum:
        return Text(f"Close to {limit}: it may or may not be cached.", WARN)
    return (
        Text(f"Reaches {limit}.", GOOD)
        if share.cacheable
        else Text(f"Under {limit}, so it is not cached.", BAD)
    )


def news(view: Inspection, index: int) -> Iterator[Text]:
    """For a list of all the breakpoints: what has not been said of an earlier one."""
    share, earlier = view.shares[index], view.shares[index - 1] if index else None
    yield from map(_narrowing, share.narrowed_by[len(earlier.narrowed_by) if earlier else 0 :])
    if not earlier or earlier.cacheable is False or earlier.near_minimum:
        yield _minimum(view, share)


def detail(view: Inspection, share: Share) -> Iterator[Text]:
    yield Text(_WHO[share.scope], f"bold {SCOPE_COLOURS[share.scope]}")
    yield from map(_narrowing, share.narrowed_by)
    yield _minimum(view, share)
    life = {"5m": "5 minutes", "1h": "an hour"}.get(share.breakpoint.ttl)
    yield Text(f"Lives for {life} after each use.") if life else Text("The API refuses this marker.", BAD)
    if share.breakpoint.automatic:
        yield Text("Placed by the top-level cache_control: it moves to the last block of each request.")
    if share.sessions:
        yield Text(f"Sent, byte for byte, by {share.sessions} of the {view.sessions} sessions loaded.")


def coverage(view: Inspection, share: Share, width: int) -> Iterator[Text]:
    """Every region of the request, lit as far as the breakpoint covers it."""
    covered = {row.region.id: row for row in share.rows}
    for region, _, items in view.breakdown.rows:
        inside = covered.get(region.id)
        if inside:
            whole = "" if len(inside.items) == len(items) else f" of {item_amount(items)}"
            figure = Text(item_amount(inside.items) + whole)
            yield cell(titled(region), width - len(figure)) + figure
        elif items:
            yield cell(f"░ {region.title}", width - 7, FAINT) + Text("outside", FAINT)


def tail(view: Inspection) -> Text:
    if not view.shares and view.prompt.request.gap is Gap.SETUP:
        return Text("This transcript does not record its breakpoints.", WARN)
    if not view.shares:
        return Text(
            "No breakpoint, so nothing is cached. Add cache_control to the last block that stays the same.",
            BAD,
        )
    rows = view.uncached
    if not any(item.slot for row in rows for item in row.items):
        return Text("Nothing is left uncached after the last breakpoint.", FAINT)
    regions = ", ".join(f"{visible(row.region.title)} {item_amount(row.items)}" for row in rows)
    return Text.assemble(("Uncached after the last breakpoint: ", "bold"), regions)
