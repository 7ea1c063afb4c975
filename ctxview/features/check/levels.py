"""Lowers the level of a finding if its loss is too small to matter, or if its fix would cost more."""

from collections import defaultdict
from dataclasses import replace

from ctxview.claude.api.pricing import USUAL_RATES, BilledTokens
from ctxview.claude.api.ttl import outlasts
from ctxview.domain.miss import SMALL_LOSS
from ctxview.domain.rules import Rule
from ctxview.engine.analysis import Analysis, CallView
from ctxview.engine.threads.evidence import owner_of
from ctxview.features.check.findings import Finding

_SMALL_SHARE = 0.001  # Of all input tokens. Losing these adds about 1% to a bill that has only cache reads.
# The tokens of these findings are not a loss.
_NOT_A_LOSS = (
    *(Rule.TOO_MANY_BREAKPOINTS, Rule.TTL_ORDER, Rule.INVALID_REQUEST),
    *(Rule.LOW_HIT_RATE, Rule.NOTHING_CHECKED),
)
_FROM_TRAFFIC = (Rule.IDLE_PAST_TTL, Rule.PARALLEL_RACE)


class LossJudge:
    def __init__(self, analysis: Analysis) -> None:
        self._programs = analysis.threads.programs()
        self._billed: dict[int, list[BilledTokens]] = defaultdict(list)
        for program, result in zip(self._programs, analysis.replay, strict=True):
            if result.billed:
                self._billed[program].append(result.billed)

    def is_small(self, merged: Finding) -> bool:
        if merged.rule in _NOT_A_LOSS or merged.tokens is None:
            return False
        sent = sum(each.total for each in self._billed_beside(merged))
        return merged.largest_loss < SMALL_LOSS or (
            merged.is_measured and merged.tokens < _SMALL_SHARE * sent
        )

    def judged(self, merged: Finding) -> Finding:
        """Returns a finding, with its repeats merged, at the level that its loss supports."""
        if merged.is_measured and not merged.first.call.client.builds_requests:
            if merged.rule in _FROM_TRAFFIC and self.is_small(merged):
                return replace(merged, level="note")
            if merged.rule is Rule.PARALLEL_RACE and all(map(_follows_another_user, merged.calls)):
                return replace(merged, level="note", fix=_OTHER_USERS)
            if fix := self._if_fix_costs_more(merged):
                return replace(merged, level="note", fix=fix)
        return (
            replace(merged, level="warning") if merged.level == "error" and self.is_small(merged) else merged
        )

    def _billed_beside(self, finding: Finding) -> list[BilledTokens]:
        programs = {self._programs[view.index] for view in finding.calls}
        return [billed for program in programs for billed in self._billed[program]]

    def _if_fix_costs_more(self, merged: Finding) -> str:
        """Returns other advice if the usual fix would raise the price of more tokens than it is worth."""
        rates, first = merged.first.rates or USUAL_RATES, merged.first
        read, write_1h, write_5m, uncached = rates.per_token
        billed, lost = self._billed_beside(merged), merged.tokens or 0
        if merged.rule is Rule.IDLE_PAST_TTL:
            others = sum(each.written_5m for each in billed) - lost
            is_too_long = all(outlasts(view.result.idle or 0, "1h") for view in merged.calls)
            pays = is_too_long or lost * (write_5m - read) > others * (write_1h - write_5m)
            return "" if pays else _RARE_PAUSES
        if merged.rule is Rule.NO_BREAKPOINT and first.prompt.breakpoints:
            others = sum(each.uncached for each in billed) - lost
            return "" if lost * (uncached - read) > others * (write_5m - uncached) else _RARELY_RESENT
        return ""


_OTHER_USERS = "Nothing needs fixing. Different users sent these requests while the cache was cold."
_RARE_PAUSES = (
    "Such pauses are too rare to use the 1-hour TTL everywhere. `ctxview plan` prices the other ways."
)
_RARELY_RESENT = (
    "Nothing needs fixing. This is so rare that another breakpoint would cost more than it saves."
)


def _follows_another_user(view: CallView) -> bool:
    return view.earlier is not None and owner_of(view.call).differs_from(owner_of(view.earlier.call))
