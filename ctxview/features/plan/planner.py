"""Tries each fix alone, and then combines the fixes that help. Every figure comes from a replay."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from ctxview.engine.analysis import Analysis
from ctxview.engine.report.totals import DollarSum
from ctxview.engine.tokens.counting_ahead import counting_ahead
from ctxview.features.plan.fixes.changed_text import resend_unchanged
from ctxview.features.plan.fixes.claude_code import NO_CHANGE, SettingsOutcome, SettingsTrials
from ctxview.features.plan.fixes.effort import effort_as_message
from ctxview.features.plan.fixes.gateway import one_provider, pass_breakpoints
from ctxview.features.plan.fixes.history import keep_block, keep_history, keep_thinking
from ctxview.features.plan.fixes.keep_alive import keep_alive
from ctxview.features.plan.fixes.move_volatile import move_volatile
from ctxview.features.plan.fixes.placement import BreakpointMover
from ctxview.features.plan.fixes.tools import defer_tools, keep_tools, sort_tools
from ctxview.features.plan.fixes.ttl import TTLS, change_ttls, has_pause, timed_programs
from ctxview.features.plan.floor import floor_cost
from ctxview.features.plan.remaining import RemainingMisses, remaining_misses
from ctxview.features.plan.savings import FeatureSaving, by_feature, days_covered, per_month
from ctxview.features.plan.scenario import Fix, PlanStep, PricedVariant, Scenario, Variant, is_cheaper
from ctxview.features.plan.targets import targets_of
from ctxview.features.plan.usage_replay import Choices, UsageReplay
from ctxview.util.progress import working_on

_REWRITES: dict[Fix, Callable[[Scenario, PricedVariant], Variant | None]] = {
    Fix.RESEND_UNCHANGED: resend_unchanged,
    Fix.SORT_TOOLS: sort_tools,
    Fix.KEEP_TOOLS: keep_tools,
    Fix.PASS_BREAKPOINTS: pass_breakpoints,
    Fix.ONE_PROVIDER: one_provider,
    Fix.KEEP_THINKING: keep_thinking,
    Fix.KEEP_BLOCK: keep_block,
    Fix.KEEP_HISTORY: keep_history,
    Fix.EFFORT_MESSAGE: effort_as_message,
    Fix.MOVE_VOLATILE: move_volatile,
    Fix.DEFER_TOOLS: defer_tools,
}
_WORTH_MOVING = 0.01  # Combined with other fixes, moving breakpoints must save at least this share.


class HitRateAndCost(NamedTuple):
    hit_rate: float | None
    cost: DollarSum


@dataclass(frozen=True)
class FixResult:
    fix: Fix
    figures: HitRateAndCost
    saved_usd: float | None
    saved_usd_per_month: float | None
    saved_share: float
    helps: bool
    changes: tuple[PlanStep, ...]  # Empty if the fix finds nothing to change.


@dataclass(frozen=True)
class Plan:
    recorded: Analysis
    current: HitRateAndCost  # The unchanged recording, replayed in the same way as the fixes.
    options: list[FixResult]  # Sorted with the largest saving first.
    best: FixResult
    features: list[FeatureSaving]  # What `best` saves in each feature. Empty unless there are several.
    days: float | None  # The length of the traffic. None if it is too short to give a saving per month.
    floor_usd: float | None
    over_floor: float | None  # The cost with `best`, as a multiple of the floor.
    replayed: int  # How many requests were replayed. The others are incomplete or refused, and unchanged.
    from_usage: int  # How many of those are Claude Code's, which are replayed from their usage.
    is_timed: bool
    remaining: list[RemainingMisses]
    rewrite: Callable[[], Analysis]  # Returns the recording with `best` applied.


def plan_for(recorded: Analysis) -> Plan:
    scenario, usage = Scenario(recorded), UsageReplay(recorded)
    trials, current = _Trials(scenario), scenario.current
    requests = (call.request for index, call in enumerate(recorded.calls) if scenario.rewrites(index))
    with counting_ahead(recorded.config.counter, recorded.config.models, requests):  # For the floor.
        alone = trials.alone()
        best = min(trials.together(), *alone.values(), key=lambda outcome: outcome.score)
    best = best if is_cheaper(best.score, current.score) else current
    with working_on("Trying Claude Code's settings"):
        settings = SettingsTrials(usage, current.score)
        chosen = settings.together()
    results = _Options(scenario)
    options = [
        results.of(fix, alone.get(fix, current), settings.alone.get(fix, NO_CHANGE))
        for fix in Fix
        if fix is not Fix.ALL
    ]
    floor = floor_cost(scenario, best) + chosen.effect.score - chosen.effect.missed
    return Plan(
        recorded,
        _figures(current, NO_CHANGE),
        sorted(options, key=lambda option: (not option.changes, -option.saved_share)),
        results.of(Fix.ALL, best, chosen),
        by_feature(scenario, best, results.days),
        results.days,
        None if best.price.cost.unknown else floor,
        (best.score + chosen.effect.score) / floor if floor else None,
        sum(map(scenario.rewrites, recorded.selected)) + usage.replayed,
        usage.replayed,
        any(timed_programs(scenario)) or any(step.idle for step in usage.steps),
        remaining_misses(recorded, best.analysis),
        partial(_rewritten, scenario, best, chosen.choices),
    )


def _figures(outcome: PricedVariant, settings: SettingsOutcome) -> HitRateAndCost:
    split, cost, effect = outcome.price.split, outcome.price.cost, settings.effect
    tokens = split.total + effect.tokens if split else 0
    return HitRateAndCost(
        (split.read + effect.read) / tokens if split and tokens else None,
        cost if cost.usd is None else cost._replace(usd=cost.usd + effect.usd),
    )


class _Options:
    """Builds the result of each fix."""

    def __init__(self, scenario: Scenario) -> None:
        self._current, self._targets = scenario.current, targets_of(scenario)
        self._programs = {index: program for program in scenario.programs for index in program}
        self.days = days_covered(scenario.recorded)

    def of(self, fix: Fix, outcome: PricedVariant, settings: SettingsOutcome) -> FixResult:
        """The rewritten requests and the settings affect different calls, so their effects add up."""
        current = self._current
        before, after = _figures(current, NO_CHANGE).cost.usd, _figures(outcome, settings)
        saved = None if before is None or after.cost.usd is None else before - after.cost.usd
        monthly = per_month(saved, self.days)
        score = outcome.score + settings.effect.score
        share = 1 - score / current.score if current.score else 0.0
        steps = tuple(each._replace(target=self._targets[each.call]) for each in self._in_order(outcome))
        return FixResult(
            fix, after, saved, monthly, share, is_cheaper(score, current.score), steps + settings.changes
        )

    def _in_order(self, outcome: PricedVariant) -> list[PlanStep]:
        """Returns the steps, starting with those for the program that saves the most."""
        changes, before, after = outcome.variant.changes, self._current.scores, outcome.scores
        programs = {self._programs[each.call][0]: self._programs[each.call] for each in changes}
        added = {first: sum(after[n] - before[n] for n in program) for first, program in programs.items()}
        return sorted(changes, key=lambda each: added[self._programs[each.call][0]])


def _rewritten(scenario: Scenario, best: PricedVariant, choices: Choices) -> Analysis:
    """Of Claude Code's settings, only a TTL can be written into a request."""
    calls = list(best.variant.calls)
    for index, call in enumerate(calls):
        if call.client.builds_requests and not call.request.missing:
            ttl = choices.ttl_for(call)
            request = scenario.editor.with_ttls(call.request, ttl, ttl) if ttl else call.request
            calls[index] = replace(scenario.planned(index), request=request)
    return scenario.analysis_of(best.variant._replace(calls=calls))


