"""Adds up the costs by a key. Some keys are a fact about an item, and the others are a fact about a call."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from operator import attrgetter
from typing import NamedTuple

from ctxview.claude.api.model_table import table_id
from ctxview.domain.blocks import text_of
from ctxview.domain.calls import Call
from ctxview.engine.analysis import Analysis
from ctxview.engine.cost.ledger import ItemCost, Ledger
from ctxview.engine.threads.naming import named_after_first
from ctxview.util.format import excerpt
from ctxview.util.options import COST_KEYS, ITEM_KEYS, TAG_KEY

NO_VALUE = "(none)"
_QUOTA_WINDOW = timedelta(hours=5)


class CostGroup(NamedTuple):
    name: str
    usd: float
    items: list[ItemCost] | None = None  # Set for a key of items. Most expensive first.
    indexes: list[int] | None = None  # Set for a key of calls.

    def items_in(self, ledger: Ledger) -> list[ItemCost]:
        return ledger.items_of(self.indexes or ()) if self.items is None else self.items


def groups_by(ledger: Ledger, key: str) -> list[CostGroup]:
    """Returns the groups, most expensive first. They add up to the bill."""
    return most_expensive_first(
        _by_item(ledger.items, key) if key in ITEM_KEYS else _by_call(ledger.analysis, key)
    )


def most_expensive_first(groups: Iterable[CostGroup]) -> list[CostGroup]:
    return sorted(groups, key=lambda group: -group.usd)


def useful_keys(ledger: Ledger) -> list[str]:
    """Returns `kind`, then the keys that divide this recording, starting with tags, prompt and project."""
    tags = dict.fromkeys(TAG_KEY + name for call in ledger.analysis.calls for name, _ in call.tags)
    keys = dict.fromkeys(("kind", *tags, "prompt", "project", *COST_KEYS))
    return [key for key in keys if key == "kind" or len(groups_by(ledger, key)) > 1]


def _by_item(items: list[ItemCost], key: str) -> Iterator[CostGroup]:
    members, value_of = defaultdict[str, list[ItemCost]](list), attrgetter(key)
    for each in items:
        members[str(value_of(each.item)) or NO_VALUE].append(each)
    for name, listed in members.items():
        yield CostGroup(name, sum(each.usd for each in listed), listed)


def _by_call(analysis: Analysis, key: str) -> Iterator[CostGroup]:
    names, results = _names(analysis, key), analysis.replay.results()
    usd, indexes = defaultdict[str, float](float), defaultdict[str, list[int]](list)
    for index in analysis.selected:
        if bill := results[index].bill:
            name = names[index] or NO_VALUE
            usd[name] += bill.cost
            indexes[name].append(index)
            for model, part in bill.other_models if key == "model" else ():  # Such as an advisor.
                usd[name] -= part.cost
                usd[table_id(model)] += part.cost
    return (CostGroup(name, cost, None, indexes[name]) for name, cost in usd.items())


def _names(analysis: Analysis, key: str) -> list[str]:
    """Returns the name of each call's group, or an empty string if the call has no value for the key."""
    calls = analysis.calls
    match key:
        case "agent":
            agents = [(call.session, call.agent) if call.agent else None for call in calls]
            return named_after_first(calls, agents, _agent)
        case "session":
            return [call.session for call in calls]
        case "project":  # A subagent may start in another folder than its session did.
            projects = {call.session: call.project for call in reversed(calls) if call.project}
            return [projects.get(call.session, "") for call in calls]
        case "model":
            return [table_id(call.request.model) for call in calls]
        case "day":
            return [call.time.date().isoformat() if call.time else "" for call in calls]
        case "window":
            return list(quota_windows(call.time for call in calls))
        case "prompt":
            return analysis.prompt_names
        case "conversation":
            return [call.conversation for call in calls]
    tag = key.removeprefix(TAG_KEY)  # Groups add up to the bill, so a call with two values gets one name.
    return [", ".join(sorted({value for name, value in call.tags if name == tag})) for call in calls]


def _agent(call: Call) -> str:
    blocks = call.request.history.first.blocks if call.request.history else ()
    return f"{call.agent}: {excerpt(text_of(blocks[-1]))}" if blocks else call.agent


def quota_windows(times: Iterable[datetime | None]) -> Iterator[str]:
    """A window opens at the full hour before the first call that is not in an earlier window."""
    name, end = "", datetime.min
    for time in times:
        if time and (not name or time >= end):
            start = time.replace(minute=0, second=0, microsecond=0)
            end = start + min(_QUOTA_WINDOW, datetime.max.replace(tzinfo=start.tzinfo) - start)
            name = f"{start:%Y-%m-%d %H:%M} to {end:%H:%M} UTC"
        yield name if time else ""
