"""Recognises the names that log rotation gives to old files, such as calls.jsonl.1 or calls.log-20260301."""

import re
from functools import lru_cache

_ROTATED = re.compile(r"(.+\.(?:jsonl?|ndjson|log))[.-](\d[\d._T-]*?)(?:\.gz)?", re.IGNORECASE)
_MAX_NUMBER_DIGITS = 4  # A longer suffix is a date or a Unix time.


@lru_cache(maxsize=64)
def name_before_rotation(name: str) -> str:
    rotated = _ROTATED.fullmatch(name)
    return rotated[1] if rotated else name


def oldest_first(name: str) -> tuple[bool, int, str]:
    """Returns a sort key for the files of one log. A higher number is older, and a later date is newer."""
    rotated = _ROTATED.fullmatch(name)
    suffix = rotated[2] if rotated else ""
    is_number = suffix.isdecimal() and len(suffix) <= _MAX_NUMBER_DIGITS
    return rotated is None, -int(suffix) if is_number else 0, suffix
