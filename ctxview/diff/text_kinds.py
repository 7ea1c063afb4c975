"""Tells what kind of change an edit is from the text alone: a clock, a line end, keys in another order."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable

import msgspec

from ctxview.cache.difference import Edit
from ctxview.cache.matching import differing_lines
from ctxview.cache.volatile import kind_at
from ctxview.diff.kinds import Kind, Named

_BEHIND, _AHEAD = 8, 400  # Characters read around the change.
_AGREEING = 24  # So many must be the same once a kind of difference is taken out.
_STEP = 3  # A turn adds two or three messages, so a counter goes up by no more.
_BETWEEN_ITEMS = re.compile(r"[\n,:{}\[\]()]")
_DIGITS = re.compile(r"\d+(?:[.,]\d+)*")
_VALUES = {
    "timestamp": (Kind.TIMESTAMP, "A timestamp changed"),
    "date": (Kind.DATE, "A date changed"),
    "id": (Kind.ID, "A UUID or other id changed"),
}


def is_invisible(char: str) -> bool:
    """It shows as nothing, or as a space that it is not. Tabs and line ends are white space instead."""
    if char in " \t\r\n":
        return False
    return not char.isprintable() or "\ufe00" <= char <= "\ufe0f"  # The last are variation selectors.


def name_of(char: str) -> str:
    controls = {"\t": "TAB", "\n": "LINE FEED", "\r": "CARRIAGE RETURN"}
    return f"U+{ord(char):04X} {controls.get(char) or unicodedata.name(char, '')}".rstrip()


def kind_of_edit(edit: Edit) -> Named | None:
    if edit.start is None and (reordered := _reordered(edit)):
        return reordered
    return (_in_spelling(edit) or _in_value(edit)) if edit.in_string else None


def _reordered(edit: Edit) -> Named | None:
    """JSON inside a string counts too: a tool's result is often that."""
    before, after = edit.before, edit.after
    if len(before) != len(after):
        return None
    try:
        if msgspec.json.decode(before) == msgspec.json.decode(after) and sorted(before) == sorted(after):
            return Named(Kind.KEY_ORDER, "The same JSON keys are in another order")
    except (msgspec.DecodeError, RecursionError):
        pass
    old, new = (
        [*filter(None, map(str.strip, _BETWEEN_ITEMS.split(text)))] for text in differing_lines(before, after)
    )
    if old != new and sorted(old) == sorted(new) and not kind_at(after, edit.index):
        return Named(Kind.LIST_ORDER, "The same lines or items are in another order")
    return None


def _without_invisibles(text: str) -> str:
    return "".join(" " * char.isspace() if is_invisible(char) else char for char in text)


def _in_spelling(edit: Edit) -> Named | None:
    old_index, new_index = edit.indexes
    behind = min(_BEHIND, old_index, new_index)
    lead = edit.after[new_index - behind : new_index]
    old, new = (
        lead + edit.before[old_index : old_index + _AHEAD],
        lead + edit.after[new_index : new_index + _AHEAD],
    )

    def agree(plain: Callable[[str], str]) -> bool:
        return plain(old)[:_AGREEING] == plain(new)[:_AGREEING]

    if agree(lambda text: text.replace("\r\n", "\n").replace("\r", "\n")):
        return Named(Kind.LINE_ENDS, "Line ends changed")
    if agree(lambda text: unicodedata.normalize("NFC", text)):
        return Named(Kind.UNICODE_FORM, "The same text is in another Unicode form")
    unseen = [char for char in reversed(edit.characters) if char and is_invisible(char)]
    if unseen and agree(_without_invisibles):
        return Named(Kind.INVISIBLE_CHARACTER, f"An invisible character differs ({name_of(unseen[0])})")
    if agree(lambda text: "".join(text.split())):
        return Named(Kind.WHITESPACE, "Only white space changed")
    return None


def _in_value(edit: Edit) -> Named | None:
    sides = list(zip((edit.before, edit.after), edit.indexes, strict=True))
    # One value can be the start of the other, as 9 is of 99, so the character before counts too.
    old, new = (kind_at(text, index) or kind_at(text, index - 1) for text, index in sides)
    if new and old == new and any(char.isalnum() for char in edit.characters):
        return Named(*_VALUES[new])
    was, now = (_number_at(text, index) for text, index in sides)
    if was and now and was != now:
        counts_up = was.isdecimal() and now.isdecimal() and 0 < int(now) - int(was) <= _STEP
        return Named(Kind.COUNTER, f"A {'counter' if counts_up else 'number'} changed ({was} to {now})")
    return None


def _number_at(text: str, index: int) -> str:
    numbers = _DIGITS.finditer(text, max(index - 20, 0), index + 20)
    return next((found[0] for found in numbers if found.start() <= index <= found.end()), "")
