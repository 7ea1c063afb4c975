"""Merges the results of the parts into what `report` and `cost` show for the whole log."""

from __future__ import annotations

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from ctxview.domain.calls import Recording
from ctxview.engine.cost.groups import NO_VALUE, CostGroup, most_expensive_first, quota_windows
from ctxview.engine.report.call_groups import CallGroups
from ctxview.engine.report.summary import Summary
from ctxview.engine.report.totals import Totals, add_into
from ctxview.engine.threads.naming import numbered
from ctxview.engine.threads.thread_names import ThreadStart, name_threads
from ctxview.engine.threads.threads import Threads
from ctxview.features.avoidable import Avoidable, UsedNames, avoidable_content, worth_listing
from ctxview.features.costs import Costs
from ctxview.features.parts.analysing import Job, PartCosts, PartLinks, PartResult, analyse_part
from ctxview.features.parts.item_store import ItemStore
from ctxview.features.parts.spool import Spool
from ctxview.features.parts.workers import Workers
from ctxview.util.database import TemporaryDatabase
from ctxview.util.progress import StepProgress, report_progress

CALLS_PER_PART = 10_000


def analyse_in_parts(recording: Recording, spool: Spool, job: Job, workers: Workers) -> MergedParts:
    merged = MergedParts(recording, job)
    results = workers.run(partial(analyse_part, job), spool.parts(CALLS_PER_PART))
    report_progress(StepProgress("Replaying", 0, spool.calls))
    for result in results:
        merged.add(result)
        report_progress(StepProgress("Replaying", merged.calls, spool.calls))
    if not merged.summary.cells:
        raise job.period.no_request_error(recording.name, spool.times)
    return merged


class MergedParts:
    def __init__(self, recording: Recording, job: Job) -> None:
        """`recording` has no calls."""
        self.recording, self.period, self._job = recording, job.period, job
        self.summary = Summary()
        self._groups = CallGroups({}, {}, {}, {}, False)
        self._links = PartLinks([], [], set(), {})
        self._starts: dict[ThreadStart, ThreadStart] = {}  # Most threads can share one object.
        self._program_names: dict[int, str] = {}
        self._by_program: dict[int | None, Totals] = {}
        self._rows = TemporaryDatabase("CREATE TABLE parts (rows BLOB)")
        self._items, self._used = ItemStore(), UsedNames(set(), set())
        self._group_costs: dict[str, float] = defaultdict(float)
        self._hours: list[tuple[datetime | None, float | None]] = []
        self._late_compactions: list[Avoidable] = []

    @property
    def calls(self) -> int:
        return len(self._links.parents)

    def add(self, part: PartResult) -> None:
        self.summary = Summary.merged(self.summary, part.summary)
        if not self._job.lists_all_misses:
            self.summary = self.summary.with_worst_misses()
        self._add_groups(part.groups)
        self._links.parents.extend(part.links.parents)
        self._links.nearest.extend(part.links.nearest)
        self._links.forks.update(part.links.forks)
        self._links.starts.update(
            (at, self._starts.setdefault(each, each)) for at, each in part.links.starts.items()
        )
        self._program_names |= part.program_names
        add_into(self._by_program, part.by_program)
        self._rows.write("INSERT INTO parts VALUES (?)", [(part.rows,)])
        if part.costs:
            self._add_costs(part.costs)

    def _add_groups(self, part: CallGroups) -> None:
        add_into(self._groups.by_tag, part.by_tag)
        add_into(self._groups.by_conversation, part.by_conversation)
        for session, start in part.session_starts.items():
            self._groups.session_starts.setdefault(session, start)
        if part.has_own_requests:
            self._groups = self._groups._replace(has_own_requests=True)

    def _add_costs(self, part: PartCosts) -> None:
        for name, usd in part.groups.items():
            self._group_costs[name] += usd
        self._hours += part.hours.items()
        self._items.add(part.items)
        self._used.servers.update(part.used.servers)
        self._used.skills.update(part.used.skills)
        self._late_compactions += part.late_compactions

    @cached_property
    def _threads(self) -> Threads:
        parents, nearest, forks, starts = self._links
        return Threads(parents, forks, nearest, set(), name_threads(parents, forks, starts.__getitem__))

    @cached_property
    def groups(self) -> CallGroups:
        programs, by_prompt = self._threads.programs(), dict[str, Totals]()
        # The last part of a program has both its first call and its last, so its name is the right one.
        names = numbered({programs[index]: name for index, name in self._program_names.items()})
        for index, totals in self._by_program.items():
            add_into(by_prompt, {"" if index is None else names[programs[index]]: totals})
        return self._groups._replace(by_prompt=by_prompt)

    def rows(self, thread_text: Callable[[str], str] = str) -> Iterator[Any]:
        """Yields the rows that the job asked for. A part cannot know the names of its threads."""
        names = self._threads.names
        for (packed,) in self._rows.rows("SELECT rows FROM parts"):
            for row in pickle.loads(packed):
                row["thread"] = thread_text(names[row["request"] - 1])
                yield row
                report_progress(StepProgress("Writing", row["request"], self.calls))

    def costs(self) -> Costs:
        key = self._job.cost_key or ""
        groups = [CostGroup(name or NO_VALUE, usd) for name, usd in self._costs_by(key).items()]
        found = avoidable_content(self._items.may_be_avoidable(), self._used) + self._late_compactions
        avoidable = worth_listing(found, self.summary.totals.cost.usd)
        return Costs(key, most_expensive_first(groups), self._items, avoidable)

    def _costs_by(self, key: str) -> dict[str, float]:
        """A part cannot know the names of its prompts or its quota windows."""
        if key == "prompt":
            by_prompt = self.groups.by_prompt
            return {name: each.cost.usd for name, each in by_prompt.items() if each.cost.usd is not None}
        if key != "window":
            return self._group_costs
        windows: dict[str, float] = defaultdict(float)
        for name, (_, usd) in zip(quota_windows(hour for hour, _ in self._hours), self._hours, strict=True):
            if usd is not None:
                windows[name] += usd
        return windows
