"""Runs every rule, applies the settings, and merges the repeats of a problem into one finding."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace

from ctxview.domain.calls import Recording
from ctxview.domain.location import steps_of
from ctxview.domain.miss import SMALL_LOSS
from ctxview.domain.rules import LEVELS, Level, Rule
from ctxview.engine.analysis import Analysis
from ctxview.engine.report.totals import TARGET_HIT_RATE, DollarSum, cost_rank
from ctxview.features.check import breakpoints, volatile_values, window
from ctxview.features.check.baseline import Baseline
from ctxview.features.check.between_runs import OtherRuns
from ctxview.features.check.coverage import nothing_checked
from ctxview.features.check.findings import Finding, requests_to_check
from ctxview.features.check.hidden_faults import hidden_faults
from ctxview.features.check.levels import LossJudge
from ctxview.features.check.misses import from_replay
from ctxview.features.check.sources import with_sources
from ctxview.settings import CheckSettings
from ctxview.util.format import whole_percent

_ON_ONE_REQUEST = (
    *(volatile_values.volatile_values, volatile_values.question_first),
    *(breakpoints.no_breakpoint, breakpoints.below_minimum, breakpoints.lookback_gap),
    *(
        breakpoints.only_on_the_question,
        breakpoints.compaction_unmarked_system,
        breakpoints.changed_by_gateway,
    ),
    *(window.loaded_tools, window.thin_deferred_tools, window.compaction_buffer),
)
_ALSO_FOUND_AS_MISSES = (Rule.NO_BREAKPOINT, Rule.BELOW_MINIMUM, Rule.BREAKPOINT_ON_CHANGING_BLOCK)


@dataclass(frozen=True)
class CheckResult:
    analysis: Analysis
    settings: CheckSettings
    findings: list[Finding]  # The most serious come first, and within a level the most expensive.
    ignored: int
    runs: int | None = None  # How many times a probe ran the program.

    @property
    def counts(self) -> Counter[Level]:
        return Counter(finding.level for finding in self.findings)

    @property
    def failures(self) -> list[Finding]:
        failing = [level for n, level in enumerate(LEVELS) if self.settings.fail_on in LEVELS[: n + 1]]
        return [finding for finding in self.findings if finding.level in failing]


def check(
    analysis: Analysis, baseline: Recording | None = None, runs: OtherRuns | None = None, **overrides: object
) -> CheckResult:
    """Runs every rule. Each value in `overrides` that is not None replaces the setting in ctxview.yaml.

    For a probe, `analysis` is the program's first run, and `runs` has the others.
    """
    settings = (analysis.config.settings.check or CheckSettings()).overridden(overrides)
    measured, judge = list(from_replay(analysis)), LossJudge(analysis)
    notes = (each for each in map(judge.judged, _merge_repeats(measured)) if each.level == "note")
    hidden = list(hidden_faults(analysis, {view for each in notes for view in each.calls}))
    known = [*measured, *_unless_known(analysis, hidden, measured)]
    risks = _unless_known(analysis, _risks(analysis, settings, baseline), known)
    found = [*known, *risks, *nothing_checked(analysis)]
    differences = runs.differences(analysis, settings) if runs else []
    if runs:
        found = [*differences, *runs.corrected(found, differences)]
    kept = [each for each in found if not _is_ignored(settings, each)]
    # A difference between runs is certain, and its loss grows with the history, so it keeps its level.
    merged = [each for each in kept if each in differences]
    others = (each for each in kept if each not in differences)
    merged += [judge.judged(each, hidden) for each in _merge_repeats(others)]
    rates = _hit_rate(analysis, settings, merged, is_probe=runs is not None)
    low_rate = [each for each in rates if not _is_ignored(settings, each)]
    # One run of a program always has a low hit rate, so a probe mentions that only if it decides the result.
    if runs is None or settings.min_hit_rate is not None or (_has_error(low_rate) and not _has_error(merged)):
        merged += low_rate
    findings = [
        replace(each, level=min(each.level, settings.level_of(each.rule) or "note", key=LEVELS.index))
        for each in merged
    ]
    findings.sort(
        key=lambda each: (LEVELS.index(each.level), cost_rank(each.cost_usd, each.tokens or 0)), reverse=True
    )
    ignored = len(_merge_repeats(set(found).difference(kept)))
    run_count = len(runs.recordings) + 1 if runs else None
    return CheckResult(analysis, settings, with_sources(analysis, findings), ignored, run_count)


def _has_error(findings: list[Finding]) -> bool:
    return any(each.level == each.rule.level == "error" for each in findings)


def _risks(analysis: Analysis, settings: CheckSettings, baseline: Recording | None) -> Iterator[Finding]:
    rules = [*_ON_ONE_REQUEST, *([Baseline(analysis, baseline).cold_start] if baseline else [])]
    for checked in requests_to_check(analysis, settings):
        for finding in (each for rule in rules for each in rule(checked)):
            if finding.rule in checked.call.client.fixable_rules:
                yield finding


def _unless_known(analysis: Analysis, risks: Iterable[Finding], known: list[Finding]) -> Iterator[Finding]:
    """Yields the risks that are new. The others are reported once for each program, with their real cost."""
    programs = analysis.threads.programs()
    known_in: dict[int, list[Finding]] = defaultdict(list)
    for each in _merge_repeats(known):
        for program in {programs[view.index] for view in each.calls}:
            known_in[program].append(each)
    for risk in risks:
        if not any(_covers(each, risk) for each in known_in[programs[risk.first.index]]):
            yield risk


def _covers(known: Finding, risk: Finding) -> bool:
    is_same_rule = known.rule is risk.rule
    if risk.is_at_divergence:
        return is_same_rule and known.group_key == risk.group_key
    if is_same_rule and (known.rule in _ALSO_FOUND_AS_MISSES or known.fix == risk.fix):
        return True
    if (known.rule, risk.rule) == (Rule.FORK_UNSHARED, Rule.NO_BREAKPOINT):
        return True
    # A clock can be in the same block as other text that changes, and needs its own fix.
    is_clock = risk.rule is Rule.VOLATILE_VALUE and risk.level == "error"
    is_same_place = known.is_at_divergence and steps_of(known.location) == steps_of(risk.location)
    return is_same_place and (is_same_rule or not is_clock) and risk.rule is not Rule.COLD_START


def _is_ignored(settings: CheckSettings, finding: Finding) -> bool:
    file = finding.first.call.where.file
    is_listed = any(
        each.covers(finding.rule, str(finding.location or ""), file) for each in settings.ignore or ()
    )
    return is_listed or settings.level_of(finding.rule) is None


def _merge_repeats(findings: Iterable[Finding]) -> list[Finding]:
    groups: dict[Hashable, list[Finding]] = {}
    for each in findings:
        groups.setdefault((each.rule, each.group_key, each.level, each.is_measured), []).append(each)
    merged = []
    for group in groups.values():
        calls = tuple(dict.fromkeys(view for each in group for view in each.calls))
        first = replace(group[0], calls=calls, largest_loss=max(each.tokens or 0 for each in group))
        if first.is_measured:
            tokens = sum(each.tokens or 0 for each in group)
            cost = DollarSum.of(each.cost_usd for each in group)
            first = replace(first, tokens=tokens, cost_usd=cost.usd)
        merged.append(first)
    return merged


def _hit_rate(
    analysis: Analysis, settings: CheckSettings, findings: list[Finding], is_probe: bool
) -> Iterator[Finding]:
    """Reports a low hit rate.

    A short recording is mostly first writes, so a low rate is an error only if mistakes explain it, or if
    the user set the threshold. A pause in the traffic of the user's own app is no mistake.
    """
    totals, threshold = analysis.summary.totals, settings.min_hit_rate
    target = TARGET_HIT_RATE if threshold is None else threshold
    # Usage without cache counts would always give a hit rate of 0.
    is_reported = totals.predicted is None or any(call.cache_report for call in analysis.calls)
    split, source = (totals.split, totals.source) if is_reported else (totals.predicted, "predicted")
    hit_rate = (split and split.hit_rate) or 0
    if totals.requests < 2 or split is None or hit_rate >= target or not split.total:
        return
    shortfall = round(target * split.total) - split.read
    rate = whole_percent(hit_rate)
    lost, excused = 0, 0
    for each in (each for each in findings if each.is_measured):
        is_pause = each.rule is Rule.IDLE_PAST_TTL and not each.first.call.client.builds_requests
        if is_pause or each.level == "note":
            excused += each.tokens or 0
        elif each.largest_loss >= SMALL_LOSS:
            lost += each.tokens or 0
    is_by_misses = lost > 0 and 2 * lost >= shortfall - excused
    most_expensive = next((analysis[index] for index, _ in analysis.summary.misses), analysis.request())
    fix = "Start with the listed misses. Run `ctxview plan` to see what each fix would save."
    if not is_by_misses:
        fix = "Run `ctxview plan` to see if a fix would help. A low rate is normal in a short recording."
    if is_probe:
        fix += " To save the calls for `ctxview plan`, probe again with `-o FILE`."
    yield Finding(
        Rule.LOW_HIT_RATE,
        (most_expensive,),
        f"The hit rate is {rate}% ({source}), below the target of {100 * target:g}%.",
        fix,
        tokens=shortfall,
        is_measured=True,
        level="error" if threshold is not None or is_by_misses else "note",
        tab="timeline",
    )
