"""Builds requests so that each distinct block is parsed and stored once.

Every request resends its history. The tool list, the system prompt and each message are looked up by
a hash of their raw bytes, and only those never seen before are parsed.
"""

import sys
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import astuple, replace

from ctxview.claude.api.ttl import ttl_of
from ctxview.domain.blocks import OPTIONS, TOOL, Block, text_block
from ctxview.domain.request import Group, History, Markers, MissingPart, Request, SentPath, extended
from ctxview.util.errors import Malformed
from ctxview.util.json import NULL, Items, Json, encode, parse
from ctxview.util.limits import MAX_DEPTH, check_depth

_PROMPT_FIELDS = ("model", "tools", "system", "messages")
_NO_GROUP = Group("")
_ROLES = {role: role for role in ("user", "assistant", "system")}  # All messages share these three strings.
_CONTAINERS = frozenset({dict, list})
_NOT_ANTHROPIC = "this part is in OpenAI's format, but the rest of the request is not"
_MOVING_MESSAGES = 3  # The last few messages change when they are resent, because their breakpoints move.
_MAX_PREFIXES = 4  # This many conversations can alternate and still be matched.
_MIN_PREFIX_BYTES = 16_384  # In a shorter list of messages, it is faster to look up each message.
_MIN_COPIED_BYTES = 1024  # The encoder's result has up to half its size as spare room, and a copy has none.
_SETUP_SHAPES: dict[str, Any] = {"tools": list[Json] | None, "system": str | list[Json] | None}
# The bytes themselves would keep every text in memory twice. A hash of 32 bits is too short to rely on.
fingerprint: Callable[[bytes], Hashable] = hash if sys.hash_info.width >= 64 else bytes