class _Trials:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._rewritten: dict[tuple[Fix, ...], PricedVariant] = {(): scenario.current}
        self._mover = lru_cache(maxsize=1)(partial(BreakpointMover, scenario))
        self._timings = lru_cache(maxsize=1)(partial(_timings, scenario))
        self._placed: dict[PricedVariant, PricedVariant] = {}
        self._timed: dict[PricedVariant, dict[Fix, PricedVariant]] = {}

    def alone(self) -> dict[Fix, PricedVariant]:
        current = self._scenario.current
        retimed, pinged = self._timings(current)
        trials = [variant.traffic for variant in (*retimed.values(), *pinged)]
        with self._scenario.pricer.pricing_ahead(trials, current.threads):
            found = {fix: self._rewrite((fix,)) for fix in _REWRITES}
            found[Fix.PLACE_BREAKPOINTS] = self._place(current)
        return found | self._time(current)

    def together(self) -> PricedVariant:
        """Starts with all fixes, since some help only in combination, and drops those that add no saving."""
        current = self._scenario.current
        fixes = tuple(fix for fix in _REWRITES if self._rewrite((fix,)) is not current)
        no_gain_alone = [fix for fix in fixes if not is_cheaper(self._rewrite((fix,)).score, current.score)]
        best = self._tune(self._rewrite(fixes))
        for fix in reversed(no_gain_alone):
            fewer = tuple(each for each in fixes if each is not fix)
            without = self._tune(self._rewrite(fewer))
            if not is_cheaper(best.score, without.score):
                fixes, best = fewer, without
        return best

    def _rewrite(self, fixes: tuple[Fix, ...]) -> PricedVariant:
        if fixes not in self._rewritten:
            before = self._rewrite(fixes[:-1])
            with working_on(f"Trying {fixes[-1].id}"):
                variant = _REWRITES[fixes[-1]](self._scenario, before)
                self._rewritten[fixes] = self._scenario.replay(variant) if variant else before
        return self._rewritten[fixes]

    def _place(self, before: PricedVariant) -> PricedVariant:
        if before not in self._placed:
            with working_on(f"Trying {Fix.PLACE_BREAKPOINTS.id}"):
                self._placed[before] = self._mover(before).moved()
        return self._placed[before]

    def _time(self, before: PricedVariant) -> dict[Fix, PricedVariant]:
        scenario = self._scenario
        if before not in self._timed:
            retimed, pinged = self._timings(before)
            with working_on("Trying other TTLs"):
                priced = scenario.priced([*retimed.values(), *pinged], before.threads)
            timed = dict.fromkeys(TTLS, before) | dict(zip(retimed, priced, strict=False))
            kept_alive = scenario.cheapest(*priced[len(retimed) :] or [before])
            self._timed[before] = timed | {Fix.KEEP_ALIVE: kept_alive}
        return self._timed[before]

    def _tune(self, before: PricedVariant) -> PricedVariant:
        """Chooses breakpoints and TTLs together, since an entry that expires unread is not worth writing."""
        scenario, bases = self._scenario, [before, self._place(before)]
        if has_pause(scenario):
            bases.append(self._mover(before).moved(TTLS[Fix.TTL_1H]))
        cheapest = (scenario.cheapest(base, *self._time(base).values()) for base in dict.fromkeys(bases))
        unmoved, *moved = cheapest
        best = scenario.cheapest(unmoved, *moved)
        return best if best.score < unmoved.score * (1 - _WORTH_MOVING) else unmoved


def _timings(scenario: Scenario, before: PricedVariant) -> tuple[dict[Fix, Variant], list[Variant]]:
    """Returns the variants with other TTLs, and those with pings.

    A TTL is left out if it changes nothing, or if it changes the same as an earlier one.
    """
    retimed: dict[Fix, Variant] = {}
    for fix in TTLS:
        variant = change_ttls(scenario, before.variant, fix)
        if not any(variant.traffic.is_same_as(each.traffic) for each in (before.variant, *retimed.values())):
            retimed[fix] = variant
    return retimed, list(keep_alive(scenario, before.variant))
