"""Lists the misses that a plan does not remove, each with what can still be done about it."""

from collections import defaultdict
from typing import NamedTuple

from ctxview.domain.kinds import Kind
from ctxview.domain.miss import Miss
from ctxview.engine.analysis import Analysis
from ctxview.engine.report.totals import DollarSum, cost_rank

# Only usage shows these misses, so a replay by the cache's rules has none of them.
_FROM_USAGE = (Kind.CONTEXT_EDITED, Kind.API_VERDICT, Kind.UNEXPLAINED)
# The plan has already priced the usual fix for these.
_ALREADY_TRIED = {
    Kind.TTL_EXPIRED: "A longer TTL or more keep-alive requests would cost more than they save.",
    Kind.NO_BREAKPOINT: "The plan found no other place for a breakpoint that saves money.",
    Kind.HISTORY_PRUNED: "Each cut costs one miss. The plan has already tried to make the cuts rarer.",
}


class RemainingMisses(NamedTuple):
    example: Miss  # The most expensive one.
    misses: int
    cost: DollarSum

    @property
    def advice(self) -> str:
        return f"{_ALREADY_TRIED.get(self.example.kind, self.example.fix)} {self.example.remark}".rstrip()


def remaining_misses(recorded: Analysis, planned: Analysis) -> list[RemainingMisses]:
    """Returns the misses of the user's own code, grouped by kind, most expensive first."""
    by_kind: dict[Kind, list[Miss]] = defaultdict(list)
    for analysis, is_from_usage in ((recorded, True), (planned, False)):
        for index, miss in analysis.summary.misses:
            is_own = not analysis.calls[index].client.builds_requests
            if is_own and miss.tokens and (miss.kind in _FROM_USAGE) == is_from_usage:
                by_kind[miss.kind].append(miss)
    found = [
        RemainingMisses(misses[0], len(misses), DollarSum.of(each.cost_usd for each in misses))
        for misses in by_kind.values()
    ]
    return sorted(found, key=lambda each: cost_rank(each.cost.usd, each.example.tokens), reverse=True)
