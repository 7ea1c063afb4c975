"""What `check` prints as text. The Advice tab and the assertion use the same words."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from ctxview.learn.syllabus import LESSON_FOR_RULE
from ctxview.lint.check import Check
from ctxview.lint.findings import Finding
from ctxview.render import links
from ctxview.render.figures import amount, counted, dollars, place
from ctxview.render.palette import BAD, FAINT, GOOD, WARN
from ctxview.render.text import visible
from ctxview.rulebook import LEVELS, Level, Rule

LEVEL_STYLES: dict[Level, str] = {"error": f"bold {BAD}", "warning": f"bold {WARN}", "note": FAINT}
_STAKES = {
    Rule.LOW_HIT_RATE: "{tokens} more tokens read would reach it",
    Rule.COMPACTION_BUFFER: "{tokens} tokens too few",
    Rule.THIN_DEFERRED_TOOL: "{tokens} tokens of tools may never be found",
    Rule.COLD_START: "{tokens} tokens to write again{cost} for each conversation that starts cold",
    **dict.fromkeys((Rule.TOOLS_TOO_LARGE, Rule.TOO_MANY_TOOLS), "{tokens} tokens{cost} in every request"),
    **dict.fromkeys(
        (Rule.TOO_MANY_BREAKPOINTS, Rule.TTL_ORDER, Rule.INVALID_REQUEST),
        "A request of {tokens} tokens fails",
    ),
}


def stake(finding: Finding) -> str:
    if not finding.tokens:
        return ""
    usual = (
        "{tokens} tokens lost{cost}"
        if finding.is_measured
        else "At stake in each call: {tokens} tokens{cost}"
    )
    price = dollars(finding.cost_usd) if finding.cost_usd else ""
    cost = price and (f", {price}" if finding.rule not in _STAKES else f" ({price})")
    return _STAKES.get(finding.rule, usual).format(tokens=amount(finding.tokens), cost=cost) + "."


def whereabouts(finding: Finding) -> str:
    more = f" and {len(finding.calls) - 1:,} more" if finding.calls[1:] else ""
    inside = f", {place(finding.path, finding.offset)}" if finding.path else ""
    return f"request {finding.call + 1}{more}{inside}"


def sentence(finding: Finding) -> str:
    """All of it on one line."""
    parts = (f"In {whereabouts(finding)}:", finding.message, stake(finding), f"Fix: {finding.fix}")
    (lesson,) = links.command(LESSON_FOR_RULE[finding.rule])
    return visible(" ".join(filter(None, (*parts, lesson.plain))))


def body(finding: Finding) -> Iterator[Text]:
    yield Text(visible(f"{finding.message} {stake(finding)}".rstrip()))
    yield Text.assemble(("Fix: ", "bold"), visible(finding.fix))


def finding_lines(check: Check, finding: Finding) -> Iterator[Text]:
    file, line = check.analysis.calls[finding.call].where
    yield Text.assemble(
        (finding.level, LEVEL_STYLES[finding.level]),
        (f" {finding.rule.id}", "bold"),
        f": {whereabouts(finding)}",
        (f"  {visible(file)}{f':{line}' if line else ''}", FAINT),
    )
    yield from (Text("  ") + each for each in (*body(finding), *links.command(LESSON_FOR_RULE[finding.rule])))


def tally(check: Check) -> Text:
    counts, requests = check.counts, counted(len(check.analysis.calls), "request")
    found = ", ".join(counted(counts[level], level) for level in reversed(LEVELS) if counts[level])
    ignored = f" ({check.ignored:,} ignored by the settings)" if check.ignored else ""
    verdict = ("Failed", f"bold {BAD}") if check.failures else ("Passed", f"bold {GOOD}")
    return Text.assemble(verdict, f": {found or 'nothing found'} in {requests}{ignored}.")


def limits(check: Check) -> Iterator[str]:
    if partial := check.analysis.summary.partial:
        yield f"Only usage could be checked for {counted(partial, 'request')} that the file holds in part."


def check_page(check: Check) -> Iterator[Text]:
    for finding in check.findings:
        yield from finding_lines(check, finding)
        yield Text()
    yield from (Text(each, FAINT) for each in limits(check))
    yield tally(check)
