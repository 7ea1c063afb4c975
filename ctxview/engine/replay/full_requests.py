"""Replays the requests that are recorded in full through the simulated cache, and predicts refusals."""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter

from ctxview.claude.api.layout import lay_out
from ctxview.claude.api.model_table import ModelTable
from ctxview.claude.api.pricing import Bill
from ctxview.claude.api.validation import Refusal, moved_thinking, refusals_of, too_long
from ctxview.claude.api.window import model_window
from ctxview.domain.calls import Call
from ctxview.domain.kinds import Kind
from ctxview.domain.miss import Miss
from ctxview.domain.prompt import Dropped, Prompt
from ctxview.engine.cache.prefixes import CacheScope, PrefixHashes, PrefixSizes
from ctxview.engine.cache.simulator import CacheResult, PromptCache, ServedCall
from ctxview.engine.diff.diagnosis import diagnose
from ctxview.engine.diff.request_pair import Relationship, RequestPair
from ctxview.engine.replay.call_pair import CallPair
from ctxview.engine.replay.misses_from_requests import find_miss, is_plain_hit
from ctxview.engine.replay.results import CallResult, Predecessor
from ctxview.engine.tokens.counter import TokenCounter
from ctxview.util.shared_list import SharedList

# The hashes of a call's predecessor, if that was served, and then those of the call itself.
Hashes = tuple[PrefixHashes | None, PrefixHashes]
_ALLOWED_BEFORE_THINKING = (Kind.KEY_ORDER, Kind.THINKING_REMOVED, Kind.TURN_SCOPED)


class CacheReplay:
    def __init__(
        self,
        calls: Sequence[Call],
        predecessors: Sequence[Predecessor | None],
        models: ModelTable,
        counter: TokenCounter,
        size_of: Callable[[int], int | None] | None,
    ) -> None:
        self.cache = PromptCache(counter)
        self._calls, self._predecessors = calls, predecessors
        self._models, self._counter, self._size_of = models, counter, size_of
        # The hashes of a call are kept until the last call that is compared with it has been served.
        self._needed_until = {each.earlier: index for index, each in enumerate(predecessors) if each}
        self._kept: dict[int, PrefixHashes] = {}
        # If this is set, each call's keys are added to it.
        self.sent_keys: list[SharedList[int]] | None = None
        self._usual_scope = CacheScope(
            next(filter(None, map(attrgetter("workspace"), calls)), ""),
            next(filter(None, map(attrgetter("provider"), calls)), ""),
        )

    def prepare(self, indexes: Iterable[int]) -> None:
        """Computes the prefix hashes of these calls, for `hashes` to return."""
        for index in indexes:
            if not self._calls[index].request.missing:
                predecessor = self._predecessors[index]
                self._kept[index] = self._hash(
                    index, self._kept.get(predecessor.earlier) if predecessor else None
                )
                if self.sent_keys is not None:
                    self.sent_keys.append(self._kept[index].keys)

    def hashes(self, index: int, predecessor: Predecessor | None) -> Hashes:
        """The call must have been prepared. Pass `predecessor` only if it went through the cache."""
        kept, earlier = self._kept, None
        if predecessor:
            earlier = kept.get(before := predecessor.earlier) or self._hash(before, None)
            if self._needed_until.get(before) == index:
                kept.pop(before, None)
        return earlier, kept[index] if index in self._needed_until else kept.pop(index)

    def _hash(self, index: int, base: PrefixHashes | None) -> PrefixHashes:
        call = self._calls[index]
        prompt = lay_out(call.request, self._models[call.request.model], base.prompt if base else None)
        return PrefixHashes(prompt, self._usual_scope.for_call(call, prompt), base)

    def failed(
        self, call: Call, hashes: Hashes | None, predecessor: Predecessor | None, idle: float | None
    ) -> CallResult | None:
        """Returns the result of a call that failed or that the API would refuse, and otherwise None."""
        total = refusal = None
        if hashes:
            earlier, later = hashes
            parent = earlier.prompt if earlier and predecessor and predecessor.continues else None
            total = PrefixSizes(later, self._counter, None, {}).total
            refusal = predicted_refusal(call, later.prompt, parent, total)
        if not (refusal or call.failure):
            return None
        return CallResult(
            predecessor, total, None, bill=Bill(0.0, 0.0), idle=idle, detected_miss=refusal, refused=True
        )

    def serve(
        self,
        index: int,
        hashes: Hashes,
        predecessor: Predecessor | None,
        simulated: CacheResult | None,
        finds_miss: bool,
    ) -> tuple[CacheResult, Miss | None]:
        """`simulated` is what the cache did for the predecessor."""
        call, (before, now) = self._calls[index], hashes
        total = call.size_as_sent
        if total is None and call.planned:
            total = call.planned.tokens
        elif total is None and self._size_of:
            total = self._size_of(index)
        if not (before and predecessor and simulated):
            return self.cache.serve(index, call, now, total, None)[0].simulated, None
        earlier = ServedCall(predecessor.earlier, self._calls[predecessor.earlier], before, simulated)
        later, lookup = self.cache.serve(index, call, now, total, earlier, predecessor.continues)
        if not finds_miss or is_plain_hit(earlier, later, lookup):
            return later.simulated, None
        is_sure = lookup.found is not None and self._calls[lookup.found.writer].usage is not None
        miss = find_miss(CallPair(earlier, later, predecessor.relationship, lookup, is_sure))
        return later.simulated, miss._replace(evidence="both") if miss and call.cache_report else miss


def predicted_refusal(call: Call, prompt: Prompt, parent: Prompt | None, tokens: int) -> Miss | None:
    refusal = next(refusals_of(prompt, bool(call.batch_id)), None)
    refusal = refusal or _size_refusal(call, prompt, tokens) or _thinking_refusal(prompt, parent)
    if refusal is None:
        return None
    miss = Miss.of(Kind.INVALID_REQUEST, refusal.summary, 0)
    return miss._replace(fix=refusal.fix, location=refusal.location, cost_usd=0.0)


def _size_refusal(call: Call, prompt: Prompt, tokens: int) -> Refusal | None:
    window = model_window(call, prompt.model, tokens)
    may_shrink = call.request.setting("context_management").get("edits")
    return None if window.assumed or may_shrink else too_long(tokens, window.size)


def _thinking_refusal(prompt: Prompt, parent: Prompt | None) -> Refusal | None:
    if parent is None or "moved_thinking" not in prompt.model.refuses:
        return None
    requests = RequestPair.of(parent, prompt, Relationship.PARENT)
    divergence = requests.comparison.divergence
    if divergence is None or divergence.parameter or Dropped.COMPACTED in prompt.dropped.values():
        return None
    passes = (found := diagnose(requests)) and found.kind in _ALLOWED_BEFORE_THINKING
    return None if passes else moved_thinking(prompt, divergence.position, divergence.edit.field)
