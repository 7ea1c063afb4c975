"""Rebuilds whole requests from the `api-request` rows of newer transcripts.

Such a row has one hash for its system prompt and tools. Its messages are the first `keep` messages of an
earlier request, its base, plus a `tail` of hashes. Each hash refers to a blob row or to a message in ordinary
rows. A request is built on the history of its base, so it costs only the messages that it adds or marks.
"""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256
from typing import TypeVar

import msgspec

from ctxview.claude.api.ttl import ttl_of
from ctxview.domain.request import Group, History, Markers, MissingPart, Request, betas_in, first_messages
from ctxview.ingest.claude_code.rows import RequestRow, RowBreakpoint
from ctxview.ingest.interning import Interner
from ctxview.util.json import Json, parse
from ctxview.util.limits import check_depth

_Part = TypeVar("_Part")
_Name = TypeVar("_Name", str, int)
_Common = tuple[bytes, str, Markers, Markers]
_Shape = tuple[Group, Group]  # The tools and the system prompt.
_SORTED = msgspec.json.Encoder(order="sorted")


class _Settings(msgspec.Struct, frozen=True, gc=False):
    model: str
    params: Json
    betas: str


class LoggedRequest(msgspec.Struct, gc=False, array_like=True):
    """What is kept of an `api-request` row."""

    id: str
    agent: str
    timestamp: str | None
    params: bytes
    shape_hash: str
    base: str | None
    keep: int
    tail: list[int]  # A hash of each hash, which takes a quarter of the memory.
    tool_markers: Markers
    system_markers: Markers
    message_markers: dict[int, Markers]  # By the index of the message.


class Recorded(msgspec.Struct):
    """What the rows say about requests. Each part is stored under its id or hash."""

    requests: dict[str, LoggedRequest] = {}
    shapes: dict[str, _Shape] = {}
    blobs: dict[int, Group] = {}
    messages: dict[int, Group] = {}  # From ordinary rows. A blob with the same hash is preferred.


class _Built(msgspec.Struct, frozen=True):
    request: Request
    unmarked: History | None  # The messages without the markers of this request.
    message_markers: dict[int, Markers]
    first_unknown: int | None  # The index of the first message that is not in the files.


def with_hashes(messages: Iterable[Group]) -> list[tuple[int, Group]]:
    """Returns each message with the hash that Claude Code gives it. String content has two forms."""
    found = []
    for message in messages:
        blocks = [block.data for block in message.blocks]
        for content in (blocks, blocks[0]["text"]) if message.shorthand else (blocks,):
            encoded = _SORTED.encode({"content": content, "role": message.role})
            found.append((hash(sha256(encoded).hexdigest()), message))
    return found


@lru_cache(maxsize=4096)  # Every conversation has its markers at the same paths.
def _markers_in(json: bytes) -> tuple[Markers, Markers, dict[int, Markers]]:
    """Returns the markers of the tools, of the system prompt, and of each message. The result is shared."""
    tool_markers: Markers = ()
    system_markers: Markers = ()
    message_markers: dict[int, Markers] = {}
    for marker in parse(json, list[RowBreakpoint], "cacheControl"):
        if (ttl := ttl_of(marker.value)) is None:
            continue
        match marker.path:  # A pattern such as `int(n)` would take three times as long.
            case ["system", n] if isinstance(n, int):
                system_markers += ((n, ttl),)
            case ["tools", n] if isinstance(n, int):
                tool_markers += ((n, ttl),)
            case ["messages", index, "content", n, *_] if isinstance(index, int) and isinstance(n, int):
                message_markers[index] = (*message_markers.get(index, ()), (n, ttl))
    return tool_markers, system_markers, message_markers


