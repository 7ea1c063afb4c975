"""The text of `ctxview report`."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from rich.text import Text

from ctxview.claude.api.model_table import table_id
from ctxview.domain.calls import Call
from ctxview.domain.miss import Miss
from ctxview.engine.analysis import Analysis
from ctxview.engine.diff.notes import notes_on_miss
from ctxview.engine.replay.results import CallResult
from ctxview.engine.report.summary import Summary
from ctxview.engine.report.totals import DollarSum, Totals
from ctxview.output.text import costs, diff_summary, links
from ctxview.output.text.layout import Cell, short_model, table, visible
from ctxview.output.text.palette import BAD, FAINT, WARN
from ctxview.output.text.titles import DisplayNames, page_heading
from ctxview.util.format import amount, counted, shorten_middle

_MAX_MISSES, _MAX_COMPACTIONS, _MAX_GROUPS, _MAX_REQUESTS = 5, 5, 10, 50
_OTHER_SESSION_COLUMNS, _OTHER_COLUMNS, _SHORTEST_NAME = 60, 48, 16


def report_page(analysis: Analysis, everything: bool, width: int) -> Iterator[Text]:
    summary, totals = analysis.summary, analysis.summary.totals
    sessions, names = len(summary.by_session), DisplayNames(analysis)
    yield page_heading(analysis)
    yield Text()
    yield Text("Hit rate    ") + costs.against_target(totals)
    yield Text("Cost        ") + costs.cost(totals)
    yield Text("Wasted      ") + costs.waste(summary)
    if summary.compactions:
        yield Text("Compaction  ") + costs.compacted(summary)
    yield from costs.caveats(summary)
    yield from _causes(totals)
    yield from _misses(analysis, names, None if everything else _MAX_MISSES)
    yield from _compactions(analysis, names, None if everything else _MAX_COMPACTIONS)
    show_groups = sessions > 1 or analysis.recording.is_folder
    most = None if everything else _MAX_GROUPS
    if show_groups:
        yield from _sessions(analysis, names, width, most)
    yield from _features(analysis, width, most)
    if show_groups or len(summary.by_model) > 1:
        yield from _groups({"Model": list(map(short_model, summary.by_model))}, summary.by_model.values())
    if show_groups or len(summary.by_day) > 1:
        yield from _days(summary, most)
    if everything or totals.requests <= _MAX_REQUESTS:
        yield from _requests(analysis, names, width)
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


def _misses(analysis: Analysis, names: DisplayNames, most: int | None) -> Iterator[Text]:
    """Yields the misses. If `most` is set, similar misses are shown once, by their most expensive case."""
    similar: dict[object, list[tuple[int, Miss]]] = {}
    for index, miss in analysis.summary.misses:
        similar.setdefault(index if most is None else miss.group_key, []).append((index, miss))
    if similar:
        yield Text("\nMost expensive misses", "bold")
    for (index, miss), *others in list(similar.values())[:most]:
        price = "" if miss.cost_usd is None else f", {costs.usd(miss.cost_usd)}"
        yield Text.assemble(
            (f"Request {analysis[index].number}", "bold"),
            _in_session(analysis, names, index),
            ": ",
            (costs.cause_name(miss.label), BAD),
            f", {amount(miss.tokens)} tokens lost{price}" if miss.tokens else "",
            (f" ({costs.BASIS_NAMES[miss.basis]})", FAINT),
        )
        notes = diff_summary.notes(notes_on_miss(miss, with_evidence=False))
        lines = [diff_summary.miss_line(miss), Text(miss.fix), *notes]
        if others:
            cost = costs.priced(DollarSum.of(other.cost_usd for _, other in others))
            which = "unexplained" if miss.basis == "unexplained" else "similar"
            count = counted(len(others), f"more {which} miss", f"more {which} misses")
            lines.append(Text(f"And {count} ({cost}).", FAINT))
        yield from (Text("  ") + line for line in (*lines, *links.command(miss.kind.lesson)))
    if similar:
        yield Text("To compare request N with its parent, run `ctxview diff -r N` on this input.", FAINT)


def _in_session(analysis: Analysis, names: DisplayNames, index: int) -> str:
    return (
        f" in {names.session(analysis.calls[index].session)}" if len(analysis.summary.by_session) > 1 else ""
    )


def _compactions(analysis: Analysis, names: DisplayNames, most: int | None) -> Iterator[Text]:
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


def _sessions(analysis: Analysis, names: DisplayNames, width: int, most: int | None) -> Iterator[Text]:
    totals = analysis.summary.by_session
    ranked = sorted(totals, key=lambda session: totals[session].cost.usd or 0, reverse=True)
    order = ranked[:most]
    starts = {call.session: call.time for call in reversed(analysis.calls) if call.time}
    room = max(width - _OTHER_SESSION_COLUMNS, _SHORTEST_NAME)
    shortened = (name if len(name) <= room else f"…{name[1 - room :]}" for name in map(names.session, order))
    labels = {
        "Session": list(shortened),
        "started": [f"{starts[session]:%Y-%m-%d}" if session in starts else "" for session in order],
    }
    yield from _groups(labels, [totals[session] for session in order])
    yield from _left_out([totals[session] for session in ranked[len(order) :]], "cheaper session")


def _features(analysis: Analysis, width: int, most: int | None) -> Iterator[Text]:
    """Yields the totals by prompt, by each tag and by conversation, where these divide the recording."""
    summary, tables = analysis.summary, dict[tuple[str, str], dict[str, Totals]]()
    if not all(call.client.builds_requests for call in analysis.calls):
        tables["Prompt", "prompt"] = {
            name or "(none)": each for name, each in analysis.groups.by_prompt.items()
        }
    for (tag, value), totals in analysis.groups.by_tag.items():
        tables.setdefault((f"Tag {tag}", "value"), {})[value] = totals
    tables["Conversation", "conversation"] = analysis.groups.by_conversation
    room = max(width - _OTHER_COLUMNS, _SHORTEST_NAME)
    for (title, noun), rows in tables.items():
        if any(each.requests < summary.totals.requests for each in rows.values()):
            ranked = sorted(rows, key=lambda name: -(rows[name].cost.usd or 0))
            shown = ranked[:most]
            labels = {
                visible(shorten_middle(title, room)): [visible(shorten_middle(each, room)) for each in shown]
            }
            yield from _groups(labels, [rows[name] for name in shown])
            yield from _left_out([rows[name] for name in ranked[len(shown) :]], f"cheaper {noun}")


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


def _outcome(call: Call, result: CallResult) -> Cell:
    if result.miss:
        return Text(costs.cause_name(result.miss.label), BAD if result.waste else WARN)
    return Text(f"(failed: {visible(call.failure[:30])})", FAINT) if call.failure else ""


def _billed(result: CallResult, part: str) -> str:
    sign = "" if result.reported or result.refused else "~"
    return f"{sign}{getattr(result.billed, part):,}" if result.billed else "-"


def _requests(analysis: Analysis, names: DisplayNames, width: int) -> Iterator[Text]:
    views = list(analysis.selected_views())
    calls, results = [view.call for view in views], [view.result for view in views]
    models = [short_model(table_id(call.request.model)) for call in calls]
    threads = [names.thread(view)[:14] for view in views]
    time_format = "%m-%d %H:%M:%S" if len(analysis.summary.by_day.keys() - {None}) > 1 else "%H:%M:%S"

    columns: dict[str, Sequence[Cell]] = {
        "#": [str(view.number) for view in views],
        "UTC": [f"{call.time:{time_format}}" if call.time else "" for call in calls],
        "model": models if len(set(models)) > 1 else [],
        "thread": threads if len(set(threads)) > 1 else [],
        **{part: [_billed(result, part) for result in results] for part in ("read", "written", "uncached")},
        "predicted read": [
            f"~{result.predicted.read:,}" if result.reported and result.predicted else ""
            for result in results
        ],
        "cost": [costs.usd(result.bill.cost) if result.bill else "" for result in results],
        "miss": list(map(_outcome, calls, results)),
    }
    for dropped in ("", "model", "UTC"):
        columns.pop(dropped, None)
        rows = list(table(columns, left=["UTC", "model", "thread", "miss"]))
        if max(row.cell_len for row in rows) <= width:
            break
    yield from rows
