"""The fixes that change how long an entry lives."""

from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from ctxview.claude.api.ttl import marker_for, outlasts
from ctxview.features.plan.anchors import Ttls
from ctxview.features.plan.scenario import Fix, PlanStep, Scenario, Variant
from ctxview.util.format import duration

TTLS = {Fix.TTL_5M: Ttls("5m", "5m"), Fix.TTL_1H: Ttls("1h", "1h"), Fix.TTL_MIXED: Ttls("1h", "5m")}
_ADVICE = {
    Fix.TTL_5M: "Remove the ttl from every cache_control",
    Fix.TTL_1H: "Set this ttl in every cache_control",
    Fix.TTL_MIXED: "Set this ttl only on the breakpoints in the tools and the system prompt",
}


def timed_programs(scenario: Scenario) -> Iterator[list[int]]:
    """Yields the programs that have several calls, all with times. Only these can show an expiry."""
    calls = scenario.recorded.calls
    return (each for each in scenario.programs if len(each) > 1 and all(calls[index].time for index in each))


def longest_pause(scenario: Scenario, program: list[int]) -> tuple[float, int]:
    """Returns the longest pause, in a conversation or between any two calls, and the call that ends it."""
    calls, replay = scenario.recorded.calls, scenario.recorded.replay
    between = [(calls[end].seconds_since(calls[start]) or 0, end) for start, end in pairwise(program)]
    return max([*between, *((replay.result(index).idle or 0, index) for index in program)])


def has_pause(scenario: Scenario) -> bool:
    return any(outlasts(longest_pause(scenario, program)[0], "5m") for program in timed_programs(scenario))


def change_ttls(
    scenario: Scenario, before: Variant, fix: Fix, programs: list[list[int]] | None = None
) -> Variant:
    calls, changes, ttls = list(before.calls), list(before.changes), TTLS[fix]
    for program in timed_programs(scenario) if programs is None else programs:
        requests = {index: scenario.editor.with_ttls(calls[index].request, *ttls) for index in program}
        changed = {index: each for index, each in requests.items() if each is not calls[index].request}
        for index, request in changed.items():
            calls[index] = replace(calls[index], request=request)
        if changed:
            pause, index = longest_pause(scenario, program)
            reason = f"(the longest pause in this recording is {duration(pause)})"
            changes.append(PlanStep(fix, index, None, f"{_ADVICE[fix]} {reason}:", marker_for(ttls.setup)))
    return Variant(calls, tuple(changes))
