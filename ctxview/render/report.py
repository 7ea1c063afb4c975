"""What `report` prints as text."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from rich.text import Text

from ctxview.analysis import Analysis
from ctxview.diff.loss import Loss
from ctxview.diff.notes import on_loss
from ctxview.learn.syllabus import LESSON_FOR_KIND
from ctxview.model.calls import Call
from ctxview.model.models import table_id
from ctxview.render import links, money, verdict
from ctxview.render.figures import amount, counted, short_model
from ctxview.render.names import Names
from ctxview.render.palette import BAD, FAINT, WARN
from ctxview.render.tables import Cell, table
from ctxview.render.text import visible
from ctxview.replay.summary import Summary
from ctxview.replay.totals import Sum, Totals
from ctxview.replay.turns import Turn

_MOST_MISSES, _MOST_COMPACTIONS, _MOST_REQUESTS = 5, 5, 50
_OTHER_SESSION_COLUMNS, _SHORTEST_NAME = 60, 16
_BASES = {"documented": "by the documented rules", "assumed": "assumed", "unexplained": "unexplained"}


def report_page(analysis: Analysis, everything: bool, width: int) -> Iterator[Text]:
    summary, totals = analysis.summary, analysis.summary.totals
    sessions, names = len(summary.by_session), Names(analysis)
    extent = counted(totals.requests, "request") + (f" in {sessions:,} sessions" if sessions > 1 else "")
    yield Text(f"{visible(analysis.recording.name)}: {extent}\n", "bold")
    yield Text("Hit rate    ") + money.against_target(totals)
    yield Text("Cost        ") + money.cost(totals)
    yield Text("Wasted      ") + money.waste(totals)
    if summary.compactions:
        yield Text("Compaction  ") + money.compacted(summary)
    yield from money.caveats(summary)
    yield from _causes(totals)
    yield from _misses(analysis, names, None if everything else _MOST_MISSES)
    yield from _compactions(summary, None if everything else _MOST_COMPACTIONS)
    by_parts = sessions > 1 or analysis.recording.is_folder
    if by_parts:
        yield from _sessions(analysis, names, width)
    if by_parts or len(summary.by_model) > 1:
        yield from _groups({"Model": list(map(short_model, summary.by_model))}, summary.by_model.values())
    if by_parts or len(summary.by_day) > 1:
        days = [day or "no time" for day in summary.by_day]
        yield from _groups({"Day (UTC)": days}, summary.by_day.values())
    if everything or totals.requests <= _MOST_REQUESTS:
        yield from _requests(analysis, names, width)
    else:
        yield Text("\n--all lists every request and every miss.", FAINT)


def _causes(totals: Totals) -> Iterator[Text]:
    if wastes := totals.by_label:
        columns = {
            "Cause": [money.cause_name(each.cause) for each in wastes],
            "misses": [f"{each.misses:,}" for each in wastes],
            "tokens lost": [amount(each.tokens, exact=not each.tokens) for each in wastes],
            "wasted": [money.usd(each.cost) for each in wastes],
        }
        yield from table(columns, left=["Cause"])


def _misses(analysis: Analysis, names: Names, most: int | None) -> Iterator[Text]:
    """A miss that recurs is told once, by its dearest case."""
    alike: dict[object, list[tuple[int, Loss]]] = {}
    for index, miss in analysis.summary.misses:
        alike.setdefault(index if most is None else miss.likeness, []).append((index, miss))
    if alike:
        yield Text("\nDearest misses", "bold")
    for (index, miss), *others in list(alike.values())[:most]:
        price = "" if miss.cost_usd is None else f", {money.usd(miss.cost_usd)}"
        session = names.session(analysis.calls[index].session)
        yield Text.assemble(
            (f"Request {index + 1}", "bold"),
            f" in {session}" if len(analysis.summary.by_session) > 1 else "",
            ": ",
            (money.cause_name(miss.label), BAD),
            f", {amount(miss.tokens)} tokens lost{price}" if miss.tokens else "",
            (f" ({_BASES[miss.basis]})", FAINT),
        )
        lines = [verdict.headline(miss), Text(miss.fix), *verdict.notes(on_loss(miss, with_evidence=False))]
        if others:
            cost = money.usd(Sum.of(other.cost_usd for _, other in others))
            lines.append(Text(f"And {len(others):,} more like it: {cost}.", FAINT))
        yield from (Text("  ") + line for line in (*lines, *links.command(LESSON_FOR_KIND.get(miss.kind))))
    if alike:
        yield Text("`ctxview diff -r N` on the same input shows request N beside the one before it.", FAINT)


def _compactions(summary: Summary, most: int | None) -> Iterator[Text]:
    listed = summary.compactions[:most]
    if listed:
        yield Text("\nCompactions", "bold")
    for each in listed:
        parts = "the new history" if each.summary is None else "the summary and the new history"
        yield Text(
            f"Request {each.request + 1}: {money.priced(each.cost)} for {parts}. "
        ) + money.summary_call(each)
    if more := summary.compactions[len(listed) :]:
        unshared = sum(each.shared_prefix is False for each in more)
        such = f", of which {unshared:,} did not share the parent's prefix" if unshared else ""
        yield Text(f"And {len(more):,} more{such}.", FAINT)


def _sessions(analysis: Analysis, names: Names, width: int) -> Iterator[Text]:
    """Dearest first."""
    totals = analysis.summary.by_session
    order = sorted(totals, key=lambda session: totals[session].cost.usd or 0, reverse=True)
    starts = {call.session: call.time for call in reversed(analysis.calls) if call.time}
    room = max(width - _OTHER_SESSION_COLUMNS, _SHORTEST_NAME)
    shortened = (name if len(name) <= room else f"…{name[1 - room :]}" for name in map(names.session, order))
    labels = {
        "Session": list(shortened),
        "began": [f"{starts[session]:%Y-%m-%d}" if session in starts else "" for session in order],
    }
    yield from _groups(labels, [totals[session] for session in order])


def _groups(labels: Mapping[str, Sequence[str]], rows: Collection[Totals]) -> Iterator[Text]:
    columns: dict[str, Sequence[Cell]] = {
        **labels,
        "requests": [f"{each.requests:,}" for each in rows],
        "hit rate": [money.hit_rate(each) for each in rows],
        "cost": [money.usd(each.cost) for each in rows],
        "misses": [f"{each.misses:,}" for each in rows],
        "wasted": [money.usd(each.wasted) for each in rows],
    }
    yield from table(columns, left=list(labels))


def _outcome(call: Call, turn: Turn) -> Cell:
    if turn.miss:
        return Text(money.cause_name(turn.miss.label), BAD if turn.waste else WARN)
    return Text(f"(failed: {visible(call.failure[:30])})", FAINT) if call.failure else ""


def _requests(analysis: Analysis, names: Names, width: int) -> Iterator[Text]:
    calls, turns = analysis.calls, list(analysis.replay)
    models = [short_model(table_id(call.request.model)) for call in calls]
    threads = [names.thread(index)[:14] for index in range(len(calls))]
    moment = "%m-%d %H:%M:%S" if len(analysis.summary.by_day.keys() - {None}) > 1 else "%H:%M:%S"

    def billed(part: str) -> list[str]:
        return [
            f"{'' if turn.reported or turn.refused else '~'}{getattr(turn.billed, part):,}"
            if turn.billed
            else "-"
            for turn in turns
        ]

    columns: dict[str, Sequence[Cell]] = {
        "#": [str(number) for number in range(1, len(calls) + 1)],
        "UTC": [f"{call.time:{moment}}" if call.time else "" for call in calls],
        "model": models if len(set(models)) > 1 else [],
        "thread": threads if len(set(threads)) > 1 else [],
        **{part: billed(part) for part in ("read", "written", "uncached")},
        "predicted read": [
            f"~{turn.predicted.read:,}" if turn.reported and turn.predicted else "" for turn in turns
        ],
        "cost": [money.usd(turn.bill.cost) if turn.bill else "" for turn in turns],
        "miss": list(map(_outcome, calls, turns)),
    }
    for spare in ("", "model", "UTC"):
        columns.pop(spare, None)
        rows = list(table(columns, left=["UTC", "model", "thread", "miss"]))
        if max(row.cell_len for row in rows) <= width:
            break
    yield from rows
