"""The cold-start rule, which compares the requests of a new deploy with those of the running one."""

from collections.abc import Iterator

from msgspec.structs import replace

from ctxview.claude.api.pricing import BilledTokens
from ctxview.domain.calls import Call, Recording
from ctxview.domain.kinds import Cause
from ctxview.domain.prompt import Prompt
from ctxview.domain.rules import Rule
from ctxview.engine.analysis import Analysis
from ctxview.engine.cache.prefixes import PrefixHashes
from ctxview.engine.diff.classify import name_change
from ctxview.engine.diff.diagnosis import Diagnosis
from ctxview.engine.diff.later_faults import Fault
from ctxview.engine.diff.request_pair import Relationship, RequestPair
from ctxview.engine.threads.similarity import setup_keys
from ctxview.features.check.findings import CheckedRequest, Finding
from ctxview.util.errors import CtxviewError

_FIX = (
    "If the change is intended, cache the new prefix with a max_tokens: 0 request before you switch traffic. "
    "Let running conversations finish on the old prefix."
)
_MAX_OLD = 200  # Only this many of the baseline's latest distinct conversation openings are compared.


class Baseline:
    def __init__(self, analysis: Analysis, old: Recording) -> None:
        complete = [call for call in old.calls if call.request.missing is None]
        if not complete:
            raise CtxviewError(f"{old.name}: there is no complete request to use as a baseline")
        openings: dict[object, Call] = {}
        for call in complete:
            request = call.request
            first = request.history and request.history.first.blocks
            openings.setdefault((request.model, request.tools, request.system, first), call)
        latest = list(openings.values())[: -_MAX_OLD - 1 : -1]
        self._old = {call: PrefixHashes(analysis.replay.prompt_of(call)) for call in latest}

    def cold_start(self, checked: CheckedRequest) -> Iterator[Finding]:
        prompt, view = checked.prompt, checked.view
        if not (checked.is_first and checked.result.simulated and checked.result.simulated.stored):
            return
        hashes, keys = PrefixHashes(prompt), set(setup_keys(checked.call))

        def similarity(call: Call) -> tuple[int, int]:
            return hashes.shared_with(self._old[call]), len(keys.intersection(setup_keys(call)))

        old = max(self._old, key=similarity)
        before = self._old[old].prompt
        requests = RequestPair.of(before, prompt, Relationship.CHOSEN)
        comparison = requests.comparison
        divergence, shared = comparison.divergence, comparison.shared_slots
        # Two conversations always diverge in their messages. That matters only in text built for reuse.
        in_messages = divergence is not None and divergence.cause == Cause.MESSAGES_CHANGED
        if divergence is None or comparison.past_breakpoints or not before.breakpoints:
            return
        if in_messages and shared >= min(_marked_for_reuse(before), _marked_for_reuse(prompt)):
            return
        kept = before.cached_within(shared)
        tokens = checked.sizes.prefix(prompt.breakpoints[-1].covers) - checked.sizes.prefix(kept)
        if tokens <= 0:
            return
        named = name_change(requests, divergence)
        calls = [replace(call, time=None, usage=None) for call in (old, checked.call)]
        yield checked.finding(
            Rule.COLD_START,
            f"This deploy cannot read the baseline's cache from this point on. {named.summary}.",
            _FIX,
            divergence.edit.location,
            BilledTokens.written_for(prompt.breakpoints[-1].ttl, tokens),
            group_key=(divergence.edit.field, named.kind),
            pair=view.analysis.with_calls(calls, ("the baseline", f"request {view.number}")),
            fault=Fault(requests, divergence, Diagnosis(*named)),
        )


def _marked_for_reuse(prompt: Prompt) -> int:
    """Returns the slot count up to a breakpoint that ends documents or examples before the question."""
    slots = prompt.slots
    if any(slot.block.call_id for slot in slots):
        return 0
    has_reply = prompt.request.has_reply
    inner = (each.covers for each in prompt.breakpoints if each.covers < len(slots))
    return max(
        (covers for covers in inner if not has_reply or slots[covers - 1].role == "assistant"), default=0
    )
