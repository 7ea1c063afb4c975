"""Prices a compaction that did not happen."""

from collections import defaultdict
from typing import NamedTuple

from ctxview.claude.api.pricing import BilledTokens, Rates
from ctxview.claude.claude_code.settings import SUMMARY_TOKENS, TOKENS_AFTER_COMPACTION
from ctxview.claude.claude_code.summary_call import summary_input
from ctxview.engine.analysis import Analysis


class CompactedRequest(NamedTuple):
    """The first request of a conversation after a compaction."""

    tokens: int
    read: int  # Its tools and system prompt are still in the cache.

    def billed(self, ttl: str) -> BilledTokens:
        return BilledTokens.written_for(ttl, self.tokens - self.read)._replace(read=self.read)


def summary_cost(rates: Rates, tokens: int, is_warm: bool = True) -> float:
    """Returns the cost of the call that sends a conversation of this size, and writes its summary."""
    # Advice is for future sessions, so it assumes a current Claude Code and not the recorded version.
    return rates.cost(summary_input(tokens, is_warm), SUMMARY_TOKENS)


def compacted_requests(analysis: Analysis) -> dict[int, CompactedRequest]:
    """Returns the compacted request of each thread, by its id. The setup is its smallest request."""
    billed: dict[int, list[BilledTokens]] = defaultdict(list)
    for thread, result in zip(analysis.threads.ids, analysis.replay.results(), strict=True):
        if tokens := result.billed_as_sent:
            billed[thread].append(tokens)
    found = {}
    for thread, requests in billed.items():
        setup = min(each.total for each in requests)
        read = min((each.read for each in requests if each.read), default=0)
        found[thread] = CompactedRequest(setup + TOKENS_AFTER_COMPACTION, min(read, setup))
    return found
