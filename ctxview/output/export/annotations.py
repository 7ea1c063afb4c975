"""The findings of `check` for CI systems: GitHub workflow commands and SARIF."""

from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from urllib.parse import quote

from ctxview.domain.calls import FilePosition
from ctxview.domain.location import steps_of
from ctxview.domain.rules import Rule
from ctxview.features.check.findings import Finding
from ctxview.features.check.runner import CheckResult
from ctxview.output.export.rule_help import CACHING_DOCS, description_of, help_for
from ctxview.output.json.encode import rounded
from ctxview.output.text.check import sentence, snippet_lines, verdict_line
from ctxview.output.text.layout import visible
from ctxview.util.json import Json
from ctxview.util.source_files import relative_path

_IN_MESSAGE = str.maketrans({"%": "%25"})  # `visible` has already replaced the line ends.
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def _place_of(finding: Finding) -> FilePosition:
    """Returns the line of the user's code if it is known, because a recording is not in the pull request."""
    return FilePosition(*finding.source) if finding.source else finding.first.call.where


def _text_of(finding: Finding) -> list[str]:
    return [sentence(finding), *(line.plain for line in snippet_lines(finding))]


def _annotation(level: str, where: FilePosition, title: str, lines: list[str]) -> str:
    properties = {"file": relative_path(where.file).as_posix(), "line": where.line or 1, "title": title}
    escaped = {name: visible(str(value)).translate(_IN_PROPERTY) for name, value in properties.items()}
    listed = ",".join(f"{name}={value}" for name, value in escaped.items())
    message = "%0A".join(visible(line).translate(_IN_MESSAGE) for line in lines)
    return f"::{'notice' if level == 'note' else level} {listed}::{message}"


def github_lines(check: CheckResult) -> Iterator[str]:
    for finding in check.findings:
        yield _annotation(finding.level, _place_of(finding), f"ctxview {finding.rule.id}", _text_of(finding))
    for each in check.analysis.recording.skipped:
        yield _annotation(
            "warning", FilePosition(each.file, each.line), "ctxview skipped this", [each.reason]
        )
    yield verdict_line(check).plain


def _message(words: str) -> Json:
    """Escapes a SARIF message, in which braces are placeholders and `[text](target)` is a link."""
    return {"text": words.replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _location(where: FilePosition) -> Json:
    path = relative_path(where.file)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": where.line or 1}}}


def _fingerprints(findings: list[Finding]) -> Iterator[str]:
    """Yields ids that contain no line number or changing value, so that each finding stays one alert."""
    seen: Counter[str] = Counter()
    for finding in findings:
        steps = steps_of(finding.location)
        place = steps[:1] if steps[:1] != ("system",) else steps  # A message or a tool may move.
        file = relative_path(_place_of(finding).file).as_posix()
        digest = sha256(ascii((finding.rule.id, file, place)).encode()).hexdigest()[:16]
        seen[digest] += 1
        yield f"{digest}:{seen[digest]}"


def _result(finding: Finding, fingerprint: str) -> Json:
    inside = {"logicalLocations": [{"fullyQualifiedName": str(finding.location)}]} if finding.location else {}
    return {
        "ruleId": finding.rule.id,
        "ruleIndex": list(Rule).index(finding.rule),
        "level": finding.level,
        "message": _message("\n".join(_text_of(finding))),
        "locations": [_location(_place_of(finding)) | inside],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},  # GitHub reads only this key.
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
            "fullDescription": {"text": description_of(rule)},
            "help": {"text": help_for(rule), "markdown": help_for(rule)},
            "helpUri": CACHING_DOCS,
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
        "results": list(map(_result, check.findings, _fingerprints(check.findings))),
    }
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}
