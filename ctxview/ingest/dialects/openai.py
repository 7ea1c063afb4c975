"""Translates requests and usage from OpenAI's chat format, which OpenRouter and LiteLLM accept for Claude."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any

import msgspec
from msgspec import Raw

from ctxview.claude.api.ttl import DEFAULT_TTL, ttl_of
from ctxview.claude.api.validation import MAX_BREAKPOINTS
from ctxview.domain.blocks import text_block
from ctxview.domain.request import Dialect, Group, Request, SentPath
from ctxview.domain.usage import count_in
from ctxview.ingest.dialects.translation import (
    TranslatedBlock,
    Translator,
    anthropic_tool_choice,
    present,
    translated,
    translated_result,
)
from ctxview.ingest.interning import params_of
from ctxview.util.errors import Malformed
from ctxview.util.json import NULL, Fields, Json, Steps, decoded, items_of, parse, path_of, top_level

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_ROLES |= {"tool": "user", "function": "user"}
_RENAMED = {"max_completion_tokens": "max_tokens", "stop": "stop_sequences"}
INJECTION_POINTS = "cache_control_injection_points"  # With this parameter, LiteLLM adds the markers.
# LiteLLM copies these fields from Anthropic's usage.
_COPIED_USAGE = ("speed", "inference_geo", "service_tier", "server_tool_use", "iterations")


class _Message(msgspec.Struct):
    role: str
    content: str | list[Json] | None = None
    tool_calls: list[Json] | None = None
    tool_call_id: str | None = None
    thinking_blocks: list[Json] | None = None  # From LiteLLM.
    reasoning_details: list[Json] | None = None  # From OpenRouter.
    cache_control: Json | None = None


class _InjectionPoint(msgspec.Struct):
    location: str = "message"
    role: str | None = None
    index: int | str | None = None
    control: Json | None = None

    def targets(self, sent: list[Raw]) -> list[int]:
        """Returns 0 for the tools, or else the numbers of the chosen messages, counted from 1."""
        if self.location == "tool_config":
            return [0]
        numbers = range(1, len(sent) + 1)
        with suppress(ValueError):
            index = int(str(self.index))
            return [numbers[index]] if -len(sent) <= index < len(sent) else []
        return [n for n in numbers if decoded(bytes(top_level(sent[n - 1])["role"])) == self.role]


def fits(body: Fields) -> bool:
    """Returns whether the body contains something that exists only in OpenAI's format."""
    if any("function" in top_level(tool) for tool in items_of(body.get("tools"))):
        return True
    for message in map(top_level, items_of(body.get("messages"))):
        parts = map(top_level, items_of(message.get("content")))
        if bytes(message.get("role", NULL)) in (b'"tool"', b'"developer"', b'"function"'):
            return True
        if "tool_calls" in message or any("image_url" in part for part in parts):
            return True
    return False


def usage_of(usage: Json) -> Json | None:
    """Returns OpenAI-style usage in Anthropic's form. `prompt_tokens` includes cache reads and writes."""
    if "prompt_tokens" not in usage or usage.get("input_tokens") not in (None, usage["prompt_tokens"]):
        return None
    given = usage.get("prompt_tokens_details")
    details = {
        name: value
        for name, value in ((given if isinstance(given, dict) else {}) | usage).items()
        if value is not None
    }

    def first_of(*names: str) -> int | None:
        return max((count_in(details, name) for name in names if name in details), default=None)

    read = first_of("cached_tokens", "cache_read_input_tokens")
    written = first_of("cache_write_tokens", "cache_creation_tokens", "cache_creation_input_tokens")
    unread = max(count_in(usage, "prompt_tokens") - (read or 0), 0)
    return {
        # If the total is smaller than the cache write, then the total does not include the write.
        "input_tokens": unread - written if written and written <= unread else unread,
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": read,
        "output_tokens": count_in(usage, "completion_tokens"),
        "cache_creation": details.get("cache_creation_token_details") or details.get("cache_creation"),
        **{name: usage[name] for name in _COPIED_USAGE if usage.get(name)},
        "translated": True,
    }


class OpenAi(Translator):
    def request(self, body: Fields) -> Request:
        """Translates a request. As in LiteLLM, only the first system messages become the system prompt."""
        sent = parse(body["messages"], list[Raw], "messages")
        messages = [self._once(self._message, raw, ("messages", n)) for n, raw in enumerate(sent)]
        tools = self._once(self._tools, body.get("tools", NULL), ("tools",))
        params, paths = _params(body)
        if points := params.pop(INJECTION_POINTS, None):
            tools, *messages = self._injected([tools, *messages], sent, points)
        leading = list(takewhile(lambda message: message.role == "system", messages))
        groups = [tools, self._joined(leading), *messages[len(leading) :]]
        model = parse(body.get("model", b'""'), str, "model")
        return self._request(model, params, groups, Dialect("openai", paths))

    def _injected(self, groups: list[Group], sent: list[Raw], points: Any) -> list[Group]:
        """Adds the markers that LiteLLM would add to `groups`, which has the tools and then the messages."""
        room = MAX_BREAKPOINTS - sum(len(group.markers) for group in groups)
        for point in parse(msgspec.json.encode(points), list[_InjectionPoint], INJECTION_POINTS):
            for target in point.targets(sent):
                group = groups[target]
                if room > 0 and group.blocks and not group.markers:
                    marker = len(group.blocks) - 1, ttl_of(point.control) or DEFAULT_TTL
                    groups[target] = self._interner.marked(group, (marker,))
                    room -= 1
        return groups

    def _joined(self, messages: list[Group]) -> Group:
        markers: list[tuple[int, str]] = []
        places: list[SentPath] = []
        for message in messages:
            markers += [(len(places) + index, ttl) for index, ttl in message.markers]
            places += message.places
        joined = self._interner.marked(self._interner.joined("system", messages), tuple(markers))
        return self._interner.placed(joined, places)

    def _tools(self, raw: Raw, steps: Steps) -> Group:
        tools = parse(raw, list[Json], "tools") if bytes(raw) != b"null" else []
        return self._group("tools", (_tool(tool, (*steps, n)) for n, tool in enumerate(tools)), steps)

    def _message(self, raw: Raw, steps: Steps) -> Group:
        message = parse(raw, _Message, path_of(steps))
        if message.role not in _ROLES:
            raise Malformed(f"{path_of(steps)}.role: expected system, user, assistant or tool")
        translate = _result if message.role in ("tool", "function") else _message_blocks
        blocks = list(translate(message, steps))
        if blocks and message.cache_control:
            blocks[-1].block.setdefault("cache_control", message.cache_control)
        return self._group(_ROLES[message.role], blocks, (*steps, "content"))


