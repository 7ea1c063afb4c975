"""Limits on input. Each is far above real use, and stops a hostile file from hanging ctxview."""

from ctxview.util.errors import Malformed

MAX_DEPTH = 200  # Comparing blocks is recursive, and each level uses up to 3 of Python's 1,000 frames.
MAX_DOCUMENT_BYTES = 1_000_000_000  # This limits one line, or a whole file that is not JSON Lines.
MAX_BODY_BYTES = 64_000_000  # This limits an HTTP body after decompression. The API accepts 32 MB.
# gzip data and YAML aliases may expand to 64 MB, or to 200 times their size. Real logs expand about 10 times.
FREE_EXPANSION, MAX_EXPANSION = 64_000_000, 200


def megabytes(size: int) -> str:
    return f"{size // 1_000_000:,} MB"


def too_deep() -> Malformed:
    return Malformed(f"the data is nested too deeply: the limit is {MAX_DEPTH} levels")


def check_expansion(what: str, size: int, packed: int) -> None:
    if size > max(FREE_EXPANSION, MAX_EXPANSION * packed):
        raise Malformed(f"{what} over {megabytes(FREE_EXPANSION)} and over {MAX_EXPANSION} times its size")


def check_depth(value: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
    raise too_deep()
