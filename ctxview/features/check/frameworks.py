"""Recognises the library that sent a request, and chooses the example of a fix from frameworks.yaml."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, cached_property
from importlib.resources import files
from typing import Literal

import msgspec

from ctxview.domain.calls import Call
from ctxview.domain.kinds import Kind
from ctxview.domain.location import steps_of
from ctxview.domain.rules import Rule
from ctxview.features.check.findings import Finding, Snippet
from ctxview.util.json import parse
from ctxview.util.source_files import ProjectFile
from ctxview.util.yaml import yaml_as_json

SnippetTopic = Literal["stable_first", "history", "sorted_tools", "long_ttl"]
_ABOUT_THE_ORDER = (
    *(Rule.VOLATILE_VALUE, Rule.STATIC_AFTER_DYNAMIC, Rule.BREAKPOINT_ON_CHANGING_BLOCK),
    *(Rule.SYSTEM_EDITED, Rule.NO_BREAKPOINT, Rule.COMPACTION_UNMARKED_SYSTEM),
)
_CODE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx")


class Framework(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    name: str
    user_agent: str
    imports: str
    snippets: dict[SnippetTopic, str]
    built_on: str = ""


@cache
def frameworks() -> list[Framework]:
    table = files("ctxview.features.check").joinpath("frameworks.yaml").read_bytes()
    return parse(yaml_as_json(table), list[Framework])


class FrameworkFinder:
    def __init__(self, project_files: Sequence[ProjectFile]) -> None:
        self._files = [file for file in project_files if file.path.suffix in _CODE_SUFFIXES]

    @cached_property
    def _imported(self) -> list[Framework]:
        patterns = ((each, re.compile(each.imports, re.MULTILINE)) for each in frameworks())
        return [each for each, pattern in patterns if any(pattern.search(file.text) for file in self._files)]

    def framework_of(self, call: Call) -> Framework | None:
        named = next((each for each in frameworks() if re.search(each.user_agent, call.user_agent)), None)
        if named is None:
            is_converse = call.request.dialect is not None and call.request.dialect.name == "converse"
            fitting = [each for each in self._imported if (each.id == "converse") == is_converse]
            return fitting[0] if len(fitting) == 1 else None
        if named.id == "converse" and call.request.dialect is None:  # boto3 can send Anthropic's format too.
            return None
        # Some versions of a framework send the User-Agent of the SDK that they are built on.
        built_on_it = [each for each in self._imported if each.built_on == named.id]
        return built_on_it[0] if len(built_on_it) == 1 and named not in self._imported else named

    def snippet_for(self, finding: Finding) -> Snippet | None:
        call, topic = finding.first.call, _topic_of(finding)
        framework = self.framework_of(call) if topic and (call.user_agent or self._files) else None
        if topic is None or framework is None:
            return None
        return Snippet(framework.id, framework.name, framework.snippets[topic].rstrip())


def _topic_of(finding: Finding) -> SnippetTopic | None:
    rule, has_reply = finding.rule, finding.first.call.request.has_reply
    if finding.level == "note":
        return None
    if rule is Rule.TOOL_ORDER:
        return "sorted_tools"
    if finding.fix == Kind.TTL_EXPIRED.fix:
        return "long_ttl"
    if rule is Rule.NO_BREAKPOINT and has_reply:
        return "history"
    is_in_history = has_reply and steps_of(finding.location)[:1] == ("messages",)
    return "stable_first" if rule in _ABOUT_THE_ORDER and not is_in_history else None
