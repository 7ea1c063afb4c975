"""Decides whether two requests have a similar setup: the model, the tools and the system prompt."""

import zlib
from collections.abc import Hashable
from functools import lru_cache

from ctxview.domain.blocks import text_of
from ctxview.domain.calls import Call
from ctxview.domain.request import Group, Request
from ctxview.util.text_diff import are_similar

_MATCH_BYTES = 200  # System prompts that start with this many equal bytes count as edits of one prompt.


def setup_keys(call: Call) -> list[Hashable]:
    """Returns keys that similar setups share, closest match first.

    The first ignores only times and ids. The others also allow another model, other tools or an edit.
    """
    return _setup_keys(call.request.model, call.request.tools, call.request.system)


def same_setup(one: Call, other: Call) -> bool:
    return setup_keys(one)[0] == setup_keys(other)[0]


def partial_setup_keys(call: Call) -> list[Hashable]:
    """Returns keys for a system prompt whose start changes. Claude Code's agents are too alike for this."""
    return [] if call.client.agents_share_text else _partial_keys(call.request.model, call.request.system)


def systems_are_similar(one: Request, other: Request) -> bool:
    return one.system is other.system or _texts_are_similar(one.system, other.system)


@lru_cache(maxsize=256)
def _texts_are_similar(*systems: Group) -> bool:
    ours, theirs = (
        "\n".join(text_of(block) for block in system.blocks if not block.is_billing) for system in systems
    )
    return are_similar(ours, theirs)


@lru_cache(maxsize=256)
def _setup_keys(model: str, tools: Group, system: Group) -> list[Hashable]:
    names = _checksum("\n".join(sorted({tool.name for tool in tools.blocks})).encode())
    longest = _longest_block(system)
    stable = _checksum(longest.translate(None, b"0123456789abcdef"))  # Times and ids are made of these.
    keys: list[Hashable] = [(model, names, stable), (names, stable)]
    return [*keys, (model, stable), (model, longest[:_MATCH_BYTES])] if longest else keys


@lru_cache(maxsize=256)
def _partial_keys(model: str, system: Group) -> list[Hashable]:
    """Returns keys for what an edit rarely changes: the end and the longest line. Short prompts have none."""
    text = _longest_block(system)
    parts = (text[-_MATCH_BYTES:], max(text.split(rb"\n"), key=len)) if len(text) > _MATCH_BYTES else ()
    return [(model, "landmark", _checksum(part)) for part in parts]


def _checksum(text: bytes) -> int:
    """Returns 64 bits that are the same in every process, unlike those of `hash`."""
    return zlib.crc32(text) << 32 | zlib.adler32(text)


def _longest_block(system: Group) -> bytes:
    return max((block.json for block in system.blocks if not block.is_billing), key=len, default=b"")
