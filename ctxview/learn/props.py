"""Makes pieces of any size from a few words, for lessons and the sandbox."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

from ctxview.learn.draft import Part, Piece
from ctxview.learn.texts import text_in
from ctxview.model.blocks import text_block
from ctxview.model.prompt import Tier
from ctxview.model.values import Json
from ctxview.tokens.tokenizers import choose_tokenizer

_KINDS = ("tool", "system", "user", "assistant", "history")
_FILLER = "{{filler}}"  # Where the padding goes, if not at the end.
_FILLING = "(The rest of {} goes on like this, as filler.)"
MOST_TOKENS = 1_000_000


class Prop(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An item of `blocks:`. One of the first five fields says what it is, and holds its name."""

    tool: str = ""
    system: str = ""
    user: str = ""
    assistant: str = ""
    history: str = ""
    text: str = ""
    tokens: Annotated[int, msgspec.Meta(ge=0, le=MOST_TOKENS)] = 0
    count: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 1
    mark: Literal["5m", "1h"] | None = None
    left_out: bool = False
    deferred: bool = False
    block: Json | None = None

    def __post_init__(self) -> None:
        if sum(bool(getattr(self, kind)) for kind in _KINDS) != 1:
            raise ValueError(f"a block has exactly one of {', '.join(_KINDS)}, with its name")
        if self.deferred and not self.tool:
            raise ValueError("only a tool can be deferred")
        if self.block is not None and (self.text or self.tokens or self.count > 1 or self.history):
            raise ValueError(
                "block holds the JSON of one block, so text, tokens, count and history do not apply"
            )
        if not (self.block or self.text or self.tokens):
            raise ValueError("a block needs text, tokens or block")

    @property
    def _kind(self) -> str:
        return next(kind for kind in _KINDS if getattr(self, kind))

    @property
    def name(self) -> str:
        return str(getattr(self, self._kind))

    def renamed(self, name: str) -> Prop:
        return msgspec.structs.replace(self, **{self._kind: name})

    def piece(self) -> Piece:
        kind, name = self._kind, self.name
        tier: Tier = "tools" if self.tool else "system" if self.system else "messages"
        roles = (["user", "assistant"] if self.history else ["tools" if self.tool else kind]) * self.count
        parts = (Part(role, self._block(name, n, len(roles))) for n, role in enumerate(roles, 1))
        return Piece(name, tier, tuple(parts), self.mark, self.left_out)

    def _block(self, name: str, number: int, of: int) -> Json:
        deferral = {"defer_loading": True} if self.deferred else {}
        if self.block:
            return self.block | deferral
        own = f"{name}_{number}" if of > 1 else name
        text = _padded(self.text if number == 1 or self.tool else "", own, self.tokens / of)
        if self.tool:
            return {"name": own, "description": text, "input_schema": {"type": "object"}} | deferral
        return text_block(text)


def _padded(text: str, name: str, tokens: float) -> str:
    count = choose_tokenizer("estimate", 0).tokens_in
    line = _FILLING.format(name)
    lines = round((tokens - count(text, "v1")) / count(line + "\n", "v1"))
    if _FILLER in text:
        return text.replace(_FILLER, "\n".join([line] * lines), 1)
    return "\n".join([text] * bool(text) + [line] * lines) or line


def opening_of(piece: Piece) -> str:
    """Its text, as far as any filler."""
    text, found, _ = text_in(piece).partition("\n" + _FILLING.partition("{}")[0])
    return text + " …" * bool(found)


# What the sandbox can add, by the words in its menu.
SUPPLIES = {
    "A tool": Prop(tool="tool", text="Looks something up.", tokens=150),
    "An MCP server with 30 tools": Prop(
        tool="mcp__server__api", text="Calls the server.", tokens=15_000, count=30
    ),
    "The tool search tool": Prop(
        tool="tool_search",
        block={"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"},
    ),
    "A system text": Prop(system="rule", text="Answer in plain words."),
    "A clock in the system prompt": Prop(system="clock", text="Current time: {{time}}"),
    "A user message": Prop(user="message", text="One more thing."),
    "A long document": Prop(user="document", text="The annual report.", tokens=20_000),
    "25 short blocks": Prop(user="notes", text="A note.", tokens=500, count=25),
    "A reply": Prop(assistant="reply", text="Here is what I found."),
}
