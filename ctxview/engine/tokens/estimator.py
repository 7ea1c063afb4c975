"""The built-in estimator: a weighted count of character patterns. It needs no vocabulary.

Each byte is mapped to its class and patterns are counted with `bytes.count`, so nothing loops in Python.
Matches do not overlap: `aaaa` counts once for every four letters of a word.
"""

import string
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from operator import add, itemgetter, mul, sub
from pathlib import Path

import msgspec

from ctxview.domain.models import Generation
from ctxview.util.text_diff import differing_words

_CLASSES: dict[str, Iterable[int]] = {
    ".": range(0x80),
    "a": string.ascii_lowercase.encode(),
    "A": string.ascii_uppercase.encode(),
    "0": string.digits.encode(),
    " ": b" ",
    "n": b"\n\r",
    "t": b"\t",
    ",": b",.?!",
    "q": b'"',
    "'": b"'",
    ":": b":",
    "_": b"_",
    "\\": b"\\",
    # Outside ASCII, the first UTF-8 byte of a character identifies its script.
    "L": range(0xC2, 0xCE),  # Accented Latin
    "G": range(0xCE, 0xD0),  # Greek
    "C": range(0xD0, 0xD4),  # Cyrillic
    "R": range(0xD4, 0xE0),  # Hebrew, Arabic
    "I": [0xE0],  # Indic, Thai
    "V": [0xE1],  # Vietnamese, Georgian
    "S": [0xE2],  # Dashes, arrows, box drawing
    "J": [0xE3],  # Kana
    "H": range(0xE4, 0xEA),  # Han
    "K": range(0xEA, 0xEE),  # Hangul
    "F": range(0xEE, 0xF0),  # Full-width forms
    "E": range(0xF0, 0x100),  # Emoji
}
_CONTINUATION = bytes(range(0x80, 0xC2))
_CLASS_OF = {byte: ord(name) for name, members in _CLASSES.items() for byte in members}
_TO_CLASS = bytes(_CLASS_OF.get(byte, 0) for byte in range(256))
_TO_SHAPE = bytes.maketrans(b"A,q':_\\nt0LGCRIVSJHKFE", b"a......   " + b"w" * 12)
_TO_SOUND = bytes(
    ord("v" if chr(b) in "aeiouyAEIOUY" else "c" if chr(b) in string.ascii_letters else " ")
    for b in range(256)
)

_CLASS_PATTERNS = [
    *_CLASSES,
    *("aA", "AA", "AAAA", " A", "nA", "a0", "0a", "00", "000", " 0", "  ", "    ", "nn", "n ", "tt"),
    *("..", "....", " .", ".n", ",n", ", ", "q:", "q,", " q", "q.", ".q", "a'a", "_a"),
]
_SHAPE_PATTERNS = [" a", ".a", " w", "a.", " .", "..", "...", *("a" * n for n in (4, 6, 8, 10, 13))]
_SOUND_PATTERNS = ["ccc", "cccc", "vv", "v "]
# Common English takes few tokens, and a rare letter suggests a rare word.
_SPELLING_PATTERNS = [
    *"ehjkotwxz",
    *("th", "ing", "tion", "a ", "i "),
    *("-" * 8, "=" * 8, "." * 8, "\n" * 4, "\u2500", "\u2500" * 8),
]
_ACCENTS_PER_LETTER = 0.004  # Latin text with at least this share of accented letters counts as not English.

_VIEWS = {
    "class": _CLASS_PATTERNS,
    "shape": _SHAPE_PATTERNS,
    "sound": _SOUND_PATTERNS,
    "text": _SPELLING_PATTERNS,
}
_NAMES = [f"{view}[{pattern}]" for view, patterns in _VIEWS.items() for pattern in patterns]
_ENCODED = [[pattern.encode() for pattern in patterns] for patterns in _VIEWS.values()]
_FEATURES = [*_NAMES, "foreign letters", "cl100k"]
_LOWER_CASE, _ACCENTED = _NAMES.index("class[a]"), _NAMES.index("class[L]")
_LONG = 2000  # Characters.
_recent: deque[tuple[str, list[int]]] = deque(maxlen=8)  # The latest long texts that were counted in full.


def patterns_in(text: str) -> dict[str, int]:
    """Returns the count of each pattern by name. `scripts/fit_tokens.py` fits the weights to these."""
    return dict(zip(_FEATURES, _features_of(text), strict=False))


def _features_of(text: str) -> list[int]:
    counts = _count(text) if len(text) < _LONG else _count_long(text)
    return [*counts, min(counts[_LOWER_CASE], round(counts[_ACCENTED] / _ACCENTS_PER_LETTER))]


def _count_long(text: str) -> list[int]:
    """A template gives long texts that differ in one place. For such a text, only that place is counted."""
    # If less than a quarter differs, at least one of these two parts is the same.
    start, end = text[: len(text) // 4], text[-(len(text) // 4) :]
    for other, known in tuple(_recent):
        if other.startswith(start) or other.endswith(end):
            old, new = differing_words(other, text)
            if 4 * (len(old) + len(new)) < len(text):
                return list(map(add, known, map(sub, _count(new), _count_replaced(old))))
    counts = _count(text)
    _recent.appendleft((text, counts))
    return counts


def _count(text: str) -> list[int]:
    encoded = b" " + text.encode()
    classes = encoded.translate(_TO_CLASS, _CONTINUATION)
    views = (classes, classes.translate(_TO_SHAPE), encoded.translate(_TO_SOUND), encoded)
    return [
        view.count(pattern) if pattern[-1] in view else 0  # Checking for one byte first is much faster.
        for view, patterns in zip(views, _ENCODED, strict=True)
        for pattern in patterns
    ]


_count_replaced = lru_cache(maxsize=8)(_count)  # The same place of a template is replaced each time.


def estimate(text: str, weights: Mapping[str, float], cl100k: int = 0) -> int:
    """Returns the estimated tokens. With the tiktoken weights, the patterns correct the `cl100k` count."""
    if not text:
        return 0
    counts = _picker(tuple(weights))([*_features_of(text), cl100k])
    return max(1, round(sum(map(mul, weights.values(), counts))))


@cache
def _picker(names: tuple[str, ...]) -> Callable[[list[int]], Iterable[int]]:
    return itemgetter(*map(_FEATURES.index, names))


class FittedWeights(msgspec.Struct, frozen=True):
    text: dict[str, float]  # The tokens for each occurrence of a pattern in this module.
    structure: dict[str, float]  # The tokens for each part of the framing in claude/api/framing.py.
    tiktoken: dict[str, float]  # The weights of the same patterns when they correct a cl100k_base count.


@cache
def fitted_weights() -> dict[Generation, FittedWeights]:
    numbers = Path(__file__).with_name("fitted.json").read_bytes()
    return msgspec.json.decode(numbers, type=dict[Generation, FittedWeights])
