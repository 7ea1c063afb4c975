"""Parts the versions of a block into the sentences that they all have, and the rest of each."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

from ctxview.cache.matching import gaps
from ctxview.model.blocks import TOOL, Block
from ctxview.model.interning import Interner
from ctxview.model.values import Json

_AFTER_SENTENCE = re.compile(r"(?<=[.!?] )(?=\S)|(?<=。)(?=\S)")
_SENTENCE_END = re.compile(r"[.!?] |。")  # Far quicker to look for.
_LABEL = re.compile(r"\s*(?:<[^</>]{1,60}>|#.{1,60}|.{1,60}:)\s*")
_CLOSING_TAG = re.compile(r"\s*</[^<>]{1,60}>\s*")
Keys = tuple[str, ...]


class Parted(NamedTuple):
    stays: Block | None
    moves: str


def part(interner: Interner, versions: list[Block], is_optional: bool) -> dict[Block, Parted]:
    """Of a block that `is_optional`, some requests have no version, so nothing stays."""
    data = {block: block.data for block in versions}
    holders: list[dict[Keys, Json]] = [
        dict(_holders(data[block], ())) if block.kind == TOOL else {(): data[block]} for block in versions
    ]
    name, moves = "description" if versions[0].kind == TOOL else "text", [list[str]() for _ in versions]
    for keys in holders[0]:
        texts = [each.get(keys, {}).get(name) for each in holders]
        if None in texts or (len(set(texts)) == 1 and not is_optional):
            continue
        stable = [] if is_optional else reduce(_in_common, (_units(str(text)) for text in texts))
        for own, text, moved in zip(holders, texts, moves, strict=True):
            own[keys][name] = "".join(stable)
            moved += _beyond(stable, _units(str(text)))
    parted = {}
    for block, moved in zip(versions, moves, strict=True):
        is_left = block.kind == TOOL or data[block]["text"].strip()
        about = f"About the tool {block.name}: " if block.kind == TOOL and moved else ""
        parted[block] = Parted(
            interner.block(block.kind, data[block]) if is_left else None, about + "\n".join(moved)
        )
    return parted


def _holders(value: Any, keys: Keys) -> Iterator[tuple[Keys, Json]]:
    """A tool, and the parts of its schema, that have a description."""
    if isinstance(value, dict):
        if isinstance(value.get("description"), str):
            yield keys, value
        for key, inner in value.items():
            yield from _holders(inner, (*keys, key))


def _units(text: str) -> list[str]:
    """A line's end stays behind if only the last of its sentences goes."""
    units: list[str] = []
    for line in text.splitlines(keepends=True):
        *first, last = _AFTER_SENTENCE.split(line) if _SENTENCE_END.search(line) else (line,)
        units += [*first, last[:-1], "\n"] if first and last.endswith("\n") else [*first, last]
    return units


def _in_common(ours: list[str], theirs: list[str]) -> list[str]:
    gone = {n for gap in gaps(ours, theirs) for n in range(gap.old_start, gap.old_end)}
    return [unit for n, unit in enumerate(ours) if n not in gone]


def _beyond(stable: list[str], own: list[str]) -> Iterator[str]:
    """Each stretch with the tag or heading above it, without which a value would mean nothing."""
    for _, _, start, end in gaps(stable, own):
        if "".join(own[start:end]).strip():
            if start and _LABEL.fullmatch(own[start - 1]):
                start -= 1
                end += end < len(own) and bool(_CLOSING_TAG.fullmatch(own[end]))
            yield "".join(own[start:end]).strip()
