"""Finds the line that wrote a text into a prompt, from the fixed text around it.

A changing value is not in the source, but its placeholder is. In this example the text on each side of the
placeholder is found on the same side of the change, so the line matches:

    Source  f"It is now {now} at the warehouse."
    Prompt    It is now 09:14:07 at the warehouse.
                               ^ the first character that differs

If several lines match, the best is the one that leaves the least text for the value.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ctxview.features.source.candidates import Candidate, builds_no_prompt, lines_matching
from ctxview.util.source_files import ProjectFile

_BRACES = r"\{(?:[^{}\n]|\{(?:[^{}\n]|\{[^{}\n]*\})*\})*\}"
_NAMED = r"\$\w+|%(?:\(\w+\))?[-\d.$]*[A-Za-z]|__[A-Z_]+__|<<?[A-Z_]+>>?|\[\[?[A-Z_]+\]\]?"
_QUOTE = "[\"'`]"
_JOINED = rf"(?:\s*(?:\+|<<)|\s+\.(?=\s)|\)\s*\.append\(|(?<=[ :]{_QUOTE}),)\s*(?![frb]?{_QUOTE}|\s)"
# It matches no text, so that a placeholder inside the braces of a dict is found too.
_PLACEHOLDER = re.compile(
    rf"(?=([$#]?{_BRACES}|\$\{{.*|\$\(.*?\)|<%=.*?%>|{_NAMED})"
    rf"|({_QUOTE}{_JOINED})(?:.*?(?:\+|\s\.)\s*{_QUOTE})?()"  # "text" + value + "text"
    rf"|(?<=[\w)\]])(\s*\+\s*{_QUOTE}))"  # value + "text"
)
_END_OF_FIXED_TEXT = re.compile(rf"{_QUOTE}|[$#]?\{{|\}}|\$\(|\\|\n|<%|%>|{_NAMED}")
_NO_LETTERS = r"[\W\d_]{0,24}?"
_SPACE = re.compile(r"\\[nrt]|\\\n")
_LETTERS = re.compile(r"[^\W\d_]+")
_FIXED_LENGTH = 24  # Characters on each side of a placeholder.
_LONGEST_VALUE = 120
_MIN_WEIGHT, _MIN_LITERAL_WEIGHT = 3, 10  # In UTF-8 bytes of letters, so that Chinese needs fewer characters.
_LITERAL_LENGTH = 60
_NEAR_WORDS = 8
_CONTEXT_LINES = 5
_DATA_KEY = re.compile(r"""["'](\w{2,})["']: ?["']?[^"'\n]*\Z""")


class TextPosition(NamedTuple):
    text: str
    offset: int  # In characters.

    @property
    def before(self) -> str:
        return self.text[max(self.offset - _LONGEST_VALUE - _FIXED_LENGTH, 0) : self.offset]

    @property
    def after(self) -> str:
        return self.text[self.offset : self.offset + _LONGEST_VALUE + _FIXED_LENGTH]


def _weight(text: str) -> int:
    return len("".join(_LETTERS.findall(text)).encode())


def _patterns_for_fixed_text(change: TextPosition) -> Iterator[str]:
    """Yields patterns that are rare in other code, so that only a small part of a large project is parsed.

    A word of the fixed text is followed by the prompt's next word, or else the fixed text ends there.
    """
    before, after = (_LETTERS.findall(text) for text in (change.before, change.after))
    for words in (before[-_NEAR_WORDS:], after[:_NEAR_WORDS]):
        yield from (word + _NO_LETTERS + following for word, following in pairwise(words))
        for word in words:
            if _weight(word) >= _MIN_WEIGHT:
                yield f"{word}(?={_NO_LETTERS}(?:{_END_OF_FIXED_TEXT.pattern}))"
            # A run of Chinese or Japanese has no spaces, so the source may have only one of its ends.
            yield from (end for end in (word[:2], word[-2:]) if not end.isascii())


def placeholders_for(files: Sequence[ProjectFile], change: TextPosition) -> Iterator[Candidate]:
    if not (patterns := sorted(set(_patterns_for_fixed_text(change)))):
        return
    pattern = re.compile("|".join(patterns))
    for file in files:
        stop = 0
        for found in pattern.finditer(file.text):
            start, stop = max(found.start() - _LONGEST_VALUE, stop), found.end() + _FIXED_LENGTH * 2
            yield from _placeholders_in(file, start, stop, change)