def _tool(tool: Json, at: Steps) -> TranslatedBlock:
    function = tool.get("function")
    if not isinstance(function, dict):
        return translated(tool, at)  # Gateways forward Anthropic's own tools unchanged.
    rest = {name: value for name, value in (tool | function).items() if name not in ("type", "function")}
    schema = rest.pop("parameters", None) or {"type": "object", "properties": {}}
    return translated(rest | {"input_schema": schema}, (*at, "function"), input_schema="parameters")


def _result(message: _Message, at: Steps) -> Iterator[TranslatedBlock]:
    block, content = {"type": "tool_result", "tool_use_id": message.tool_call_id}, message.content
    if isinstance(content, list):
        parts = [_part(part, ("content", index)) for index, part in enumerate(content)]
        yield translated_result(block, at, parts, tool_use_id="tool_call_id")
    else:
        yield translated(block | present(content=content), at, tool_use_id="tool_call_id")


def _message_blocks(message: _Message, at: Steps) -> Iterator[TranslatedBlock]:
    for index, block in enumerate(message.thinking_blocks or ()):
        yield translated(block, (*at, "thinking_blocks", index))
    for index, detail in enumerate(message.reasoning_details or ()):
        block = {"type": "thinking"} | present(thinking=detail.get("text"), signature=detail.get("signature"))
        yield translated(block, (*at, "reasoning_details", index), thinking="text")
    if isinstance(message.content, list):
        yield from (_part(part, (*at, "content", index)) for index, part in enumerate(message.content))
    elif message.content:
        yield TranslatedBlock(text_block(message.content), SentPath((*at, "content"), ((("text",), ()),)))
    for index, call in enumerate(message.tool_calls or ()):
        yield _tool_call(call, (*at, "tool_calls", index))


def _tool_call(call: Json, at: Steps) -> TranslatedBlock:
    function: Any = call["function"] if isinstance(call.get("function"), dict) else {}
    arguments = function.get("arguments")
    if isinstance(arguments, str):
        parsed = decoded(arguments.encode() or b"{}")
        arguments = arguments if parsed is None else parsed
    block = present(
        id=call.get("id"), name=function.get("name"), input=arguments, cache_control=call.get("cache_control")
    )
    return translated({"type": "tool_use"} | block, at, name="function.name", input="function.arguments")


def _part(part: Json, at: Steps) -> TranslatedBlock:
    marker = present(cache_control=part.get("cache_control"))
    match part:
        case {"image_url": str(url) | {"url": str(url)}}:
            kind, path = "image", "image_url" if part["image_url"] == url else "image_url.url"
        case {"file": {"file_data": str(url)}}:
            kind, path = "document", "file.file_data"
        case _:
            return translated(part, at)
    source = {"type": "base64", "data": url} if url.startswith("data:") else {"type": "url", "url": url}
    return translated({"type": kind, "source": source} | marker, at, source__data=path, source__url=path)


def _params(body: Fields) -> tuple[Json, dict[str, str]]:
    """Returns the parameters under Anthropic's names, and the original name of each one that was renamed."""
    params, paths = params_of(body), {}

    def rename(theirs: str, ours: str, value: object) -> None:
        del params[theirs]
        params[ours], paths[ours] = value, theirs

    for theirs in _RENAMED.keys() & params.keys():
        rename(theirs, _RENAMED[theirs], params[theirs])
    if choice := anthropic_tool_choice(params.get("tool_choice")):
        params["tool_choice"] = choice
    if params.pop("parallel_tool_calls", None) is False:
        given = params.get("tool_choice")
        fields = given if isinstance(given, dict) else {}
        params["tool_choice"] = fields | {"disable_parallel_tool_use": True}
        paths["tool_choice"] = "tool_choice" if given else "parallel_tool_calls"
    for theirs in ("reasoning", "reasoning_effort"):
        match params.get(theirs):
            case "none" | {"enabled": False} | {"effort": "none"}:
                rename(theirs, "thinking", {"type": "disabled"})
            case str(budget) | {"max_tokens": budget} | {"effort": budget} | {"enabled": budget}:
                rename(theirs, "thinking", {"type": "enabled", "budget_tokens": budget})
    match params.get("response_format"):
        case {"json_schema": {"schema": schema}}:
            rename("response_format", "output_format", {"type": "json_schema", "schema": schema})
    return params, paths
