"""How the model, tools and system prompt of one request can be like another's, short of the same."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache

from ctxview.cache.matching import alike
from ctxview.model.calls import Call
from ctxview.model.content import text_of
from ctxview.model.request import Group, Request

_TELLING = 200  # Bytes: a system prompt that starts with the same is taken to be the same one, edited.


def setups_of(call: Call) -> list[Hashable]:
    """Closest first: the same but for clocks and ids, then with another model, other tools, or an edit."""
    return _setups(call.request.model, call.request.tools, call.request.system)


def same_setup(one: Call, other: Call) -> bool:
    return setups_of(one)[0] == setups_of(other)[0]


def landmarks_of(call: Call) -> list[Hashable]:
    """For a system prompt that changes at its very start. Claude Code's agents share too much for this."""
    return [] if call.claude_code else _landmarks(call.request.model, call.request.system)


def systems_alike(one: Request, other: Request) -> bool:
    return one.system is other.system or _alike(one.system, other.system)


@lru_cache(maxsize=256)
def _alike(*systems: Group) -> bool:
    ours, theirs = (
        "\n".join(text_of(block) for block in system.blocks if not block.is_billing) for system in systems
    )
    return alike(ours, theirs)


@lru_cache(maxsize=256)
def _setups(model: str, tools: Group, system: Group) -> list[Hashable]:
    names = frozenset(tool.name for tool in tools.blocks)
    longest = _longest_block(system)
    steady = hash(longest.translate(None, b"0123456789abcdef"))
    likenesses: list[Hashable] = [(model, names, steady), (names, steady)]
    return [*likenesses, (model, steady), (model, longest[:_TELLING])] if longest else likenesses


@lru_cache(maxsize=256)
def _landmarks(model: str, system: Group) -> list[Hashable]:
    """Parts that an edit is likely to spare: the end, and the longest line. Short prompts have none."""
    longest = _longest_block(system)
    parts = (longest[-_TELLING:], max(longest.split(rb"\n"), key=len)) if len(longest) > _TELLING else ()
    return [(model, "landmark", hash(part)) for part in parts]


def _longest_block(system: Group) -> bytes:
    return max((block.json for block in system.blocks if not block.is_billing), key=len, default=b"")
