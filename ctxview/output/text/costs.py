"""Describes a recording's hit rate, cost and waste, for the report and the Timeline."""

from collections.abc import Iterator

from rich.text import Text

from ctxview.domain.kinds import Cause
from ctxview.engine.replay.results import CallResult
from ctxview.engine.report.compactions import Compaction
from ctxview.engine.report.summary import Summary
from ctxview.engine.report.totals import TARGET_HIT_RATE, DollarSum, Totals
from ctxview.output.text.palette import BAD, FAINT, GOOD, WARN
from ctxview.util.format import SMALLEST_USD, counted, dollars, whole_percent

BASIS_NAMES = {"documented": "documented cause", "assumed": "assumed cause", "unexplained": "unexplained"}


def cause_name(cause: str) -> str:
    return "unknown cause" if cause == Cause.UNKNOWN else cause.replace("_", " ").replace("ttl", "TTL")


def usd(amount: DollarSum | float | None, short: bool = False) -> str:
    """Formats a cost, with a `+` if part of it has no price. An unknown cost is never shown as zero."""
    known, unknown = amount if isinstance(amount, DollarSum) else (amount, 0)
    if known is None:
        return "unknown"
    figure = f"<{dollars(SMALLEST_USD)}" if short and 0 < known < SMALLEST_USD else dollars(known)
    return figure + ("+" if unknown else "")


def hit_rate(totals: Totals) -> Text:
    if totals.hit_rate is None:
        return Text("unknown", FAINT)
    return percent(totals.hit_rate, exact=bool(totals.with_usage))


def percent(rate: float, exact: bool) -> Text:
    colour = GOOD if rate >= TARGET_HIT_RATE else WARN if rate >= TARGET_HIT_RATE / 2 else BAD
    return Text(f"{'' if exact else '~'}{whole_percent(rate)}%", f"bold {colour}")


def against_target(totals: Totals) -> Text:
    if totals.hit_rate is None:
        return hit_rate(totals)
    verdict = "meeting" if totals.hit_rate >= TARGET_HIT_RATE else "below"
    return Text.assemble(hit_rate(totals), f" ({totals.source}), {verdict} the {TARGET_HIT_RATE:.0%} target")


def cost(totals: Totals) -> Text:
    if totals.cost.usd is None:
        return Text("unknown", WARN)
    without_cache = f" ({_about(totals)}{usd(totals.without_cache)} without caching)"
    return Text.assemble((bill(totals), "bold"), without_cache)


def bill(totals: Totals) -> str:
    return _about(totals) + usd(totals.cost)


def _about(totals: Totals) -> str:
    return "~" if totals.estimated or totals.estimated_output else ""


def wasted(totals: Totals) -> str:
    is_predicted = totals.wasted.usd and not totals.with_usage
    return ("~" if is_predicted else "") + usd(totals.wasted)


def billed(result: CallResult, part: str) -> str:
    """Formats the tokens of one call that were `read`, `written` or `uncached`."""
    sign = "" if result.reported or result.refused else "~"
    return f"{sign}{getattr(result.billed, part):,}" if result.billed else "-"


def left_out(count: int, noun: str, total: DollarSum) -> Iterator[Text]:
    """Yields a line for the rows that a table does not show, if there are any."""
    if count:
        yield Text(f"And {counted(count, noun)} ({priced(total)}). Use --all to list them.", FAINT)


def misses(totals: Totals) -> str:
    return counted(totals.misses, "miss", "misses") if totals.misses else "no misses"


def waste(summary: Summary) -> Text:
    totals = summary.totals
    if not totals.misses and summary.caveats.may_hide_misses:
        return Text("an unknown amount (the log lacks parts of the requests)", WARN)
    if not totals.misses:
        return Text("nothing (no misses)", GOOD)
    if totals.wasted.usd is None:
        return Text.assemble("an unknown amount in ", (misses(totals), f"bold {BAD}"))
    return Text.assemble((wasted(totals), f"bold {BAD}"), f" in {misses(totals)}")


def compacted(summary: Summary) -> Text:
    times = counted(len(summary.compactions), "time")
    return Text(f"{times}, {compaction_cost(summary)} (expected, so not counted as waste)")


def compaction_cost(summary: Summary) -> str:
    about = "~" if any(each.estimated_summary for each in summary.compactions) else ""
    return about + priced(summary.compaction_cost)


def priced(amount: DollarSum) -> str:
    return "cost unknown" if amount.usd is None else usd(amount)


def summary_call(compaction: Compaction) -> Text:
    if compaction.estimated_summary is not None:
        estimate = usd(compaction.estimated_summary)
        return Text(f"The call that wrote the summary is not recorded, so {estimate} is an estimate.", FAINT)
    if compaction.summary is None:
        return Text("The call that wrote the summary is not recorded.", FAINT)
    source = "The server wrote the summary in" if compaction.by_server else "The summary came from"
    which = f"{source} request {compaction.summary + 1}, which"
    if compaction.shared_prefix is None:
        return Text(f"{which} may or may not have shared the conversation's prefix.", FAINT)
    if compaction.shared_prefix:
        return Text(f"{which} shared the conversation's prefix.", GOOD)
    return Text(f"{which} did not share the conversation's prefix.", BAD)
