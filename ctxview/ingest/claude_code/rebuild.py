"""Rebuilds whole requests from the `api-request` rows of newer transcripts.

Such a row has one hash for its system prompt and tools. Its messages are the first `keep` messages of an
earlier request, plus a `tail` of hashes. Each hash refers to a blob row or to a message in ordinary rows.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

import msgspec

from ctxview.claude.api.ttl import ttl_of
from ctxview.domain.request import Group, MissingPart, Request
from ctxview.ingest.claude_code.rows import RequestRow
from ctxview.ingest.interning import Interner
from ctxview.util.limits import check_depth


class Rebuilder:
    """All the files of a load share one rebuilder, because a forked subagent uses its session's requests."""

    def __init__(self, interner: Interner) -> None:
        self._interner = interner
        self._shapes: dict[str, tuple[Group, Group]] = {}
        self._messages: dict[str, Group] = {}
        self._rows: dict[str | None, RequestRow] = {}
        self._hashes: dict[str | None, list[str]] = {}
        self._learned: set[Group] = set()
        self._complete: dict[str, Request] = {}  # With --follow, each new row asks for them all again.

    def add(self, row: RequestRow) -> None:
        if row.type == "api-request-shape" and row.shape:
            setup = self._interner.setup
            self._shapes[row.shape_hash] = setup("tools", row.shape.tools), setup("system", row.shape.system)
        elif row.type == "api-request-blob":
            self._messages[row.hash] = self._interner.message(row.message, "message")
        elif row.type == "api-request":
            check_depth(row.params)
            self._rows[row.id] = row
            self._hashes.clear()  # A cached list may be incomplete because this row was missing.

    def learn(self, messages: Iterable[Group]) -> None:
        """Stores these messages under the hashes that Claude Code would give them."""
        for message in messages:
            if message in self._learned:
                continue
            self._learned.add(message)
            blocks = [block.data for block in message.blocks]
            for content in (blocks, blocks[0]["text"]) if message.shorthand else (blocks,):
                encoded = msgspec.json.encode({"role": message.role, "content": content}, order="sorted")
                self._messages.setdefault(hashlib.sha256(encoded).hexdigest(), message)

    def request(self, row: RequestRow) -> Request:
        request = self._complete.get(row.id) or self._rebuilt(row)
        if row.id and request.missing is None:
            self._complete[row.id] = request
        return request

    def _rebuilt(self, row: RequestRow) -> Request:
        markers: dict[object, list[tuple[int, str]]] = defaultdict(list)
        for marker in row.cache_control:
            match marker.path, ttl_of(marker.value):
                case (
                    ["tools" | "system" as at, int(n)] | ["messages", int(at), "content", int(n), *_],
                    str(ttl),
                ):
                    markers[at].append((n, ttl))

        def marked(group: Group, place: object) -> Group:
            return self._interner.marked(group, tuple(markers[place])) if place in markers else group

        history, missing = None, None if row.shape_hash in self._shapes else MissingPart.SETUP
        for index, name in enumerate(self._message_hashes(row)):
            if name in self._messages:
                history = self._interner.extend(history, marked(self._messages[name], index))
            else:
                history = self._interner.extend(history, self._interner.joined("user", ()))
                missing = MissingPart.MESSAGES
        setup = self._interner.setup
        tools, system = self._shapes.get(row.shape_hash) or (setup("tools"), setup("system"))
        params = {name: value for name, value in row.params.items() if name not in ("model", "betas")}
        model = str(row.params.get("model", ""))
        return Request(model, params, marked(tools, "tools"), marked(system, "system"), history, missing)

    def _message_hashes(self, row: RequestRow) -> list[str]:
        """Returns the hashes ("" if unknown). Rows are not in order, so a base may need resolving first."""
        pending = {row.id: row}
        while row.base in self._rows and row.base not in self._hashes and row.base not in pending:
            row = self._rows[row.base]
            pending[row.id] = row
        hashes = self._hashes.get(row.base, [])
        for step in reversed(pending.values()):
            kept = hashes[: step.keep]
            hashes = self._hashes[step.id] = kept + [""] * (len(kept) < step.keep) + step.tail
        return hashes
