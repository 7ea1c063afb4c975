"""Signs that a request steps aside from a conversation, or starts it again from a summary."""

from __future__ import annotations

import re
from functools import lru_cache

from ctxview.cache.matching import alike
from ctxview.model.blocks import Block
from ctxview.model.content import text_of
from ctxview.model.request import Group, Request

_TALK = r"(?:conversation|session|chat|history|context|messages|discussion)"
_EARLIER = r"(?:previous|prior|earlier|preceding)"
_SUMMARY = re.compile(
    rf"<(?:\w+[_-])?summary>|^\W*summary\W*[:\n]|summary of (?:\w+ ){{0,2}}(?:{_EARLIER} |{_TALK} so far)"
    rf"|{_TALK} (?:summary|was (?:compacted|summari[sz]ed))|continued from a previous {_TALK}"
    rf"|(?:^\W*|is a )summary of (?:\w+ ){{0,2}}{_TALK}",
    re.IGNORECASE,
)
_OPENING = 400  # Characters: a summary says what it is at the start.


def is_summary(block: Block) -> bool:
    if block.kind != "text":
        return block.kind == "compaction"
    return bool(_SUMMARY.search(block.data["text"], 0, _OPENING))


def opens_with_summary(request: Request) -> bool:
    return request.history is not None and any(map(is_summary, request.history.first.blocks))


def asks_for_summary(request: Request) -> bool:
    history = request.history
    while history and history.last.role != "user":
        history = history.earlier
    blocks = history.last.blocks if history else ()
    return any(block.kind == "text" and b"summar" in block.json.lower() for block in blocks[-1:])


@lru_cache(maxsize=32)
def system_text(system: Group) -> str:
    return "\n".join(text_of(block) for block in system.blocks if not block.is_billing)


def replaces_setup(before: Request, after: Request) -> bool:
    """It is sent with no tools at all, or under a system prompt that is not an edit of the other."""
    if before.tools.blocks and not after.tools.blocks:
        return True
    return (
        before.system is not after.system
        and bool(before.system.blocks)
        and not alike(system_text(before.system), system_text(after.system))
    )
