"""What the Timeline says of the selected request."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from ctxview.analysis import Analysis
from ctxview.cache.cost import Split
from ctxview.cache.engine import falls_short
from ctxview.diff.notes import on_loss
from ctxview.learn.syllabus import LESSON_FOR_KIND
from ctxview.render import links, money, verdict
from ctxview.render.figures import amount
from ctxview.render.palette import FAINT, GOOD, WARN
from ctxview.render.text import visible
from ctxview.render.timeline import PARTS
from ctxview.replay.summary import Summary
from ctxview.replay.turns import Turn


def heading(analysis: Analysis, index: int) -> Text:
    call, turn = analysis.calls[index], analysis.replay.peek(index)
    facts = [f"{call.time:%Y-%m-%d %H:%M:%S}"] if call.time else []
    if turn and turn.origin and not turn.origin.tie.starts_thread:
        facts.append(f"follows {turn.origin.earlier + 1}")
    if turn and turn.bill:
        facts.append(("" if call.usage or turn.refused else "~") + money.usd(turn.bill.cost))
    if turn and turn.miss:
        facts.append(f"{turn.miss.basis} miss" if turn.waste else "expected")
    elif turn and turn.loss:
        facts.append("not counted as a miss")
    return Text.assemble((f"Request {index + 1}", "bold"), *(f"  {fact}" for fact in facts))


def detail(analysis: Analysis, index: int, summary: Summary | None) -> Iterator[Text]:
    call, turn = analysis.calls[index], analysis.replay.peek(index)
    if turn is None:
        return
    if turn.reported and call.usage:
        output = f"  {amount(call.usage.output_tokens or 0, exact=True):>5} output"
        yield _figures("reported", turn.reported, exact=True) + output
    if turn.served:
        yield _figures("predicted", turn.served.predicted, exact=False)
    if turn.loss:
        yield verdict.headline(turn.loss)
        if turn.excused and not turn.unshared:
            yield Text("It is a side call, sent so by design, and is not counted as a miss.", FAINT)
        else:
            price = [verdict.price(turn.loss)] if turn.loss.tokens else []
            fix = Text(" ").join([*price, Text(turn.loss.fix)])
            yield from links.with_link([fix], LESSON_FOR_KIND.get(turn.loss.kind))
            yield from verdict.notes(on_loss(turn.loss))
        if turn.unshared:
            yield Text("It starts a thread, so this is not counted as a miss.", FAINT)
    elif turn.refused:
        yield Text(f"It failed with {visible(call.failure[:40])}, so it read, wrote and cost nothing.", WARN)
    elif not (turn.reported or turn.served):
        yield Text("Neither its usage nor the whole request is recorded, so it cannot be judged.", WARN)
    else:
        yield _no_miss(turn, call.cache_report.read if call.cache_report else None)
    for compaction in summary.compactions if summary else ():
        if index in (compaction.request, compaction.summary):
            cost = f"The compaction cost {money.usd(compaction.cost)} in all. " if compaction.cost.usd else ""
            yield Text(cost) + money.summary_call(compaction)
    if call.miss_reason:
        yield Text(f"The API's own diagnostics say {visible(call.miss_reason[:40])}.", FAINT)


def _figures(source: str, split: Split, exact: bool) -> Text:
    line = Text(f"{source:<9}", FAINT)
    figures = ((getattr(split, name), name, look) for name, look in PARTS.items())
    return Text.assemble(
        line,
        *(Text.assemble(f" {amount(n, exact or not n):>7} ", look, f" {name}") for n, name, look in figures),
    )


def _no_miss(turn: Turn, reported: int | None) -> Text:
    served, read = turn.served, turn.billed.read if turn.billed else 0
    starts = turn.origin is None or turn.origin.tie.starts_thread
    if served and reported and falls_short(served.predicted.read, reported, exact=False):
        why = "The cache was warm already" if starts else "It read more than the recording explains"
    elif served and served.writer is not None and served.read_to and served.read_to.path:
        why = f"It read up to {visible(served.read_to.path)}, which request {served.writer + 1} wrote"
    elif served and not served.marks:
        why = "It sets no breakpoint"
    elif starts:
        why = "It starts a thread" + (", and the cache was warm already" if read else "")
    elif served is None:
        return Text.assemble(("No miss", GOOD), ", going by its usage: the whole request is not recorded.")
    else:
        why = "Nothing that it could read had been cached"
    return Text.assemble(("No miss. ", GOOD), f"{why}.")
