"""An item is one piece of content that has a cost. This module names items, and says what they belong to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum, auto
from functools import lru_cache

from msgspec import Struct

from ctxview.claude.claude_code.markers import (
    COMMANDS_GROUP,
    HOOKS_GROUP,
    INTRODUCTION,
    NOTIFICATIONS_GROUP,
    REMINDERS_GROUP,
    SUMMARY_GROUP,
    attached_file,
    command_in,
    server_of,
)
from ctxview.claude.claude_code.settings import SHELL_OUTPUT_LIMITS, SHELL_TOOLS
from ctxview.domain.blocks import THINKING, TOOL, Block, arguments_of, fields_of
from ctxview.domain.location import Location
from ctxview.domain.prompt import Prompt, Slot
from ctxview.domain.regions import AGENTS, MCP_INSTRUCTIONS, MEMORY, SKILLS, Label
from ctxview.engine.context.breakdown import text_in
from ctxview.engine.context.splitter import LOADED_SKILLS, BlockSplit, TextRange
from ctxview.util.format import counted
from ctxview.util.json import Steps, byte_length

_FILE_ARGUMENTS = ("file_path", "notebook_path", "filepath", "filename", "file", "path")
_FOLDER_TOOLS = ("Grep", "Glob", "LS")  # Their `path` is the folder to search.
_CLIENT_GROUPS = (REMINDERS_GROUP, HOOKS_GROUP, NOTIFICATIONS_GROUP)
_LISTINGS = (MEMORY.id, AGENTS.id, MCP_INSTRUCTIONS.id, SKILLS.id)
_NOT_IN_TOOL_NAMES = re.compile(r"[^\w-]")


class ItemKind(StrEnum):
    """The order is that of the chart, from the bottom up."""

    SETUP = auto()
    MEMORY = auto()
    SUMMARY = auto()
    SKILL = auto()
    TOOL_RESULT = auto()
    TOOL_CALL = auto()
    THINKING = auto()
    ASSISTANT = auto()
    USER = auto()
    OTHER = auto()
    MISS = auto()


class CostItem(Struct, eq=False, gc=False):
    """It holds none of its text, so that it is quick to pass between processes."""

    name: str
    kind: ItemKind
    request: int  # The index of the call in which the item first appears.
    tokens: float = 0  # Its size in that call.
    steps: Steps = ()  # The place of its block in that call. It is empty if the item is not in a block.
    path: str = ""  # The same place, as the request was sent.
    ranges: tuple[TextRange, ...] = ()
    about: str = ""  # A description, for an item that has no text.
    tool: str = ""
    file: str = ""
    server: str = ""
    skill: str = ""
    is_listing: bool = False  # It only offers a tool or a skill to the model.
    is_reread: bool = False  # It repeats a file that the request already contains.
    length: int = 0  # Set for the long output of a shell command, in characters.
    is_error: bool = False  # That command failed.

    def slot_in(self, prompt: Prompt) -> Slot | None:
        """Finds the item's block in the prompt of its first call."""
        return next((slot for slot in (*prompt.slots, *prompt.dropped) if slot.steps == self.steps), None)

    def location_in(self, slot: Slot) -> Location:
        """Returns the byte at which the item starts, as a block can hold several items."""
        if not self.ranges:
            return slot.location()
        steps, start, _ = self.ranges[0]
        text = next(field.text for field in fields_of(slot.block) if field.steps == steps)
        return slot.location(steps, byte_length(text[:start]))

    def text_in(self, slot: Slot | None) -> str:
        return text_in(slot, self.ranges) if slot else self.about


Shares = list[tuple[CostItem, float]]  # The items of one block, each with its share of the block's tokens.


def items_in(split: BlockSplit, slot: Slot, call: Block | None, request: int) -> Shares:
    pieces, whole = split.pieces, sum(piece.weight for piece in split.pieces)
    shares = [
        (
            item_for(piece.label, slot, call, request, piece.ranges),
            piece.weight / whole if whole else 1 / len(pieces),
        )
        for piece in pieces
    ]
    return _with_tool_names(shares, split, slot, request) if split.deferred_names else shares


def _with_tool_names(shares: Shares, split: BlockSplit, slot: Slot, request: int) -> Shares:
    """Takes each MCP server's part out of the list of deferred tools, and makes it an item."""
    names: dict[str, list[str]] = defaultdict(list)
    for name in filter(server_of, split.deferred_names):
        names[server_of(name)].append(name)
    texts = [item.text_in(slot) for item, _ in shares]
    at = max(range(len(texts)), key=lambda n: sum(name in texts[n] for name in split.deferred_names))
    (listing, share), servers = shares[at], Shares()
    for server, tools in names.items():
        text = "\n".join(tools)
        name = f"{server} (the names of {counted(len(tools), 'deferred tool')})"
        item = CostItem(name, ItemKind.SETUP, request, about=text, server=server, is_listing=True)
        servers.append((item, share * len(text) / max(len(texts[at]), len(text))))
    rest = max(share - sum(each for _, each in servers), 0)
    return [*shares[:at], (listing, rest), *servers, *shares[at + 1 :]]


