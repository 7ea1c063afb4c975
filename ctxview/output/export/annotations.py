"""The findings of `check` for CI systems: GitHub workflow commands and SARIF."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from ctxview.domain.calls import FilePosition
from ctxview.domain.rules import Rule
from ctxview.features.check.findings import Finding
from ctxview.features.check.runner import CheckResult
from ctxview.output.json.encode import rounded
from ctxview.output.text.check import sentence, verdict_line
from ctxview.output.text.layout import visible
from ctxview.util.json import Json

_IN_MESSAGE = str.maketrans({"%": "%25"})  # `visible` has already replaced the line ends.
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def _relative_path(file: str) -> Path:
    """Returns the path relative to the working folder if possible, because CI systems match files by that."""
    path = Path(file).absolute()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _annotation(level: str, where: FilePosition, title: str, message: str) -> str:
    properties = {"file": _relative_path(where.file).as_posix(), "line": where.line or 1, "title": title}
    escaped = {name: visible(str(value)).translate(_IN_PROPERTY) for name, value in properties.items()}
    listed = ",".join(f"{name}={value}" for name, value in escaped.items())
    return f"::{'notice' if level == 'note' else level} {listed}::{visible(message).translate(_IN_MESSAGE)}"


def github_lines(check: CheckResult) -> Iterator[str]:
    for finding in check.findings:
        where = finding.first.call.where
        yield _annotation(finding.level, where, f"ctxview {finding.rule.id}", sentence(finding))
    for each in check.analysis.recording.skipped:
        yield _annotation("warning", FilePosition(each.file, each.line), "ctxview skipped this", each.reason)
    yield verdict_line(check).plain


def _message(words: str) -> Json:
    """Escapes a SARIF message, in which braces are placeholders and `[text](target)` is a link."""
    return {"text": words.replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _location(where: FilePosition) -> Json:
    path = _relative_path(where.file)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": where.line or 1}}}


def _result(finding: Finding) -> Json:
    inside = {"logicalLocations": [{"fullyQualifiedName": str(finding.location)}]} if finding.location else {}
    return {
        "ruleId": finding.rule.id,
        "ruleIndex": list(Rule).index(finding.rule),
        "level": finding.level,
        "message": _message(sentence(finding)),
        "locations": [_location(finding.first.call.where) | inside],
        "occurrenceCount": len(finding.calls),
        "properties": {
            "request": finding.first.number,
            "tokens": finding.tokens,
            "cost_usd": rounded(finding.cost_usd),
        },
    }


def sarif_document(check: CheckResult, version: str) -> Json:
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
            "message": _message(visible(each.reason)),
            "locations": [_location(FilePosition(each.file, each.line))],
        }
        for each in check.analysis.recording.skipped
    ]
    run = {
        "tool": {"driver": {"name": "ctxview", "version": version, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": skipped}],
        "results": [_result(finding) for finding in check.findings],
    }
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}
