"""The fixes that change how long an entry lives."""

from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from ctxview.claude.api.ttl import marker_for, outlasts
from ctxview.features.plan.anchors import Ttls
from ctxview.features.plan.scenario import Fix, PlanStep, Scenario, Variant
from ctxview.util.format import counted, duration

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


def _pauses(scenario: Scenario, program: list[int]) -> Iterator[tuple[float, int]]:
    """Yields the pause before each call, and the call's index.

    The pause is the longer of two times: since the program's previous call, and the call's own idle time.
    """
    calls, replay = scenario.recorded.calls, scenario.recorded.replay
    for start, end in pairwise(program):
        yield max(calls[end].seconds_since(calls[start]) or 0, replay.result(end).idle or 0), end


def _reason(ttls: Ttls, pauses: list[float]) -> str:
    covered = sum(outlasts(pause, "5m") and not outlasts(pause, "1h") for pause in pauses)
    if ttls.setup == "1h" and covered:
        return f"these calls have {counted(covered, 'pause')} of 5 to 60 minutes"
    return f"the longest pause between these calls is {duration(max(pauses))}"


def has_pause(scenario: Scenario) -> bool:
    pauses = (pause for program in timed_programs(scenario) for pause, _ in _pauses(scenario, program))
    return any(outlasts(pause, "5m") for pause in pauses)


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
            pauses = list(_pauses(scenario, program))
            words = f"{_ADVICE[fix]} ({_reason(ttls, [pause for pause, _ in pauses])}):"
            changes.append(PlanStep(fix, max(pauses)[1], None, words, marker_for(ttls.setup)))
    return Variant(calls, tuple(changes))
