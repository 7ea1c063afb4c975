"""Splits a block into pieces, each of which belongs to one region."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ctxview.claude.api.media import image_size
from ctxview.claude.claude_code.markers import (
    LISTING_TOOLS,
    REMINDER_TAG,
    REMINDERS,
    REMINDERS_GROUP,
    SKILL_LAUNCHED,
    SUMMARY_GROUP,
    deferred_names,
    group_of,
    listing_spans,
    server_of,
    skill_in,
)
from ctxview.domain.blocks import OPTIONS, THINKING, TOOL, Block, Field, arguments_of, fields_of
from ctxview.domain.models import Generation
from ctxview.domain.prompt import Slot
from ctxview.domain.regions import (
    MCP_TOOLS,
    MESSAGES,
    SKILLS,
    SYSTEM_PROMPT,
    SYSTEM_TOOLS,
    Label,
    RegionRule,
    Span,
)
from ctxview.engine.tokens.counter import TokenCounter
from ctxview.util.format import excerpt, shorten_middle
from ctxview.util.json import Steps, byte_length

_BOILERPLATE = MESSAGES._replace(scope="all_sessions")  # Tags around a listing do not narrow its scope.
LOADED_SKILLS = "Loaded skills"
SUMMARY_LABEL = Label(MESSAGES, (SUMMARY_GROUP,), "The summary of the earlier conversation")
_PATH = re.compile(r"(?:[~.]{0,2}/|[A-Za-z]:\\).*|\S*[/\\]\S*")
_NAME_LENGTH = 60
_REMINDER_BYTES = REMINDER_TAG.encode()
_MEDIA = ("image", "pdf")


class TextRange(NamedTuple):
    steps: Steps  # The field, within its block.
    start: int
    end: int


class RegionPiece(NamedTuple):
    label: Label
    ranges: list[TextRange]
    bytes: int
    weight: float  # The piece's share of the block's tokens.


class BlockSplit(NamedTuple):
    pieces: list[RegionPiece]
    deferred_names: list[str]


def tool_label(name: str, toolset: bool = False) -> Label:
    if toolset:
        return Label(MCP_TOOLS, (name,), f"{name} (toolset)")
    if server := server_of(name):
        return Label(MCP_TOOLS, (server,), name)
    return Label(SYSTEM_TOOLS, (), name)


def _text_group(role: str) -> str:
    return f"{role.title()} text"


def as_summary(pieces: list[RegionPiece]) -> list[RegionPiece]:
    """Labels the first block of a compacted history. Its text may not say that it is the summary."""
    is_user_text = pieces[0].label.groups == (_text_group("user"),)
    return [pieces[0]._replace(label=SUMMARY_LABEL), *pieces[1:]] if is_user_text else pieces


class ToolCalls:
    """Links blocks to the tool calls that caused them. Pass it the blocks in order."""

    def __init__(self) -> None:
        self._calls: dict[str, Block] = {}
        self._skill: Block | None = None  # The call of a skill whose text is still to come.

    def behind(self, slot: Slot) -> Block | None:
        """Returns the call that a tool result answers, or that loaded this text as a skill."""
        block = slot.block
        if block.kind.endswith("tool_use"):
            self._calls[block.call_id] = block
            return None
        call = self._calls.get(block.call_id)
        if call and call.name == "Skill" and SKILL_LAUNCHED.encode() in block.json[:200]:
            self._skill = call
        elif self._skill and block.kind == "text" and not block.data["text"].startswith("<"):
            call, self._skill = self._skill if slot.role == "user" else None, None
        return call


class RegionSplitter:
    def __init__(self, rules: Sequence[RegionRule], counter: TokenCounter) -> None:
        self._rules = rules
        self._counter = counter
        self._cuts: dict[tuple[object, ...], BlockSplit] = {}

    def cut(self, slot: Slot, call: Block | None, generation: Generation) -> BlockSplit:
        """Splits a block. `call` is the tool call that a tool result answers, or that loaded a skill."""
        rules = tuple(rule for rule in self._rules if rule.applies(slot, call.name if call else ""))
        key = (slot.block, slot.tier, slot.role, call, rules, generation)
        if key not in self._cuts:
            self._cuts[key] = self._cut(slot, call, rules, generation)
        return self._cuts[key]

    def cut_uncached(self, slot: Slot, call: Block | None, generation: Generation) -> BlockSplit:
        """Is like `cut`, but faster for a plain text, whose result it does not keep."""
        block = slot.block
        is_plain = block.kind == "text" and slot.role != "system" and _REMINDER_BYTES not in block.json
        if self._rules or not is_plain or not (fields := fields_of(block)):
            return self.cut(slot, call, generation)
        steps, text, _ = fields[0]
        whole = RegionPiece(
            _label(slot, fields, call), [TextRange(steps, 0, len(text))], byte_length(text), 1
        )
        return BlockSplit([whole], [])

    def label_of_whole(self, slot: Slot, call: Block | None) -> Label | None:
        """Returns the label of a block that is surely one piece, or None. It is much faster than `cut`."""
        block = slot.block
        if self._rules or slot.role == "system":
            return None
        if block.kind == "tool_result":
            has_pieces = b'"base64"' in block.json or _REMINDER_BYTES in block.json
            return None if has_pieces else _label(slot, (), call)
        if block.kind == "tool_use":
            return _label(slot, (), call)
        is_prose = slot.role == "assistant" and block.kind in ("text", "thinking")
        return _label(slot, fields_of(block), call) if is_prose else None

    def _cut(
        self, slot: Slot, call: Block | None, rules: Sequence[RegionRule], generation: Generation
    ) -> BlockSplit:
        fields = fields_of(slot.block)
        default_label = _label(slot, fields, call)
        whole = next((rule for rule in rules if not rule.starts), None)
        if whole:
            default_label = default_label._replace(region=whole.region(default_label.region), groups=())
        parts: dict[Label, list[tuple[TextRange, Field]]] = {}
        names = []
        for field in fields:
            spans: list[Span] = []
            if field.medium == "text":
                spans += [span for rule in rules for span in rule.spans(field.text, default_label.region)]
            if not whole:
                spans += _built_in_spans(slot, field)
            names += [name for _, text in _injected(slot, field) for name in deferred_names(text)]
            for start, end, label in _covering(spans, len(field.text), default_label):
                part = field._replace(text=field.text[start:end])
                parts.setdefault(label, []).append((TextRange(field.steps, start, end), part))
        pieces = [
            RegionPiece(
                label,
                [text_range for text_range, _ in found],
                sum(byte_length(part.text) for _, part in found if part.medium != "hidden"),
                sum(self._counter.field(part, generation) for _, part in found) if len(parts) > 1 else 1,
            )
            for label, found in parts.items()
        ]
        return BlockSplit(pieces or [RegionPiece(default_label, [], 0, 1)], names)


def _covering(spans: Iterable[Span], length: int, default_label: Label) -> list[Span]:
    """Returns spans that cover the text without gaps. Where two overlap, the one given first wins."""
    tiles = [Span(0, length, default_label)]
    for span in reversed(list(spans)):
        before = [tile._replace(end=min(tile.end, span.start)) for tile in tiles if tile.start < span.start]
        after = [tile._replace(start=max(tile.start, span.end)) for tile in tiles if tile.end > span.end]
        tiles = [*before, span, *after]
    return tiles


def _injected(slot: Slot, field: Field) -> Iterator[tuple[int, str]]:
    """Yields the offset and text of what the client added. Tags that a user or tool quotes are ignored."""
    if slot.role == "system" or (slot.block.kind == TOOL and slot.block.name in LISTING_TOOLS):
        yield 0, field.text
    elif slot.role == "user" and slot.block.kind == "text" and field.text.lstrip().startswith(REMINDER_TAG):
        yield from ((found.start(), found[0]) for found in REMINDERS.finditer(field.text))


def _built_in_spans(slot: Slot, field: Field) -> Iterator[Span]:
    if field.medium in _MEDIA and slot.block.kind not in ("image", "document"):
        yield Span(0, len(field.text), _media_label(field))
    for offset, text in _injected(slot, field):
        listed = [Span(offset + start, offset + end, label) for start, end, label in listing_spans(text)]
        yield from listed
        if listed and slot.role == "user":
            name = f"Around the listing: {listed[0].label.region.title}"
            yield Span(offset, offset + len(text), Label(_BOILERPLATE, (REMINDERS_GROUP,), name))
    if slot.role == "user" and field.medium == "text":
        for found in REMINDERS.finditer(field.text, max(field.text.find(REMINDER_TAG), 0)):
            text = found[0].removeprefix(REMINDER_TAG)
            label = Label(MESSAGES, (group_of(text) or REMINDERS_GROUP,), excerpt(text))
            yield Span(found.start(), found.end(), label)


def _media_label(field: Field) -> Label:
    if field.medium == "pdf":
        return Label(MESSAGES, ("Documents",), "PDF")
    size = image_size(field.text)
    return Label(MESSAGES, ("Images",), "{}×{} image".format(*size) if size else "unreadable image")


def _first_argument(call: Block) -> str:
    return next((value for value in arguments_of(call).values() if isinstance(value, str)), "")


def _call_label(groups: tuple[str, ...], call: Block) -> Label:
    return Label(MESSAGES, groups, *_call_name(call))


@lru_cache(maxsize=64)  # The call's result needs the same name.
def _call_name(call: Block) -> tuple[str, bool]:
    """Returns the name, and whether it ends with a path."""
    argument = _first_argument(call)
    is_path = bool(_PATH.fullmatch(argument))
    return (shorten_middle if is_path else excerpt)(f"{call.name} {argument}", _NAME_LENGTH), is_path


def _claude_code_label(text: str, skill_call: Block | None) -> Label | None:
    """Returns the label of a user text that Claude Code wrote, or None if the user wrote it."""
    if skill := (skill_call and _first_argument(skill_call)) or skill_in(text):
        return Label(SKILLS, (LOADED_SKILLS,), excerpt(skill))
    if (group := group_of(text)) == SUMMARY_GROUP:
        return SUMMARY_LABEL
    return Label(MESSAGES, (group,), excerpt(text)) if group else None


def _label(slot: Slot, fields: Sequence[Field], call: Block | None) -> Label:
    block = slot.block
    if block.kind == TOOL:
        return tool_label(block.name or "unnamed tool", toolset=block.data.get("type") == "mcp_toolset")
    if block.kind.endswith("tool_use"):
        return _call_label(("Tool calls",), block)
    if block.kind.endswith("tool_result"):
        groups = ("Tool results", call.name if call else "unknown tool")
        return _call_label(groups, call) if call else Label(MESSAGES, groups, block.call_id)
    if fields and fields[-1].medium in _MEDIA:
        return _media_label(fields[-1])
    name = (excerpt(fields[0].text) if fields else "") or f"({block.kind})"
    if slot.tier == "system":
        return Label(SYSTEM_PROMPT, (), name)
    is_user_text = slot.role == "user" and block.kind == "text" and fields
    if is_user_text and (label := _claude_code_label(fields[0].text, call)):
        return label
    if block.kind in THINKING:
        group = "Thinking"
    elif slot.role == "system" or block.kind == OPTIONS:
        group = REMINDERS_GROUP
    else:
        kinds = {"text": _text_group(slot.role), "image": "Images", "document": "Documents"}
        group = kinds.get(block.kind, "Other")
    return Label(MESSAGES, (group,), name)
