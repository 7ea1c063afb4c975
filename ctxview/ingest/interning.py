"""Builds requests so that each distinct block is parsed and stored once.

Every request resends its history. The tool list, the system prompt and each message are looked up by
their raw bytes, and only those never seen before are parsed.
"""

from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from ctxview.claude.api.ttl import ttl_of
from ctxview.domain.blocks import OPTIONS, TOOL, Block, content_blocks, is_flat
from ctxview.domain.request import Group, History, Markers, MissingPart, Request, SentPath, extended
from ctxview.util.errors import Malformed
from ctxview.util.json import Json, parse
from ctxview.util.limits import MAX_DEPTH, check_depth

_PROMPT_FIELDS = ("model", "tools", "system", "messages")
_NULL = Raw(b"null")
_NOT_ANTHROPIC = "this part is in OpenAI's format, but the rest of the request is not"
_MOVING_MESSAGES = 3  # The last few messages change when they are resent, because their breakpoints move.
_MAX_PREFIXES = 4  # This many conversations can alternate and still be matched.
_MIN_PREFIX_BYTES = 4096  # A shorter list of messages, in bytes, is simply parsed again.


class _Message(msgspec.Struct):
    role: str
    content: str | list[Json] | None
    output_config: Json | None = None
    clear_at: str | None = None


class _MessagesPrefix(msgspec.Struct, eq=False):
    """The JSON of a list of messages, up to the start of one message, and the history that it gives."""

    json: memoryview
    history: History


