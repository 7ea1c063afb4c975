"""Signs that a request steps aside from a conversation, or starts it again from a summary."""

from __future__ import annotations

import re
from functools import lru_cache

from ctxview.cache.setups import systems_alike
from ctxview.model.blocks import Block
from ctxview.model.request import Group, Request, last_from

_TALK = r"(?:conversation|session|chat|history|context|messages|discussion)"
_EARLIER = r"(?:previous|prior|earlier|preceding)"
_SUMMARY = re.compile(
    rf"<(?:\w+[_-])?summary>|^\W*summary\W*[:\n]|summary of (?:\w+ ){{0,2}}(?:{_EARLIER} |\w+ so far)"
    rf"|{_TALK} (?:summary|was (?:compacted|summari[sz]ed))|continued from a previous {_TALK}"
    rf"|(?:^\W*|is a )summary of (?:\w+ ){{0,2}}{_TALK}",
    re.IGNORECASE,
)
SUMMARY_STEM = "summar"
_OPENING = 400  # Characters: a summary says what it is at the start.


def summary_phrase(text: str) -> re.Match[str] | None:
    return _SUMMARY.search(text, 0, _OPENING)


def is_summary(block: Block) -> bool:
    return bool(summary_phrase(block.data["text"])) if block.kind == "text" else block.kind == "compaction"


def opens_with_summary(request: Request) -> bool:
    return request.history is not None and _holds_summary(request.history.first)


@lru_cache(maxsize=256)
def _holds_summary(message: Group) -> bool:
    return any(map(is_summary, message.blocks))


def instruction_in(request: Request) -> Block | None:
    """The last thing that the user says, if it is text rather than a tool's result."""
    said = last_from("user", request.history)
    last = said.blocks[-1:] if said else ()
    return next((block for block in last if block.kind == "text"), None)


def ends_with_instruction(request: Request) -> bool:
    return instruction_in(request) is not None


def asks_for_summary(request: Request) -> bool:
    instruction = instruction_in(request)
    return instruction is not None and SUMMARY_STEM.encode() in instruction.json.lower()


def replaces_setup(before: Request, after: Request) -> bool:
    """It asks for something with no tools at all, or its system prompt is not an edit of the other's."""
    if before.tools.blocks and not after.tools.blocks and ends_with_instruction(after):
        return True
    return bool(before.system.blocks) and not systems_alike(before, after)
