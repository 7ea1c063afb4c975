"""Classifies an edit from its text alone: a timestamp, a line ending, reordered keys and so on."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate

import msgspec

from ctxview.domain.kinds import Kind, NamedChange
from ctxview.engine.cache.field_edits import Edit
from ctxview.engine.context.volatile_values import ANY_VALUE, kind_at
from ctxview.util.text_diff import differing_lines, differing_words

_BEHIND, _AHEAD = 8, 400  # Characters read around the change.
_MATCH_LENGTH = 24  # This many characters must match after one kind of difference is removed.
_MAX_COUNTER_STEP = 3  # A turn adds two or three messages, so a counter goes up by no more.
_MAX_OTHER_WORDS = 6  # A name, a place or a few numbers often change together with a time or an id.
_WORD_LENGTH, _LONGEST_VALUE = 20, 80  # A longer run without spaces, as in Chinese, counts as several words.
_WORD = re.compile(r"\w+")
_MAX_REORDERED_LINES = 2000
_DIGITS = re.compile(r"\d+(?:[.,]\d+)*")
_VALUE_CHANGES = {
    "timestamp": (Kind.TIMESTAMP, "A timestamp changed"),
    "date": (Kind.DATE, "A date changed"),
    "id": (Kind.ID, "A UUID or other id changed"),
}


def is_invisible(char: str) -> bool:
    """Returns whether a character has no width or imitates a space. Tabs and line endings do not count."""
    if char in " \t\r\n":
        return False
    return not char.isprintable() or "\ufe00" <= char <= "\ufe0f"  # That range is the variation selectors.


def character_name(char: str) -> str:
    controls = {"\t": "TAB", "\n": "LINE FEED", "\r": "CARRIAGE RETURN"}
    return f"U+{ord(char):04X} {controls.get(char) or unicodedata.name(char, '')}".rstrip()


def kind_of_edit(edit: Edit) -> NamedChange | None:
    if edit.start is None and (reordered := _reordered(edit)):
        return reordered
    return (_format_change(edit) or _value_change(edit)) if edit.in_string else None


@lru_cache(maxsize=1)  # Naming one change asks this twice.
def is_rewrite(before: str, after: str) -> bool:
    """Returns whether so many words were replaced that no single time, id or number explains the change."""
    old, new = (Counter(text.split()) for text in differing_words(before, after))
    return all(map(_has_many_words, (old - new, new - old)))


def _has_many_words(words: Counter[str]) -> bool:
    others = (word for word in words.elements() if len(word) > _LONGEST_VALUE or not ANY_VALUE.search(word))
    sizes = (math.ceil(len(word) / _WORD_LENGTH) for word in others)
    return any(total > _MAX_OTHER_WORDS for total in accumulate(sizes))


def _reordered(edit: Edit) -> NamedChange | None:
    """Detects reordered keys or items. JSON inside a string counts too, as is common in tool results."""
    before, after = edit.before, edit.after
    with suppress(msgspec.DecodeError, RecursionError):
        may_be_json = len(before) == len(after) and before.lstrip().startswith(("{", "["))
        is_same_json = may_be_json and msgspec.json.decode(before) == msgspec.json.decode(after)
        if is_same_json and sorted(before) == sorted(after):
            return NamedChange(Kind.KEY_ORDER, "The same JSON keys are in a different order")
    if reordered_lines(before, after) and not kind_at(after, edit.index):
        return NamedChange(Kind.LIST_ORDER, "The same lines or items are in a different order")
    return None


def reordered_lines(before: str, after: str) -> tuple[str, str] | None:
    """Returns the first lines that differ, if they have the same words in two orders. Later ones may not."""
    old, new = (text.split("\n") for text in differing_lines(before, after))
    extra_words: Counter[str] = Counter()
    extra_length = 0
    for count, (was, now) in enumerate(zip(old, new, strict=False), 1):
        extra_length += len(now) - len(was)
        removed, added = differing_words(was, now)
        extra_words.update(_WORD.findall(added))
        extra_words.subtract(_WORD.findall(removed))
        if not extra_length and not any(extra_words.values()):
            lines = "\n".join(old[:count]), "\n".join(new[:count])
            return lines if _WORD.findall(lines[0]) != _WORD.findall(lines[1]) else None
        if count >= _MAX_REORDERED_LINES:
            break
    return None


def _without_invisibles(text: str) -> str:
    return "".join(" " * char.isspace() if is_invisible(char) else char for char in text)


def _format_change(edit: Edit) -> NamedChange | None:
    old_index, new_index = edit.indexes
    behind = min(_BEHIND, old_index, new_index)
    lead = edit.after[new_index - behind : new_index]
    old = lead + edit.before[old_index : old_index + _AHEAD]
    new = lead + edit.after[new_index : new_index + _AHEAD]

    def match_after(normalise: Callable[[str], str]) -> bool:
        return normalise(old)[:_MATCH_LENGTH] == normalise(new)[:_MATCH_LENGTH]

    if match_after(lambda text: text.replace("\r\n", "\n").replace("\r", "\n")):
        return NamedChange(Kind.LINE_ENDS, "The line endings changed")
    if match_after(lambda text: unicodedata.normalize("NFC", text)):
        return NamedChange(Kind.UNICODE_FORM, "The same text is in a different Unicode form")
    invisible = [char for char in reversed(edit.characters) if char and is_invisible(char)]
    if invisible and match_after(_without_invisibles):
        summary = f"An invisible character differs ({character_name(invisible[0])})"
        return NamedChange(Kind.INVISIBLE_CHARACTER, summary)
    if match_after(lambda text: "".join(text.split())):
        return NamedChange(Kind.WHITESPACE, "Only whitespace changed")
    return None


def _value_change(edit: Edit) -> NamedChange | None:
    sides = list(zip((edit.before, edit.after), edit.indexes, strict=True))
    # One value can be the start of the other, as 9 is of 99, so the character before counts too.
    old, new = (kind_at(text, index) or kind_at(text, index - 1) for text, index in sides)
    if new and old == new and any(char.isalnum() for char in edit.characters):
        return NamedChange(*_VALUE_CHANGES[new])
    was, now = (_number_at(text, index) for text, index in sides)
    if was and now and was != now:
        counts_up = was.isdecimal() and now.isdecimal() and 0 < int(now) - int(was) <= _MAX_COUNTER_STEP
        return NamedChange(Kind.COUNTER, f"A {'counter' if counts_up else 'number'} changed ({was} to {now})")
    return None


def _number_at(text: str, index: int) -> str:
    numbers = _DIGITS.finditer(text, max(index - 20, 0), index + 20)
    return next((found[0] for found in numbers if found.start() <= index <= found.end()), "")
