"""Replaces text with random filler of the same length in bytes.

The filler is no function of the text, so nothing can be decoded from it, and it has its own word breaks,
since word lengths give a text away. A unit (a sentence or a line) gets the same filler wherever it stands.
Units at which two requests part share their filler up to the byte where they differ.
"""

from __future__ import annotations

import re
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from random import Random

from ctxview.cache.difference import Edit
from ctxview.cache.matching import common_ending, common_start
from ctxview.cache.volatile import ANY_VALUE
from ctxview.diff.text_kinds import is_invisible
from ctxview.redact.landmarks import Span, labels_in, landmarks_in

_UNIT = re.compile(r"[^\r\n]+?(?:[.!?] |(?=[\r\n])|\Z)")
_VALUE = re.compile(rf"{ANY_VALUE.pattern}|[0-9]+|_", re.ASCII)
_LOWER, _UPPER = (
    string.ascii_lowercase[6:],
    string.ascii_uppercase[6:],
)  # With a to f, it could pass for an id.
_LETTERS, _WORDS = ((alphabet.encode() * 256)[:256] for alphabet in (_LOWER + _UPPER, _LOWER + "    "))
# A value keeps its shape, so that a timestamp or an id is still told as one.
_CLASSES = (string.digits, "abcdef", "ABCDEF", _LOWER, _UPPER)
_TRIES = 50  # To find filler that is not taken. There are few strings of one or two letters.


