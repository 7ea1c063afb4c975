"""Replaces text with random filler of the same length in bytes.

The filler is not computed from the text, so it cannot be decoded. It has its own word breaks, because word
lengths can reveal a text. A unit (a sentence or a line) gets the same filler everywhere. Two units at which
requests diverge are called related: they get the same filler up to the byte at which they differ.
"""

import re
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from random import Random

from ctxview.engine.cache.field_edits import Edit
from ctxview.engine.context.volatile_values import ANY_VALUE
from ctxview.engine.diff.classify_text import is_invisible
from ctxview.features.redact.kept_words import CharacterRange, kept_phrases, labels_in
from ctxview.util.text_diff import common_ending, common_start

_UNIT = re.compile(r"[^\r\n]+?(?:[.!?] |(?=[\r\n])|\Z)")
_VALUE = re.compile(rf"{ANY_VALUE.pattern}|[0-9]+|_", re.ASCII)
# The letters a to f are left out, so that filler never looks like a hexadecimal id.
_LOWER, _UPPER = string.ascii_lowercase[6:], string.ascii_uppercase[6:]
_LETTERS, _WORDS = ((alphabet.encode() * 256)[:256] for alphabet in (_LOWER + _UPPER, _LOWER + "    "))
# A value keeps its shape, so that a timestamp or an id is still detected.
_CLASSES = (string.digits, "abcdef", "ABCDEF", _LOWER, _UPPER)
_TRIES = 50  # The search for unused filler must stop, because strings of one or two letters can run out.


