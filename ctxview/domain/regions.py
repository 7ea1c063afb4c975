"""The regions of a context window, who can share each, and the user's own rules for naming them."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Annotated, Literal, NamedTuple

import msgspec

from ctxview.domain.blocks import TOOL
from ctxview.domain.prompt import Slot
from ctxview.util.format import excerpt

Scope = Literal["all_sessions", "project", "session", "request"]
SCOPES: tuple[Scope, ...] = ("all_sessions", "project", "session", "request")  # The widest scope is first.
_NotEmpty = Annotated[str, msgspec.Meta(min_length=1)]
_PATH = re.compile(r"(tools|system|messages)(\[(\d+|\*)\](\.content(\[(\d+|\*)\])?)?)?")


class Region(NamedTuple):
    id: str
    title: str
    scope: Scope | None = None


SYSTEM_PROMPT = Region("system_prompt", "System prompt", "all_sessions")
SYSTEM_TOOLS = Region("system_tools", "System tools", "all_sessions")
MCP_TOOLS = Region("mcp_tools", "MCP tools", "all_sessions")
MCP_INSTRUCTIONS = Region("mcp_instructions", "MCP instructions", "all_sessions")
AGENTS = Region("agents", "Agents", "project")
MEMORY = Region("memory", "Memory files", "project")
SKILLS = Region("skills", "Skills", "project")
MESSAGES = Region("messages", "Messages", "session")
UNRECORDED = Region("unrecorded", "Unrecorded")
UNRECORDED_SETUP = UNRECORDED._replace(title="System prompt + tools")
FREE_SPACE = Region("free_space", "Free space")
BUFFER = Region("autocompact_buffer", "Autocompact buffer")

SETUP_REGIONS = (SYSTEM_PROMPT, SYSTEM_TOOLS, MCP_TOOLS, MCP_INSTRUCTIONS, AGENTS, MEMORY, SKILLS)


class Label(NamedTuple):
    """Where a piece of text is listed: its region, the groups inside the region, and its own name."""

    region: Region
    groups: tuple[str, ...]
    name: str
    is_path: bool = False  # The name ends with a path, so it is shortened in the middle.


class Span(NamedTuple):
    start: int
    end: int
    label: Label


def narrowest(scopes: Iterable[Scope | None]) -> Scope:
    return max((scope for scope in scopes if scope), key=SCOPES.index, default="all_sessions")


class RegionRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A rule applies where all of its conditions are true. If rules overlap, a rule with `starts` wins over a
    rule for a whole block, and otherwise the earlier rule wins. Every rule wins over the built-in regions.
    """

    name: _NotEmpty  # The name of a new region, or the [id of a built-in region](context.md).
    # Matches the blocks at or under this path, such as `tools`, `system[1]` or `messages[*].content[0]`.
    path: _NotEmpty | None = None
    tool: _NotEmpty | None = None  # Matches the tool definitions whose name matches this glob.
    results_of: _NotEmpty | None = None  # Matches the results of the tools whose name matches this glob.
    # Matches only part of a block: the text from each occurrence of this string.
    starts: _NotEmpty | None = None
    # The match that begins at `starts` ends after this string, or else at the end of the block.
    ends: _NotEmpty | None = None
    # Who can share a new region. The default is the scope of the region that the text is taken from.
    scope: Scope | None = None

    def __post_init__(self) -> None:
        if not (self.path or self.tool or self.results_of or self.starts):
            raise ValueError("a rule needs one of these fields: path, tool, results_of or starts")
        if self.ends and not self.starts:
            raise ValueError("a rule that has the field ends also needs the field starts")
        if self.path and not _PATH.fullmatch(self.path):
            raise ValueError("path must name blocks, such as tools, system[1] or messages[*].content[0]")
        if self.name in (UNRECORDED.id, FREE_SPACE.id, BUFFER.id):
            raise ValueError(f"a rule cannot put text in the region {self.name}; choose another name")

    def region(self, outer: Region) -> Region:
        """Returns the built-in region of this name, or else a new one whose default scope is `outer`'s."""
        built_in = (r for r in (*SETUP_REGIONS, MESSAGES) if self.name in (r.id, r.title))
        return next(built_in, Region(self.name, self.name, self.scope or outer.scope))

    def applies(self, slot: Slot, answered_tool: str) -> bool:
        return (
            (not self.path or _is_under(slot, self.path))
            and (not self.tool or (slot.block.kind == TOOL and fnmatchcase(slot.block.name, self.tool)))
            and (not self.results_of or (bool(answered_tool) and fnmatchcase(answered_tool, self.results_of)))
        )

    def spans(self, text: str, outer: Region) -> Iterator[Span]:
        """Yields each span from `starts` through `ends`, or to the end of the text."""
        end = 0
        while self.starts and (start := text.find(self.starts, end)) >= 0:
            closing = text.find(self.ends, start + len(self.starts)) if self.ends else -1
            end = closing + len(self.ends or "") if closing >= 0 else len(text)
            yield Span(start, end, Label(self.region(outer), (), excerpt(text[start:end])))


def _is_under(slot: Slot, path: str) -> bool:
    steps = (*slot.steps, 0) if slot.shorthand else slot.steps
    wanted = re.findall(r"[\w*]+", path)
    return len(wanted) <= len(steps) and all(w in ("*", str(s)) for w, s in zip(wanted, steps, strict=False))
