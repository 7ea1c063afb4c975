"""A request as a list of named pieces, which can be edited and written out as a request body."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ctxview.model.errors import unknown
from ctxview.model.interning import marker_for, ttl_of
from ctxview.model.prompt import Tier
from ctxview.model.request import Request, groups_of
from ctxview.model.values import Json, Steps


class Envelope(NamedTuple):
    """What a recorded message has besides its blocks."""

    number: int
    fields: Json
    shorthand: bool


class Part(NamedTuple):
    role: str
    block: Json  # Empty for a message that has no content.
    envelope: Envelope | None = None


@dataclass(frozen=True)
class Piece:
    """One block or several, which move together. Its breakpoint is on the last."""

    name: str  # Unique in its draft.
    tier: Tier
    parts: tuple[Part, ...]
    ttl: str | None = None
    left_out: bool = False

    @property
    def is_deferred(self) -> bool:
        return self.tier == "tools" and bool(self.parts[0].block.get("defer_loading"))


class Body(NamedTuple):
    json: Json
    names: dict[Steps, str]  # The piece of each block, by the steps of its slot.


@dataclass
class _Run:
    """The tool list, the system prompt or one message, while it is put together."""

    role: str
    envelope: Envelope | None
    blocks: list[Json] = field(default_factory=list)
    names: list[str] = field(default_factory=list)

    def takes(self, part: Part) -> bool:
        is_another = self.envelope and part.envelope and self.envelope.number != part.envelope.number
        return part.role == self.role and not is_another

    def content(self, steps: Steps, names: dict[Steps, str]) -> Any:
        is_plain = len(self.blocks) == 1 and self.blocks[0].keys() == {"type", "text"}
        if is_plain and self.envelope and self.envelope.shorthand:
            names[steps] = self.names[0]
            return self.blocks[0]["text"]
        names.update(((*steps, index), name) for index, name in enumerate(self.names))
        return self.blocks


@dataclass(frozen=True)
class Draft:
    params: Json  # Every top-level field but the prompt, the model included.
    pieces: tuple[Piece, ...]  # In the order of their tiers.
    keep_alive: bool = False
    is_recorded: bool = False  # Its text is someone's own, so braces in it are no placeholders.

    @classmethod
    def of(cls, request: Request) -> Draft:
        """A message thread is spelled out in full, so the request no longer refers to it."""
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
        """The TTL of a top-level cache_control."""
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
            raise unknown("block", name, names)
        return names.index(name)

    def body(self) -> Body:
        runs: dict[Tier, list[_Run]] = {"tools": [], "system": [], "messages": []}
        for piece in self.in_use:
            for number, part in enumerate(piece.parts, 1):
                own = runs[piece.tier]
                if not (own and own[-1].takes(part)):
                    own.append(_Run(part.role, part.envelope))
                marker = marker_for(piece.ttl) if piece.ttl and number == len(piece.parts) else {}
                if part.block:
                    own[-1].blocks.append(part.block | marker)
                    own[-1].names.append(piece.name)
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
                name, tier, (Part(group.role, block.data if block else {}, envelope),), ttls.get(index)
            )
