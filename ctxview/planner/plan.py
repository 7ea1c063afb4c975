"""Tries each fix alone, and then all that help together. Every figure is from a replay."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ctxview.analysis import Analysis
from ctxview.planner.fixes import Change, Fix
from ctxview.planner.floor import floor_of
from ctxview.planner.keep_alive import keep_alive
from ctxview.planner.lifetimes import TTLS, has_pause, retime, timed_programs
from ctxview.planner.placement import place_breakpoints
from ctxview.planner.spelling import resend_unchanged
from ctxview.planner.tools import defer_tools, keep_tools, sort_tools
from ctxview.planner.traffic import Draft, Outcome, Traffic, is_cheaper
from ctxview.planner.volatile import move_volatile
from ctxview.replay.totals import Sum

_REWRITES: dict[Fix, Callable[[Traffic, Outcome], Draft | None]] = {
    Fix.RESEND_UNCHANGED: resend_unchanged,
    Fix.SORT_TOOLS: sort_tools,
    Fix.KEEP_TOOLS: keep_tools,
    Fix.MOVE_VOLATILE: move_volatile,
    Fix.DEFER_TOOLS: defer_tools,
}
_WORTH_MOVING = 0.01  # On top of the other fixes, a smaller saving is no reason to move breakpoints.


class Figures(NamedTuple):
    hit_rate: float | None
    cost: Sum


@dataclass(frozen=True)
class Option:
    fix: Fix
    figures: Figures
    saved_usd: float | None
    saved_share: float
    helps: bool
    changes: tuple[Change, ...]  # Empty where it finds nothing to change.


@dataclass(frozen=True)
class Plan:
    recorded: Analysis
    current: Figures  # The unchanged traffic, by the same replay as the fixes.
    options: list[Option]  # The greatest saving first.
    best: Option
    rewritten: Analysis  # The traffic with the best applied.
    floor_usd: float | None
    over_floor: float | None  # The best's cost, as a multiple of the floor.
    replayed: int  # Requests. The others are incomplete or refused, and stay as they are.
    is_timed: bool


def plan_for(recorded: Analysis) -> Plan:
    traffic = Traffic(recorded)
    trials, current = _Trials(traffic), traffic.current
    alone = dict(trials.alone())
    best = min(trials.together(), *alone.values(), key=lambda outcome: outcome.score)
    best = best if is_cheaper(best.score, current.score) else current
    options = [_option(fix, alone[fix], current) for fix in Fix if fix is not Fix.ALL]
    floor, cost = floor_of(traffic, best), _figures(best).cost
    return Plan(
        recorded,
        _figures(current),
        sorted(options, key=lambda option: (not option.changes, -option.saved_share)),
        _option(Fix.ALL, best, current),
        best.analysis,
        None if cost.unknown else floor,
        best.score / floor if floor else None,
        sum(map(len, traffic.programs)),
        any(timed_programs(traffic)),
    )


def _figures(outcome: Outcome) -> Figures:
    totals = outcome.analysis.summary.totals
    return Figures(totals.hit_rate, totals.cost)


def _option(fix: Fix, outcome: Outcome, current: Outcome) -> Option:
    before, after = _figures(current), _figures(outcome)
    saved = None if before.cost.usd is None or after.cost.usd is None else before.cost.usd - after.cost.usd
    share = 1 - outcome.score / current.score if current.score else 0.0
    return Option(fix, after, saved, share, is_cheaper(outcome.score, current.score), outcome.draft.changes)


class _Trials:
    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self._rewritten: dict[tuple[Fix, ...], Outcome] = {(): traffic.current}
        self._placed: dict[Outcome, Outcome] = {}
        self._timed: dict[Outcome, dict[Fix, Outcome]] = {}

    def alone(self) -> Iterator[tuple[Fix, Outcome]]:
        yield from ((fix, self._rewrite((fix,))) for fix in _REWRITES)
        yield Fix.PLACE_BREAKPOINTS, self._place(self._traffic.current)
        yield from self._time(self._traffic.current).items()

    def together(self) -> Outcome:
        """Some pay only beside another. So it starts with all, and drops those that are not missed."""
        current = self._traffic.current
        fixes = tuple(fix for fix in _REWRITES if self._rewrite((fix,)) is not current)
        doubted = [fix for fix in fixes if not is_cheaper(self._rewrite((fix,)).score, current.score)]
        best = self._tune(self._rewrite(fixes))
        for fix in reversed(doubted):
            fewer = tuple(each for each in fixes if each is not fix)
            without = self._tune(self._rewrite(fewer))
            if not is_cheaper(best.score, without.score):
                fixes, best = fewer, without
        return best

    def _rewrite(self, fixes: tuple[Fix, ...]) -> Outcome:
        if fixes not in self._rewritten:
            before = self._rewrite(fixes[:-1])
            draft = _REWRITES[fixes[-1]](self._traffic, before)
            self._rewritten[fixes] = self._traffic.replay(draft) if draft else before
        return self._rewritten[fixes]

    def _place(self, before: Outcome) -> Outcome:
        if before not in self._placed:
            self._placed[before] = place_breakpoints(self._traffic, before)
        return self._placed[before]

    def _time(self, before: Outcome) -> dict[Fix, Outcome]:
        traffic = self._traffic
        if before not in self._timed:
            timed, known = dict[Fix, Outcome](), [_requests(before.draft)]
            for fix in TTLS:
                draft = retime(traffic, before.draft, fix)
                requests = _requests(draft)
                timed[fix] = before if requests in known else traffic.replay(draft)
                known.append(requests)
            pinged = [traffic.replay(draft) for draft in keep_alive(traffic, before.draft)]
            self._timed[before] = timed | {Fix.KEEP_ALIVE: traffic.cheapest(*pinged or [before])}
        return self._timed[before]

    def _tune(self, before: Outcome) -> Outcome:
        """The best places can depend on the TTL: what expires unread is not worth marking."""
        traffic, bases = self._traffic, [before, self._place(before)]
        if has_pause(traffic):
            bases.append(place_breakpoints(traffic, before, TTLS[Fix.TTL_1H]))
        plain, *placed = (traffic.cheapest(base, *self._time(base).values()) for base in dict.fromkeys(bases))
        best = traffic.cheapest(plain, *placed)
        return best if best.score < plain.score * (1 - _WORTH_MOVING) else plain


def _requests(draft: Draft) -> list[object]:
    requests = (call.request for call in draft.calls)
    return [(each.tools, each.system, each.history, each.params) for each in requests]
