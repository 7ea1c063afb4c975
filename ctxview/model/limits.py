"""The most that ctxview reads. Each is far above real use, and keeps a hostile file from hanging it."""

from ctxview.model.errors import Malformed

MOST_DEPTH = 200  # Comparing blocks recurses, at up to three of Python's 1,000 frames a level.
MOST_DOCUMENT_BYTES = 1_000_000_000  # One line, or a file that is not JSON Lines.
MOST_BODY_BYTES = 64_000_000  # A compressed HTTP body, unpacked. The API takes 32 MB.
# gzip and YAML aliases may expand to this size freely, and beyond it so many times. Logs reach about 10.
FREE_EXPANSION, MOST_EXPANSION = 64_000_000, 200


def megabytes(size: int) -> str:
    return f"{size // 1_000_000:,} MB"


def too_deep() -> Malformed:
    return Malformed(f"it is nested too deeply: the limit is {MOST_DEPTH} levels")


def check_expansion(what: str, size: int, packed: int) -> None:
    if size > max(FREE_EXPANSION, MOST_EXPANSION * packed):
        raise Malformed(f"{what} over {megabytes(FREE_EXPANSION)} and over {MOST_EXPANSION} times its size")


def check_depth(value: object) -> None:
    level = [value]
    for _ in range(MOST_DEPTH + 1):
        holders = [each for each in level if isinstance(each, dict | list)]
        if not holders:
            return
        level = [item for each in holders for item in (each.values() if isinstance(each, dict) else each)]
    raise too_deep()