class _Message(msgspec.Struct, gc=False):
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
        self._blocks: dict[str, dict[bytes, Block]] = defaultdict(dict)  # By kind, then by JSON.
        # Most groups have only a role and blocks, and most messages are in only one history. These usual
        # cases have their own tables with simpler keys, which saves time and memory.
        self._plain_groups: dict[str, dict[tuple[Block, ...], Group]] = defaultdict(dict)  # By role.
        self._other_groups: dict[tuple[object, ...], Group] = {}
        self._first_histories: dict[Group, History] = {}
        self._other_histories: dict[tuple[History | None, Group], History] = {}
        self._raw_setups: dict[tuple[str, Hashable], Group] = {}
        self._raw_messages: dict[Hashable, Group] = {}
        self._raw_settings: dict[Hashable, Request] = {}  # The first request with each model and parameters.
        self._latest_setups: dict[str, tuple[Raw, Group]] = {}
        self._prefixes: deque[_MessagesPrefix] = deque(maxlen=_MAX_PREFIXES)
        self._markers: dict[Markers, Markers] = {}
        self.distinct_bytes = 0

    def request(self, body: Mapping[str, Raw]) -> Request:
        if "messages" not in body:
            raise Malformed('the request has no "messages"')
        settings = dict(body)
        history = self._history(bytes(settings.pop("messages")))
        tools, system = settings.pop("tools", NULL), settings.pop("system", NULL)
        key = fingerprint(encode(settings))
        like = self._raw_settings.get(key) or self._raw_settings.setdefault(key, _without_prompt(settings))
        return Request(
            like.model,
            like.params,
            self.setup("tools", tools),
            self.setup("system", system),
            history,
            like.missing,
        )

    @property
    def has_long_histories(self) -> bool:
        """Returns whether `resent_at` can find anything."""
        return bool(self._prefixes)

    def resent_at(self, json: bytes, start: int) -> int:
        """Returns how many bytes from `start` repeat the first messages of a recent request."""
        return next((len(each.json) for each in self._prefixes if json.startswith(each.json, start)), 0)

    def _history(self, json: bytes) -> History | None:
        """Parses a list of messages. The part that repeats a recent request is skipped without parsing."""
        if len(json) <= _MIN_PREFIX_BYTES:
            return self._with_messages(None, parse(json, Items, "messages"))
        resent = next((each for each in self._prefixes if json.startswith(each.json)), None)
        added = parse(b"[" + json[len(resent.json) :] if resent else json, Items, "messages")
        kept = self._with_messages(resent.history if resent else None, added[:-_MOVING_MESSAGES])
        history = self._with_messages(kept, added[-_MOVING_MESSAGES:])
        if kept:
            end = len(json)
            for raw in reversed(added[-_MOVING_MESSAGES:]):
                end = json.rfind(bytes(raw), 0, end)
            if resent:
                self._prefixes.remove(resent)
            self._prefixes.appendleft(_MessagesPrefix(memoryview(json)[:end], kept))
        return history

    def _with_messages(self, history: History | None, added: Items) -> History | None:
        known = self._raw_messages
        for raw in added:
            message = known.get(key := fingerprint(bytes(raw)))
            if message is None:
                message = known[key] = self.message(raw, f"messages[{history.length if history else 0}]")
            history = self.extend(history, message)
        return history

    def setup(self, role: str, raw: Raw = NULL) -> Group:
        """Returns the group for the `tools` or the `system` of a request."""
        latest = self._latest_setups.get(role)
        if latest and latest[0] == raw:  # Comparing is faster than hashing.
            return latest[1]
        json = bytes(raw)
        key = role, fingerprint(json)
        if key not in self._raw_setups:
            self._raw_setups[key] = self.group(role, parse(json, _SETUP_SHAPES[role], role) or [], role)
        self._latest_setups[role] = Raw(json), self._raw_setups[key]
        return self._raw_setups[key]

    def message(self, raw: Raw, place: str) -> Group:
        sent = parse(raw, _Message, place)
        role = _ROLES.get(sent.role)
        if role is None or sent.content is None:
            if sent.role in ("tool", "developer", "function") or sent.content is None:
                raise Malformed(f"{place}: {_NOT_ANTHROPIC}")
            raise Malformed(f"{place}.role: expected user, assistant or system")
        options = self.block(OPTIONS, {"output_config": sent.output_config}) if sent.output_config else None
        return self.group(role, sent.content, place + ".content", options, sent.clear_at is not None)

    def group(
        self,
        role: str,
        content: str | list[Json],
        place: str,
        options: Block | None = None,
        turn_scoped: bool = False,
    ) -> Group:
        blocks: list[Block] = []
        marked: list[tuple[int, str]] = []
        for data in [text_block(content)] if isinstance(content, str) else content:
            kind = _kind_of(role, data, place, len(blocks))
            if ("cache_control" in data or "content" in data) and (ttl := _take_marker(data)):
                marked.append((len(blocks), ttl))
            blocks.append(self.block(kind, data))
        is_shorthand = isinstance(content, str)
        if not (marked or is_shorthand or options or turn_scoped):
            return self._plain_group(role, tuple(blocks))
        markers = self._markers.setdefault(tuple(marked), tuple(marked))
        return self.group_of(role, tuple(blocks), markers, is_shorthand, options, turn_scoped, ())

    def joined(self, role: str, groups: Iterable[Group]) -> Group:
        blocks: list[Block] = []
        for group in groups:
            blocks += group.blocks
        return self._plain_group(role, tuple(blocks))

    def marked(self, group: Group, markers: Markers) -> Group:
        return self.group_of(
            group.role, group.blocks, markers, False, group.options, group.turn_scoped, group.places
        )

    def placed(self, group: Group, places: Iterable[SentPath]) -> Group:
        rest = group.markers, group.shorthand, group.options, group.turn_scoped
        return self.group_of(group.role, group.blocks, *rest, tuple(places))

    def edited(
        self, group: Group, blocks: Iterable[Block], markers: Markers, places: Iterable[SentPath]
    ) -> Group:
        blocks = tuple(blocks)
        shorthand = group.shorthand and len(blocks) == 1 and not markers
        rest = shorthand, group.options, group.turn_scoped
        return self.group_of(group.role, blocks, markers, *rest, tuple(places))

    def adopt(self, request: Request) -> None:
        """Registers a request that another interner built, so that later requests share its parts."""
        groups, history = [request.tools, request.system], request.history
        while history and self._adopt_history(history):
            groups.append(history.last)
            history = history.earlier
        for group in groups:
            known: dict[Any, Group] = self._other_groups
            if not any((key := astuple(group))[2:]):
                known, key = self._plain_groups[group.role], group.blocks
            if key not in known:
                known[key] = group
                for block in group.blocks:
                    self._blocks[block.kind][block.json] = block

    def _adopt_history(self, history: History) -> bool:
        """Returns False if this interner has such a history already."""
        if (first := self._first_histories.get(history.last)) is None:
            self._first_histories[history.last] = history
        elif first.earlier is history.earlier or (history.earlier, history.last) in self._other_histories:
            return False
        else:
            self._other_histories[history.earlier, history.last] = history
        return True

    def shared(self, group: Group) -> Group:
        """Returns this interner's object for a group that a forked process built."""
        blocks = tuple(map(self.shared_block, group.blocks))
        options = group.options and self.shared_block(group.options)
        return self.group_of(
            sys.intern(group.role),
            blocks,
            group.markers,
            group.shorthand,
            options,
            group.turn_scoped,
            group.places,
        )

    def shared_block(self, block: Block) -> Block:
        known = self._blocks[block.kind].setdefault(block.json, block)
        if known is block:
            self.distinct_bytes += len(block.json)
        return known

    def extend(self, history: History | None, message: Group) -> History:
        node = self._first_histories.get(message)
        if node is None:
            node = self._first_histories[message] = extended(history, message)
        elif node.earlier is not history and (node := self._other_histories.get((history, message))) is None:
            node = self._other_histories[history, message] = extended(history, message)
        return node

    def group_of(self, *fields: Any) -> Group:
        """Takes all the fields of a `Group`. Its blocks must be this interner's."""
        if not any(fields[2:]):
            return self._plain_group(fields[0], fields[1])
        return self._other_groups.get(fields) or self._other_groups.setdefault(fields, Group(*fields))

    def _plain_group(self, role: str, blocks: tuple[Block, ...]) -> Group:
        known = self._plain_groups[role]
        return known.get(blocks) or known.setdefault(blocks, Group(role, blocks))

    def block(self, kind: str, data: Json) -> Block:
        known, json = self._blocks[kind], encode(data)
        if len(json) > _MIN_COPIED_BYTES:
            json = bytes(memoryview(json))
        block = known.get(json)
        if block is None:
            if kind != "text" or len(data) > 2:
                _check_depth(data, json)
            block = known[json] = Block.of(sys.intern(kind), data, json)
            self.distinct_bytes += len(json)
        return block


