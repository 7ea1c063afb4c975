"""The remarks under a recording's totals: what the figures leave out or assume, and hidden costs."""

from collections.abc import Iterator

from rich.text import Text

from ctxview.claude.api.model_table import fallback_notice, table_date
from ctxview.engine.report.summary import Summary
from ctxview.engine.report.totals import DollarSum, Totals
from ctxview.output.text.costs import priced
from ctxview.output.text.layout import short_model
from ctxview.output.text.palette import FAINT, WARN
from ctxview.util.format import amount, counted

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


def _unread_writes(totals: Totals) -> Iterator[Text]:
    if not totals.misses and totals.requests > 2 and (totals.cost.usd or 0) > (totals.without_cache.usd or 0):
        yield Text("Caching cost more than it saved, because too few written tokens were read again.", WARN)


def _sibling_writes(summary: Summary) -> Iterator[Text]:
    if writes := summary.sibling_writes:
        tokens = amount(sum(each.tokens for each in writes))
        cost = priced(DollarSum.of(each.cost_usd for each in writes))
        yield Text(
            f"{counted(len(writes), 'subagent')} wrote {tokens} tokens that an earlier subagent had just "
            f"written ({cost}, not counted as waste). See request {writes[0].request + 1}. "
            "Fewer subagents or a shorter CLAUDE.md would cost less.",
            WARN,
        )


def all_caveats(summary: Summary) -> Iterator[Text]:
    yield from _unread_writes(summary.totals)
    yield from _sibling_writes(summary)
    yield from price_caveats(summary)


def correction_caveats(summary: Summary) -> Iterator[str]:
    for correction, calls in summary.corrections.items():
        yield correction.value.format(counted(calls, "request"))


def log_caveats(summary: Summary) -> Iterator[str]:
    """Says what a gateway may have changed, and what a trace leaves out."""
    if summary.caveats.through_gateway:
        yield "These requests were sent to a gateway, which may have changed them on the way."
    yield from correction_caveats(summary)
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
        tokens = amount(totals.estimated_output)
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
