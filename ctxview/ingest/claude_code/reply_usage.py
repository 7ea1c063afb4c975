"""Repairs the usage in a transcript: counts that were set to zero, and placeholder output counts."""

from msgspec.structs import replace

from ctxview.domain.usage import Usage
from ctxview.ingest.claude_code.rows import BlockRef
from ctxview.util.size_estimate import tokens_in_bytes

# A row that was written while its reply was still streaming has the output count of the stream's first
# event. Those counts are at most this large.
MAX_PLACEHOLDER = 40
# These were fitted to replies with real counts. docs/accuracy.md gives the error.
_INPUT_BYTES_PER_TOKEN, _TOKENS_PER_TOOL_CALL = 3.0, 55


def output_tokens_in(block: BlockRef) -> float:
    """Returns an estimate of the output tokens that one block of a reply cost."""
    if block.type == "tool_use":
        return _TOKENS_PER_TOOL_CALL + len(block.input) / _INPUT_BYTES_PER_TOKEN
    text = block.text.encode(errors="replace") if isinstance(block.text, str) else block.thinking
    return tokens_in_bytes(len(text))


def repaired(usage: Usage, estimated_output: float | None) -> Usage:
    """`estimated_output` is None if the reply's output count is known to be final."""
    if usage.iterations:
        # After a compaction, Claude Code zeroes the counts of the replies that it keeps, but not the passes.
        return usage if usage.prompt_tokens else usage.summed_from_passes()
    reported = usage.output_tokens or 0
    if estimated_output is None or reported > MAX_PLACEHOLDER or estimated_output <= reported:
        return usage
    return replace(usage, estimated_output_tokens=round(estimated_output) - reported)