class Filler:
    def __init__(self, random: Random) -> None:
        self._random_source = random
        self._kept_ranges: dict[str, set[CharacterRange]] = defaultdict(set)
        self._related: dict[str, set[str]] = {}
        self._units: dict[str, str] = {}
        self._pieces: dict[tuple[str, bool], str] = {}
        self._taken: set[str] = set()

    def keep(self, text: str, spans: Iterable[CharacterRange]) -> None:
        for start, end in spans:
            if unit := _unit_at(text, start):
                self._kept_ranges[unit[0]].add((start - unit.start(), min(end, unit.end()) - unit.start()))

    def relate(self, edit: Edit) -> None:
        """Marks the units on the two sides of an edit as related. Call this before any call to `text`."""
        sides = zip((edit.before, edit.after), edit.indexes, strict=True)
        units = [unit[0] for text, index in sides if (unit := _unit_at(text, index))]
        if len(set(units)) == 2:
            smaller, larger = sorted((self._related.setdefault(unit, {unit}) for unit in units), key=len)
            larger |= smaller
            self._related.update(dict.fromkeys(smaller, larger))

    def text(self, text: str) -> str:
        return _UNIT.sub(lambda unit: self._unit(unit[0]), text)

    def number(self, number: float) -> float:
        digits = re.sub(r"^[0-9]+|(?<=\.)[0-9]+", lambda run: self._piece(run[0], True), repr(abs(number)))
        return type(number)(digits) * (-1 if number < 0 else 1)

    def _unit(self, unit: str) -> str:
        if unit not in self._units:
            if unit in self._related:
                self._units.update(self._fill_related(sorted(self._related[unit])))
            else:
                labels = labels_in(unit)
                self._units[unit] = self._fill(unit, self._kept(unit, labels), with_values=bool(labels))
        return self._units[unit]

    def _kept(self, unit: str, labels: list[CharacterRange]) -> set[CharacterRange]:
        return {*kept_phrases(unit), *labels, *self._kept_ranges.get(unit, ())}

    def _fill(self, unit: str, kept: set[CharacterRange], with_values: bool) -> str:
        """Replaces all but the `kept` ranges. With `with_values`, times, ids and numbers keep their shape."""
        parts: list[str] = []
        end = 0
        for start, stop in [*sorted(kept), (len(unit), len(unit))]:
            for value in _VALUE.finditer(unit, end, start) if with_values and start > end else ():
                parts += self._piece(unit[end : value.start()]), self._piece(value[0], is_value=True)
                end = value.end()
            parts += self._piece(unit[end:start]), unit[max(start, end) : stop]
            end = max(end, stop)
        return "".join(parts)

    def _piece(self, text: str, is_value: bool = False) -> str:
        if text and (text, is_value) not in self._pieces:
            for _ in range(_TRIES):
                filler = self._same_shape(text) if is_value else self._random_text(text)
                if filler not in self._taken:
                    break
            self._taken.add(filler)
            self._pieces[text, is_value] = filler
        return self._pieces.get((text, is_value), "")

    def _random_text(self, text: str) -> str:
        """Returns random letters. A name stays one word, and a sentence starts and ends with a letter."""
        noise = self._random_source.randbytes(len(text.encode()))
        if " " not in text:
            return noise.translate(_LETTERS).decode()
        words = noise.translate(_WORDS).decode().replace("  ", " z")
        return words.strip().center(len(words), "z")

    def _same_shape(self, value: str) -> str:
        chars = [self._random_source.choice(_class_of(char) or char) for char in value]
        if value.isdecimal() and chars[0] == "0":  # A number keeps its length.
            chars[0] = self._random_source.choice(string.digits[1:])
        return "".join(chars)

    def _fill_related(self, units: list[str]) -> dict[str, str]:
        """Returns filler for related units. They are sorted, so each is most similar to the one before it."""
        kept = [self._kept(unit, labels_in(unit)) for unit in units]
        steps = list(pairwise(range(len(units))))
        for one, other in (*steps, *(step[::-1] for step in reversed(steps))):
            shared = common_start(units[one], units[other])  # Both must keep the same words in this part.
            kept[other] |= {(start, min(end, shared)) for start, end in kept[one] if start < shared}
        fillers = [
            bytearray(self._fill(*each, with_values=True).encode()) for each in zip(units, kept, strict=True)
        ]
        opening = units[0][: common_start(units[0], units[-1])]
        length = min(common_ending(units[0][len(opening) :], unit[len(opening) :]) for unit in units)
        ending = units[0][len(units[0]) - length :]
        middles = [unit[len(opening) : len(unit) - length] for unit in units]
        is_blank = all(char.isspace() or is_invisible(char) for middle in middles for char in middle)
        start, tail = len(opening.encode()), fillers[0][len(fillers[0]) - len(ending.encode()) :]
        for filler, middle in zip(fillers, middles, strict=True):
            end = start + len(middle.encode())
            filler[start:] = (middle.encode() if is_blank else filler[start:end]) + tail
        taken: dict[int, set[int]] = {}  # The bytes already used at each offset where earlier units diverge.
        for index in range(1, len(units)):
            before, filler = fillers[index - 1], fillers[index]
            offset = common_start(*(unit.encode() for unit in units[index - 1 : index + 1]))
            taken = {at: used for at, used in taken.items() if at <= offset}
            taken.setdefault(offset, set()).update(before[offset : offset + 1])
            filler[:offset] = before[:offset]
            if filler[offset] in taken[offset]:
                filler[offset] = next(self._unused_bytes(chr(filler[offset]), taken[offset]), filler[offset])
        return dict(zip(units, _decoded(fillers), strict=True))

    def _unused_bytes(self, char: str, taken: set[int]) -> Iterator[int]:
        printable = string.ascii_letters + string.digits + string.punctuation
        for options in (_class_of(char), _LOWER + _UPPER, printable):
            shuffled = self._random_source.sample(options.encode(), len(options))
            yield from (byte for byte in shuffled if byte not in taken)


def _class_of(char: str) -> str:
    return next((each for each in _CLASSES if char in each), "")


def _unit_at(text: str, index: int) -> re.Match[str] | None:
    """Returns the unit at this index. At the end of a line, that is the unit that ends there."""
    line_start = max(text.rfind("\n", 0, index), text.rfind("\r", 0, index)) + 1
    found = None
    for unit in _UNIT.finditer(text, line_start):
        if unit.start() > index:
            break
        found = unit
    return found


def _decoded(fillers: list[bytearray]) -> list[str]:
    """Decodes the fillers. If two units diverge inside a kept character, non-ASCII bytes become letters."""
    try:
        return [filler.decode() for filler in fillers]
    except UnicodeDecodeError:
        return [bytes(byte if byte < 0x80 else _LETTERS[byte] for byte in each).decode() for each in fillers]
