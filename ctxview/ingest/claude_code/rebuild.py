"""Rebuilds whole requests from the `api-request` rows of newer transcripts.

Such a row has one hash for its system prompt and tools. Its messages are the first `keep` messages of an
earlier request, its base, plus a `tail` of hashes. Each hash refers to a blob row or to a message in ordinary
rows. A request is built on the history of its base, so it costs only the messages that it adds or marks.
"""

from collections.abc import Iterable
from hashlib import sha256

import msgspec

from ctxview.claude.api.ttl import ttl_of
from ctxview.domain.request import Group, History, Markers, MissingPart, Request, first_messages
from ctxview.ingest.claude_code.rows import RequestRow
from ctxview.ingest.interning import Interner
from ctxview.util.json import Json, parse
from ctxview.util.limits import check_depth

_SORTED = msgspec.json.Encoder(order="sorted")


class Settings(msgspec.Struct, frozen=True, gc=False):
    model: str
    params: Json
    logged: Json  # All the parameters in the row, with the model and the betas.


class SentRequest(msgspec.Struct, frozen=True, gc=False):
    """What is kept of an `api-request` row."""

    id: str
    timestamp: str | None
    settings: Settings
    shape_hash: str
    base: str | None
    keep: int
    tail: list[str]
    tool_markers: Markers
    system_markers: Markers
    message_markers: dict[int, Markers]  # By the index of the message.


class _Built(msgspec.Struct, frozen=True):
    request: Request
    unmarked: History | None  # The messages without the markers of this request.
    message_markers: dict[int, Markers]
    first_unknown: int | None  # The index of the first message that is not in the files.


class Rebuilder:
    """All the files of a load share one rebuilder, because a forked subagent uses its session's requests."""

    def __init__(self, interner: Interner) -> None:
        self._interner = interner
        self._shapes: dict[str, tuple[Group, Group]] = {}
        self._messages: dict[str, Group] = {}
        self._settings: dict[bytes, Settings] = {}
        self._sent: dict[str | None, SentRequest] = {}
        self._learned: set[Group] = set()
        self._built: dict[str | None, _Built] = {}  # A request always comes after its base.
        # For each hash or id that was not found: the place in `_built` of the first request that lacks it.
        self._lacking: dict[str, int] = {}
        self.outdated: list[str | None] = []  # The ids of the requests that later rows may have changed.

    def add(self, row: RequestRow) -> SentRequest | None:
        if row.type == "api-request":
            sent = self._kept(row)
            self._note_arrival(sent.id, self._sent.get(sent.id, sent) != sent)
            self._sent[sent.id] = sent
            return sent
        if row.type == "api-request-blob":
            message = self._interner.message(row.message, "message")
            self._note_arrival(row.hash, self._messages.get(row.hash, message) is not message)
            self._messages[row.hash] = message
        elif row.shape:
            setup = self._interner.setup
            shape = setup("tools", row.shape.tools), setup("system", row.shape.system)
            self._note_arrival(row.shape_hash, self._shapes.get(row.shape_hash, shape) != shape)
            self._shapes[row.shape_hash] = shape
        return None

    def learn(self, messages: Iterable[Group]) -> None:
        """Stores these messages under the hashes that Claude Code would give them."""
        for message in messages:
            if message in self._learned:
                continue
            self._learned.add(message)
            blocks = [block.data for block in message.blocks]
            for content in (blocks, blocks[0]["text"]) if message.shorthand else (blocks,):
                name = sha256(_SORTED.encode({"role": message.role, "content": content})).hexdigest()
                self._messages.setdefault(name, message)
                if name in self._lacking:
                    self._note_arrival(name, False)

    def request(self, name: str) -> Request:
        """Returns the request with this id. Rows are not in order, so its bases may need building first."""
        pending: dict[str | None, SentRequest] = {}
        base: str | None = name
        while base not in self._built and base in self._sent and base not in pending:
            sent = pending[base] = self._sent[base]
            base = sent.base
        for sent in reversed(pending.values()):
            self._built[sent.id] = self._build(sent)
        return self._built[name].request

    def _kept(self, row: RequestRow) -> SentRequest:
        tool_markers: Markers = ()
        system_markers: Markers = ()
        message_markers: dict[int, Markers] = {}
        for marker in row.cache_control:
            if (ttl := ttl_of(marker.value)) is None:
                continue
            match marker.path:  # A pattern such as `int(n)` would take three times as long.
                case ["system", n] if isinstance(n, int):
                    system_markers += ((n, ttl),)
                case ["tools", n] if isinstance(n, int):
                    tool_markers += ((n, ttl),)
                case ["messages", index, "content", n, *_] if isinstance(index, int) and isinstance(n, int):
                    message_markers[index] = (*message_markers.get(index, ()), (n, ttl))
        return SentRequest(
            row.id,
            row.timestamp,
            self._settings_in(bytes(row.params)),
            row.shape_hash,
            row.base,
            row.keep,
            row.tail,
            tool_markers,
            system_markers,
            message_markers,
        )

    def _settings_in(self, json: bytes) -> Settings:
        if json not in self._settings:
            logged = parse(json, Json, "params")
            check_depth(logged)
            params = {name: value for name, value in logged.items() if name not in ("model", "betas")}
            self._settings[json] = Settings(str(logged.get("model", "")), params, logged)
        return self._settings[json]

    def _note_lack(self, name: str) -> None:
        self._lacking.setdefault(name, len(self._built))

    def _note_arrival(self, name: str, replaces_another: bool) -> None:
        """Drops the requests that were built without this part, and those that may be built on them."""
        if replaces_another or name in self._lacking:
            valid = 0 if replaces_another else self._lacking[name]
            while len(self._built) > valid:
                self.outdated.append(self._built.popitem()[0])
            self._lacking = {each: count for each, count in self._lacking.items() if count < valid}

    def _build(self, sent: SentRequest) -> _Built:
        interner, base = self._interner, self._built.get(sent.base)
        if sent.base is not None and base is None:
            self._note_lack(sent.base)
        unmarked = first_messages(base.unmarked, sent.keep) if base else None
        kept = unmarked.length if unmarked else 0
        unknown = base.first_unknown if base else None
        if unknown is not None and unknown >= kept:
            unknown = None
        # One unknown message stands for all those that the base should have had.
        for name in ["", *sent.tail] if kept < sent.keep else sent.tail:
            message = self._messages.get(name)
            unmarked = interner.extend(unmarked, message or interner.joined("user", ()))
            if message is None:
                self._note_lack(name)
                unknown = unmarked.length - 1 if unknown is None else unknown
        shape = self._shapes.get(sent.shape_hash)
        missing = None if unknown is None else MissingPart.MESSAGES
        if shape is None:
            self._note_lack(sent.shape_hash)
            missing = missing or MissingPart.SETUP
        tools, system = shape or (interner.setup("tools"), interner.setup("system"))
        request = Request(
            sent.settings.model,
            sent.settings.params,
            interner.marked(tools, sent.tool_markers) if sent.tool_markers else tools,
            interner.marked(system, sent.system_markers) if sent.system_markers else system,
            self._marked(unmarked, sent.message_markers, base, kept),
            missing,
        )
        return _Built(request, unmarked, sent.message_markers, unknown)

    def _marked(
        self, unmarked: History | None, markers: dict[int, Markers], base: _Built | None, kept: int
    ) -> History | None:
        """Adds the markers. Up to the first message that is marked differently, the base has the history."""
        history, same = None, 0
        if base:
            same = kept
            for index, _ in markers.items() ^ base.message_markers.items():
                same = min(same, index)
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
