"""Lists the items of one request, and adds them up by region."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ctxview.claude.api.framing import PREAMBLE
from ctxview.claude.api.window import Window
from ctxview.domain.blocks import TOOL, fields_of
from ctxview.domain.location import Location
from ctxview.domain.prompt import Prompt, Slot
from ctxview.domain.regions import (
    BUFFER,
    FREE_SPACE,
    MESSAGES,
    SETUP_REGIONS,
    SYSTEM_PROMPT,
    SYSTEM_TOOLS,
    UNRECORDED,
    UNRECORDED_SETUP,
    Label,
    Region,
    narrowest,
)
from ctxview.domain.request import MissingPart
from ctxview.engine.context.splitter import (
    RegionPiece,
    RegionSplitter,
    TextRange,
    ToolCalls,
    as_summary,
    tool_label,
)
from ctxview.engine.tokens.counter import TokenCounter
from ctxview.engine.tokens.sizes import Sizes, apportion
from ctxview.util.json import Steps

SERVER_WORK = "The usage also covers the work of server tools, which is not part of the request."
ADDED_BY_API = "The API adds this to the prompt. It is billed, but it is not in the request."
SETUP_NOT_RECORDED = (
    "A transcript does not record the system prompt or the tools, and older versions leave out CLAUDE.md. "
    "This is the size of the conversation's first request, without its recorded messages. If the file starts "
    "in the middle of a conversation, that includes the earlier messages."
)
ADDED_BY_CLIENT = (
    "Some turns grew by more than their recorded blocks explain. Claude Code adds reminders, files and "
    "tools that the transcript does not record."
)
_NAME_ONLY = "Only this tool's name is sent until the model searches for the tool."
_QUOTED = 19  # Characters: enough for a date and a time.


@dataclass(frozen=True, eq=False)
class Item:
    label: Label
    tokens: int
    position: int  # The index of the slot. Items that the API adds are at -1, or after the last slot.
    slot: Slot | None = None
    ranges: tuple[TextRange, ...] = ()
    bytes: int = 0
    hidden: bool = False  # True if the item's full size cannot be seen in the request.
    about: str = ""  # A description, for an item that has no text.

    @property
    def location(self) -> Location | None:
        fields = {stretch.steps for stretch in self.ranges}
        return self.slot.location(fields.pop() if len(fields) == 1 else ()) if self.slot else None

    def has_same_place(self, other: "Item") -> bool:
        return (self.position, self.ranges) == (other.position, other.ranges)

    def holds(self, steps: Steps, index: int) -> bool:
        return any(part.steps == steps and part.start <= index < part.end for part in self.ranges)

    def matches(self, query: str) -> bool:
        return any(
            query.lower() in text.lower() for text in (self.label.name, *self.label.groups, self.text())
        )

    def text(self) -> str:
        return text_in(self.slot, self.ranges, self.hidden) if self.slot else self.about


def text_in(slot: Slot, ranges: Sequence[TextRange], has_unknown_size: bool = False) -> str:
    """Returns the text in these ranges of a block. Without ranges, it returns all the text."""
    fields = {field.steps: field for field in fields_of(slot.block)}
    size, texts = "size unknown" if has_unknown_size else "size from usage", []
    for steps, start, end in ranges or [TextRange(at, 0, len(each.text)) for at, each in fields.items()]:
        _, text, medium = fields[steps]
        placeholder = f"({size}: {text})" if medium == "hidden" else f"({len(text):,} bytes of base64)"
        texts.append(text[start:end] if medium == "text" else placeholder)
    return "\n".join(texts) or slot.block.json.decode()


def _item(piece: RegionPiece, tokens: int, position: int, slot: Slot, hidden: bool) -> Item:
    return Item(piece.label, tokens, position, slot, tuple(piece.ranges), piece.bytes, hidden)


def list_items(
    prompt: Prompt, sizes: Sizes, splitter: RegionSplitter, is_compacted: bool = False
) -> Iterator[Item]:
    """Yields the items in the order that the cache sees them. A compacted history starts with its summary."""
    missing, end = prompt.request.missing, len(prompt.slots)
    if sizes.unrecorded and missing is MissingPart.SETUP:
        yield Item(
            Label(UNRECORDED_SETUP, (), "Not in this file"), sizes.unrecorded, -1, about=SETUP_NOT_RECORDED
        )
    elif sizes.unrecorded and missing:
        yield Item(Label(UNRECORDED, (), "Not in this file"), sizes.unrecorded, -1, about=missing.value)
    for name, tokens in sizes.opening.items():
        region = SYSTEM_TOOLS if name == PREAMBLE else SYSTEM_PROMPT
        yield Item(Label(region, (), name), tokens, -1, about=ADDED_BY_API)
    calls = ToolCalls()
    for position, slot in enumerate(prompt.slots):
        pieces = splitter.cut(slot, calls.behind(slot), prompt.model.tokenizer).pieces
        if is_compacted and not position:
            pieces = as_summary(pieces)
        shares = apportion(sizes.slots[position], [piece.weight for piece in pieces])
        for piece, tokens in zip(pieces, shares, strict=True):
            yield _item(piece, tokens, position, slot, sizes.hidden[position])
    if sizes.unseen:
        yield Item(
            Label(MESSAGES, ("Not recorded",), "Added by Claude Code"),
            sizes.unseen,
            end,
            about=ADDED_BY_CLIENT,
        )
    for name, tokens in sizes.closing.items():
        yield Item(Label(MESSAGES, ("Overhead",), name), tokens, end, about=ADDED_BY_API)
    if sizes.unrecorded and not missing:
        yield Item(Label(UNRECORDED, (), "Server tools"), sizes.unrecorded, end, about=SERVER_WORK)


def deferred_items(prompt: Prompt, splitter: RegionSplitter, counter: TokenCounter) -> Iterator[Item]:
    """Yields the tools that use no space until loaded: those with `defer_loading`, and those only named."""
    generation = prompt.model.tokenizer
    for slot in prompt.deferred:
        tokens, hidden = counter.block(slot.block, generation)
        yield _item(splitter.cut(slot, None, generation).pieces[0], round(tokens), -1, slot, hidden)
    sent = {block.name for block in prompt.request.tools.blocks if block.kind == TOOL}
    texts = (slot for slot in prompt.slots if slot.block.kind == "text")
    named = dict.fromkeys(
        name for slot in texts for name in splitter.cut(slot, None, generation).deferred_names
    )
    for name in named:
        if name not in sent:
            yield Item(tool_label(name), 0, -1, hidden=True, about=_NAME_ONLY)


class RegionRow(NamedTuple):
    region: Region
    tokens: int
    items: list[Item]  # Largest first.


def region_rows(items: Iterable[Item]) -> list[RegionRow]:
    """Returns the regions in the order of `/context`. User-defined regions come before the messages."""
    order = (UNRECORDED, *SETUP_REGIONS)
    by_region: dict[str, list[Item]] = {region.id: [] for region in order}
    for item in items:
        by_region.setdefault(item.label.region.id, []).append(item)
    by_region[MESSAGES.id] = by_region.pop(MESSAGES.id, [])
    rows = []
    for found in filter(None, by_region.values()):
        region = found[0].label.region
        if region.scope:  # A rule can gather text from places that differ in scope.
            region = region._replace(scope=narrowest(item.label.region.scope for item in found))
        largest_first = sorted(found, key=lambda item: -item.tokens)
        rows.append(RegionRow(region, sum(item.tokens for item in found), largest_first))
    return rows


@dataclass(frozen=True)
class Breakdown:
    items: list[Item]  # In the order that the cache sees them.
    deferred: list[Item]
    window: Window

    @cached_property
    def used(self) -> int:
        return sum(item.tokens for item in self.items)

    @cached_property
    def rows(self) -> list[RegionRow]:
        """Returns rows that add up to the window size, or to more if the request reaches into the buffer."""
        free = max(self.window.size - self.used - self.window.buffer, 0)
        return [
            *region_rows(self.items),
            RegionRow(FREE_SPACE, free, []),
            RegionRow(BUFFER, self.window.buffer, []),
        ]

    def find(self, location: Location) -> tuple[Item, str] | None:
        """Returns the item at a path, or the largest item inside that path, and the text at the offset."""
        offset, slots = location.offset, {item.slot: item.position for item in self.items if item.slot}
        for slot, position in slots.items():
            fields = (
                fields_of(slot.block) if offset is not None and slot.location().contains(location) else ()
            )
            for field in (each for each in fields if slot.location(each.steps, offset) == location):
                index = len(field.text.encode()[:offset].decode(errors="ignore"))
                if item := self.item_at(position, field.steps, index):
                    return item, field.text[index : index + _QUOTED].partition("\n")[0]
        placed = ((item, item.slot.location()) for item in (*self.items, *self.deferred) if item.slot)
        inside = (item for item, place in placed if location.contains(place) or place.contains(location))
        largest = max(inside, key=lambda item: item.tokens, default=None)
        return (largest, "") if largest else None

    def item_at(self, position: int, steps: Steps = (), index: int = 0) -> Item | None:
        """Returns the item that contains a character of a field, or else the largest item of that slot."""
        items = [item for item in self.items if item.position == position and item.slot]
        return max(items, key=lambda item: (item.holds(steps, index), item.tokens), default=None)
