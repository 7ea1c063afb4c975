"""A rough token count from a size alone, for text that is not read or not worth counting."""

_BYTES_PER_TOKEN = 3.3  # Fitted to Claude Code replies with real output counts.


def tokens_in_bytes(size: int) -> float:
    return size / _BYTES_PER_TOKEN