def _check_depth(data: Json, json: bytes) -> None:
    may_be_deep = len(json) > MAX_DEPTH and not _CONTAINERS.isdisjoint(map(type, data.values()))
    if may_be_deep and json.count(b"{") + json.count(b"[") > MAX_DEPTH:
        check_depth(data)


def _without_prompt(body: Mapping[str, Raw]) -> Request:
    model = parse(body["model"], str, "model") if "model" in body else ""
    request = Request(model, params_of(body), _NO_GROUP, _NO_GROUP, None)
    return replace(request, missing=MissingPart.THREAD) if request.continues_thread else request


def params_of(body: Mapping[str, Raw]) -> Json:
    params = {name: parse(raw, object, name) for name, raw in body.items() if name not in _PROMPT_FIELDS}
    check_depth(params)
    return params


def _kind_of(role: str, data: Json, place: str, index: int) -> str:
    kind = data.get("type")
    if role == "tools":
        if kind == "function":
            raise Malformed(f"{place}[{index}]: {_NOT_ANTHROPIC}")
        return TOOL
    if not isinstance(kind, str):
        raise Malformed(f'{place}[{index}]: the block has no "type"')
    if kind == "image_url":
        raise Malformed(f"{place}[{index}]: {_NOT_ANTHROPIC}")
    if kind == "text" and not isinstance(data.get("text"), str):
        raise Malformed(f"{place}[{index}].text: expected a string")
    return kind


def _take_marker(block: Json) -> str | None:
    """Removes `cache_control` from a block and its inner blocks (in `input` it is data). Returns the TTL."""
    ttl, inner = ttl_of(block.pop("cache_control", None)), block.get("content")
    for item in inner if isinstance(inner, list) else ():
        if isinstance(item, dict) and "cache_control" in item:
            inner_ttl = ttl_of(item.pop("cache_control"))
            ttl = ttl or inner_ttl
    return ttl
