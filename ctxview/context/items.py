"""Items: the pieces of one request, each with its place and its tokens."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ctxview.context.pieces import Cutter, Piece, Stretch, tool_label
from ctxview.context.regions import MESSAGES, SYSTEM_PROMPT, SYSTEM_TOOLS, UNRECORDED, Label
from ctxview.model.blocks import TOOL, Block
from ctxview.model.content import fields_of
from ctxview.model.prompt import Prompt, Slot
from ctxview.model.values import Steps
from ctxview.tokens.counter import TokenCounter
from ctxview.tokens.sizes import Sizes, apportion
from ctxview.tokens.structure import PREAMBLE

_SERVER_WORK = "The usage also covers the work of server tools, which the request does not hold."
_ADDED_BY_API = "The API adds this to the prompt. It is billed, but it is not in the request."


@dataclass(frozen=True, eq=False)
class Item:
    label: Label
    tokens: int
    position: int  # Its slot's index. What the server adds stands at -1, or after the last slot.
    slot: Slot | None = None
    stretches: tuple[Stretch, ...] = ()
    bytes: int = 0
    hidden: bool = False  # The request does not show its whole size.
    about: str = ""  # For an item with no text of its own.

    @property
    def path(self) -> str | None:
        fields = {stretch.steps for stretch in self.stretches}
        return self.slot.path(fields.pop() if len(fields) == 1 else ()) if self.slot else None

    def holds(self, steps: Steps, index: int) -> bool:
        return any(part.steps == steps and part.start <= index < part.end for part in self.stretches)

    def matches(self, query: str) -> bool:
        return any(
            query.lower() in text.lower() for text in (self.label.name, *self.label.groups, self.text())
        )

    def text(self) -> str:
        if self.slot is None:
            return self.about
        fields = {field.steps: field for field in fields_of(self.slot.block)}
        texts = []
        for steps, start, end in self.stretches:
            _, text, medium = fields[steps]
            stand_in = f"(size unknown: {text})" if medium == "hidden" else f"({len(text):,} bytes of base64)"
            texts.append(text[start:end] if medium == "text" else stand_in)
        return "\n".join(texts) or self.slot.block.json.decode()


def _item(piece: Piece, tokens: int, position: int, slot: Slot, hidden: bool) -> Item:
    return Item(piece.label, tokens, position, slot, tuple(piece.stretches), piece.bytes, hidden)


def itemise(prompt: Prompt, sizes: Sizes, cutter: Cutter) -> Iterator[Item]:
    """In the order that the cache sees them."""
    gap, end = prompt.request.gap, len(prompt.slots)
    if sizes.unrecorded and gap:
        yield Item(Label(UNRECORDED, (), "Not in this file"), sizes.unrecorded, -1, about=gap.value)
    for name, tokens in sizes.opening.items():
        yield Item(
            Label(SYSTEM_TOOLS if name == PREAMBLE else SYSTEM_PROMPT, (), name),
            tokens,
            -1,
            about=_ADDED_BY_API,
        )
    calls: dict[str, Block] = {}
    for position, slot in enumerate(prompt.slots):
        call = calls.get(slot.block.call_id)
        if slot.block.kind.endswith("tool_use"):
            calls[slot.block.call_id], call = slot.block, None
        pieces = cutter.cut(slot, call, prompt.model.tokenizer).pieces
        shares = apportion(sizes.slots[position], [piece.weight for piece in pieces])
        for piece, tokens in zip(pieces, shares, strict=True):
            yield _item(piece, tokens, position, slot, sizes.hidden[position])
    for name, tokens in sizes.closing.items():
        yield Item(Label(MESSAGES, ("Overhead",), name), tokens, end, about=_ADDED_BY_API)
    if sizes.unrecorded and not gap:
        yield Item(Label(UNRECORDED, (), "Server tools"), sizes.unrecorded, end, about=_SERVER_WORK)


def deferred_items(prompt: Prompt, cutter: Cutter, counter: TokenCounter) -> Iterator[Item]:
    """Tools that take no room until loaded: those sent with `defer_loading`, and those only named."""
    generation = prompt.model.tokenizer
    for slot in prompt.deferred:
        tokens, hidden = counter.block(slot.block, generation)
        yield _item(cutter.cut(slot, None, generation).pieces[0], round(tokens), -1, slot, hidden)
    sent = {block.name for block in prompt.request.tools.blocks if block.kind == TOOL}
    texts = (slot for slot in prompt.slots if slot.block.kind == "text")
    named = dict.fromkeys(
        name for slot in texts for name in cutter.cut(slot, None, generation).deferred_names
    )
    for name in named:
        if name not in sent:
            yield Item(
                tool_label(name), 0, -1, hidden=True, about="Only its name is sent until it is searched for."
            )