class Interner:
    def __init__(self) -> None:
        self._blocks: dict[tuple[str, bytes], Block] = {}
        self._groups: dict[tuple[object, ...], Group] = {}
        self._histories: dict[tuple[History | None, Group], History] = {}
        self._raw_setups: dict[tuple[str, bytes], Group] = {}
        self._raw_messages: dict[bytes, Group] = {}
        self._latest_setups: dict[str, tuple[str, bytes]] = {}
        self._prefixes: deque[_MessagesPrefix] = deque(maxlen=_MAX_PREFIXES)
        self.distinct_bytes = 0

    def request(self, body: Mapping[str, Raw]) -> Request:
        if "messages" not in body:
            raise Malformed('the request has no "messages"')
        history = self._history(bytes(body["messages"]))
        request = Request(
            parse(body["model"], str, "model") if "model" in body else "",
            params_of(body),
            self.setup("tools", body.get("tools", _NULL)),
            self.setup("system", body.get("system", _NULL)),
            history,
        )
        return replace(request, missing=MissingPart.THREAD) if request.continues_thread else request

    def resent_at(self, json: bytes, start: int) -> int:
        """Returns how many bytes from `start` repeat the first messages of a recent request."""
        return next((len(each.json) for each in self._prefixes if json.startswith(each.json, start)), 0)

    def _history(self, json: bytes) -> History | None:
        """Parses a list of messages. The part that repeats a recent request is skipped without parsing."""
        resent = next((each for each in self._prefixes if json.startswith(each.json)), None)
        history = resent.history if resent else None
        listed = parse(b"[" + json[len(resent.json) :] if resent else json, list[Raw], "messages")
        added, steps = [bytes(raw) for raw in listed], [history]
        for index, raw in enumerate(added, history.length if history else 0):
            message = self._raw_messages.get(raw) or self.message(Raw(raw), f"messages[{index}]")
            steps.append(history := self.extend(history, message))
        if len(json) > _MIN_PREFIX_BYTES and (kept := steps[max(len(added) - _MOVING_MESSAGES, 0)]):
            end = len(json)
            for raw in reversed(added[-_MOVING_MESSAGES:]):
                end = json.rfind(raw, 0, end)
            if resent:
                self._prefixes.remove(resent)
            self._prefixes.appendleft(_MessagesPrefix(memoryview(json)[:end], kept))
        return history

    def setup(self, role: str, raw: Raw = _NULL) -> Group:
        """Returns the group for the `tools` or the `system` of a request."""
        key = (role, bytes(raw))
        if (latest := self._latest_setups.get(role)) and latest == key:
            key = latest  # Comparing is faster than hashing, and `latest` has already cached its hash.
        self._latest_setups[role] = key
        if key not in self._raw_setups:
            shape: Any = list[Json] | None if role == "tools" else str | list[Json] | None
            self._raw_setups[key] = self.group(role, parse(raw, shape, role) or [], role)
        return self._raw_setups[key]

    def message(self, raw: Raw, place: str) -> Group:
        sent = parse(raw, _Message, place)
        if sent.role in ("tool", "developer", "function") or sent.content is None:
            raise Malformed(f"{place}: {_NOT_ANTHROPIC}")
        if sent.role not in ("user", "assistant", "system"):
            raise Malformed(f"{place}.role: expected user, assistant or system")
        options = self.block(OPTIONS, {"output_config": sent.output_config}) if sent.output_config else None
        blocks, markers = self._blocks_in(sent.role, sent.content, f"{place}.content")
        shorthand = isinstance(sent.content, str)
        message = self._group(sent.role, blocks, markers, shorthand, options, sent.clear_at is not None)
        self._raw_messages[bytes(raw)] = message
        return message

    def group(self, role: str, content: str | list[Json], place: str) -> Group:
        return self._group(
            role, *self._blocks_in(role, content, place), isinstance(content, str), None, False
        )

    def joined(self, role: str, groups: Iterable[Group]) -> Group:
        blocks = tuple(block for group in groups for block in group.blocks)
        return self._group(role, blocks, (), False, None, False)

    def marked(self, group: Group, markers: Markers) -> Group:
        rest = group.options, group.turn_scoped
        return self._group(group.role, group.blocks, markers, False, *rest, places=group.places)

    def placed(self, group: Group, places: Iterable[SentPath]) -> Group:
        rest = group.markers, group.shorthand, group.options, group.turn_scoped
        return self._group(group.role, group.blocks, *rest, places=tuple(places))

    def edited(
        self, group: Group, blocks: Iterable[Block], markers: Markers, places: Iterable[SentPath]
    ) -> Group:
        blocks = tuple(blocks)
        shorthand = group.shorthand and len(blocks) == 1 and not markers
        rest = shorthand, group.options, group.turn_scoped
        return self._group(group.role, blocks, markers, *rest, places=tuple(places))

    def adopt(self, request: Request) -> None:
        """Registers a request that another interner built, so that later requests share its parts."""
        groups, history = [request.tools, request.system], request.history
        while history and (history.earlier, history.last) not in self._histories:
            self._histories[history.earlier, history.last] = history
            groups.append(history.last)
            history = history.earlier
        for group in groups:
            key = (group.role, group.blocks, group.markers, group.shorthand, group.options, group.turn_scoped)
            if (*key, group.places) not in self._groups:
                self._groups[*key, group.places] = group
                self._blocks.update(((block.kind, block.json), block) for block in group.blocks)

    def extend(self, history: History | None, message: Group) -> History:
        node = self._histories.get((history, message))
        if node is None:
            node = self._histories[history, message] = extended(history, message)
        return node

    def _group(self, *fields: Any, places: tuple[SentPath, ...] = ()) -> Group:
        fields = (*fields, places)
        return self._groups.get(fields) or self._groups.setdefault(fields, Group(*fields))

    def _blocks_in(
        self, role: str, content: str | list[Json], place: str
    ) -> tuple[tuple[Block, ...], Markers]:
        blocks, markers = [], []
        for index, data in enumerate(content_blocks(content)):
            kind = _kind_of(role, data, f"{place}[{index}]")
            if ttl := _take_marker(data):
                markers.append((index, ttl))
            blocks.append(self.block(kind, data))
        return tuple(blocks), tuple(markers)

    def block(self, kind: str, data: Json) -> Block:
        json = msgspec.json.encode(data)
        block = self._blocks.get((kind, json))
        if block is None:
            if not is_flat(data) and json.count(b"{") + json.count(b"[") > MAX_DEPTH:
                check_depth(data)
            block = self._blocks[kind, json] = Block.of(kind, data, json)
            self.distinct_bytes += len(json)
        return block


def params_of(body: Mapping[str, Raw]) -> Json:
    params = {name: parse(raw, object, name) for name, raw in body.items() if name not in _PROMPT_FIELDS}
    check_depth(params)
    return params


def _kind_of(role: str, data: Json, place: str) -> str:
    kind = data.get("type")
    if role == "tools":
        if kind == "function":
            raise Malformed(f"{place}: {_NOT_ANTHROPIC}")
        return TOOL
    if not isinstance(kind, str):
        raise Malformed(f'{place}: the block has no "type"')
    if kind == "image_url":
        raise Malformed(f"{place}: {_NOT_ANTHROPIC}")
    if kind == "text" and not isinstance(data.get("text"), str):
        raise Malformed(f"{place}.text: expected a string")
    return kind


def _take_marker(block: Json) -> str | None:
    """Removes `cache_control` from a block and its inner blocks (in `input` it is data). Returns the TTL."""
    inner = block.get("content")
    holders = (
        [block, *(item for item in inner if isinstance(item, dict))] if isinstance(inner, list) else [block]
    )
    ttls = [ttl_of(holder.pop("cache_control", None)) for holder in holders]
    return next(filter(None, ttls), None)
