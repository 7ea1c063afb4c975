"""The part of a replay for requests that are recorded in full, which go through the cache itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ctxview.cache.cost import Bill
from ctxview.cache.engine import Cache, Served
from ctxview.cache.prefixes import Chain
from ctxview.cache.ruler import Ruler
from ctxview.diff.loss import Loss
from ctxview.model.calls import Call
from ctxview.model.models import ModelTable
from ctxview.model.prompt import lay_out
from ctxview.replay.misses import Step, Visit, find_loss
from ctxview.replay.refused import refused
from ctxview.replay.turns import Origin, Turn
from ctxview.tokens.counter import TokenCounter

_MOST_CHAINS = 64  # A parent is nearly always among the latest few calls.


class Server:
    def __init__(
        self,
        calls: Sequence[Call],
        turns: Sequence[Turn],
        models: ModelTable,
        counter: TokenCounter,
        size_of: Callable[[int], int | None],
    ) -> None:
        """`turns` grows as the replay goes on."""
        self.cache = Cache(counter)
        self._calls, self._turns = calls, turns
        self._models, self._counter, self._size_of = models, counter, size_of
        self._chains: dict[int | None, Chain] = {}
        self._workspace = next((call.workspace for call in calls if call.workspace), "")

    def chain(self, index: int, like: int | None = None) -> Chain:
        call = self._calls[index]
        if (chain := self._chains.pop(index, None)) is None:
            other = self._chains.get(like)
            prompt = lay_out(call.request, self._models[call.request.model], other.prompt if other else None)
            chain = Chain(prompt, call.workspace or self._workspace, other)
        self._chains[index] = chain
        if len(self._chains) > _MOST_CHAINS:
            del self._chains[next(iter(self._chains))]
        return chain

    def failed(
        self, call: Call, chain: Chain | None, origin: Origin | None, idle: float | None
    ) -> Turn | None:
        total = refusal = parent = None
        if chain:
            if origin and origin.continues and self._turns[origin.earlier].served:
                parent = self.chain(origin.earlier).prompt
            total = Ruler(chain, self._counter, None, {}).total
            refusal = refused(call, chain.prompt, parent, total)
        if not (refusal or call.failure):
            return None
        return Turn(origin, total, None, bill=Bill(0, 0), idle=idle, loss=refusal, refused=True)

    def serve(self, index: int, chain: Chain, origin: Origin | None) -> tuple[Served, Loss | None]:
        call, heard, visit = self._calls[index], -1, None
        if origin and (left := self._turns[origin.earlier].served):
            visit = Visit(self._calls[origin.earlier], self.chain(origin.earlier), left)
            # A request that holds the reply to another was sent after it, whatever the clocks say.
            if origin.continues and call.request.message_count > visit.call.request.message_count:
                heard = origin.earlier
                start = len(visit.chain.prompt.slots)
                if left.marks and chain.holds(start, visit.chain.keys[start]):
                    self.cache.add_server_entries(origin.earlier, visit.call, chain, start)
        first = call.usage.first_pass if call.usage else None
        total = (
            first.prompt_tokens if first else call.planned.tokens if call.planned else self._size_of(index)
        )
        served, lookup = self.cache.serve(index, call, chain, total, heard)
        if origin is None or visit is None:
            return served, None
        is_sure = lookup.found is not None and self._calls[lookup.found.writer].usage is not None
        loss = find_loss(Step(visit, Visit(call, chain, served), origin.tie, lookup, is_sure))
        return served, loss._replace(evidence="both") if loss and call.cache_report else loss
