"""Decides what the stand-in replies: a text, a tool call that the user asked for, or a recorded reply."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from ctxview.domain.blocks import Block, text_block
from ctxview.domain.request import Group, Request, last_from, messages_of
from ctxview.engine.threads.threads import find_threads
from ctxview.ingest.loader import load
from ctxview.util.errors import CtxviewError
from ctxview.util.json import Json, compact

_MAX_DEPTH = 8  # A schema may refer to itself.
_EXAMPLES = {"integer": 1, "number": 1, "boolean": True, "null": None}
_FORMATS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "email": "user@example.com",
    "uri": "https://example.com",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


class RecordedReply(NamedTuple):
    question: list[bytes]  # The keys of the blocks in the last user message.
    content: list[Json]


@dataclass
class Replies:
    text: str | None = None
    # The input for each tool to call. If it is None, the input is made from the tool's schema.
    tools: Mapping[str, Json | None] = field(default_factory=dict)
    recorded: list[RecordedReply] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.offered_tools: set[str] = set()
        self.forced_tools: set[str] = set()  # A request required a call to one of these, but got a text.
        self._numbers = count(1)
        self.start_run()

    def start_run(self) -> None:
        self._unused = list(self.recorded)

    def content_for(self, request: Request) -> list[Json]:
        self.offered_tools.update(tool.name for tool in request.tools.blocks)
        if self._unused:
            question = _question(request)
            same = (each for each in self._unused if each.question == question)
            self._unused.remove(reply := next(same, self._unused[0]))
            return reply.content
        if tool := self._tool_to_call(request):
            given = self.tools[tool.name]
            arguments = example_of(tool.data.get("input_schema")) if given is None else given
            call_id = f"toolu_probe{next(self._numbers):06}"
            return [{"type": "tool_use", "id": call_id, "name": tool.name, "input": arguments}]
        if request.forces_tool:
            self.forced_tools.update(tool.name for tool in _allowed_tools(request))
        return [text_block(self.text or _default_text(request))]

    def _tool_to_call(self, request: Request) -> Block | None:
        """Returns the first wanted tool that the conversation has not called, so that the loop ends."""
        allowed = {tool.name: tool for tool in _allowed_tools(request)}
        wanted = [allowed[name] for name in self.tools if name in allowed]
        called = {block.name for message in messages_of(request.history) for block in message.blocks}
        new = [tool for tool in wanted if tool.name not in called]
        if new:
            return new[0]
        return wanted[-1] if wanted and request.forces_tool else None


def _allowed_tools(request: Request) -> list[Block]:
    choice = request.setting("tool_choice")
    tools = () if choice.get("type") == "none" else request.tools.blocks
    return [tool for tool in tools if choice.get("name") in (None, tool.name)]


def _default_text(request: Request) -> str:
    output_format = request.setting("output_config").get("format") or request.setting("output_format")
    if isinstance(output_format, dict) and "schema" in output_format:
        return compact(example_of(output_format["schema"]))
    return f"This is the stand-in's reply to message {request.message_count}."


def example_of(schema: Any, root: Any = None, depth: int = 0) -> Any:
    """Returns a small value that fits a JSON Schema. An object gets only its required properties."""
    root = root or schema
    if not isinstance(schema, dict) or depth > _MAX_DEPTH:
        return {}

    def inner(part: Any) -> Any:
        return example_of(part, root, depth + 1)

    match schema:
        case {"const": value} | {"default": value} | {"enum": [value, *_]} | {"minimum": value}:
            return value
        case {"$ref": str(path)}:
            target = root
            for name in path.split("/")[1:]:
                target = target.get(name) if isinstance(target, dict) else None
            return inner(target)
        case {"anyOf": [first, *_]} | {"oneOf": [first, *_]} | {"allOf": [first, *_]}:
            return inner(first)
        case {"type": [first, *_]}:
            return inner(schema | {"type": first})
        case {"type": "string"}:
            return _FORMATS.get(str(schema.get("format")), "example")
        case {"type": "array"}:
            return [inner(schema.get("items"))]
        case {"type": str(kind)} if kind in _EXAMPLES:
            return _EXAMPLES[kind]
        case {"properties": dict(properties), "required": list(required)}:
            return {name: inner(part) for name, part in properties.items() if name in required}
    return {}


def _question(request: Request) -> list[bytes]:
    message = last_from("user", request.history)
    return [block.key for block in message.blocks] if message else []


def recorded_replies(path: Path) -> list[RecordedReply]:
    replies = [
        RecordedReply(_question(request), [block.data for block in reply.blocks])
        for request, reply in _answered_requests(path)
    ]
    if not replies:
        raise CtxviewError(f"{path}: there is no response to replay; make a recording with `ctxview record`")
    return replies


def _answered_requests(path: Path) -> Iterator[tuple[Request, Group]]:
    """Yields each request with its reply. Without a recorded response, the next request may have it."""
    calls = load([path], skim=False, keep_replies=True).calls
    threads = find_threads(calls)
    children = {threads.parents[index]: calls[index] for index in sorted(threads.continuing)}
    for index, call in enumerate(calls):
        history = children[index].request.history if index in children else None
        added = messages_of(history)[call.request.message_count :]
        reply = call.reply or next((each for each in added[:1] if each.role == "assistant"), None)
        if reply and reply.blocks and not call.failure:
            yield call.request, reply
