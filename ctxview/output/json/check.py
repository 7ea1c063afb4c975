"""Builds the JSON of `ctxview check`."""

from ctxview.domain.rules import LEVELS
from ctxview.features.check.findings import Finding
from ctxview.features.check.runner import CheckResult
from ctxview.output.json.encode import SCHEMA, location_json, rounded, skipped_json, source_json
from ctxview.output.json.schema import CheckJson, FindingJson


def _finding(finding: Finding) -> FindingJson:
    return {
        "rule": finding.rule.id,
        "level": finding.level,
        "request": finding.first.number,
        **location_json(finding.location),
        "message": finding.message,
        "fix": finding.fix,
        "lesson": finding.rule.lesson,
        "tokens": finding.tokens,
        "cost_usd": rounded(finding.cost_usd),
        "measured": finding.is_measured,
        "requests": [view.number for view in finding.calls],
        "file": finding.first.call.where.file,
        "line": finding.first.call.where.line,
        "source": source_json(finding.source),
        "snippet": finding.snippet and {"framework": finding.snippet.framework, "code": finding.snippet.code},
    }


def check_json(check: CheckResult) -> CheckJson:
    return {
        "schema": SCHEMA,
        "passed": not check.failures,
        "counts": {level: check.counts[level] for level in reversed(LEVELS)},
        "ignored": check.ignored,
        "findings": [_finding(finding) for finding in check.findings],
        "skipped": skipped_json(check.analysis.recording.skipped),
    }
