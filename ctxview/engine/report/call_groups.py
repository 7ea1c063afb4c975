"""The totals of a report by prompt, by tag and by conversation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from ctxview.engine.report.totals import Totals, add_up

if TYPE_CHECKING:
    from ctxview.engine.analysis import Analysis

_Key = TypeVar("_Key", bound=Hashable)


class CallGroups(NamedTuple):
    by_prompt: dict[str, Totals]
    by_tag: dict[tuple[str, str], Totals]  # By name and value. A call counts once for each of its tags.
    by_conversation: dict[str, Totals]
    session_starts: dict[str, datetime]
    has_own_requests: bool  # The user's own code built some of the requests.


def call_groups(analysis: Analysis) -> CallGroups:
    calls, selected, names = analysis.calls, analysis.selected, analysis.prompt_names
    tags = (
        (tag, index) for index in selected if calls[index].tags for tag in dict.fromkeys(calls[index].tags)
    )
    return CallGroups(
        totals_by(analysis, ((names[index], index) for index in selected)),
        totals_by(analysis, tags),
        totals_by(analysis, ((name, index) for index in selected if (name := calls[index].conversation))),
        {call.session: call.time for call in reversed(calls) if call.time},
        not all(call.client.builds_requests for call in calls),
    )


def totals_by(analysis: Analysis, members: Iterable[tuple[_Key, int]]) -> dict[_Key, Totals]:
    """Adds up groups of selected calls. Each member is the key of its group and the index of a call."""
    groups: dict[_Key, list[int]] = defaultdict(list)
    for key, index in members:
        groups[key].append(index)
    calls, results, everything = analysis.calls, analysis.replay.results(), len(analysis.selected)
    return {
        key: analysis.summary.totals
        if len(indexes) == everything
        else add_up([(calls[index], results[index]) for index in indexes])
        for key, indexes in groups.items()
    }
