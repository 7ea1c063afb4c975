"""The details of the selected request, at the bottom of the Timeline."""

from collections.abc import Iterator

from rich.text import Text

from ctxview.claude.api.pricing import BilledTokens
from ctxview.domain.request import MissingPart
from ctxview.engine.analysis import CallView
from ctxview.engine.diff.notes import notes_on_miss
from ctxview.engine.replay.results import CallResult
from ctxview.engine.report.summary import Summary
from ctxview.engine.tokens.sizes import is_below_expected
from ctxview.output.text import costs, diff_summary, links
from ctxview.output.text.layout import place, visible
from ctxview.output.text.palette import FAINT, GOOD, WARN
from ctxview.output.text.timeline import PARTS
from ctxview.util.format import amount, excerpt


def heading(view: CallView) -> Text:
    call, result = view.call, view.result_if_ready
    facts = [f"{call.time:%Y-%m-%d %H:%M:%S}"] if call.time else []
    if result and result.predecessor and not result.predecessor.relationship.starts_thread:
        facts.append(f"follows #{view.analysis[result.predecessor.earlier].number}")
    if result and result.bill:
        facts.append(("" if call.usage or result.refused else "~") + costs.usd(result.bill.cost))
    if result and result.miss:
        facts.append(costs.BASIS_NAMES[result.miss.basis] if result.waste else "expected")
    elif result and result.detected_miss:
        facts.append("not counted as a miss")
    return Text.assemble((f"Request {view.number}", "bold"), *(f"  {fact}" for fact in facts))


def detail(view: CallView, summary: Summary | None) -> Iterator[Text]:
    call, result = view.call, view.result_if_ready
    if result is None:
        return
    if result.reported and call.usage:
        output = f"  {amount(call.usage.output_tokens or 0, exact=True):>5} output"
        yield _figures("reported", result.reported, exact=True) + output
    if result.simulated:
        yield _figures("predicted", result.simulated.predicted, exact=False)
    if miss := result.detected_miss:
        if result.is_expected:
            yield diff_summary.miss_line(miss)
            yield Text("This side request differs by design, so it is not counted as a miss.", FAINT)
        else:
            # One paragraph takes fewer rows, which keeps the fix and its link in view in a small terminal.
            price = [diff_summary.price(miss)] if miss.tokens else []
            paragraph = Text(" ").join([diff_summary.miss_line(miss), *price, Text(miss.fix)])
            yield from links.with_link([paragraph], miss.kind.lesson)
            yield from diff_summary.notes(notes_on_miss(miss))
    elif result.refused:
        failure = visible(excerpt(call.failure, 40))
        yield Text(f"This request failed with {failure}, so it read, wrote and cost nothing.", WARN)
    elif not (result.reported or result.simulated):
        yield Text("This request is incomplete and has no usage, so it cannot be checked.", WARN)
    elif call.request.missing is MissingPart.BODY:
        yield Text(f"{MissingPart.BODY.value} So a miss cannot be found.", WARN)
    elif call.has_unknown_breakpoints and not call.cache_report:
        yield Text(
            "The log may leave out breakpoints and has no cache counts, so a miss may be hidden.", WARN
        )
    else:
        yield _no_miss(result, call.cache_report.read if call.cache_report else None)
    for compaction in summary.compactions if summary else ():
        if view.index in (compaction.request, compaction.summary):
            cost = f"The whole compaction cost {costs.usd(compaction.cost)}. " if compaction.cost.usd else ""
            yield Text(cost) + costs.summary_call(compaction)
    if call.miss_reason:
        yield Text(f"The API reported this miss reason: {visible(call.miss_reason[:40])}.", FAINT)


def _figures(source: str, billed: BilledTokens, exact: bool) -> Text:
    line = Text.assemble((f"{source:<9}", FAINT))
    for name, symbol in PARTS.items():
        tokens = getattr(billed, name)
        line += Text.assemble(f" {amount(tokens, exact or not tokens):>7} ", symbol, f" {name}")
    return line


def _no_miss(result: CallResult, reported: int | None) -> Text:
    simulated, read = result.simulated, result.billed.read if result.billed else 0
    starts = result.predecessor is None or result.predecessor.relationship.starts_thread
    if simulated and reported and is_below_expected(simulated.predicted.read, reported, exact=False):
        why = "The cache was already warm" if starts else "The request read more than the recording explains"
    elif simulated and simulated.writer is not None and simulated.read_to and simulated.read_to.location:
        end = place(simulated.read_to.location)
        why = f"The request read what request {simulated.writer + 1} cached, up to {end}"
    elif simulated and not simulated.breakpoints:
        why = "The request has no breakpoint"
    elif starts:
        why = "The request starts a new thread" + (", and the cache was already warm" if read else "")
    elif simulated is None:
        why = "This is based on usage alone, because the request is incomplete"
    else:
        why = "The cache had nothing that this request could read"
    return Text.assemble(("No miss. ", GOOD), f"{why}.")
