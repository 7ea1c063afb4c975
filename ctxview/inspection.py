"""A close look at one request, or at two: regions, sizes, what each breakpoint shares, and the diff."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

from ctxview.cache.divergence import Comparison, compare
from ctxview.cache.prefixes import Prefixes
from ctxview.cache.sharing import Narrowing, Share, find_narrowings, shares_of
from ctxview.context.breakdown import Breakdown, Row, rows_of
from ctxview.context.items import deferred_items, itemise
from ctxview.context.pieces import Cutter
from ctxview.context.regions import Region, Scope, narrowest
from ctxview.context.window import window_for
from ctxview.diff.case import Case, Tie
from ctxview.diff.explanation import Diff, explain
from ctxview.diff.sides import Side
from ctxview.replay.pairs import kept_between, replay_pair
from ctxview.replayed import Replayed
from ctxview.tokens.sizes import Anchor, Sizes, fit_sizes

_MOST_ANCHORS = 100  # Each costs a comparison of two requests. Older blocks are scaled together.


@dataclass(frozen=True)
class Inspection(Side):
    """Everything shown about one request."""

    narrowings: list[Narrowing]
    shares: list[Share]
    sessions: int

    @property
    def uncached(self) -> list[Row]:
        """What lies after the last breakpoint."""
        covered = self.shares[-1].breakpoint.covers if self.shares else -1
        return rows_of(item for item in self.breakdown.items if item.position >= covered)

    def scope_of(self, region: Region) -> Scope | None:
        inside = (narrowing.scope for narrowing in self.narrowings if narrowing.region.id == region.id)
        return narrowest([region.scope, *inside]) if region.scope else None


class Lens:
    def __init__(
        self, replayed: Replayed, window: int | None, buffer: int | None, cutter: Cutter | None = None
    ) -> None:
        self._replayed, self._window, self._buffer = replayed, window, buffer
        self._cutter = cutter or Cutter(replayed.settings.regions or (), replayed.counter)
        self._side = lru_cache(maxsize=4)(self._measure)

    def on(self, other: Replayed) -> Lens:
        """No block is cut into its regions again."""
        return Lens(other, self._window, self._buffer, self._cutter)

    def diff(self, index: int, earlier: int | None = None) -> Diff | None:
        if earlier is None and self._replayed.recording.sides:
            earlier = 1 - index
        is_own = earlier is None or (
            earlier == self._replayed.threads.parents[index] and not self._replayed.recording.sides
        )
        origin = self._replayed.replay.turn(index).origin if is_own else None
        if origin and earlier in (None, origin.earlier):
            earlier, tie = origin.earlier, origin.tie
            before, turn = self._replayed.replay.turn(earlier), self._replayed.replay.turn(index)
        elif earlier is None:
            return None
        else:
            tie, (before, turn) = (
                Tie.CHOSEN,
                replay_pair(self._replayed.replay, self._replayed.threads, earlier, index),
            )
        left, right = self._side(earlier), self._side(index)
        case = Case(left.prompt, right.prompt, compare(left.prompt, right.prompt), tie)
        follows = not tie.starts_thread and (is_own or self._replayed.threads.parents[index] == earlier)
        kept = kept_between(before, turn, case, right.call.cache_report if follows else None)
        return explain(case, left, right, kept, turn.loss)

    def inspect(self, index: int) -> Inspection:
        side = self._side(index)
        prompt, breakdown = side.prompt, side.breakdown
        narrowings = find_narrowings(prompt, breakdown, self._neighbours(index))
        prefixes = None if prompt.request.gap or not prompt.breakpoints else self._prefixes
        shares = list(shares_of(prompt, breakdown, narrowings, prefixes))
        sessions = prefixes.sessions if prefixes else 1
        return Inspection(**vars(side), narrowings=narrowings, shares=shares, sessions=sessions)

    def _measure(self, index: int) -> Side:
        call, prompt, sizes = self._replayed.calls[index], self._replayed.prompt(index), self._sizes(index)
        items = list(itemise(prompt, sizes, self._cutter))
        deferred = list(deferred_items(prompt, self._cutter, self._replayed.counter))
        window = window_for(call, prompt.model, sizes.total, self._window, self._buffer)
        name = (
            self._replayed.recording.sides[index]
            if self._replayed.recording.sides
            else f"request {index + 1}"
        )
        return Side(index, name, call, prompt, sizes, Breakdown(items, deferred, window))

    @cached_property
    def _prefixes(self) -> Prefixes | None:
        if len({call.session for call in self._replayed.calls if call.request.gap is None}) < 2:
            return None
        return Prefixes(
            (call.session, self._replayed.prompt(index)) for index, call in enumerate(self._replayed.calls)
        )

    def _neighbours(self, index: int) -> list[Comparison]:
        """Two steps of the thread that touch this request, or come as near as they can."""
        parent, child = self._replayed.threads.parents[index], self._replayed.threads.first_child(index)
        grandchild = None if child is None else self._replayed.threads.first_child(child)
        links = (self._replayed.link(step) for step in (index, child, parent, grandchild) if step is not None)
        return [link.comparison for link in links if link and not link.tie.starts_thread][:2]

    def _sizes(self, index: int) -> Sizes:
        call, prompt = self._replayed.calls[index], self._replayed.prompt(index)
        total, counted_by = self._replayed.exact_size(index) or (None, self._replayed.counter.name)
        complete = call.request.gap is None and not (call.usage and call.usage.exceeds_request)
        anchors = list(islice(self._earlier_sizes(index), _MOST_ANCHORS)) if total and complete else []
        if self._replayed.api and complete:
            anchors += self._replayed.api.tier_ends(prompt, call.betas)
        return fit_sizes(
            self._replayed.counter.prompt(prompt),
            self._replayed.counter.name,
            total,
            counted_by,
            anchors,
            complete,
        )

    def _earlier_sizes(self, index: int) -> Iterator[Anchor]:
        """The reported sizes of the requests that this one extends."""
        while (link := self._replayed.link(index)) and link.comparison.relation in ("extends", "identical"):
            index = link.earlier
            earlier = self._replayed.calls[index]
            if earlier.usage and earlier.reported_tokens and not earlier.usage.exceeds_request:
                yield Anchor(link.comparison.shared_slots, earlier.reported_tokens)
