"""A request as a list of named pieces, which can be edited and written out as a request body."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ctxview.claude.api.ttl import marker_for, ttl_of
from ctxview.domain.prompt import Tier
from ctxview.domain.request import Request, groups_of
from ctxview.util.errors import unknown_name_error
from ctxview.util.json import Json, Steps

_NOT_PROSE = frozenset({"type", "id", "tool_use_id", "name", "signature", "media_type", "encrypted_content"})


class Envelope(NamedTuple):
    """The properties of a recorded message other than its blocks."""

    number: int
    fields: Json
    shorthand: bool


class DraftBlock(NamedTuple):
    role: str
    block: Json  # Empty for a message that has no content.
    envelope: Envelope | None = None


@dataclass(frozen=True)
class Piece:
    """One or more blocks that move together. The piece's breakpoint is on its last block."""

    name: str  # Unique in its draft.
    tier: Tier
    parts: tuple[DraftBlock, ...]
    ttl: str | None = None
    left_out: bool = False

    @property
    def is_deferred(self) -> bool:
        return self.tier == "tools" and bool(self.parts[0].block.get("defer_loading"))


class Body(NamedTuple):
    json: Json
    names: dict[Steps, str]  # The name of each block's piece, by the block's path.


@dataclass
class _Run:
    """The tool list, the system prompt or one message, while it is being built."""

    role: str
    envelope: Envelope | None
    blocks: list[Json] = field(default_factory=list)
    names: list[str] = field(default_factory=list)

    def accepts(self, part: DraftBlock) -> bool:
        is_other_message = self.envelope and part.envelope and self.envelope.number != part.envelope.number
        return part.role == self.role and not is_other_message

    def content(self, steps: Steps, names: dict[Steps, str]) -> Any:
        is_plain = len(self.blocks) == 1 and self.blocks[0].keys() == {"type", "text"}
        if is_plain and self.envelope and self.envelope.shorthand:
            names[steps] = self.names[0]
            return self.blocks[0]["text"]
        names.update(((*steps, index), name) for index, name in enumerate(self.names))
        return self.blocks


@dataclass(frozen=True)
class Draft:
    params: Json  # The top-level fields, including the model, except tools, system and messages.
    pieces: tuple[Piece, ...]  # In the order of their tiers.
    keep_alive: bool = False
    is_recorded: bool = False  # The text comes from a recording, so braces in it are not placeholders.

    @classmethod
    def of(cls, request: Request) -> Draft:
        """Returns a draft of the request. It has the full history, so the `thread` parameter is dropped."""
        params = {name: value for name, value in request.params.items() if name != "thread"}
        return cls({"model": request.model, **params}, tuple(_pieces_of(request)), is_recorded=True)

    @property
    def model(self) -> str:
        return str(self.params["model"])

    @property
    def tool_choice(self) -> str:
        choice = self.params.get("tool_choice")
        return str(choice.get("type")) if isinstance(choice, dict) else "auto"

    @property
    def automatic(self) -> str | None:
        """Returns the TTL of automatic caching (a top-level cache_control), or None if it is off."""
        return ttl_of(self.params.get("cache_control"))

    @property
    def in_use(self) -> list[Piece]:
        return [piece for piece in self.pieces if not piece.left_out]

    @property
    def ttls(self) -> list[str]:
        return [ttl for ttl in (*(piece.ttl for piece in self.in_use), self.automatic) if ttl]

    def index_of(self, name: str) -> int:
        names = [piece.name for piece in self.pieces]
        if name not in names:
            raise unknown_name_error("block", name, names)
        return names.index(name)

    def body(self) -> Body:
        runs: dict[Tier, list[_Run]] = {"tools": [], "system": [], "messages": []}
        for piece in self.in_use:
            for number, part in enumerate(piece.parts, 1):
                tier_runs = runs[piece.tier]
                if not (tier_runs and tier_runs[-1].accepts(part)):
                    tier_runs.append(_Run(part.role, part.envelope))
                marker = marker_for(piece.ttl) if piece.ttl and number == len(piece.parts) else {}
                if part.block:
                    tier_runs[-1].blocks.append(part.block | marker)
                    tier_runs[-1].names.append(piece.name)
        names: dict[Steps, str] = {}
        setup: Json = {
            tier: run.content((tier,), names) for tier in runs if tier != "messages" for run in runs[tier]
        }
        messages = [
            {"role": run.role, "content": run.content(("messages", index, "content"), names)}
            | (run.envelope.fields if run.envelope else {})
            for index, run in enumerate(runs["messages"])
        ]
        return Body({**self.params, **setup, "messages": messages}, names)


def _pieces_of(request: Request) -> Iterator[Piece]:
    seen: dict[str, int] = {}
    for number, group in enumerate(groups_of(request)):
        tier: Tier = "tools" if number == 0 else "system" if number == 1 else "messages"
        envelope, ttls = Envelope(number, group.extras, group.shorthand), dict(group.markers)
        for index, block in enumerate(group.blocks or ([None] if tier == "messages" else [])):
            base = "empty" if block is None else block.name if tier == "tools" else block.kind
            seen[base] = seen.get(base, 0) + 1
            name = base if tier == "tools" and base and seen[base] == 1 else f"{base} {seen[base]}"
            yield Piece(
                name, tier, (DraftBlock(group.role, block.data if block else {}, envelope),), ttls.get(index)
            )


class EditableText(NamedTuple):
    steps: Steps
    text: str


def editable_text(piece: Piece) -> EditableText | None:
    """Returns the first block's text or tool description, or else its longest string of prose."""
    block = piece.parts[0].block
    for name in ("text", "description"):
        if isinstance(block.get(name), str):
            return EditableText((name,), block[name])
    return max(_strings(block, ()), key=lambda found: len(found.text), default=None)


def text_in(piece: Piece) -> str:
    editable = editable_text(piece)
    return editable.text if editable else ""


def rewritten(piece: Piece, edited: EditableText) -> Piece:
    first, *others = piece.parts
    return replace(piece, parts=(first._replace(block=_with_text(first.block, *edited)), *others))


def _strings(value: Any, steps: Steps) -> Iterator[EditableText]:
    if isinstance(value, str):
        yield EditableText(steps, value)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _strings(item, (*steps, index))
    elif isinstance(value, dict) and value.get("type") not in ("base64", "redacted_thinking"):
        for name, item in value.items():
            if name not in _NOT_PROSE:
                yield from _strings(item, (*steps, name))


def _with_text(value: Any, steps: Steps, text: str) -> Any:
    if not steps:
        return text
    copy = value.copy()
    copy[steps[0]] = _with_text(value[steps[0]], steps[1:], text)
    return copy