def item_for(
    label: Label, slot: Slot, call: Block | None, request: int, ranges: Sequence[TextRange] = ()
) -> CostItem:
    """`call` is the tool call that the block answers. Without `ranges`, the item is the whole block."""
    block, kind = slot.block, _kind(label, slot)
    item = CostItem(label.name, kind, request, 0, slot.steps, str(slot.location()), tuple(ranges))
    if used := block if kind is ItemKind.TOOL_CALL else call if kind is ItemKind.TOOL_RESULT else None:
        item.tool, (item.file, item.server, item.skill) = used.name, _subjects(used)
        item.name = f"{used.name} {item.file}" if item.file else item.name
        if used is call and used.name in SHELL_TOOLS and len(block.json) > min(SHELL_OUTPUT_LIMITS):
            item.length, item.is_error = len(item.text_in(slot)), b'"is_error":true' in block.json
    elif kind is ItemKind.THINKING and fields_of(block)[0].medium == "hidden":
        item.name = "Hidden thinking"
    elif block.kind == TOOL and label.region.id not in _LISTINGS:
        item.tool, item.server = block.name, label.groups[0] if label.groups else ""
        item.name, item.is_listing = f"{label.name} (tool definition)", True
    elif label.region.id in _LISTINGS:
        _describe_entry(item, label, block)
    elif label.groups == (COMMANDS_GROUP,) and (text := item.text_in(slot)).startswith("<command-message>"):
        item.skill = command_in(text).removeprefix("/")  # Only a command with a prompt starts this way.
    elif kind is ItemKind.OTHER and block.kind == "text" and (file := attached_file(item.text_in(slot))):
        item.kind, item.tool, item.file, item.name = ItemKind.TOOL_RESULT, "Read", file, f"Attached {file}"
    return item


def _describe_entry(item: CostItem, label: Label, block: Block) -> None:
    region, name = label.region.id, label.name
    if name == INTRODUCTION:
        item.name = f"{label.region.title}: introduction"
    elif region == MEMORY.id:
        item.file = name
    elif region == AGENTS.id:
        item.name = f"{name} (in the list of agents)"
    elif region == MCP_INSTRUCTIONS.id:
        item.name, item.is_listing = f"{name} (MCP instructions)", True
        item.server = _NOT_IN_TOOL_NAMES.sub("_", name)
    else:
        # After a compaction, the skills in use are sent again as a list with their whole text.
        item.is_listing = LOADED_SKILLS not in label.groups and b"### Skill: " not in block.json
        item.skill, item.name = name, f"{name} (in the list of skills)" if item.is_listing else name


def _kind(label: Label, slot: Slot) -> ItemKind:
    region, kind, group = label.region.id, slot.block.kind, label.groups[0] if label.groups else ""
    if region in (MEMORY.id, SKILLS.id):
        return ItemKind.MEMORY if region == MEMORY.id else ItemKind.SKILL
    if slot.tier != "messages" or kind == TOOL or region in (AGENTS.id, MCP_INSTRUCTIONS.id):
        return ItemKind.SETUP
    if group == SUMMARY_GROUP or kind == "compaction":
        return ItemKind.SUMMARY
    if group in _CLIENT_GROUPS:
        return ItemKind.OTHER
    if kind in THINKING:
        return ItemKind.THINKING
    if kind.endswith(("tool_use", "tool_result")):
        return ItemKind.TOOL_CALL if kind.endswith("tool_use") else ItemKind.TOOL_RESULT
    return {"user": ItemKind.USER, "assistant": ItemKind.ASSISTANT}.get(slot.role, ItemKind.OTHER)


@lru_cache(maxsize=64)  # The call's result needs the same values.
def _subjects(call: Block) -> tuple[str, str, str]:
    """Returns the file, the MCP server and the skill that a tool call names."""
    arguments, names = arguments_of(call), () if call.name in _FOLDER_TOOLS else _FILE_ARGUMENTS
    file = next((value for name in names if isinstance(value := arguments.get(name), str)), "")
    server = call.data.get("server_name") if call.kind == "mcp_tool_use" else server_of(call.name)
    skill = arguments.get("skill") if call.name == "Skill" else ""
    return file, str(server or ""), str(skill or "")
