"""The fix for an effort that changes in a conversation: send each change as a system message."""

from typing import NamedTuple

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from ctxview.claude.api.cache_key import keyed_params
from ctxview.domain.request import Group, Request, groups_of
from ctxview.features.plan.scenario import Fix, PlanStep, PricedVariant, Scenario, Variant
from ctxview.util.json import Json

_ADVICE = (
    "Keep the top-level effort as it is in the conversation's first request. To change the effort, add this "
    "message after the user's turn, and keep it in the history. This is a beta feature of the API:"
)


class _Efforts(NamedTuple):
    first: object  # The effort of the conversation's first request.
    messages: tuple[tuple[int, Group], ...] = ()  # Each with the number of recorded groups before it.


def effort_as_message(scenario: Scenario, before: PricedVariant) -> Variant | None:
    requests, changes, calls = dict[int, Request](), dict[int, PlanStep](), before.variant.calls
    efforts: dict[int, _Efforts] = {}
    for program in scenario.programs:
        for index, parent in scenario.continued_in(program):
            faults, request = scenario.faults(before, index), calls[index].request
            known = efforts.get(parent)
            if any(each.is_in_history for each in faults):
                continue  # The history is written again anyway.
            if any(each.is_effort for each in faults):
                known = known or _Efforts(_effort_of(scenario, before, parent))
                message = _message_for(_effort_of(scenario, before, index))
                group = scenario.editor.interner.message(Raw(msgspec.json.encode(message)), "messages")
                known = known._replace(messages=(*known.messages, (len(groups_of(request)), group)))
                step = PlanStep(
                    Fix.EFFORT_MESSAGE, index, request.location_of("output_config"), _ADVICE, message
                )
                changes.setdefault(program[0], step)
            if known and request.model == calls[parent].request.model:
                efforts[index], groups = known, groups_of(request)
                for position, group in reversed(known.messages):
                    groups.insert(position, group)
                config = request.setting("output_config") | {"effort": known.first}
                request = replace(request, params=request.params | {"output_config": config})
                requests[index] = scenario.editor.rebuilt(request, groups)
    return scenario.rewritten(before.variant, requests, changes.values())


def _effort_of(scenario: Scenario, before: PricedVariant, index: int) -> object:
    return keyed_params(scenario.prompt(before.variant.calls[index]), "messages")["output_config"]["effort"]


def _message_for(effort: object) -> Json:
    return {"role": "system", "content": [], "output_config": {"effort": effort}}
