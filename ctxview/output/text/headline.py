"""The two lines at the top of the Context tab that sum up a recording, and the place they link to."""

from rich.text import Text

from ctxview.engine.analysis import Analysis
from ctxview.features.avoidable import Avoidable
from ctxview.features.check.findings import Finding
from ctxview.features.headline import BillPart, Headline, TopExpense, TopMiss
from ctxview.output.text import check, costs, diff_summary, links
from ctxview.output.text.cost_page import avoidable_price
from ctxview.output.text.jump_target import JumpTarget
from ctxview.output.text.layout import visible
from ctxview.output.text.palette import BAD, GOOD, WARN
from ctxview.output.text.titles import feature_of
from ctxview.util.format import amount, counted, dollars, excerpt

_PARTS: dict[BillPart, str] = {"read": "Rereading the context", "new": "New input", "output": "Output"}
_MAY_HIDE_MISSES = "The log lacks parts of the requests, so it may hide misses"
_LONG_CONTEXT = 100_000  # Tokens.
_LOST_TO_WRAPPING = 16  # Columns.


def target_of(headline: Headline) -> JumpTarget | None:
    match headline:
        case TopMiss():
            return JumpTarget.of_miss(headline.view)
        case Avoidable():
            return JumpTarget("cost", headline.request)
        case Finding():
            return JumpTarget.of(headline)
        case TopExpense():
            return JumpTarget("timeline", headline.largest.index)
    return None


def headline_line(analysis: Analysis, headline: Headline, width: int) -> Text:
    lead, rest = _words(analysis, headline)
    link = links.to_action("Show", "w", "screen.why") if headline else Text()
    room = max(2 * width - lead.cell_len - link.cell_len - _LOST_TO_WRAPPING, 20)
    return Text(" ").join(filter(None, [lead, Text(visible(excerpt(rest, room))), link]))


def _which_misses(analysis: Analysis, top: TopMiss) -> str:
    misses, feature = analysis.summary.totals.misses, feature_of(analysis, top.similar)
    inside = f" in {feature}" if feature else ""
    if 1 < len(top.similar) < misses and top.usd:
        return f"{len(top.similar):,} of them{inside} cost {dollars(top.usd)}"
    return f"{'The most expensive is request' if misses > 1 else 'Request'} {top.view.number}{inside}"


def _words(analysis: Analysis, headline: Headline) -> tuple[Text, str]:
    """Returns the highlighted opening, and the rest, which may be shortened to fit."""
    totals = analysis.summary.totals
    bill = costs.bill(totals)
    match headline:
        case TopMiss(view, miss) if view.result.refused:
            return Text(f"✗ Request {view.number} fails.", f"bold {BAD}"), f"{miss.summary}."
        case TopMiss(view, miss, item):
            where = f", in {diff_summary.region_of(item).plain}" if item else ""
            price = f" wasted {costs.wasted(totals)} of {bill}" if totals.wasted.usd else ""
            lead = Text(f"✗ {costs.misses(totals)}{price}.", f"bold {BAD}")
            return lead, f"{_which_misses(analysis, headline)}: {miss.summary}{where}."
        case Avoidable():
            lead = Text(f"! Avoidable content: {avoidable_price(headline)} of {bill}.", f"bold {WARN}")
            return lead, headline.message
        case Finding():
            lead = Text(f"! {headline.level.title()}:", check.LEVEL_STYLES[headline.level])
            return lead, f"{headline.message} {check.tokens_at_risk(headline)}"
        case TopExpense(part, usd, view):
            largest = view.result.tokens or 0
            size = f"{counted(totals.requests, 'request')} of up to {amount(largest, exact=True)} tokens"
            misses = f"{costs.misses(totals)} wasted {costs.usd(totals.wasted)}" if totals.misses else ""
            advice = " Compact sooner to pay less." if part == "read" and largest > _LONG_CONTEXT else ""
            lead = Text(f"{_PARTS[part]} cost {dollars(usd)} of {bill}", "bold")
            none = _MAY_HIDE_MISSES if analysis.summary.caveats.may_hide_misses else "There were no misses"
            return lead, f"in {size}. {misses or none}.{advice}"
    if totals.hit_rate is None:
        lead = Text("The cache cannot be checked:", f"bold {WARN}")
        return lead, "no call has usage or a complete request."
    if analysis.summary.caveats.may_hide_misses:
        return Text(f"{_MAY_HIDE_MISSES}.", f"bold {WARN}"), ""
    if totals.requests > 1:
        return Text("✓ No request misses the cache.", f"bold {GOOD}"), ""
    lead = Text("A single request cannot show a miss.", "bold")
    return lead, "To see what changes, open it with the next request: ctxview before.json after.json"
