"""The user's own rules for naming regions, from `regions:` in ctxview.yaml."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Annotated

import msgspec

from ctxview.context.regions import (
    BUFFER,
    FREE_SPACE,
    MESSAGES,
    SETUP_REGIONS,
    UNRECORDED,
    Label,
    Region,
    Scope,
    Span,
)
from ctxview.model.blocks import TOOL
from ctxview.model.prompt import Slot
from ctxview.model.words import excerpt

Words = Annotated[str, msgspec.Meta(min_length=1)]
_PATH = re.compile(r"(tools|system|messages)(\[(\d+|\*)\](\.content(\[(\d+|\*)\])?)?)?")


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Every condition that is given must hold. A stretch wins over a whole block, then the earlier rule wins,
    and any rule wins over the built-in regions.
    """

    name: Words
    """The region: a new one, or a [built-in id](regions.md)."""
    path: Words | None = None
    """Blocks at or under this place: `tools`, `system[1]`, `messages[*].content[0]`."""
    tool: Words | None = None
    """Tool definitions whose name fits this glob."""
    results_of: Words | None = None
    """Results of the tools whose name fits this glob."""
    starts: Words | None = None
    ends: Words | None = None
    """Only each stretch from `starts` through `ends`, or to the end of the text."""
    scope: Scope | None = None
    """For a new region. By default, that of the region it is taken from."""

    def __post_init__(self) -> None:
        if not (self.path or self.tool or self.results_of or self.starts):
            raise ValueError("a rule needs one of path, tool, results_of or starts")
        if self.ends and not self.starts:
            raise ValueError("a rule with ends needs starts")
        if self.path and not _PATH.fullmatch(self.path):
            raise ValueError("path must name blocks, like tools, system[1] or messages[*].content[0]")
        if self.name in (UNRECORDED.id, FREE_SPACE.id, BUFFER.id):
            raise ValueError(f"no text can be put in {self.name}")

    def region(self, holder: Region) -> Region:
        """A built-in region if the rule names one; else a new one, by default as shareable as its holder."""
        built_in = (r for r in (*SETUP_REGIONS, MESSAGES) if self.name in (r.id, r.title))
        return next(built_in, Region(self.name, self.name, self.scope or holder.scope))

    def applies(self, slot: Slot, answered_tool: str) -> bool:
        return (
            (not self.path or _is_under(slot, self.path))
            and (not self.tool or (slot.block.kind == TOOL and fnmatchcase(slot.block.name, self.tool)))
            and (not self.results_of or (bool(answered_tool) and fnmatchcase(answered_tool, self.results_of)))
        )

    def spans(self, text: str, holder: Region) -> Iterator[Span]:
        """Each stretch from `starts` through `ends`, or to the end of the text."""
        end = 0
        while self.starts and (start := text.find(self.starts, end)) >= 0:
            closing = text.find(self.ends, start + len(self.starts)) if self.ends else -1
            end = closing + len(self.ends or "") if closing >= 0 else len(text)
            yield Span(start, end, Label(self.region(holder), (), excerpt(text[start:end])))


def _is_under(slot: Slot, path: str) -> bool:
    steps = (*slot.steps, 0) if slot.shorthand else slot.steps
    wanted = re.findall(r"[\w*]+", path)
    return len(wanted) <= len(steps) and all(w in ("*", str(s)) for w, s in zip(wanted, steps, strict=False))
