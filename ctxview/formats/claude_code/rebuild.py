"""Rebuilds whole requests from the `api-request` rows of newer transcripts.

Such a row names its system prompt and tools by one hash, and its messages by the first `keep` of an
earlier request and a `tail` of hashes. A hash stands for a blob row or for a message made of ordinary rows.
"""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterable

import msgspec

from ctxview.formats.claude_code.rows import SentRow
from ctxview.model.interning import Interner, ttl_of
from ctxview.model.limits import check_depth
from ctxview.model.request import Gap, Group, Request


class Rebuilder:
    """One for all the files of a load: a forked subagent builds on its session's requests."""

    def __init__(self, interner: Interner) -> None:
        self._interner = interner
        self._shapes: dict[str, tuple[Group, Group]] = {}
        self._messages: dict[str, Group] = {}
        self._rows: dict[str | None, SentRow] = {}
        self._hashes: dict[str | None, list[str]] = {}
        self._learned: set[Group] = set()
        self._whole: dict[str, Request] = {}  # A followed transcript asks for them again at each new row.

    def add(self, row: SentRow) -> None:
        if row.type == "api-request-shape" and row.shape:
            setup = self._interner.setup
            self._shapes[row.shape_hash] = setup("tools", row.shape.tools), setup("system", row.shape.system)
        elif row.type == "api-request-blob":
            self._messages[row.hash] = self._interner.message(row.message, "message")
        elif row.type == "api-request":
            check_depth(row.params)
            self._rows[row.id] = row
            self._hashes.clear()  # One of them may have been waiting for this row.

    def learn(self, messages: Iterable[Group]) -> None:
        for message in messages:
            if message in self._learned:
                continue
            self._learned.add(message)
            blocks = [block.data for block in message.blocks]
            for content in (blocks, blocks[0]["text"]) if message.shorthand else (blocks,):
                spelled = msgspec.json.encode({"role": message.role, "content": content}, order="sorted")
                self._messages.setdefault(hashlib.sha256(spelled).hexdigest(), message)

    def request(self, row: SentRow) -> Request:
        request = self._whole.get(row.id) or self._rebuilt(row)
        if row.id and request.gap is None:
            self._whole[row.id] = request
        return request

    def _rebuilt(self, row: SentRow) -> Request:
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

        history, gap = None, None if row.shape_hash in self._shapes else Gap.SETUP
        for index, name in enumerate(self._message_hashes(row)):
            if name in self._messages:
                history = self._interner.extend(history, marked(self._messages[name], index))
            else:
                history, gap = self._interner.extend(history, self._interner.joined("user", ())), Gap.MESSAGES
        setup = self._interner.setup
        tools, system = self._shapes.get(row.shape_hash) or (setup("tools"), setup("system"))
        params = {name: value for name, value in row.params.items() if name not in ("model", "betas")}
        model = str(row.params.get("model", ""))
        return Request(model, params, marked(tools, "tools"), marked(system, "system"), history, gap)

    def _message_hashes(self, row: SentRow) -> list[str]:
        """An unknown message is an empty name. Rows are not in order, so a base may not be resolved yet."""
        pending = {row.id: row}
        while row.base in self._rows and row.base not in self._hashes and row.base not in pending:
            row = self._rows[row.base]
            pending[row.id] = row
        hashes = self._hashes.get(row.base, [])
        for step in reversed(pending.values()):
            kept = hashes[: step.keep]
            hashes = self._hashes[step.id] = kept + [""] * (len(kept) < step.keep) + step.tail
        return hashes
