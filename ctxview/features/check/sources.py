"""Adds to each finding its line in the user's project, and its fix as the user's framework writes it."""

from dataclasses import replace

from ctxview.domain.kinds import Kind
from ctxview.domain.rules import Rule
from ctxview.engine.analysis import Analysis
from ctxview.engine.diff.later_faults import Fault
from ctxview.features.check.findings import Finding
from ctxview.features.check.frameworks import FrameworkFinder
from ctxview.features.source.search import SourceSearch, position_of
from ctxview.util.source_files import SourceLine

_ABOUT_A_BREAKPOINT = (
    *(Rule.BREAKPOINT_ON_CHANGING_BLOCK, Rule.TOO_MANY_BREAKPOINTS),
    *(Rule.TTL_ORDER, Rule.BELOW_MINIMUM, Rule.LOOKBACK_GAP),
)


def with_sources(analysis: Analysis, findings: list[Finding]) -> list[Finding]:
    project = analysis.config.project
    search = SourceSearch(project, analysis) if project and findings else None
    frameworks = FrameworkFinder(search.files if search else [])
    return [
        each
        if each.first.call.client.builds_requests
        else replace(
            each, source=_source_of(each, search) if search else None, snippet=frameworks.snippet_for(each)
        )
        for each in findings
    ]


def _fault_of(finding: Finding) -> Fault | None:
    if finding.fault or not (finding.is_measured and finding.is_at_divergence):
        return finding.fault
    return Fault.of(finding.first.pair, finding.first.diagnosis)


def _source_of(finding: Finding, search: SourceSearch) -> SourceLine | None:
    prompt, fault = finding.first.prompt, _fault_of(finding)
    # If stable text only lacks a breakpoint, the text that changes is already in the right place.
    if fault and finding.kind is not Kind.UNMARKED_PREFIX and not fault.diagnosis.lacks_breakpoint:
        line = search.of_fault(fault)
        if line or finding.rule not in _ABOUT_A_BREAKPOINT:
            return line
    position = position_of(prompt, finding.location) if finding.location else None
    if finding.is_from_content and finding.kind and position:
        return search.of_value(position, finding.kind)
    if finding.rule in _ABOUT_A_BREAKPOINT:
        return search.of_breakpoint()
    if finding.rule is Rule.STATIC_AFTER_DYNAMIC and fault:
        return search.of_fault(fault)
    if finding.rule is Rule.NO_BREAKPOINT:
        # If the code sets a breakpoint and the request has none, the framework dropped that one.
        dropped = None if prompt.breakpoints else search.of_breakpoint()
        return dropped or (search.of_system_prompt() if prompt.tier("system") else None)
    return None
