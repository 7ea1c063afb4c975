"""The gist of a recording in two lines, and the place that shows it."""

from __future__ import annotations

from rich.text import Text

from ctxview.analysis import Analysis
from ctxview.gist import Dearest, Gist, Part, Spending
from ctxview.lint.findings import Finding
from ctxview.model.words import excerpt
from ctxview.render import findings, links, money, verdict
from ctxview.render.advice import Spot
from ctxview.render.figures import amount, counted, dollars
from ctxview.render.palette import BAD, GOOD, WARN
from ctxview.render.text import visible

_PARTS: dict[Part, str] = {"read": "Reading the context again", "new": "New input", "output": "Output"}
_LONG_CONTEXT = 100_000  # Tokens.
_LOST_TO_WRAPPING = 16  # Columns.


def spot_of(gist: Gist) -> Spot | None:
    match gist:
        case Dearest():
            return Spot("diff" if gist.miss.at_divergence else "timeline", gist.call, None)
        case Finding():
            return Spot.of(gist)
        case Spending():
            return Spot("timeline", gist.call, None)
    return None


def gist_line(analysis: Analysis, gist: Gist, width: int) -> Text:
    lead, rest = _words(analysis, gist)
    link = links.to_action("Show", "w", "screen.why") if gist else Text()
    room = max(2 * width - lead.cell_len - link.cell_len - _LOST_TO_WRAPPING, 20)
    return Text(" ").join(filter(None, [lead, Text(visible(excerpt(rest, room))), link]))


def _words(analysis: Analysis, gist: Gist) -> tuple[Text, str]:
    totals = analysis.summary.totals
    about = "~" if totals.estimated else ""
    bill = about + money.usd(totals.cost)
    match gist:
        case Dearest(call, miss) if analysis.replay.turn(call).refused:
            return Text(f"✗ Request {call + 1} fails.", f"bold {BAD}"), f"{miss.summary}."
        case Dearest(call, miss, item):
            where = f", in {verdict.region_of(item).plain}" if item else ""
            price = f" wasted {about}{money.usd(totals.wasted)} of {bill}" if totals.wasted.usd else ""
            which = "The dearest, request" if totals.misses > 1 else "Request"
            lead = Text(f"✗ {money.misses(totals)}{price}.", f"bold {BAD}")
            return lead, f"{which} {call + 1}: {miss.summary}{where}."
        case Finding():
            lead = Text(f"! {gist.level.title()}:", findings.LEVEL_STYLES[gist.level])
            return lead, f"{gist.message} {findings.stake(gist)}"
        case Spending(part, usd, call):
            largest = analysis.replay.turn(call).tokens or 0
            size = f"{counted(totals.requests, 'request')} of up to {amount(largest, exact=True)} tokens"
            misses = (
                f"{money.misses(totals)} wasted {money.usd(totals.wasted)}" if totals.misses else "no miss"
            )
            advice = " Compacting sooner cuts that." if part == "read" and largest > _LONG_CONTEXT else ""
            return Text(
                f"{_PARTS[part]} cost {dollars(usd)} of {bill}:", "bold"
            ), f"{size}; {misses}.{advice}"
    if totals.hit_rate is None:
        return Text("The cache cannot be judged:", f"bold {WARN}"), "no call has usage or a whole request."
    if totals.requests > 1:
        return Text("✓ No request misses the cache.", f"bold {GOOD}"), ""
    return Text(
        "One request shows no miss.", "bold"
    ), "Open it with the next, as ctxview A B, to see what changes."
