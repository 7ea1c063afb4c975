"""How the call that writes a compaction's summary is billed. A transcript does not record that call."""

from ctxview.claude.api.pricing import BilledTokens
from ctxview.claude.claude_code.mechanisms import Version

# Older versions send the summary call with its own system prompt, so it reads nothing from the cache.
_SHARES_PREFIX_FROM: Version = (2, 1, 29)


def summary_input(tokens: int, is_warm: bool, version: Version = ()) -> BilledTokens:
    """Returns how the summary call is billed for a conversation. No version means a current one."""
    if version and version < _SHARES_PREFIX_FROM:
        return BilledTokens(uncached=tokens)
    # The call has breakpoints, so it writes the conversation again if the entry has expired.
    return BilledTokens(read=tokens) if is_warm else BilledTokens(written_5m=tokens)
