"""A recording's hit rate, cost and waste in words, for the report and the Timeline."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from ctxview.model.models import table_date
from ctxview.model.words import whole_percent
from ctxview.render.figures import counted, dollars, short_model
from ctxview.render.palette import BAD, FAINT, GOOD, WARN
from ctxview.replay.compactions import Compaction
from ctxview.replay.summary import Summary
from ctxview.replay.totals import TARGET_HIT_RATE, Sum, Totals

_MOST_MODELS = 3


def cause_name(cause: str) -> str:
    return cause.replace("_", " ").replace("ttl", "TTL")


def usd(amount: Sum | float | None) -> str:
    """A `+` means that some of it has no price. Unknown is never shown as zero."""
    known, unknown = amount if isinstance(amount, Sum) else (amount, 0)
    return "unknown" if known is None else dollars(known) + ("+" if unknown else "")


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
    verdict = "meets" if totals.hit_rate >= TARGET_HIT_RATE else "under"
    return Text.assemble(hit_rate(totals), f" {totals.source}, {verdict} the {TARGET_HIT_RATE:.0%} target")


def cost(totals: Totals) -> Text:
    if totals.cost.usd is None:
        return Text("unknown", WARN)
    about = "~" if totals.estimated else ""
    return Text.assemble(
        (about + usd(totals.cost), "bold"), f", against {about}{usd(totals.without_cache)} with no caching"
    )


def misses(totals: Totals) -> str:
    return counted(totals.misses, "miss", "misses") if totals.misses else "no miss"


def waste(totals: Totals) -> Text:
    if not totals.misses:
        return Text("nothing: no miss", GOOD)
    if totals.wasted.usd is None:
        return Text.assemble((misses(totals), f"bold {BAD}"), ", cost unknown")
    about = "" if totals.with_usage or not totals.wasted.usd else "~"
    return Text.assemble((about + usd(totals.wasted), f"bold {BAD}"), f" in {misses(totals)}")


def compacted(summary: Summary) -> Text:
    times = counted(len(summary.compactions), "time")
    return Text(f"{times}, {priced(summary.compaction_cost)}: expected, and not counted as waste")


def priced(amount: Sum) -> str:
    return "cost unknown" if amount.usd is None else usd(amount)


def summary_call(compaction: Compaction) -> Text:
    if compaction.summary is None:
        return Text("The call that wrote the summary is not recorded.", FAINT)
    who = f"The server's summary, in request {compaction.summary + 1}," if compaction.by_server else ""
    who = who or f"Its summary request, {compaction.summary + 1},"
    if compaction.shared_prefix is None:
        return Text(f"{who} may or may not have shared the parent's prefix.", FAINT)
    if compaction.shared_prefix:
        return Text(f"{who} shared the parent's prefix.", GOOD)
    return Text(f"{who} did not share the parent's prefix.", BAD)


def _beyond_misses(summary: Summary) -> Iterator[Text]:
    """Money that is lost though no request misses."""
    totals, unshared = summary.totals, summary.unshared
    if unshared:
        lost = priced(summary.unshared_cost)
        which = counted(len(unshared), "new conversation")
        see = f"see request {min(unshared) + 1}"
        yield Text(f"Not counted ({lost}): {which} could have read an earlier one's setup; {see}.", WARN)
    elif (
        not totals.misses and totals.requests > 2 and (totals.cost.usd or 0) > (totals.without_cache.usd or 0)
    ):
        yield Text("Caching cost more than it saved: too little of what was written was read again.", WARN)


def caveats(summary: Summary) -> Iterator[Text]:
    totals, unpriced = summary.totals, summary.unpriced_models
    yield from _beyond_misses(summary)
    if summary.is_rewritten:
        yield Text("This is a plan's rewritten recording: its cache figures are predicted.", FAINT)
    elif not totals.with_usage:
        yield Text("No usage is recorded: all figures are predicted, and costs leave out output.", FAINT)
    elif totals.estimated:
        have = f"{counted(totals.estimated, 'request')} without usage"
        yield Text(f"The hit rate leaves out {have}; the cost has the input that is predicted.", FAINT)
    if summary.partial:
        which = "" if summary.partial == totals.requests else f" for {counted(summary.partial, 'request')}"
        yield Text(
            f"Weaker evidence{which}: misses are inferred from usage, without the whole request.", WARN
        )
    if summary.through_gateway:
        yield Text("These requests were sent to a gateway, which may have changed them on the way.", FAINT)
    if unpriced:
        names = ", ".join(map(short_model, unpriced[:_MOST_MODELS])) + (
            ", …" if unpriced[_MOST_MODELS:] else ""
        )
        yield Text(f"No price for {names}: add one under models: in ctxview.yaml.", WARN)
    if totals.cost.usd is not None:
        yield Text(f"Anthropic's list prices of {table_date()}, unless ctxview.yaml sets others.", FAINT)
