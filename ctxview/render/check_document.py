"""What `check` prints for programs: JSON, GitHub's workflow commands, and SARIF."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from urllib.parse import quote

from ctxview.learn.syllabus import LESSON_FOR_RULE
from ctxview.lint.check import Check
from ctxview.lint.findings import Finding
from ctxview.model.calls import Where
from ctxview.model.values import Json
from ctxview.render.as_json import SCHEMA, rounded
from ctxview.render.findings import sentence, tally
from ctxview.render.text import visible
from ctxview.rulebook import LEVELS, Rule

_IN_MESSAGE = str.maketrans({"%": "%25"})  # `visible` has already taken out the line ends.
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def _finding(check: Check, finding: Finding) -> Json:
    return {
        "rule": finding.rule.id,
        "level": finding.level,
        "request": finding.call + 1,
        "path": finding.path,
        "offset": finding.offset,
        "message": finding.message,
        "fix": finding.fix,
        "lesson": LESSON_FOR_RULE[finding.rule],
        "tokens": finding.tokens,
        "cost_usd": rounded(finding.cost_usd),
        "measured": finding.is_measured,
        "requests": [index + 1 for index in finding.calls],
        **check.analysis.calls[finding.call].where._asdict(),
    }


def check_document(check: Check) -> Json:
    return {
        "schema": SCHEMA,
        "passed": not check.failures,
        "counts": {level: check.counts[level] for level in reversed(LEVELS)},
        "ignored": check.ignored,
        "findings": [_finding(check, finding) for finding in check.findings],
        "skipped": [asdict(skipped) for skipped in check.analysis.recording.skipped],
    }


def _nearby(file: str) -> Path:
    """From the working folder if it is inside that, which is how a repository knows it."""
    path = Path(file).absolute()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _annotation(level: str, where: Where, title: str, message: str) -> str:
    properties = {"file": _nearby(where.file).as_posix(), "line": where.line or 1, "title": title}
    listed = ",".join(
        f"{name}={visible(str(value)).translate(_IN_PROPERTY)}" for name, value in properties.items()
    )
    return f"::{'notice' if level == 'note' else level} {listed}::{visible(message).translate(_IN_MESSAGE)}"


def github_lines(check: Check) -> Iterator[str]:
    for finding in check.findings:
        where = check.analysis.calls[finding.call].where
        yield _annotation(finding.level, where, f"ctxview {finding.rule.id}", sentence(finding))
    for each in check.analysis.recording.skipped:
        yield _annotation("warning", Where(each.file, each.line), "ctxview skipped this", each.reason)
    yield tally(check).plain


def _plain(words: str) -> Json:
    """In a SARIF message, braces are placeholders and `[text](target)` is a link."""
    return {"text": words.replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _location(where: Where) -> Json:
    path = _nearby(where.file)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": where.line or 1}}}


def _result(check: Check, finding: Finding) -> Json:
    inside = {"logicalLocations": [{"fullyQualifiedName": finding.path}]} if finding.path else {}
    return {
        "ruleId": finding.rule.id,
        "ruleIndex": list(Rule).index(finding.rule),
        "level": finding.level,
        "message": _plain(sentence(finding)),
        "locations": [_location(check.analysis.calls[finding.call].where) | inside],
        "occurrenceCount": len(finding.calls),
        "properties": {
            "request": finding.call + 1,
            "tokens": finding.tokens,
            "cost_usd": rounded(finding.cost_usd),
        },
    }


def sarif_document(check: Check, version: str) -> Json:
    rules = [
        {
            "id": rule.id,
            "shortDescription": {"text": rule.title},
            "defaultConfiguration": {"level": rule.level},
        }
        for rule in Rule
    ]
    skipped = [
        {
            "level": "warning",
            "message": _plain(visible(each.reason)),
            "locations": [_location(Where(each.file, each.line))],
        }
        for each in check.analysis.recording.skipped
    ]
    run = {
        "tool": {"driver": {"name": "ctxview", "version": version, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": skipped}],
        "results": [_result(check, finding) for finding in check.findings],
    }
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}