class Filler:
    def __init__(self, dice: Random) -> None:
        self._dice = dice
        self._spared: dict[str, set[Span]] = defaultdict(set)
        self._kin: dict[str, set[str]] = {}
        self._units: dict[str, str] = {}
        self._stretches: dict[tuple[str, bool], str] = {}
        self._taken: set[str] = set()

    def spare(self, text: str, spans: Iterable[Span]) -> None:
        for start, end in spans:
            if unit := _unit_at(text, start):
                self._spared[unit[0]].add((start - unit.start(), min(end, unit.end()) - unit.start()))

    def relate(self, edit: Edit) -> None:
        """Before any text is asked for."""
        sides = zip((edit.before, edit.after), edit.indexes, strict=True)
        units = [unit[0] for text, index in sides if (unit := _unit_at(text, index))]
        if len(set(units)) == 2:
            smaller, larger = sorted((self._kin.setdefault(unit, {unit}) for unit in units), key=len)
            larger |= smaller
            self._kin.update(dict.fromkeys(smaller, larger))

    def text(self, text: str) -> str:
        return _UNIT.sub(lambda unit: self._unit(unit[0]), text)

    def number(self, number: float) -> float:
        digits = re.sub(r"^[0-9]+|(?<=\.)[0-9]+", lambda run: self._stretch(run[0], True), repr(abs(number)))
        return type(number)(digits) * (-1 if number < 0 else 1)

    def _unit(self, unit: str) -> str:
        if unit not in self._units:
            if unit in self._kin:
                self._units.update(self._akin(sorted(self._kin[unit])))
            else:
                labels = labels_in(unit)
                self._units[unit] = self._draft(unit, self._kept(unit, labels), with_values=bool(labels))
        return self._units[unit]

    def _kept(self, unit: str, labels: list[Span]) -> set[Span]:
        return {*landmarks_in(unit), *labels, *self._spared.get(unit, ())}

    def _draft(self, unit: str, kept: set[Span], with_values: bool) -> str:
        parts: list[str] = []
        end = 0
        for start, stop in [*sorted(kept), (len(unit), len(unit))]:
            for value in _VALUE.finditer(unit, end, start) if with_values and start > end else ():
                parts += self._stretch(unit[end : value.start()]), self._stretch(value[0], is_value=True)
                end = value.end()
            parts += self._stretch(unit[end:start]), unit[max(start, end) : stop]
            end = max(end, stop)
        return "".join(parts)

    def _stretch(self, text: str, is_value: bool = False) -> str:
        if text and (text, is_value) not in self._stretches:
            for _ in range(_TRIES):
                filler = self._like(text) if is_value else self._random(text)
                if filler not in self._taken:
                    break
            self._taken.add(filler)
            self._stretches[text, is_value] = filler
        return self._stretches.get((text, is_value), "")

    def _random(self, text: str) -> str:
        """A name stays one word. A sentence has a letter at each end."""
        noise = self._dice.randbytes(len(text.encode()))
        if " " not in text:
            return noise.translate(_LETTERS).decode()
        words = noise.translate(_WORDS).decode().replace("  ", " z")
        return words.strip().center(len(words), "z")

    def _like(self, value: str) -> str:
        chars = [self._dice.choice(_class_of(char) or char) for char in value]
        if value.isdecimal() and chars[0] == "0":  # A number keeps its length.
            chars[0] = self._dice.choice(string.digits[1:])
        return "".join(chars)

    def _akin(self, units: list[str]) -> dict[str, str]:
        """The units are sorted, so each has the most in common with the one before it."""
        kept = [self._kept(unit, labels_in(unit)) for unit in units]
        steps = list(pairwise(range(len(units))))
        for one, other in (*steps, *(step[::-1] for step in reversed(steps))):
            alike = common_start(units[one], units[other])  # What one keeps there, both must.
            kept[other] |= {(start, min(end, alike)) for start, end in kept[one] if start < alike}
        drafts = [
            bytearray(self._draft(*each, with_values=True).encode()) for each in zip(units, kept, strict=True)
        ]
        opening = units[0][: common_start(units[0], units[-1])]
        length = min(common_ending(units[0][len(opening) :], unit[len(opening) :]) for unit in units)
        ending = units[0][len(units[0]) - length :]
        middles = [unit[len(opening) : len(unit) - length] for unit in units]
        is_blank = all(char.isspace() or is_invisible(char) for middle in middles for char in middle)
        start, tail = len(opening.encode()), drafts[0][len(drafts[0]) - len(ending.encode()) :]
        for draft, middle in zip(drafts, middles, strict=True):
            end = start + len(middle.encode())
            draft[start:] = (middle.encode() if is_blank else draft[start:end]) + tail
        taken: dict[int, set[int]] = {}  # At each fork on the way to the latest unit, the bytes in use.
        for index in range(1, len(units)):
            before, draft = drafts[index - 1], drafts[index]
            fork = common_start(*(unit.encode() for unit in units[index - 1 : index + 1]))
            taken = {at: used for at, used in taken.items() if at <= fork}
            taken.setdefault(fork, set()).update(before[fork : fork + 1])
            draft[:fork] = before[:fork]
            if draft[fork] in taken[fork]:
                draft[fork] = next(self._others(chr(draft[fork]), taken[fork]), draft[fork])
        return dict(zip(units, _decoded(drafts), strict=True))

    def _others(self, char: str, taken: set[int]) -> Iterator[int]:
        for options in (
            _class_of(char),
            _LOWER + _UPPER,
            string.ascii_letters + string.digits + string.punctuation,
        ):
            yield from (
                byte for byte in self._dice.sample(options.encode(), len(options)) if byte not in taken
            )


def _class_of(char: str) -> str:
    return next((each for each in _CLASSES if char in each), "")


def _unit_at(text: str, index: int) -> re.Match[str] | None:
    """At the end of a line, the unit that ends there."""
    line_start = max(text.rfind("\n", 0, index), text.rfind("\r", 0, index)) + 1
    found = None
    for unit in _UNIT.finditer(text, line_start):
        if unit.start() > index:
            break
        found = unit
    return found


def _decoded(drafts: list[bytearray]) -> list[str]:
    """Two units can part inside a character that one of them kept."""
    try:
        return [draft.decode() for draft in drafts]
    except UnicodeDecodeError:
        return [bytes(byte if byte < 0x80 else _LETTERS[byte] for byte in draft).decode() for draft in drafts]
