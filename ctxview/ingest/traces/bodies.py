"""Rebuilds the body of a request from the attributes of its span, and notes what the span lacks."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from ctxview.domain.calls import Omission
from ctxview.domain.request import MissingPart
from ctxview.ingest.dialects.openai import INJECTION_POINTS
from ctxview.ingest.dialects.translation import anthropic_tool_choice
from ctxview.ingest.http.exchange import NO_MESSAGES
from ctxview.ingest.traces.conventions import Convention
from ctxview.ingest.traces.messages import blocks_of, message_of, split_flat_prompt, tool_of
from ctxview.ingest.traces.spans import LoggedSpan
from ctxview.util.errors import Malformed
from ctxview.util.json import Fields, Json, decoded, items_of, parse, top_level

# Only these are taken, because libraries list their own options and the user's keys beside them.
_PARAMETERS = frozenset(
    {"max_tokens", "thinking", "tool_choice", "output_config", "output_format", "cache_control", "metadata"}
    | {"context_management", "mcp_servers", "thread", "betas", "speed", "inference_geo", "service_tier"}
    | {"reasoning", "reasoning_effort", "response_format", "parallel_tool_calls", "user", INJECTION_POINTS}
)
_CONTENT = ("system", "messages", "tools")
_NOT_SET = (b"null", b'"NOT_GIVEN"', b"{}")
_HIDDEN_MESSAGE_BYTES = 200  # A list of messages this short that has a library's mark holds nothing else.


class TracedBody(NamedTuple):
    fields: Fields
    missing: MissingPart | None
    omissions: frozenset[Omission]


NO_BODY = TracedBody(NO_MESSAGES, MissingPart.BODY, frozenset())


class _Message(NamedTuple):
    role: str
    json: bytes
    is_empty: bool


class BodyBuilder:
    """Each message, system prompt and tool list is translated only the first time that it is sent."""

    def __init__(self) -> None:
        self._message = cache(_message)
        self._listed = cache(_listed)

    def body_of(self, span: LoggedSpan, convention: Convention) -> TracedBody:
        attributes = span.attributes
        whole = next((path for path in convention.request if _is_whole_request(span, path)), None)
        if whole is None:
            paths, parameters = _content_paths(span, convention), _parameters(span, convention)
        else:
            paths = {name: f"{whole}/{name}" for name in _CONTENT if attributes.json_at(f"{whole}/{name}")}
            parameters = _known(attributes.fields_at(whole) | attributes.fields_at(f"{whole}/extra_body"))
        content = {name: attributes.json_at(path) or b"" for name, path in paths.items()}
        if prompt := attributes.text(convention.flat_prompt):
            content["messages"] = msgspec.json.encode(split_flat_prompt(prompt))
        missing = _missing(span, convention, paths.values(), content)
        if missing is MissingPart.BODY:
            return NO_BODY._replace(fields=NO_MESSAGES | parameters)
        fields = NO_MESSAGES | {name: Raw(json) for name, json in content.items()}
        if not convention.is_openai_style:
            fields = self._translated(fields, may_be_damaged=missing is not None)
            parameters = _with_anthropic_tool_choice(parameters)
        omissions = convention.drops if whole is None else frozenset()
        if "tools" in fields:
            omissions -= {Omission.TOOLS}
        return TracedBody(parameters | fields, missing, omissions)

    def _translated(self, logged: Fields, may_be_damaged: bool) -> Fields:
        messages = []
        for each in items_of(logged["messages"]):
            # A message at the edge of a cut, or of the attributes that were dropped, may have lost its role.
            with suppress(Malformed) if may_be_damaged else nullcontext():
                messages.append(self._message(bytes(each)))
        leading = list(takewhile(lambda each: each.role == "system", messages))
        tools = [each for each in messages if each.role == "tools"]
        turns = [each.json for each in messages[len(leading) :] if each.role != "tools" and not each.is_empty]
        fields = {"messages": Raw(b"[%s]" % b",".join(turns))}
        for name, translate, as_messages in (("system", blocks_of, leading), ("tools", _tools, tools)):
            blocks = self._listed(translate, bytes(logged[name])) if name in logged else []
            blocks = [
                *blocks,
                *(block for each in as_messages for block in items_of(top_level(each.json)["content"])),
            ]
            if blocks:
                fields[name] = Raw(msgspec.json.encode(blocks))
        return fields


def _message(logged: bytes) -> _Message:
    message = message_of(decoded(logged))
    return _Message(str(message["role"]), msgspec.json.encode(message), not message["content"])


def _listed(translate: Callable[[Any], list[Json]], logged: bytes) -> list[Raw]:
    return [Raw(msgspec.json.encode(each)) for each in translate(decoded(logged))]


def _tools(logged: Any) -> list[Json]:
    return list(map(tool_of, logged)) if isinstance(logged, list) else []


def _is_whole_request(span: LoggedSpan, path: str) -> bool:
    fields = span.attributes.fields_at(path)
    return "model" in fields and _is_list(span, f"{path}/messages") and not span.attributes.is_cut(path)


def _is_list(span: LoggedSpan, path: str) -> bool:
    return (span.attributes.json_at(path) or b"").startswith(b"[")


def _content_paths(span: LoggedSpan, convention: Convention) -> dict[str, str]:
    """Returns the path of the system prompt, the messages and the tools, for those that the span has."""
    found = {
        "system": filter(span.attributes.json_at, convention.system),
        "messages": (path for path in convention.messages if _is_list(span, path)),
        "tools": (path for path in convention.tools if _is_list(span, path)),
    }
    return {name: path for name, paths in found.items() if (path := next(paths, None))}


def _missing(
    span: LoggedSpan, convention: Convention, paths: Iterable[str], content: dict[str, bytes]
) -> MissingPart | None:
    attributes, used = span.attributes, list(paths)
    is_hidden = any(mark.encode() in json for mark in convention.hidden_text for json in content.values())
    # A limit that cut the whole request has also cut the plain texts, which show no sign of it.
    is_cut = any(map(attributes.is_cut, (*used, *convention.request, *convention.messages)))
    messages = content.get("messages", b"")
    has_only_a_mark = is_hidden and len(messages) < _HIDDEN_MESSAGE_BYTES and "system" not in content
    if has_only_a_mark or not (messages or is_cut):
        return MissingPart.BODY
    is_flattened = any(path.endswith(".*") for path in used)
    has_gaps = is_flattened and (span.lost_attributes or attributes.has_gaps)
    if has_gaps or attributes.first(convention.lost_messages):
        return MissingPart.MESSAGES
    return MissingPart.CUT if is_cut or is_hidden else None


def _parameters(span: LoggedSpan, convention: Convention) -> Fields:
    parameters: Fields = {}
    for path in convention.parameters:
        parameters |= _known(span.attributes.fields_at(path))
    settings: Json = {}
    for name, path in convention.settings.items():
        value, (outer, _, inner) = _as_number(span.attributes.first([path])), name.partition(".")
        if value is not None:
            settings[outer] = settings.get(outer, {}) | {inner: value} if inner else value
    return parameters | parse(msgspec.json.encode(settings), Fields)


def _as_number(value: Any) -> Any:
    """Converts a number that OTLP wrote as a string."""
    number = decoded(value.encode(), int) if isinstance(value, str) else None
    return value if number is None else number


def _known(fields: Fields) -> Fields:
    return {
        name: value for name, value in fields.items() if name in _PARAMETERS and bytes(value) not in _NOT_SET
    }


def _with_anthropic_tool_choice(parameters: Fields) -> Fields:
    choice = anthropic_tool_choice(decoded(bytes(parameters.get("tool_choice", b"null"))))
    return parameters | {"tool_choice": Raw(msgspec.json.encode(choice))} if choice else parameters
