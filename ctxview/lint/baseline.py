"""The rule that sets a deploy's requests against those of the one that is running."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from ctxview.analysis import Analysis
from ctxview.cache.divergence import compare
from ctxview.cache.prefixes import Chain
from ctxview.cache.setups import setups_of
from ctxview.diff.case import Case, Tie
from ctxview.diff.naming import name_change
from ctxview.lint.findings import Finding, over_a_hit, written
from ctxview.lint.subject import Subject
from ctxview.model.calls import Call, Recording
from ctxview.model.errors import CtxviewError
from ctxview.model.prompt import Prompt
from ctxview.rulebook import Rule

_FIX = (
    "If the change is meant, warm the new prefix with a max_tokens: 0 request before the traffic moves, "
    "and let running conversations end on the old one."
)
_MOST_OLD = 200  # Distinct openings: the latest.


class Baseline:
    def __init__(self, analysis: Analysis, old: Recording) -> None:
        whole = [call for call in old.calls if call.request.gap is None]
        if not whole:
            raise CtxviewError(f"{old.name}: it holds no whole request, so it cannot be a baseline")
        openings: dict[object, Call] = {}
        for call in whole:
            request = call.request
            first = request.history and request.history.first.blocks
            openings.setdefault((request.model, request.tools, request.system, first), call)
        latest = list(openings.values())[: -_MOST_OLD - 1 : -1]
        self._old = {call: Chain(analysis.replay.prompt_of(call)) for call in latest}

    def cold_start(self, subject: Subject) -> Iterator[Finding]:
        prompt, analysis = subject.prompt, subject.analysis
        if not (subject.is_first and subject.turn.served and subject.turn.served.stored):
            return
        chain, likenesses = Chain(prompt), set(setups_of(subject.call))
        old = max(
            self._old,
            key=lambda call: (
                chain.shared_with(self._old[call]),
                len(likenesses.intersection(setups_of(call))),
            ),
        )
        before = self._old[old].prompt
        comparison = compare(before, prompt)
        divergence, shared = comparison.divergence, comparison.shared_slots
        # Two conversations part in their messages anyway. That counts only inside what both mark for reuse.
        in_messages = divergence is not None and divergence.cause == "messages_changed"
        if divergence is None or comparison.past_breakpoints or not before.breakpoints:
            return
        if in_messages and shared >= min(_marked_for_reuse(before), _marked_for_reuse(prompt)):
            return
        kept = before.marked_within(shared)
        tokens = subject.ruler.prefix(prompt.breakpoints[-1].covers) - subject.ruler.prefix(kept)
        if tokens <= 0:
            return
        named = name_change(Case(before, prompt, comparison, Tie.CHOSEN), divergence)
        calls = [replace(call, time=None, usage=None) for call in (old, subject.call)]
        yield Finding(
            Rule.COLD_START,
            (subject.index,),
            f"This deploy starts from a cold cache, from here on. Against the baseline: {named.summary}.",
            _FIX,
            divergence.edit.path,
            divergence.edit.offset,
            tokens,
            over_a_hit(analysis, subject.index, written(tokens, prompt.breakpoints[-1].ttl)),
            likeness=(divergence.edit.path, named.kind),
            pair=analysis.over(calls, ("the baseline", f"request {subject.index + 1}")),
        )


def _marked_for_reuse(prompt: Prompt) -> int:
    """The slots up to a breakpoint that closes documents or examples, before the question."""
    slots = prompt.slots
    if any(slot.block.call_id for slot in slots):
        return 0
    has_reply = prompt.has_reply
    inner = (mark.covers for mark in prompt.breakpoints if mark.covers < len(slots))
    return max(
        (covers for covers in inner if not has_reply or slots[covers - 1].role == "assistant"), default=0
    )
