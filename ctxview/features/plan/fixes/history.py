"""The fixes for a history that changes when it is sent again. Each resends it as it was, and only appends."""

import math
from collections.abc import Iterator
from itertools import pairwise

from ctxview.claude.api.window import USUAL
from ctxview.domain.blocks import Block
from ctxview.domain.kinds import Kind
from ctxview.domain.request import Group, Request, messages_of
from ctxview.features.plan.editor import RequestEditor
from ctxview.features.plan.scenario import Fix, KnownFault, PlanStep, PricedVariant, Scenario, Variant
from ctxview.util.size_estimate import tokens_in_bytes

_GROWTH = (2, 4)  # A trimmed history may grow to this many times its recorded size before it is cut.
_WINDOW_SHARE = 0.8
_STEPS = {
    Kind.HISTORY_PRUNED: (
        Fix.KEEP_HISTORY,
        "Do not trim the history on every turn. Let it grow to {} times its present length, and then cut it "
        "back to that length in one step.",
    ),
    Kind.THINKING_REMOVED: (
        Fix.KEEP_THINKING,
        "Keep the thinking blocks in the history, and resend each reply exactly as you received it.",
    ),
    Kind.BLOCK_MOVED: (
        Fix.KEEP_BLOCK,
        "Leave this block in the history where it was first sent. Add it to a later turn only if it changes.",
    ),
}


def keep_history(scenario: Scenario, before: PricedVariant) -> Variant | None:
    variants = filter(None, (_repaired(scenario, before, Kind.HISTORY_PRUNED, growth) for growth in _GROWTH))
    priced = scenario.priced(list(variants))
    return scenario.cheapest(*priced).variant if priced else None


def keep_thinking(scenario: Scenario, before: PricedVariant) -> Variant | None:
    return _repaired(scenario, before, Kind.THINKING_REMOVED)


def keep_block(scenario: Scenario, before: PricedVariant) -> Variant | None:
    return _repaired(scenario, before, Kind.BLOCK_MOVED)


def _repaired(
    scenario: Scenario, before: PricedVariant, kind: Kind, growth: float = math.inf
) -> Variant | None:
    """Repairs the calls whose history first changes in this way, and the calls that extend them."""
    requests, changes, calls = dict[int, Request](), list[PlanStep](), before.variant.calls
    for program in scenario.programs:
        advised = {step.fix for step in before.variant.changes if step.call in program}
        for index, parent in scenario.continued_in(program):
            faults = [each for each in scenario.faults(before, index) if each.is_in_history]
            if not (faults[0].kind is kind if faults else parent in requests):
                continue
            request, earlier = calls[index].request, calls[parent].request
            repeated = next((each.repeated for each in faults if each.repeated), None)
            messages = _appended(scenario.editor, requests.get(parent, earlier), earlier, request, repeated)
            if _fits(scenario, index, request, messages, growth):
                requests[index] = scenario.editor.rebuilt(request, [request.tools, request.system, *messages])
                # Resending the history unchanged repairs its later faults too, so each of them needs a step.
                for step in _steps(faults, parent, growth):
                    if step.fix not in advised:
                        advised.add(step.fix)
                        changes.append(step)
    return scenario.rewritten(before.variant, requests, changes)


def _steps(faults: list[KnownFault], parent: int, growth: float) -> Iterator[PlanStep]:
    """Each step points to the block of the parent that was not sent again."""
    for fault in faults:
        slot, has_limit = fault.old, growth < math.inf
        if slot and fault.kind in _STEPS and (has_limit or fault.kind is not Kind.HISTORY_PRUNED):
            fix, words = _STEPS[fault.kind]
            yield PlanStep(fix, parent, slot.location(), words.format(growth))


def _appended(
    editor: RequestEditor, repaired: Request, parent: Request, request: Request, repeated: Block | None
) -> list[Group]:
    """Returns the messages of the repaired parent, and then the turns that the request adds to its parent."""
    sent, kept = messages_of(request.history), messages_of(repaired.history)
    start = _first_new_reply(messages_of(parent.history), sent)
    while kept and kept[-1].role == "assistant":  # The reply replaces a prefill.
        kept.pop()
    kept = list(map(editor.unmarked, kept))
    for back in range(1, min(len(kept), start) + 1):
        if sent[start - back].blocks == kept[-back].blocks:
            kept[-back] = sent[start - back]  # It has the markers of this request.
    for message in sent[start:]:
        rest = editor.swapped(message, {repeated: None}) if repeated else message
        if rest.blocks or not message.blocks:
            kept.append(rest)
        elif message.markers and kept[-1].blocks:
            marker = len(kept[-1].blocks) - 1, message.markers[-1][1]
            kept[-1] = editor.interner.marked(kept[-1], (marker,))
    return kept


def _first_new_reply(earlier: list[Group], sent: list[Group]) -> int:
    """Returns the index of the first reply that the earlier request lacks, or the end if it is a retry."""
    replies = [n for n, message in enumerate(sent) if message.role == "assistant" and message.blocks]
    known = [each.blocks[-1].tag for each in earlier[:-1] if each.role == "assistant" and each.blocks][-1:]
    if [message.blocks for message in earlier] == [message.blocks for message in sent]:
        return len(sent)
    for known_at, following in reversed(list(pairwise(replies))):
        if [sent[known_at].blocks[-1].tag] == known:
            return following
    return replies[-1] if replies else len(sent)


def _fits(scenario: Scenario, index: int, request: Request, messages: list[Group], growth: float) -> bool:
    was, now = (
        sum(len(block.json) for message in each for block in message.blocks)
        for each in (messages_of(request.history), messages)
    )
    window = scenario.model_of(scenario.recorded.calls[index]).window or USUAL
    tokens = (scenario.recorded[index].result.tokens or 0) + tokens_in_bytes(now - was)
    return now <= growth * was and tokens < _WINDOW_SHARE * window