def _placeholders_in(file: ProjectFile, start: int, stop: int, change: TextPosition) -> Iterator[Candidate]:
    text = file.text
    # The placeholder, or the operand of a `+`, may reach beyond `stop`.
    for found in _PLACEHOLDER.finditer(text, start, stop + _LONGEST_VALUE):
        if found.start() >= stop:
            return
        end = found.end(found.lastindex or 0)
        left = (
            "" if found[4] else _fixed_text(text[max(found.start() - _LONGEST_VALUE, 0) : found.start()], -1)
        )
        right = "" if end == found.end(2) else _fixed_text(text[end : end + _LONGEST_VALUE], 0)
        if (value := _value_length(left[-_FIXED_LENGTH:], right[:_FIXED_LENGTH], change)) is None:
            continue
        row = file.line_at(found.start())
        if not builds_no_prompt(file.lines[row]):
            rank = (-value, len(left + right), _lines_in_prompt(file, row, change.text))
            yield Candidate(file, file.line_at(found.end(2)) if found[2] else row, rank)


def _fixed_text(source: str, side: int) -> str:
    """Returns the literal text at the start (side 0) or the end (side -1), or "" if it has no letters."""
    fixed = _END_OF_FIXED_TEXT.split(_SPACE.sub("\n", source).strip())[side].strip()
    return fixed if _weight(fixed) else ""


def _pattern(fixed: str) -> str:
    return r"\s+".join(map(re.escape, fixed.split()))


def _value_length(left: str, right: str, change: TextPosition) -> int | None:
    """Returns how much text the placeholder would stand for, or None if the fixed text does not fit."""
    if _weight(left + right) < _MIN_WEIGHT:
        return None
    if not all(word in change.before or word in change.after for word in f"{left} {right}".split()):
        return None  # This saves compiling the two patterns below.
    starts_word = r"(?<![A-Za-z])" if left[:1].isalpha() and len(left) < _FIXED_LENGTH else ""
    start = re.match(
        rf"(?s:.*){starts_word}{_pattern(left)}\s*(.*)\Z" if left else r"(?s:.*\n)?(.*)", change.before
    )
    end = re.match(rf"(.*?)\s*{_pattern(right)}" if right else "(.*)", change.after)
    if not (start and end):
        return None
    # If the text after the placeholder also comes before the change, this placeholder has another value.
    return None if _weight(right) >= _MIN_WEIGHT and right in start[1] else len(start[1] + end[1])


def _lines_in_prompt(file: ProjectFile, row: int, prompt: str) -> int:
    """Counts the literal texts near a line that are in the prompt too, to tell similar prompts apart."""
    near = "\n".join(file.lines[max(row - _CONTEXT_LINES, 0) : row + _CONTEXT_LINES + 1])
    pieces = {piece.strip() for piece in _END_OF_FIXED_TEXT.split(_SPACE.sub("\n", near))}
    return sum(_weight(piece) >= _MIN_LITERAL_WEIGHT and piece in prompt for piece in pieces)


def literals_for(files: Sequence[ProjectFile], position: TextPosition) -> Iterator[Candidate]:
    """Yields the lines that have the prompt's text from this position to a quote or a placeholder."""
    word_start = re.search(r"[A-Za-z]*\Z", position.before)
    rest = (word_start[0] if word_start and position.after[:1].isalpha() else "") + position.after
    wanted = rest.strip().partition("\n")[0][:_LITERAL_LENGTH].rstrip()
    ends = (end for end in range(len(wanted) + 1) if _weight(wanted[:end]) >= _MIN_LITERAL_WEIGHT)
    if (shortest := next(ends, None)) is None:
        return
    for file, row, _ in lines_matching(files, re.compile(re.escape(wanted[:shortest]))):
        source = file.lines[row][file.lines[row].index(wanted[:shortest]) :]
        literal = _END_OF_FIXED_TEXT.split(source, maxsplit=1)[0].rstrip()[: len(wanted)]
        if wanted.startswith(literal):
            yield Candidate(file, row, (len(literal), _lines_in_prompt(file, row, position.text)))


def data_keys_for(files: Sequence[ProjectFile], change: TextPosition) -> Iterator[Candidate]:
    """Yields the lines that compute a key's value, if the change is in JSON inside the text."""
    if key := _DATA_KEY.search(change.before):
        quoted, bare = rf"""["']{key[1]}["']\]?\s*[:=]""", rf"(?:[{{(,]|^(?=.*,$))\s*{key[1]}[:=]"
        computed = rf"(?:{quoted}|{bare})\s*[A-Za-z_`]"
        yield from lines_matching(files, re.compile(computed, re.MULTILINE))
