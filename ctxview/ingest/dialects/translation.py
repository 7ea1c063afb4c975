"""The code that the dialects share: it builds a request from translated blocks and their original paths."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

from msgspec import Raw

from ctxview.domain.request import Dialect, Group, Request, SentPath
from ctxview.ingest.interning import Interner, fingerprint
from ctxview.util.json import Json, Steps, path_of


class TranslatedBlock(NamedTuple):
    block: Json
    place: SentPath


def translated(block: Json, steps: Steps, **renamed: str) -> TranslatedBlock:
    """Pairs a block with its path. `a__b="c.d"` means that the block's field `a.b` was sent as `c.d`."""
    names = (
        (tuple(ours.split("__")), tuple(filter(None, theirs.split(".")))) for ours, theirs in renamed.items()
    )
    return TranslatedBlock(block, SentPath(steps, tuple(names)))


def translated_result(
    block: Json, steps: Steps, parts: list[TranslatedBlock], **renamed: str
) -> TranslatedBlock:
    """Builds a tool result from the blocks in its `content`, whose paths are relative to the result."""
    inner: list[tuple[Steps, Steps]] = []
    for index, (_, place) in enumerate(parts):
        inner += [(("content", index, *ours), place.steps + theirs) for ours, theirs in place.renamed]
        inner.append((("content", index), place.steps))
    result = translated(block | {"content": [part.block for part in parts]}, steps, **renamed)
    return TranslatedBlock(result.block, SentPath(steps, (*inner, *result.place.renamed)))


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def anthropic_tool_choice(choice: object) -> Json | None:
    """Translates a `tool_choice` from OpenAI's or a library's form. Returns None for any other form."""
    match choice:
        case "required" | {"type": "required"}:
            return {"type": "any"}
        case str(kind):
            return {"type": kind}
        case {"toolName": str(name)} | {"function": {"name": str(name)}}:
            return {"type": "tool", "name": name}
    return None


class Translator:
    """The base class of the dialects. It translates the same bytes at the same path only once."""

    def __init__(self, interner: Interner) -> None:
        self._interner = interner
        self._known: dict[tuple[Hashable, Steps], Any] = {}

    def _once(self, translate: Callable[[Raw, Steps], Any], raw: Raw, steps: Steps) -> Any:
        key = (fingerprint(bytes(raw)), steps)
        if key not in self._known:
            self._known[key] = translate(raw, steps)
        return self._known[key]

    def _group(self, role: str, parts: Iterable[TranslatedBlock], steps: Steps) -> Group:
        listed = list(parts)
        group = self._interner.group(role, [part.block for part in listed], path_of(steps))
        return self._interner.placed(group, (part.place for part in listed))

    def _request(self, model: str, params: Json, groups: list[Group], dialect: Dialect) -> Request:
        """Builds a request. `groups` has the tools, the system prompt, and then the messages."""
        history = None
        for message in groups[2:]:
            history = self._interner.extend(history, message)
        return Request(model, params, groups[0], groups[1], history, dialect=dialect)