class Rebuilder:
    """All the files of a load share one rebuilder, because a forked subagent uses its session's requests."""

    def __init__(self, interner: Interner) -> None:
        self._interner = interner
        self.recorded = Recorded()
        self._settings: dict[bytes, _Settings] = {}
        self._common_fields: dict[_Common, _Common] = {}
        self._setups: dict[tuple[_Shape | None, Markers, Markers], _Shape] = {}  # With the markers added.
        self._learned: set[Group] = set()
        self._built: dict[str, _Built] = {}  # A request always comes after its base.
        # For each hash or id that was not found: the place in `_built` of the first request that lacks it.
        self._lacking: dict[str | int, int] = {}
        self.outdated: list[str] = []  # The ids of the requests that later rows may have changed.

    def add(self, row: RequestRow, agent: str) -> LoggedRequest | None:
        """Takes a row of one of the `REQUEST_ROW_TYPES`. Returns the request, if that is what the row has."""
        interner, recorded = self._interner, self.recorded
        if row.type == "api-request":
            self._store(recorded.requests, row.id, sent := self._compact(self._kept(row, agent)))
            return sent
        if row.type == "api-request-blob":
            self._store_blob(hash(row.hash), interner.message(row.message, "message"))
        elif row.shape:
            shape = interner.setup("tools", row.shape.tools), interner.setup("system", row.shape.system)
            self._store(recorded.shapes, row.shape_hash, shape)
        return None

    def add_all(self, other: Recorded) -> None:
        """Takes what a forked process found in later rows. The caller has interned `other.messages`."""
        shared = self._interner.shared
        for name, sent in other.requests.items():
            self._store(self.recorded.requests, name, self._compact(sent))
        for name, (tools, system) in other.shapes.items():
            self._store(self.recorded.shapes, name, (shared(tools), shared(system)))
        for key, message in other.blobs.items():
            self._store_blob(key, shared(message))
        for key, message in other.messages.items():
            self._store_message(key, message)

    def learn(self, messages: Iterable[Group]) -> None:
        """Stores these messages under their hashes."""
        new = [message for message in messages if message not in self._learned]
        self._learned.update(new)
        for name, message in with_hashes(new):
            self._store_message(name, message)

    def request(self, name: str) -> Request:
        """Returns the request with this id. Rows are not in order, so its bases may need building first."""
        if name not in self._built:
            requests = self.recorded.requests
            pending = {name: (sent := requests[name])}
            while sent.base not in self._built and sent.base in requests and sent.base not in pending:
                sent = requests[sent.base]
                pending[sent.id] = sent
            for sent in reversed(pending.values()):
                self._built[sent.id] = self._build(sent)
        return self._built[name].request

    def _kept(self, row: RequestRow, agent: str) -> LoggedRequest:
        self.settings_in(params := bytes(row.params))  # This raises now if they are damaged.
        return LoggedRequest(
            row.id,
            agent,
            row.timestamp,
            params,
            row.shape_hash,
            row.base,
            row.keep,
            list(map(hash, row.tail)),
            *_markers_in(bytes(row.cache_control)),
        )

    def _compact(self, sent: LoggedRequest) -> LoggedRequest:
        """Makes a request use one copy of the fields that nearly all requests have in common."""
        common = sent.params, sent.shape_hash, sent.tool_markers, sent.system_markers
        common = self._common_fields.setdefault(common, common)
        sent.params, sent.shape_hash, sent.tool_markers, sent.system_markers = common
        return sent

    def settings_in(self, json: bytes) -> _Settings:
        if json not in self._settings:
            logged = parse(json, Json, "params")
            check_depth(logged)
            params = {name: value for name, value in logged.items() if name not in ("model", "betas")}
            self._settings[json] = _Settings(str(logged.get("model", "")), params, betas_in(logged))
        return self._settings[json]

    def _store(self, parts: dict[_Name, _Part], name: _Name, part: _Part) -> None:
        if name in parts and parts[name] != part:
            self._drop_requests(0)
        elif name in self._lacking:
            self._drop_requests(self._lacking[name])
        parts[name] = part

    def _store_blob(self, name: int, message: Group) -> None:
        if name not in self.recorded.blobs and self.recorded.messages.get(name, message) is not message:
            self._drop_requests(0)
        self._store(self.recorded.blobs, name, message)

    def _store_message(self, name: int, message: Group) -> None:
        self.recorded.messages.setdefault(name, message)
        if name in self._lacking:
            self._drop_requests(self._lacking[name])

    def _note_lack(self, name: str | int) -> None:
        self._lacking.setdefault(name, len(self._built))

    def _drop_requests(self, start: int) -> None:
        """Drops a request that must be built again, and all later ones, which may be built on it."""
        while len(self._built) > start:
            self.outdated.append(self._built.popitem()[0])
        while self._lacking and next(reversed(self._lacking.values())) >= start:
            self._lacking.popitem()

    def _build(self, sent: LoggedRequest) -> _Built:
        interner, recorded, settings = self._interner, self.recorded, self.settings_in(sent.params)
        base = None if sent.base is None else self._built.get(sent.base)
        if sent.base is not None and base is None:
            self._note_lack(sent.base)
        unmarked = first_messages(base.unmarked, sent.keep) if base else None
        kept = unmarked.length if unmarked else 0
        unknown = base.first_unknown if base else None
        if unknown is not None and unknown >= kept:
            unknown = None
        # One unknown message stands for all those that the base should have had.
        for name in [hash(""), *sent.tail] if kept < sent.keep else sent.tail:
            message = recorded.blobs.get(name) or recorded.messages.get(name)
            unmarked = interner.extend(unmarked, message or interner.joined("user", ()))
            if message is None:
                self._note_lack(name)
                unknown = unmarked.length - 1 if unknown is None else unknown
        shape = recorded.shapes.get(sent.shape_hash)
        missing = None if unknown is None else MissingPart.MESSAGES
        if shape is None:
            self._note_lack(sent.shape_hash)
            missing = missing or MissingPart.SETUP
        setup = shape, sent.tool_markers, sent.system_markers
        tools, system = self._setups.get(setup) or self._setups.setdefault(setup, self._marked_setup(*setup))
        history = self._marked(unmarked, sent.message_markers, base, kept)
        request = Request(settings.model, settings.params, tools, system, history, missing)
        return _Built(request, unmarked, sent.message_markers, unknown)

    def _marked_setup(self, shape: _Shape | None, tool_markers: Markers, system_markers: Markers) -> _Shape:
        interner = self._interner
        tools, system = shape or (interner.setup("tools"), interner.setup("system"))
        return (
            interner.marked(tools, tool_markers) if tool_markers else tools,
            interner.marked(system, system_markers) if system_markers else system,
        )

    def _marked(
        self, unmarked: History | None, markers: dict[int, Markers], base: _Built | None, kept: int
    ) -> History | None:
        """Adds the markers. Up to the first message that is marked differently, the base has the history."""
        history, same = None, 0
        if base:
            same, before = kept, base.message_markers
            for index in (*markers, *before):
                if index < same and markers.get(index) != before.get(index):
                    same = index
            history = first_messages(base.request.history, same)
        rest = []
        while unmarked and unmarked.length > same:
            rest.append(unmarked)
            unmarked = unmarked.earlier
        for node in reversed(rest):
            message = node.last
            if node.length - 1 in markers and message.blocks:
                history = self._interner.extend(
                    history, self._interner.marked(message, markers[node.length - 1])
                )
            else:
                history = node if node.earlier is history else self._interner.extend(history, message)
        return history
