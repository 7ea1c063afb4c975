"""An item is one piece of content that has a cost. This module names items, and says what they belong to."""

import re
from collections import defaultdict
from enum import StrEnum, auto
from functools import lru_cache

from msgspec import Struct

from ctxview.claude.claude_code.markers import (
    COMMANDS_GROUP,
    INTRODUCTION,
    SUMMARY_GROUP,
    attached_file,
    command_in,
    server_of,
)
from ctxview.domain.blocks import THINKING, TOOL, Block
from ctxview.domain.prompt import Slot
from ctxview.domain.regions import AGENTS, MCP_INSTRUCTIONS, MEMORY, SKILLS, Label
from ctxview.engine.context.breakdown import text_in
from ctxview.engine.context.splitter import LOADED_SKILLS, BlockSplit, RegionPiece, TextRange
from ctxview.util.format import counted

_FILE_ARGUMENTS = ("file_path", "notebook_path", "filepath", "filename", "file", "path")
_FOLDER_TOOLS = ("Grep", "Glob", "LS")  # Their `path` is the folder to search.
_CLIENT_GROUPS = ("Reminders", "Hook output", "Task notifications")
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
    name: str
    kind: ItemKind
    request: int  # The index of the call in which the item first appears.
    tokens: float = 0  # Its size in that call.
    slot: Slot | None = None
    ranges: tuple[TextRange, ...] = ()
    about: str = ""  # A description, for an item that has no text.
    tool: str = ""
    file: str = ""
    server: str = ""
    skill: str = ""
    is_listing: bool = False  # It only offers a tool or a skill to the model.

    def text(self) -> str:
        return text_in(self.slot, self.ranges) if self.slot else self.about


Shares = list[tuple[CostItem, float]]  # The items of one block, each with its share of the block's tokens.


def items_in(split: BlockSplit, slot: Slot, call: Block | None, request: int) -> Shares:
    """`call` is the tool call that the block answers."""
    pieces, whole = split.pieces, sum(piece.weight for piece in split.pieces)
    shares = [
        (_item(piece, slot, call, request), piece.weight / whole if whole else 1 / len(pieces))
        for piece in pieces
    ]
    return _with_tool_names(shares, split, request) if split.deferred_names else shares


def _with_tool_names(shares: Shares, split: BlockSplit, request: int) -> Shares:
    """Takes each MCP server's part out of the list of deferred tools, and makes it an item."""
    names: dict[str, list[str]] = defaultdict(list)
    for name in filter(server_of, split.deferred_names):
        names[server_of(name)].append(name)
    at = next((n for n, (item, _) in enumerate(shares) if split.deferred_names[0] in item.text()), None)
    if at is None:
        return shares
    (listing, share), servers = shares[at], Shares()
    for server, tools in names.items():
        text = "\n".join(tools)
        name = f"{server} (the names of {counted(len(tools), 'deferred tool')})"
        item = CostItem(name, ItemKind.SETUP, request, about=text, server=server, is_listing=True)
        servers.append((item, share * len(text) / max(len(listing.text()), len(text))))
    rest = max(share - sum(each for _, each in servers), 0)
    return [*shares[:at], (listing, rest), *servers, *shares[at + 1 :]]


def _item(piece: RegionPiece, slot: Slot, call: Block | None, request: int) -> CostItem:
    label, block = piece.label, slot.block
    item = CostItem(label.name, _kind(label, slot), request, 0, slot, tuple(piece.ranges))
    is_entry = label.name != INTRODUCTION
    if label.region.id == SKILLS.id:
        # After a compaction, the skills in use are sent again as a list with their whole text.
        item.is_listing = LOADED_SKILLS not in label.groups and b"### Skill: " not in block.json
        item.skill = label.name if is_entry else ""
        item.name = f"{label.name} (in the list of skills)" if item.is_listing else label.name
    elif label.region.id == MCP_INSTRUCTIONS.id:
        item.server, item.is_listing = _NOT_IN_TOOL_NAMES.sub("_", label.name) if is_entry else "", True
        item.name = f"{label.name} (MCP instructions)"
    elif label.region.id == AGENTS.id:
        item.name = f"{label.name} (in the list of agents)"
    elif item.kind is ItemKind.MEMORY:
        item.file = label.name if is_entry else ""
    elif item.kind is ItemKind.THINKING and not piece.bytes:
        item.name = "Hidden thinking"
    elif label.groups == (COMMANDS_GROUP,) and item.text().startswith("<command-message>"):
        item.skill = command_in(item.text()).removeprefix(
            "/"
        )  # Only a command with a prompt starts this way.
    elif block.kind == TOOL:
        item.tool, item.is_listing = block.name, True
        item.server = label.groups[0] if label.groups else ""
        item.name = f"{label.name} (tool definition)"
    elif used := {ItemKind.TOOL_CALL: block, ItemKind.TOOL_RESULT: call}.get(item.kind):
        item.tool, (item.file, item.server, item.skill) = used.name, _subjects(used)
        item.name = f"{used.name} {item.file}" if item.file else item.name
    elif item.kind is ItemKind.OTHER and block.kind == "text" and (file := attached_file(item.text())):
        item.kind, item.tool, item.file, item.name = ItemKind.TOOL_RESULT, "Read", file, f"Attached {file}"
    if not is_entry:
        item.name = f"{label.region.title}: introduction"
    return item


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


@lru_cache(maxsize=64)  # A call's result soon asks again.
def _subjects(call: Block) -> tuple[str, str, str]:
    """Returns the file, the MCP server and the skill that a tool call names."""
    data = call.data
    arguments = data["input"] if isinstance(data.get("input"), dict) else {}
    names = () if call.name in _FOLDER_TOOLS else _FILE_ARGUMENTS
    file = next((value for name in names if isinstance(value := arguments.get(name), str)), "")
    skill = arguments.get("skill") if call.name == "Skill" else ""
    return file, str(data.get("server_name") or server_of(call.name)), str(skill or "")
