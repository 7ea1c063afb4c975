"""The text of `ctxview report`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import TypedDict

from rich.text import Text

from ctxview.claude.api.model_table import table_id
from ctxview.domain.calls import Call
from ctxview.engine.analysis import Analysis, Totalled
from ctxview.engine.diff.notes import notes_on_miss
from ctxview.engine.replay.results import CallResult
from ctxview.engine.report.summary import MoreMisses, Summary
from ctxview.engine.report.totals import DollarSum, Totals
from ctxview.output.text import costs, diff_summary, links
from ctxview.output.text.caveats import all_caveats
from ctxview.output.text.layout import Cell, fitted_table, short_model, table, visible
from ctxview.output.text.palette import BAD, FAINT, WARN
from ctxview.output.text.titles import NO_PROMPT, DisplayNames, page_heading
from ctxview.util.format import amount, counted, excerpt, shorten_middle

_MAX_MISSES, _MAX_COMPACTIONS, _MAX_GROUPS, _MAX_REQUESTS = 5, 5, 10, 50
_OTHER_SESSION_COLUMNS, _OTHER_COLUMNS, _SHORTEST_NAME = 60, 48, 16
_Tables = dict[tuple[str, str], dict[str, Totals]]  # By title and the noun for a row, then by row.
_COUNTS = ("read", "written", "uncached", "predicted read")


class TableRow(TypedDict):
    """One call in the table of requests."""

    request: int
    thread: str
    session: str
    time: datetime | None
    model: str
    counts: tuple[str, ...]  # Read, written, uncached, and the predicted read.
    cost: str
    outcome: tuple[str, str]  # A text and its style.


def report_page(analysis: Totalled, rows: Iterable[TableRow], everything: bool, width: int) -> Iterator[Text]:
    summary, totals = analysis.summary, analysis.summary.totals
    sessions, names = len(summary.by_session), DisplayNames(analysis)
    yield page_heading(analysis)
    yield Text()
    yield Text("Hit rate    ") + costs.against_target(totals)
    yield Text("Cost        ") + costs.cost(totals)
    yield Text("Wasted      ") + costs.waste(summary)
    if summary.compactions:
        yield Text("Compaction  ") + costs.compacted(summary)
    yield from all_caveats(summary)
    most = None if everything else _MAX_GROUPS
    yield from _by_label(analysis, _feature_tables(analysis), width, most)
    yield from _causes(totals)
    yield from _misses(analysis, names, None if everything else _MAX_MISSES)
    yield from _compactions(analysis, names, None if everything else _MAX_COMPACTIONS)
    show_groups = sessions > 1 or analysis.recording.is_folder
    if show_groups:
        yield from _sessions(analysis, names, width, most)
    yield from _by_label(
        analysis, {("Conversation", "conversation"): analysis.groups.by_conversation}, width, most
    )
    if show_groups or len(summary.by_model) > 1:
        yield from _groups({"Model": list(map(short_model, summary.by_model))}, summary.by_model.values())
    if show_groups or len(summary.by_day) > 1:
        yield from _days(summary, most)
    if everything or totals.requests <= _MAX_REQUESTS:
        yield from _requests(summary, list(rows), names, width)
    else:
        yield Text("\nUse --all to list every request and every miss.", FAINT)


def _causes(totals: Totals) -> Iterator[Text]:
    if wastes := totals.by_label:
        columns = {
            "Cause": [costs.cause_name(each.cause) for each in wastes],
            "misses": [f"{each.misses:,}" for each in wastes],
            "tokens lost": [amount(each.tokens, exact=not each.tokens) for each in wastes],
            "wasted": [costs.usd(each.cost) for each in wastes],
        }
        yield from table(columns, left=["Cause"])


def _misses(analysis: Totalled, names: DisplayNames, most: int | None) -> Iterator[Text]:
    """Yields the misses. If `most` is set, similar misses are shown once, by their most expensive case."""
    summary = analysis.summary
    if summary.misses:
        yield Text("\nMost expensive misses", "bold")
    if most is None:
        listed = [(index, miss, MoreMisses()) for index, miss in summary.misses]
    else:
        listed = [(each.request, each.worst, each.others) for each in summary.similar_misses()[:most]]
    for index, miss, others in listed:
        price = "" if miss.cost_usd is None else f", {costs.usd(miss.cost_usd)}"
        yield Text.assemble(
            (f"Request {index + 1}", "bold"),
            _in_session(analysis, names, index),
            ": ",
            (costs.cause_name(miss.label), BAD),
            f", {amount(miss.tokens)} tokens lost{price}" if miss.tokens else "",
            (f" ({costs.BASIS_NAMES[miss.basis]})", FAINT),
        )
        notes = diff_summary.notes(notes_on_miss(miss, with_evidence=False))
        lines = [diff_summary.miss_line(miss), Text(miss.fix), *notes]
        if others.misses:
            which = "unexplained" if miss.basis == "unexplained" else "similar"
            count = counted(others.misses, f"more {which} miss", f"more {which} misses")
            lines.append(Text(f"And {count} ({costs.priced(others.cost)}).", FAINT))
        yield from (Text("  ") + line for line in (*lines, *links.command(miss.kind.lesson)))
    if summary.misses:
        yield Text("To compare request N with its parent, run `ctxview diff -r N` on this input.", FAINT)


def _in_session(analysis: Totalled, names: DisplayNames, index: int) -> str:
    summary = analysis.summary
    return f" in {names.session(summary.session_at[index])}" if len(summary.by_session) > 1 else ""


def _compactions(analysis: Totalled, names: DisplayNames, most: int | None) -> Iterator[Text]:
    summary = analysis.summary
    listed = summary.compactions[:most]
    if listed:
        yield Text("\nCompactions", "bold")
    for each in listed:
        has_summary = each.summary is not None or each.estimated_summary is not None
        parts = "the summary and the new history" if has_summary else "the new history"
        where = _in_session(analysis, names, each.request)
        cost = Text(f"Request {each.request + 1}{where}: {costs.priced(each.cost)} for {parts}. ")
        yield cost + costs.summary_call(each)
    if more := summary.compactions[len(listed) :]:
        unshared = sum(each.shared_prefix is False for each in more)
        remark = f", of which {unshared:,} did not share the conversation's prefix" if unshared else ""
        yield Text(f"And {len(more):,} more{remark}.", FAINT)


def _sessions(analysis: Totalled, names: DisplayNames, width: int, most: int | None) -> Iterator[Text]:
    totals = analysis.summary.by_session
    ranked = sorted(totals, key=lambda session: totals[session].cost.usd or 0, reverse=True)
    order = ranked[:most]
    starts = analysis.groups.session_starts
    room = max(width - _OTHER_SESSION_COLUMNS, _SHORTEST_NAME)
    shortened = (name if len(name) <= room else f"…{name[1 - room :]}" for name in map(names.session, order))
    labels = {
        "Session": list(shortened),
        "started": [f"{starts[session]:%Y-%m-%d}" if session in starts else "" for session in order],
    }
    yield from _groups(labels, [totals[session] for session in order])
    yield from _left_out([totals[session] for session in ranked[len(order) :]], "cheaper session")


def _feature_tables(analysis: Totalled) -> _Tables:
    tables: _Tables = {}
    for (tag, value), totals in analysis.groups.by_tag.items():
        tables.setdefault((f"Tag {tag}", "value"), {})[value] = totals
    if analysis.groups.has_own_requests:
        tables["Prompt", "prompt"] = {
            name or NO_PROMPT: each for name, each in analysis.groups.by_prompt.items()
        }
    return tables


def _by_label(analysis: Totalled, tables: _Tables, width: int, most: int | None) -> Iterator[Text]:
    """Yields the tables that divide the recording. Each starts with the row that wasted the most."""
    summary = analysis.summary
    room = max(width - _OTHER_COLUMNS, _SHORTEST_NAME)
    for (title, noun), rows in tables.items():
        if any(each.requests < summary.totals.requests for each in rows.values()):
            ranked = sorted(
                rows, key=lambda name: (-(rows[name].wasted.usd or 0), -(rows[name].cost.usd or 0))
            )
            shown = ranked[:most]
            labels = {
                visible(shorten_middle(title, room)): [visible(shorten_middle(each, room)) for each in shown]
            }
            yield from _groups(labels, [rows[name] for name in shown])
            yield from _left_out([rows[name] for name in ranked[len(shown) :]], f"more {noun}")


def _days(summary: Summary, most: int | None) -> Iterator[Text]:
    days = list(summary.by_day.items())
    first = max(len(days) - most, 0) if most else 0
    latest = dict(days[first:])
    yield from _groups({"Day (UTC)": [day or "no time" for day in latest]}, latest.values())
    yield from _left_out([totals for _, totals in days[:first]], "earlier day")


def _left_out(rows: list[Totals], noun: str) -> Iterator[Text]:
    return costs.left_out(len(rows), noun, DollarSum.of_sums(each.cost for each in rows))


def _groups(labels: Mapping[str, Sequence[str]], rows: Collection[Totals]) -> Iterator[Text]:
    columns: dict[str, Sequence[Cell]] = {
        **labels,
        "requests": [f"{each.requests:,}" for each in rows],
        "hit rate": [costs.hit_rate(each) for each in rows],
        "cost": [costs.usd(each.cost) for each in rows],
        "misses": [f"{each.misses:,}" for each in rows],
        "wasted": [costs.usd(each.wasted) for each in rows],
    }
    yield from table(columns, left=list(labels))


def table_rows(analysis: Analysis, everything: bool) -> Iterator[TableRow]:
    for view in analysis.selected_views() if everything or len(analysis.selected) <= _MAX_REQUESTS else ():
        call, result = view.call, view.result
        predicted = f"~{result.predicted.read:,}" if result.reported and result.predicted else ""
        yield {
            "request": view.number,
            "thread": view.thread,
            "session": call.session,
            "time": call.time,
            "model": short_model(table_id(call.request.model)),
            "counts": (*(costs.billed(result, part) for part in _COUNTS[:-1]), predicted),
            "cost": costs.usd(result.bill.cost) if result.bill else "",
            "outcome": _outcome(call, result),
        }


def _outcome(call: Call, result: CallResult) -> tuple[str, str]:
    if result.miss:
        return costs.cause_name(result.miss.label), BAD if result.waste else WARN
    return f"(failed: {visible(excerpt(call.failure, 30))})" if call.failure else "", FAINT


def _requests(summary: Summary, calls: list[TableRow], names: DisplayNames, width: int) -> Iterator[Text]:
    models = [call["model"] for call in calls]
    threads = [names.thread(call["thread"], call["session"])[:14] for call in calls]
    time_format = "%m-%d %H:%M:%S" if len(summary.by_day.keys() - {None}) > 1 else "%H:%M:%S"

    columns: dict[str, Sequence[Cell]] = {
        "#": [str(call["request"]) for call in calls],
        "UTC": [f"{call['time']:{time_format}}" if call["time"] else "" for call in calls],
        "model": models if len(set(models)) > 1 else [],
        "thread": threads if len(set(threads)) > 1 else [],
        **{name: [call["counts"][at] for call in calls] for at, name in enumerate(_COUNTS)},
        "cost": [call["cost"] for call in calls],
        "miss": [Text(*call["outcome"]) if call["outcome"][0] else "" for call in calls],
    }
    yield from fitted_table(columns, ["UTC", "model", "thread", "miss"], width, may_drop=["model", "UTC"])
