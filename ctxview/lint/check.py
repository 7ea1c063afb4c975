"""Runs every rule, applies the settings, and tells a fault that recurs as one finding."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace

from ctxview.analysis import Analysis
from ctxview.lint import breakpoints, room, values
from ctxview.lint.baseline import Baseline
from ctxview.lint.findings import Finding
from ctxview.lint.misses import from_replay
from ctxview.lint.subject import subjects_of
from ctxview.model.calls import Recording
from ctxview.model.words import whole_percent
from ctxview.replay.totals import TARGET_HIT_RATE, Sum, dearness
from ctxview.rulebook import LEVELS, CheckSettings, Level, Rule

_ON_ONE_REQUEST = (
    *(values.volatile_values, values.question_first),
    *(breakpoints.no_breakpoint, breakpoints.below_minimum, breakpoints.lookback_gap),
    *(breakpoints.only_on_the_question, breakpoints.compaction_unmarked_system),
    *(room.loaded_tools, room.thin_deferred_tools, room.compaction_buffer),
)
# Claude Code builds its own requests. Of what they risk, its user can change only these.
_UP_TO_THE_USER = (Rule.TOOLS_TOO_LARGE, Rule.TOO_MANY_TOOLS, Rule.THIN_DEFERRED_TOOL, Rule.COLD_START)
_SAID_BY_A_MISS = (Rule.NO_BREAKPOINT, Rule.BELOW_MINIMUM, Rule.BREAKPOINT_ON_CHANGING_BLOCK)


@dataclass(frozen=True)
class Check:
    analysis: Analysis
    settings: CheckSettings
    findings: list[Finding]  # The gravest first, and then the dearest.
    ignored: int

    @property
    def counts(self) -> Counter[Level]:
        return Counter(finding.level for finding in self.findings)

    @property
    def failures(self) -> list[Finding]:
        failing = [level for n, level in enumerate(LEVELS) if self.settings.fail_on in LEVELS[: n + 1]]
        return [finding for finding in self.findings if finding.level in failing]


def check(analysis: Analysis, baseline: Recording | None = None, **overrides: object) -> Check:
    """`overrides` are settings that outrank those of ctxview.yaml, unless they are None."""
    settings = (analysis.settings.check or CheckSettings()).overridden(overrides)
    measured = list(from_replay(analysis))
    found = [*measured, *_unless_measured(analysis, _foreseen(analysis, settings, baseline), measured)]
    kept = [each for each in found if not _is_ignored(analysis, settings, each)]
    lost = sum(each.tokens or 0 for each in kept if each.is_measured)
    kept += [
        each for each in _hit_rate(analysis, settings, lost) if not _is_ignored(analysis, settings, each)
    ]
    findings = [
        replace(each, level=min(each.level, settings.level_of(each.rule) or "note", key=LEVELS.index))
        for each in _gathered(kept)
    ]
    findings.sort(
        key=lambda each: (LEVELS.index(each.level), dearness(each.cost_usd, each.tokens or 0)), reverse=True
    )
    return Check(analysis, settings, findings, len(_gathered(set(found).difference(kept))))


def _foreseen(analysis: Analysis, settings: CheckSettings, baseline: Recording | None) -> Iterator[Finding]:
    rules = [*_ON_ONE_REQUEST, *([Baseline(analysis, baseline).cold_start] if baseline else [])]
    for subject in subjects_of(analysis, settings):
        for finding in (each for rule in rules for each in rule(subject)):
            if not subject.call.claude_code or finding.rule in _UP_TO_THE_USER:
                yield finding


def _unless_measured(
    analysis: Analysis, foreseen: Iterable[Finding], measured: list[Finding]
) -> Iterator[Finding]:
    """A risk that has come true is told once, by what it cost."""
    threads = analysis.threads
    sides = [(each, n) for each in measured for n in (each.call, threads.earlier(each.call)) if n is not None]
    places = {(each.path, threads.ids[n]) for each, n in sides if each.view == "diff"}
    rules = {(each.rule, threads.ids[n]) for each, n in sides if each.rule in _SAID_BY_A_MISS}
    rules |= {
        (Rule.NO_BREAKPOINT, threads.ids[each.call]) for each in measured if each.rule is Rule.FORK_UNSHARED
    }
    for each in foreseen:
        thread = threads.ids[each.call]
        is_told = (each.path, thread) in places and each.rule is not Rule.COLD_START
        if not is_told and (each.rule, thread) not in rules:
            yield each


def _is_ignored(analysis: Analysis, settings: CheckSettings, finding: Finding) -> bool:
    file = analysis.calls[finding.call].where.file
    is_listed = any(each.covers(finding.rule, finding.path, file) for each in settings.ignore or ())
    return is_listed or settings.level_of(finding.rule) is None


def _gathered(findings: Iterable[Finding]) -> list[Finding]:
    alike: dict[Hashable, list[Finding]] = {}
    for each in findings:
        alike.setdefault((each.rule, each.likeness, each.level, each.is_measured), []).append(each)
    gathered = []
    for group in alike.values():
        first = replace(group[0], calls=tuple(dict.fromkeys(each.call for each in group)))
        if first.is_measured:
            tokens, cost = sum(each.tokens or 0 for each in group), Sum.of(each.cost_usd for each in group)
            first = replace(first, tokens=tokens, cost_usd=cost.usd)
        gathered.append(first)
    return gathered


def _hit_rate(analysis: Analysis, settings: CheckSettings, lost: int) -> Iterator[Finding]:
    """A short recording is mostly first writes. That is an error only against the user's own threshold."""
    totals, least = analysis.summary.totals, settings.min_hit_rate
    target = TARGET_HIT_RATE if least is None else least
    if (
        totals.requests < 2
        or totals.split is None
        or (totals.hit_rate or 0) >= target
        or not totals.split.total
    ):
        return
    short = round(target * totals.split.total) - totals.split.read
    rate = whole_percent(totals.hit_rate or 0)
    is_by_misses = lost > 0 and 2 * lost >= short
    dearest = next((index for index, _ in analysis.summary.misses), analysis.index_of(None))
    fix = "Mend the misses that are listed; `ctxview plan` shows what each fix would save."
    if not is_by_misses:
        fix = "See whether `ctxview plan` can raise it. A short recording is mostly first writes."
    yield Finding(
        Rule.LOW_HIT_RATE,
        (dearest,),
        f"The hit rate is {rate}% ({totals.source}), under the threshold of {100 * target:g}%.",
        fix,
        tokens=short,
        is_measured=True,
        level="error" if least is not None or is_by_misses else "note",
        view="timeline",
    )
