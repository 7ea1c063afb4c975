"""A replay, added up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from datetime import date
from functools import cached_property
from typing import TypeVar

from ctxview.diff.loss import Loss
from ctxview.model.models import table_id
from ctxview.replay.compactions import Compaction, find_compactions
from ctxview.replay.session import Replay
from ctxview.replay.totals import Played, Sum, Totals, add_up, dearness, together

Key = TypeVar("Key")


class Summary:
    def __init__(self, replay: Replay) -> None:
        self._played = list(zip(replay.calls, replay.turns(), strict=True))
        groups: dict[tuple[str, str, date | None], list[Played]] = defaultdict(list)
        for each in self._played:
            call = each[0]
            groups[call.session, call.request.model, call.time and call.time.date()].append(each)
        # Each call is added once, and every other total is made of these.
        self._cells = {key: add_up(group) for key, group in groups.items()}
        self.totals = together(list(self._cells.values()))
        self.partial = sum([call.request.gap is not None for call in replay.calls])
        self.is_rewritten = any(call.planned for call in replay.calls)
        dialects = {call.request.dialect.name for call in replay.calls if call.request.dialect}
        self.through_gateway = "openai" in dialects
        self.compactions: list[Compaction] = find_compactions(replay)

    @cached_property
    def misses(self) -> list[tuple[int, Loss]]:
        """Dearest first, each with its index into the calls."""
        found = [
            (index, turn.waste) for index, (_, turn) in enumerate(self._played) if turn.loss and turn.waste
        ]
        return sorted(found, key=lambda each: dearness(each[1].cost_usd, each[1].tokens), reverse=True)

    @cached_property
    def unshared(self) -> dict[int, Loss]:
        return {
            index: turn.unshared
            for index, (_, turn) in enumerate(self._played)
            if turn.loss and turn.unshared
        }

    @cached_property
    def unshared_cost(self) -> Sum:
        return Sum.of(each.cost_usd for each in self.unshared.values())

    @cached_property
    def compaction_cost(self) -> Sum:
        return Sum.of_sums(each.cost for each in self.compactions)

    @cached_property
    def unpriced_models(self) -> list[str]:
        unpriced = (call.request.model for call, turn in self._played if not turn.bill and turn.billed)
        return list(dict.fromkeys(unpriced))

    @cached_property
    def by_session(self) -> dict[str, Totals]:
        return self._by(lambda session, model, day: session)

    @cached_property
    def by_model(self) -> dict[str, Totals]:
        return self._by(lambda session, model, day: table_id(model))

    @cached_property
    def by_day(self) -> dict[str | None, Totals]:
        return self._by(lambda session, model, day: day.isoformat() if day else None)

    def _by(self, key_of: Callable[[str, str, date | None], Key]) -> dict[Key, Totals]:
        groups: dict[Key, list[Totals]] = defaultdict(list)
        for cell, totals in self._cells.items():
            groups[key_of(*cell)].append(totals)
        return {key: together(parts) for key, parts in groups.items()}
