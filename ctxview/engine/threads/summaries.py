"""Detects side requests, and conversations that start again from a summary."""

import re
from functools import lru_cache

from ctxview.domain.blocks import Block
from ctxview.domain.request import Group, MissingPart, Request, up_to_last
from ctxview.engine.threads.similarity import systems_are_similar

_TALK = r"(?:conversation|session|chat|history|context|messages|discussion)"
_EARLIER = r"(?:previous|prior|earlier|preceding)"
_SUMMARY = (
    rf"<(?:\w+[_-])?summary>|^\W*summary\W*[:\n]|summary of (?:\w+ ){{0,2}}(?:{_EARLIER} |\w+ so far)"
    rf"|{_TALK} (?:summary|was (?:compacted|summari[sz]ed))|continued from a previous {_TALK}"
    rf"|(?:^\W*|is a )summary of (?:\w+ ){{0,2}}{_TALK}"
)
SUMMARY_STEM = "summar"
_SEARCH_LENGTH = 400  # In characters. A summary says that it is one near its start.


def summary_phrase(text: str) -> re.Match[str] | None:
    opening = text[:_SEARCH_LENGTH].lower()
    may_match = SUMMARY_STEM in opening or "compacted" in opening or "continued" in opening
    return re.search(_SUMMARY, text[:_SEARCH_LENGTH], re.IGNORECASE) if may_match else None


def is_summary(block: Block) -> bool:
    return bool(summary_phrase(block.data["text"])) if block.kind == "text" else block.kind == "compaction"


def opens_with_summary(request: Request) -> bool:
    return request.history is not None and _contains_summary(request.history.first)


@lru_cache(maxsize=256)
def _contains_summary(message: Group) -> bool:
    return any(map(is_summary, message.blocks))


def instruction_in(request: Request) -> Block | None:
    """Returns the last block of the last user message, if it is text and not a tool result."""
    asked = up_to_last("user", request.history)
    # In a transcript, a text has a number as its tag. For any other block, the file need not be read.
    if asked is None or (request.missing is MissingPart.SETUP and isinstance(asked.tag, str)):
        return None
    return next((block for block in asked.last.blocks[-1:] if block.kind == "text"), None)


def ends_with_instruction(request: Request) -> bool:
    return instruction_in(request) is not None


def asks_for_summary(request: Request) -> bool:
    instruction = instruction_in(request)
    return instruction is not None and SUMMARY_STEM.encode() in instruction.json.lower()


def replaces_setup(before: Request, after: Request) -> bool:
    """Returns whether `after` drops all tools to give an instruction, or has an unrelated system prompt."""
    if before.tools.blocks and not after.tools.blocks and ends_with_instruction(after):
        return True
    return bool(before.system.blocks) and not systems_are_similar(before, after)
