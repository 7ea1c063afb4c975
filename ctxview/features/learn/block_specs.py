"""Builds pieces of any size from a short description, for lessons and the sandbox."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

from ctxview.domain.blocks import text_block
from ctxview.domain.prompt import Tier
from ctxview.engine.tokens.tokenizers import choose_tokenizer
from ctxview.features.learn.draft import DraftBlock, Piece, text_in
from ctxview.util.json import Json

_KINDS = ("tool", "system", "user", "assistant", "history")
_FILLER = "{{filler}}"  # Marks where the padding goes. Without it, the padding goes at the end.
_FILLING = "(More text of {}, to make this block longer.)"
MAX_TOKENS = 1_000_000


class BlockSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An item of `blocks:`. Exactly one of the first five fields is set, and its value is the name."""

    tool: str = ""
    system: str = ""
    user: str = ""
    assistant: str = ""
    history: str = ""
    text: str = ""
    tokens: Annotated[int, msgspec.Meta(ge=0, le=MAX_TOKENS)] = 0
    count: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 1
    mark: Literal["5m", "1h"] | None = None
    left_out: bool = False
    deferred: bool = False
    block: Json | None = None

    def __post_init__(self) -> None:
        if sum(bool(getattr(self, kind)) for kind in _KINDS) != 1:
            raise ValueError(f"a block needs exactly one of {', '.join(_KINDS)}, set to the block's name")
        if self.deferred and not self.tool:
            raise ValueError("only a tool can be deferred")
        if self.block is not None and (self.text or self.tokens or self.count > 1 or self.history):
            raise ValueError("the block field cannot be combined with text, tokens, count or history")
        if not (self.block or self.text or self.tokens):
            raise ValueError("a block needs at least one of the fields text, tokens and block")

    @property
    def _kind(self) -> str:
        return next(kind for kind in _KINDS if getattr(self, kind))

    @property
    def name(self) -> str:
        return str(getattr(self, self._kind))

    def renamed(self, name: str) -> BlockSpec:
        return msgspec.structs.replace(self, **{self._kind: name})

    def piece(self) -> Piece:
        kind, name = self._kind, self.name
        tier: Tier = "tools" if self.tool else "system" if self.system else "messages"
        roles = (["user", "assistant"] if self.history else ["tools" if self.tool else kind]) * self.count
        parts = (DraftBlock(role, self._block(name, n, len(roles))) for n, role in enumerate(roles, 1))
        return Piece(name, tier, tuple(parts), self.mark, self.left_out)

    def _block(self, name: str, number: int, total: int) -> Json:
        deferral = {"defer_loading": True} if self.deferred else {}
        if self.block:
            return self.block | deferral
        block_name = f"{name}_{number}" if total > 1 else name
        text = _padded(self.text if number == 1 or self.tool else "", block_name, self.tokens / total)
        if self.tool:
            return {"name": block_name, "description": text, "input_schema": {"type": "object"}} | deferral
        return text_block(text)


def _padded(text: str, name: str, tokens: float) -> str:
    count = choose_tokenizer("estimate").tokens_in
    line = _FILLING.format(name)
    lines = round((tokens - count(text, "v1")) / count(line + "\n", "v1"))
    if _FILLER in text:
        return text.replace(_FILLER, "\n".join([line] * lines), 1)
    return "\n".join([text] * bool(text) + [line] * lines) or line


def first_words(piece: Piece) -> str:
    """Returns the piece's text up to the first line of filler."""
    text, found, _ = text_in(piece).partition("\n" + _FILLING.partition("{}")[0])
    return text + " …" * bool(found)


# The blocks that the user can add, by their label in the menu.
INSERTABLE_BLOCKS = {
    "A tool": BlockSpec(tool="tool", text="Looks something up.", tokens=150),
    "An MCP server with 30 tools": BlockSpec(
        tool="mcp__server__api", text="Calls the server.", tokens=15_000, count=30
    ),
    "The tool search tool": BlockSpec(
        tool="tool_search",
        block={"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"},
    ),
    "A system prompt block": BlockSpec(system="rule", text="Answer in plain words."),
    "A clock in the system prompt": BlockSpec(system="clock", text="Current time: {{time}}"),
    "A user message": BlockSpec(user="message", text="One more thing."),
    "A long document": BlockSpec(user="document", text="The annual report.", tokens=20_000),
    "25 short blocks": BlockSpec(user="notes", text="A note.", tokens=500, count=25),
    "A reply": BlockSpec(assistant="reply", text="Here is what I found."),
}
