"""Analyses one part of a long log with the usual engine. This runs on a worker."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from ctxview.domain.calls import Recording
from ctxview.engine.analysis import Analysis, AnalysisConfig, Part
from ctxview.engine.cost.groups import groups_by
from ctxview.engine.report.call_groups import CallGroups, totals_by
from ctxview.engine.report.summary import Summary
from ctxview.engine.report.totals import Totals
from ctxview.engine.threads.naming import program_names, programs_with_setup
from ctxview.engine.threads.thread_names import ThreadStart
from ctxview.features.avoidable import (
    Avoidable,
    UsedNames,
    avoidable_content,
    late_compactions,
    may_be_avoidable,
)
from ctxview.features.parts.item_store import ItemRow, item_row
from ctxview.features.parts.spool import PackedPart
from ctxview.settings import Settings
from ctxview.util.period import Period

RowMaker = Callable[[Analysis], Iterable[Mapping[str, Any]]]  # Each row has a `request` and a `thread`.
_LONG_RECORDING = 2**40  # Bytes. The size of the whole log decides which tokenizer `auto` is.


class Job(NamedTuple):
    settings: Settings
    tokenizer: str
    period: Period
    rows: RowMaker | None = None
    cost_key: str | None = None
    lists_all_misses: bool = False


class PartLinks(NamedTuple):
    """The links of the part's own calls. Like all indexes below, these are into the whole recording."""

    parents: list[int | None]
    nearest: list[int | None]
    forks: set[int]
    starts: dict[int, ThreadStart]


class PartCosts(NamedTuple):
    groups: dict[str, float]
    # The cost of each hour that has a call, or None if no call in that hour has a price.
    hours: dict[datetime | None, float | None]
    items: list[ItemRow]
    used: UsedNames
    late_compactions: list[Avoidable]


class PartResult(NamedTuple):
    summary: Summary
    groups: CallGroups
    links: PartLinks
    # A program is given as the index of one of its calls. None stands for the calls with no recorded setup.
    program_names: dict[int, str]
    by_program: dict[int | None, Totals]
    rows: bytes  # A pickled list.
    costs: PartCosts | None


def analyse_part(job: Job, part: PackedPart) -> PartResult:
    calls = part.unpacked()
    indexes, recording = list(calls), Recording("", list(calls.values()), [], _LONG_RECORDING)
    start = indexes.index(part.own.start)
    own = range(start, start + len(part.own))
    config = replace(AnalysisConfig.of(recording, job.settings, job.tokenizer), period=job.period)
    analysis = Analysis(recording, config, part=Part(indexes, own))

    summary = analysis.summary.renumbered(indexes)
    programs = programs_with_setup(analysis.calls, analysis.threads)
    names, first_own = program_names(analysis.calls, programs), dict[int | None, int]()
    for index in own:
        if programs[index] is not None:
            first_own.setdefault(programs[index], indexes[index])
    return PartResult(
        summary if job.lists_all_misses else summary.with_worst_misses(),
        analysis.groups._replace(by_prompt={}),
        _links(analysis),
        {index: names[program] for program, index in first_own.items()},
        totals_by(analysis, ((first_own.get(programs[index]), index) for index in analysis.selected)),
        pickle.dumps(list(job.rows(analysis)) if job.rows else [], pickle.HIGHEST_PROTOCOL),
        _costs(analysis, job.cost_key) if job.cost_key else None,
    )


def _links(analysis: Analysis) -> PartLinks:
    threads, (indexes, own) = analysis.threads, analysis.part
    parents, nearest = (
        [None if link is None else indexes[link] for link in links[own.start : own.stop]]
        for links in (threads.parents, threads.nearest)
    )
    firsts = (index for index in own if threads.parents[index] is None or index in threads.forks)
    starts = {indexes[index]: ThreadStart.of(analysis.calls[index]) for index in firsts}
    return PartLinks(parents, nearest, {indexes[index] for index in threads.forks if index in own}, starts)


def _costs(analysis: Analysis, key: str) -> PartCosts:
    ledger, (indexes, own), used = analysis.ledger, analysis.part, UsedNames.of(analysis)
    content = avoidable_content(filter(may_be_avoidable, ledger.items), used)
    late = (each for each in late_compactions(analysis, content) if each.request in own)
    return PartCosts(
        {group.name: group.usd for group in groups_by(ledger, key)},
        _cost_by_hour(analysis) if key == "window" else {},
        [item_row(each, indexes[each.item.request]) for each in ledger.items],
        used,
        [each._replace(request=indexes[each.request]) for each in late],
    )


def _cost_by_hour(analysis: Analysis) -> dict[datetime | None, float | None]:
    """A quota window depends on all the calls before it, but it always starts at a full hour."""
    hours: dict[datetime | None, float | None] = {}
    for view in map(analysis.__getitem__, analysis.part.own):
        time, bill = view.call.time, view.result.bill
        cost = hours.setdefault(hour := time and time.replace(minute=0, second=0, microsecond=0), None)
        if bill and analysis.config.period.includes(time):
            hours[hour] = (cost or 0) + bill.cost
    return hours
