"""Says which part of the traffic each step of a plan is for."""

from collections import defaultdict

from ctxview.features.plan.scenario import Scenario, StepTarget

_MAX_VALUES = 3  # A label with more values, such as a user's id, does not identify a feature.


def targets_of(scenario: Scenario) -> dict[int, StepTarget]:
    """Returns the target of a step, by the index of the call that is its example."""
    calls, targets = scenario.recorded.calls, dict[int, StepTarget]()
    for program in scenario.programs:
        values: dict[str, set[str]] = defaultdict(set)
        for name, value in (tag for index in program for tag in calls[index].tags):
            values[name].add(value)
        tags = tuple((name, few) for name, each in values.items() if (few := _if_few(each)))
        conversations = _if_few({calls[index].conversation for index in program} - {""})
        is_needed = bool(len(scenario.programs) > 1 or tags or conversations)
        name = scenario.recorded.prompt_names[program[0]]
        targets |= dict.fromkeys(program, StepTarget(name, tags, conversations, is_needed))
    return targets


def _if_few(values: set[str]) -> tuple[str, ...]:
    return tuple(sorted(values)) if len(values) <= _MAX_VALUES else ()
