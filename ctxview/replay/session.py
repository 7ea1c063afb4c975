"""Sends calls through one cache in their order, only as far as is asked for."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ctxview.cache.cost import Split, bill_for, priced_model, rates_for
from ctxview.diff.case import Tie
from ctxview.diff.loss import Loss
from ctxview.model.calls import Call
from ctxview.model.errors import CtxviewError
from ctxview.model.models import ModelTable
from ctxview.model.prompt import Prompt, lay_out
from ctxview.replay.excuses import as_designed
from ctxview.replay.from_usage import loss_from_usage, ttl_from_usage
from ctxview.replay.hits import PlainHits
from ctxview.replay.turns import Origin, Turn
from ctxview.tokens.counter import TokenCounter

if TYPE_CHECKING:
    from ctxview.replay.serving import Server

_STRIDE = 32


class Replay:
    def __init__(
        self,
        calls: Sequence[Call],
        origin_of: Callable[[int], Origin | None],
        models: ModelTable,
        counter: TokenCounter,
        size_of: Callable[[int], int | None],
        refusing: bool = True,
    ) -> None:
        """`size_of` gives the true size of a request without usage, if it can."""
        self.calls = calls
        self._origin_of, self._size_of, self._refusing = origin_of, size_of, refusing
        self._models, self._counter = models, counter
        self._hits = PlainHits(models)
        self._turns: list[Turn] = []
        self._lock = Lock()
        self._abandoned = False

    def __iter__(self) -> Iterator[Turn]:
        return map(self.turn, range(len(self.calls)))

    @property
    def done(self) -> int:
        return len(self._turns)

    def peek(self, index: int) -> Turn | None:
        """Without waiting for it."""
        return self._turns[index] if index < self.done else None

    def turn(self, index: int) -> Turn:
        turns = self._turns
        if index >= len(turns):
            with self._lock:
                while index >= len(turns):
                    if self._abandoned:
                        raise CtxviewError("the replay was abandoned")
                    turns.append(self._play(len(turns)))
        return turns[index]

    def turns(self) -> list[Turn]:
        """All of them. The lock is let go now and then, for a thread that waits for an early one."""
        for index in (*range(0, len(self.calls), _STRIDE), len(self.calls) - 1) if self.calls else ():
            self.turn(index)
        return self._turns

    def alive_at(self, now: float) -> dict[int, float]:
        """The entries that the turns played so far have left."""
        return self._server.cache.alive_at(now)

    def abandon(self) -> None:
        """Lets go of every thread that waits for a turn."""
        self._abandoned = True

    def apart(
        self, calls: Sequence[Call], places: list[int], origin_of: Callable[[int], Origin | None]
    ) -> Replay:
        """With a cache of its own, for stand-ins of the calls at `places`."""
        return Replay(
            calls, origin_of, self._models, self._counter, lambda n: self._size_of(places[n]), False
        )

    def prompt_of(self, call: Call) -> Prompt:
        return lay_out(call.request, self._models[call.request.model])

    @cached_property
    def _server(self) -> Server:
        from ctxview.replay.serving import Server  # Most transcripts never need it.

        return Server(self.calls, self._turns, self._models, self._counter, self._size_of)

    def _play(self, index: int) -> Turn:
        call, origin = self.calls[index], self._origin_of(index)
        before = self._turns[origin.earlier] if origin else None
        if origin and before and before.refused:
            origin = _past_refusal(origin, before)
            before = self._turns[origin.earlier]
        earlier = self.calls[origin.earlier] if origin else None
        if origin and earlier and before and (hit := self._hits.turn(earlier, before, call, origin)):
            return hit
        follows = origin is not None and not origin.tie.starts_thread
        idle = call.seconds_since(earlier) if earlier and follows else None
        chain = (
            None if call.request.gap else self._server.chain(index, like=origin.earlier if origin else None)
        )
        if (
            self._refusing
            and not call.was_answered
            and (failed := self._server.failed(call, chain, origin, idle))
        ):
            return failed
        served, loss = self._server.serve(index, chain, origin) if chain else (None, None)
        if origin and earlier and before and not (served and before.served):
            loss = loss_from_usage(earlier, call, origin, before.ttl, self.prompt_of)
        if served:
            ttl = served.stored[-1].breakpoint.ttl if served.stored else None
            predicted, up_to_1h = served.predicted, served.up_to_1h
        else:
            ttl = ttl_from_usage(call, before.ttl if before and follows else None)
            predicted, up_to_1h = None, math.inf if ttl == "1h" else 0
        reported, excused = Split.reported(call.usage, up_to_1h) if call.usage else None, False
        if loss and origin:
            paid = Split.reported(call.cache_report, up_to_1h) if call.cache_report else predicted
            if paid:
                loss, excused = as_designed(self._priced(call, loss, paid), call, origin)
        tokens = call.reported_tokens or (predicted.total if predicted else None)
        bill = bill_for(call, self._models, reported or predicted, up_to_1h)
        return Turn(origin, tokens, served, reported, bill, ttl, idle, loss, excused)

    def _priced(self, call: Call, loss: Loss, paid: Split) -> Loss:
        rates = rates_for(call, priced_model(call, self._models), paid.total)
        cost = rates.over_a_hit(paid, loss.tokens) if rates else None if loss.tokens else 0.0
        return loss._replace(cost_usd=cost)


def _past_refusal(origin: Origin, refused: Turn) -> Origin:
    """A refused request left nothing, so the next is judged against the one before that."""
    if refused.origin is None or origin.tie.starts_thread:
        return replace(origin, tie=Tie.NONE, continues=False)
    return replace(refused.origin, continues=origin.continues and refused.origin.continues)
