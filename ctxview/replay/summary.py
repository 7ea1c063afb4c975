"""A replay, added up."""

from __future__ import annotations

from datetime import UTC
from functools import cached_property

from ctxview.diff.loss import Loss
from ctxview.model.models import table_id
from ctxview.replay.compactions import Compaction, find_compactions
from ctxview.replay.session import Replay
from ctxview.replay.totals import Sum, Totals, add_up, add_up_by, dearness


class Summary:
    def __init__(self, replay: Replay) -> None:
        self._calls = replay.calls
        self._played = list(zip(replay.calls, replay.turns(), strict=True))
        self.totals = add_up(self._played)
        self.partial = sum([call.request.gap is not None for call in replay.calls])
        self.is_rewritten = any(call.planned for call in replay.calls)
        dialects = {call.request.dialect.name for call in replay.calls if call.request.dialect}
        self.through_gateway = "openai" in dialects
        self.compactions: list[Compaction] = find_compactions(replay)

    @cached_property
    def misses(self) -> list[tuple[int, Loss]]:
        """Dearest first, each with its index into the calls."""
        found = [(index, turn.waste) for index, (_, turn) in enumerate(self._played) if turn.waste]
        return sorted(found, key=lambda each: dearness(each[1].cost_usd, each[1].tokens), reverse=True)

    @cached_property
    def unshared(self) -> dict[int, Loss]:
        return {index: turn.unshared for index, (_, turn) in enumerate(self._played) if turn.unshared}

    @cached_property
    def unshared_cost(self) -> Sum:
        return Sum.of(each.cost_usd for each in self.unshared.values())

    @cached_property
    def compaction_cost(self) -> Sum:
        total = Sum.of(each.cost.usd for each in self.compactions)
        return total._replace(unknown=sum(each.cost.unknown for each in self.compactions))

    @cached_property
    def unpriced_models(self) -> list[str]:
        unpriced = (call.request.model for call, turn in self._played if turn.billed and not turn.bill)
        return list(dict.fromkeys(unpriced))

    @cached_property
    def by_session(self) -> dict[str, Totals]:
        return add_up_by(self._played, [call.session for call in self._calls], self.totals)

    @cached_property
    def by_model(self) -> dict[str, Totals]:
        return add_up_by(self._played, [table_id(call.request.model) for call in self._calls], self.totals)

    @cached_property
    def by_day(self) -> dict[str | None, Totals]:
        """In UTC."""
        days = [call.time.astimezone(UTC).date() if call.time else None for call in self._calls]
        totals = add_up_by(self._played, days, self.totals)
        return {day.isoformat() if day else None: each for day, each in totals.items()}
