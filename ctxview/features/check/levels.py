"""Lowers the level of a finding if its loss is too small to matter, or if its fix would cost more."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ctxview.claude.api.pricing import USUAL_RATES, BilledTokens
from ctxview.domain.kinds import Kind
from ctxview.domain.location import steps_of
from ctxview.domain.miss import SMALL_LOSS
from ctxview.domain.prompt import bytes_in
from ctxview.domain.rules import REFUSALS, Rule
from ctxview.engine.analysis import Analysis, CallView
from ctxview.engine.diff.later_faults import faults_between
from ctxview.engine.replay.common_misses import QUIET_HOURS
from ctxview.engine.threads.evidence import owner_of
from ctxview.features.check.findings import Finding

_SMALL_SHARE = 0.001  # Of all input tokens. Losing these adds about 1% to a bill that has only cache reads.
# The tokens of these findings are not a loss.
_NOT_A_LOSS = (*REFUSALS, Rule.LOW_HIT_RATE, Rule.NOTHING_CHECKED)
_FROM_TRAFFIC = (Rule.IDLE_PAST_TTL, Rule.PARALLEL_RACE)
_CHANCE = 0.05  # The share of first questions that may have a long text in common by chance.
_BY_CHANCE = "Nothing needs fixing. Only a few requests have this text in common."
_KEPT_SHARE = 0.7  # A cut that keeps less than this share of the history is a large one.
_PRUNES_WELL = "Nothing needs fixing. The history is already cut rarely, and in large steps."
_OTHER_USERS = "Nothing needs fixing. Different users sent these requests while the cache was cold."
_RARE_PAUSES = (
    "Such pauses are too rare to use the 1-hour TTL everywhere. `ctxview plan` prices the other ways."
)
_RARELY_RESENT = (
    "Nothing needs fixing. This is so rare that another breakpoint would cost more than it saves."
)


class LossJudge:
    def __init__(self, analysis: Analysis) -> None:
        self._programs = analysis.threads.programs()
        calls = zip(self._programs, analysis.calls, strict=True)
        self._questions = Counter(program for program, call in calls if not call.request.has_reply)
        billed, ideal = defaultdict[int, list[BilledTokens]](list), defaultdict[int, list[BilledTokens]](list)
        for program, result in zip(self._programs, analysis.replay.results(), strict=True):
            if tokens := result.billed:
                billed[program].append(tokens)
                ideal[program].append(tokens.with_more_read(result.waste.tokens) if result.waste else tokens)
        # For each program: its tokens as they were billed, and as they would be billed with no misses.
        self._billed = {program: BilledTokens.sum_of(each) for program, each in billed.items()}
        self._ideal = {program: BilledTokens.sum_of(each) for program, each in ideal.items()}

    def judged(self, merged: Finding, hidden: Iterable[Finding] = ()) -> Finding:
        """Returns a finding, with its repeats merged, at the level that its loss supports.

        `hidden` lists the faults that other misses hide. Any cuts of the history among them are judged too.
        """
        if merged.rule in _NOT_A_LOSS or merged.tokens is None:
            return merged
        if merged.fix == Kind.HISTORY_PRUNED.fix and not merged.first.call.client.builds_requests:
            cuts = (view for each in (merged, *hidden) if each.fix == merged.fix for view in each.calls)
            if all(map(_prunes_much_and_rarely, cuts)):
                return replace(merged, level="note", fix=_PRUNES_WELL)
        if not merged.is_measured:
            return _at_most_a_warning(merged) if merged.largest_loss < SMALL_LOSS else merged
        billed, ideal = self._totals_beside(merged)
        is_small = merged.largest_loss < SMALL_LOSS or merged.tokens < _SMALL_SHARE * billed.total
        if not merged.first.call.client.builds_requests:
            if advice := _if_fix_is_useless(merged, billed, ideal):
                return replace(merged, level="note", fix=advice)
            if self._is_by_chance(merged):
                return replace(merged, level="note", fix=_BY_CHANCE)
            if merged.fix == QUIET_HOURS or (is_small and merged.rule in _FROM_TRAFFIC):
                return replace(merged, level="note")
        return _at_most_a_warning(merged) if is_small else merged

    def _is_by_chance(self, merged: Finding) -> bool:
        """Returns whether only a few of many first questions share a long text, such as a passage."""
        if merged.rule is not Rule.STATIC_AFTER_DYNAMIC or steps_of(merged.location)[:1] != ("messages",):
            return False
        program = self._programs[merged.first.index]
        return len(merged.calls) < _CHANCE * self._questions[program]

    def _totals_beside(self, finding: Finding) -> Iterator[BilledTokens]:
        programs = {self._programs[view.index] for view in finding.calls}
        for totals in (self._billed, self._ideal):
            yield BilledTokens.sum_of(totals[program] for program in programs if program in totals)


def _at_most_a_warning(finding: Finding) -> Finding:
    return replace(finding, level="warning") if finding.level == "error" else finding


def _if_fix_is_useless(merged: Finding, billed: BilledTokens, ideal: BilledTokens) -> str:
    """Returns other advice if the usual fix is impossible, or raises the price of too many other tokens."""
    read, write_1h, write_5m, uncached = (merged.first.rates or USUAL_RATES).per_token
    if merged.rule is Rule.PARALLEL_RACE and all(map(_follows_another_user, merged.calls)):
        return _OTHER_USERS
    if merged.rule is Rule.IDLE_PAST_TTL and merged.fix == Kind.TTL_EXPIRED.fix:
        saving, extra = (merged.tokens or 0) * (write_5m - read), ideal.written_5m * (write_1h - write_5m)
        return _RARE_PAUSES if saving < extra else ""
    if merged.rule is Rule.NO_BREAKPOINT and merged.first.prompt.breakpoints:
        lost = max(billed.uncached - ideal.uncached, merged.tokens or 0)
        return _RARELY_RESENT if lost * (uncached - read) < ideal.uncached * (write_5m - uncached) else ""
    return ""


def _prunes_much_and_rarely(view: CallView) -> bool:
    parent = view.parent
    if not (parent and parent.parent and (parent_pair := parent.pair)):
        return False
    was, now = (bytes_in(each.prompt.tier("messages")) for each in (parent, view))
    parent_faults = (fault.diagnosis.kind for fault in faults_between(parent_pair, parent.diagnosis))
    return now < _KEPT_SHARE * was and Kind.HISTORY_PRUNED not in parent_faults


def _follows_another_user(view: CallView) -> bool:
    return view.earlier is not None and owner_of(view.call).differs_from(owner_of(view.earlier.call))
