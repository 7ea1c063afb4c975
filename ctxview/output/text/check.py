"""The text of `ctxview check`. The Advice tab and the Python API's assertion use the same words."""

from collections.abc import Iterator

from rich.text import Text

from ctxview.claude.api.model_table import fallback_notice
from ctxview.domain.calls import CODE_TAG
from ctxview.domain.rules import LEVELS, REFUSALS, Level, Rule
from ctxview.features.check.findings import Finding
from ctxview.features.check.runner import CheckResult
from ctxview.output.text import costs, links
from ctxview.output.text.caveats import log_caveats
from ctxview.output.text.layout import place, source_text, visible
from ctxview.output.text.palette import BAD, FAINT, GOOD, WARN, WRITTEN
from ctxview.util.format import amount, counted, dollars
from ctxview.util.source_files import MAX_FILES

LEVEL_STYLES: dict[Level, str] = {"error": f"bold {BAD}", "warning": f"bold {WARN}", "note": FAINT}
_TOOL_LIMITS = (Rule.TOOLS_TOO_LARGE, Rule.TOO_MANY_TOOLS)
_IMPACTS = {
    Rule.LOW_HIT_RATE: "To reach the target, {tokens} more tokens must come from the cache.",
    Rule.COMPACTION_BUFFER: "That is {tokens} tokens too few.",
    Rule.THIN_DEFERRED_TOOL: "The model may never find {tokens} tokens of tool definitions.",
    Rule.COLD_START: "Each conversation that starts with a cold cache writes {tokens} tokens{cost} again.",
    **dict.fromkeys(_TOOL_LIMITS, "The tools add {tokens} tokens{cost} to every request."),
    **dict.fromkeys(REFUSALS, "The whole request ({tokens} tokens) fails."),
}
_LOST, _AT_RISK = "{tokens} tokens{cost} were lost.", "{tokens} tokens{cost} are at risk in each call."


def tokens_at_risk(finding: Finding) -> str:
    if not finding.tokens:
        return ""
    template = _IMPACTS.get(finding.rule, _LOST if finding.is_measured else _AT_RISK)
    if template is _LOST and finding.calls[1:]:
        template = f"In {len(finding.calls):,} such requests, {_LOST}"
    cost = f" ({dollars(finding.cost_usd)})" if finding.cost_usd else ""
    return template.format(tokens=amount(finding.tokens), cost=cost)


def location_text(finding: Finding) -> str:
    more = f" and {len(finding.calls) - 1:,} more" if finding.calls[1:] else ""
    inside = f", {place(finding.location)}" if finding.location else ""
    return f"request {finding.first.number}{more}{inside}"


def sentence(finding: Finding) -> str:
    """Returns the whole finding on one line."""
    parts = (f"In {location_text(finding)}:", finding.message, tokens_at_risk(finding), f"Fix: {finding.fix}")
    (lesson,) = links.command(finding.rule.lesson)
    return visible(" ".join(filter(None, (*parts, lesson.plain))))


def body(finding: Finding) -> Iterator[Text]:
    yield Text(visible(f"{finding.message} {tokens_at_risk(finding)}".rstrip()))
    if code := dict(finding.first.call.tags).get(CODE_TAG):
        yield Text(f"The call was made at {visible(code)}.")
    yield Text.assemble(("Fix: ", "bold"), visible(finding.fix))


def snippet_lines(finding: Finding) -> Iterator[Text]:
    if finding.snippet:
        yield Text(f"With {finding.snippet.name}:", "bold")
        yield from (Text(f"  {line}", WRITTEN) for line in finding.snippet.code.splitlines())


def finding_lines(finding: Finding, with_snippet: bool = True, with_file: bool = True) -> Iterator[Text]:
    file, line = finding.first.call.where
    yield Text.assemble(
        *((source_text(finding.source), "  ") if finding.source else ()),
        (finding.level, LEVEL_STYLES[finding.level]),
        (f" {finding.rule.id}", "bold"),
        f": {location_text(finding)}",
        (f"  {visible(file)}{f':{line}' if line else ''}" if with_file else "", FAINT),
    )
    snippet = snippet_lines(finding) if with_snippet else ()
    yield from (Text("  ") + each for each in (*body(finding), *snippet, *links.command(finding.rule.lesson)))


def counts_sentence(check: CheckResult) -> str:
    counts, requests = check.counts, counted(len(check.analysis.calls), "request")
    found = ", ".join(counted(counts[level], level) for level in reversed(LEVELS) if counts[level])
    ignored = f" ({check.ignored:,} ignored by the settings)" if check.ignored else ""
    runs = f", compared across {check.runs} runs" if check.runs else ""
    return f"{found or 'no problems found'} in {requests}{runs}{ignored}."


def verdict_line(check: CheckResult) -> Text:
    verdict = ("Failed", f"bold {BAD}") if check.failures else ("Passed", f"bold {GOOD}")
    return Text.assemble(verdict, f": {counts_sentence(check)}")


def limits(check: CheckResult) -> Iterator[str]:
    if partial := check.analysis.summary.caveats.partial:
        yield f"Only the usage could be checked for {counted(partial, 'incomplete request')}."
    yield from log_caveats(check.analysis.summary)
    if fallback := check.analysis.summary.fallback_priced:
        yield fallback_notice(fallback)
    if (project := check.analysis.config.project) and check.findings and project.is_too_large:
        yield f"The project has over {MAX_FILES:,} files. For source lines, give --source a smaller folder."


def check_page(check: CheckResult) -> Iterator[Text]:
    shown = set()
    for finding in check.findings:
        # The requests of a probe are in no file.
        yield from finding_lines(finding, with_snippet=finding.snippet not in shown, with_file=not check.runs)
        shown.add(finding.snippet)
        yield Text()
    yield from (Text(each, FAINT) for each in limits(check))
    if check.runs:
        totals = check.analysis.summary.totals
        figures = ("a hit rate of ", costs.hit_rate(totals), " and a cost of ", costs.cost(totals))
        yield Text.assemble("With an empty cache, one run would have ", *figures, ".")
    yield verdict_line(check)
