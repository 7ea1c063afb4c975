"""Describes a recording's hit rate, cost and waste, for the report and the Timeline."""

from collections.abc import Iterator

from rich.text import Text

from ctxview.claude.api.model_table import fallback_notice, table_date
from ctxview.domain.kinds import Cause
from ctxview.engine.report.compactions import Compaction
from ctxview.engine.report.summary import Summary
from ctxview.engine.report.totals import TARGET_HIT_RATE, DollarSum, Totals
from ctxview.output.text.layout import short_model
from ctxview.output.text.palette import BAD, FAINT, GOOD, WARN
from ctxview.util.format import SMALLEST_USD, counted, dollars, whole_percent
from ctxview.util.format import amount as token_amount

_NO_CONTENT = "The log has no content for {}. The usage is counted, but misses cannot be found."
_NO_BREAKPOINTS = (
    "For {}, the log has no cache counts and may leave out cache_control, so the breakpoints are not known."
)
_NO_TTL = (
    "The log does not give the TTL of {}. Writes are priced for 5 minutes, unless a history was read after a "
    "longer pause."
)
_NO_TOOLS = "The log does not list the tools of {}, so a change to the tools cannot be seen."
_NO_PARAMETERS = "For {}, the log may leave out parameters such as thinking and tool_choice."
_MAX_MODELS = 3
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
    about = "" if totals.with_usage or not totals.wasted.usd else "~"
    return Text.assemble((about + usd(totals.wasted), f"bold {BAD}"), f" in {misses(totals)}")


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


def _unread_writes(totals: Totals) -> Iterator[Text]:
    if not totals.misses and totals.requests > 2 and (totals.cost.usd or 0) > (totals.without_cache.usd or 0):
        yield Text("Caching cost more than it saved, because too few written tokens were read again.", WARN)


def _sibling_writes(summary: Summary) -> Iterator[Text]:
    if writes := summary.sibling_writes:
        tokens = token_amount(sum(each.tokens for each in writes))
        cost = priced(DollarSum.of(each.cost_usd for each in writes))
        yield Text(
            f"{counted(len(writes), 'subagent')} wrote {tokens} tokens that an earlier subagent had just "
            f"written ({cost}, not counted as waste). See request {writes[0].request + 1}. "
            "Fewer subagents or a shorter CLAUDE.md would cost less.",
            WARN,
        )


def caveats(summary: Summary) -> Iterator[Text]:
    yield from _unread_writes(summary.totals)
    yield from _sibling_writes(summary)
    yield from price_caveats(summary)


def log_caveats(summary: Summary) -> Iterator[str]:
    """Says what a gateway may have changed, and what a trace leaves out."""
    if summary.caveats.through_gateway:
        yield "These requests were sent to a gateway, which may have changed them on the way."
    for correction, calls in summary.corrections.items():
        yield correction.value.format(counted(calls, "request"))
    for message, calls in (
        (_NO_CONTENT, summary.caveats.without_content),
        (_NO_BREAKPOINTS, summary.caveats.unknown_breakpoints),
        (_NO_TTL, summary.caveats.unknown_ttl),
        (_NO_TOOLS, summary.caveats.unlisted_tools),
        (_NO_PARAMETERS, summary.caveats.unknown_parameters),
    ):
        if calls:
            yield message.format(counted(calls, "request"))


def price_caveats(summary: Summary) -> Iterator[Text]:
    totals, unpriced = summary.totals, summary.unpriced_models
    if totals.estimated_output:
        tokens = token_amount(totals.estimated_output)
        yield Text(f"The cost includes {tokens} output tokens that the transcript does not count.", FAINT)
    if summary.caveats.rewritten:
        yield Text("`ctxview plan` rewrote this recording, so its cache figures are predicted.", FAINT)
    elif not totals.with_usage:
        yield Text("No usage is recorded, so all figures are predicted. Costs exclude output.", FAINT)
    elif totals.estimated:
        which = f"{counted(totals.estimated, 'request')} without usage"
        yield Text(f"The hit rate excludes {which}. The cost includes a prediction of that input.", FAINT)
    if partial := summary.caveats.partial - summary.caveats.without_content:
        which = f"{counted(partial, 'request is', 'requests are')} not recorded in full"
        yield Text(f"{which}, so misses are inferred from usage, which is less certain.", WARN)
    yield from (Text(each, FAINT) for each in log_caveats(summary))
    if unpriced:
        names = ", ".join(map(short_model, unpriced[:_MAX_MODELS])) + ", …" * (len(unpriced) > _MAX_MODELS)
        yield Text(f"No price is known for {names}. Add prices under `models:` in ctxview.yaml.", WARN)
    if summary.fallback_priced:
        yield Text(fallback_notice(summary.fallback_priced), WARN)
    if totals.cost.usd is not None:
        yield Text(f"Costs use Anthropic's list prices ({table_date()}) or those in ctxview.yaml.", FAINT)
