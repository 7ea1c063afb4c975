"""The Advice tab's one list: the findings of `check`, the fixes of `plan` and the avoidable content."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from ctxview.domain.rules import LEVELS, Rule
from ctxview.engine.analysis import Analysis
from ctxview.features.avoidable import Avoidable
from ctxview.features.check.findings import Finding, Tab
from ctxview.features.check.runner import CheckResult
from ctxview.features.plan.planner import FixResult, Plan
from ctxview.features.plan.scenario import Fix
from ctxview.output.text import check as check_text
from ctxview.output.text import cost_page, links
from ctxview.output.text import plan as plans
from ctxview.output.text.jump_target import JumpTarget
from ctxview.output.text.layout import source_text, visible
from ctxview.output.text.palette import FAINT, GOOD, WARN
from ctxview.output.text.titles import DisplayNames, feature_of
from ctxview.util.format import SMALLEST_USD, dollars

_TAB_FOR_FIX: dict[Fix, Tab] = {
    **dict.fromkeys((Fix.MOVE_VOLATILE, Fix.RESEND_UNCHANGED, Fix.SORT_TOOLS, Fix.KEEP_TOOLS), "diff"),
    **dict.fromkeys((Fix.KEEP_HISTORY, Fix.KEEP_THINKING, Fix.KEEP_BLOCK), "context"),
    Fix.EFFORT_MESSAGE: "diff",
    **dict.fromkeys((Fix.DEFER_TOOLS, Fix.COMPACT_WINDOW, Fix.COMPACT_BEFORE_PAUSE), "context"),
    Fix.PLACE_BREAKPOINTS: "breakpoints",
}
_LONGER_TTLS = (Fix.TTL_1H, Fix.TTL_MIXED, Fix.SUBAGENT_TTL_1H)
_ABOUT_ALL_CALLS = (Rule.LOW_HIT_RATE, Rule.NOTHING_CHECKED)
_COST_WIDTH = 8


class AdviceEntry(NamedTuple):
    name: str
    row: Text
    detail: list[Text]
    target: JumpTarget
    rank: tuple[float, ...]
    lesson: str | None = None


def _row(usd: float | None, label: tuple[str, str], title: str, note: str) -> Text:
    cost = f"{dollars(max(usd, SMALLEST_USD)) if usd else '':>{_COST_WIDTH}}  "
    kind = (f"{label[0]:<9}", label[1])
    return Text.assemble((cost, "bold"), kind, visible(title), (f"  {note}", FAINT))


def _finding_entry(finding: Finding, plan: Plan | None) -> AdviceEntry:
    label, tokens = (finding.level, check_text.LEVEL_STYLES[finding.level]), finding.tokens or 0
    note = visible(str(finding.source)) if finding.source else f"request {finding.first.number}"
    calls = () if finding.rule in _ABOUT_ALL_CALLS else finding.calls
    feature = feature_of(finding.first.analysis, (view.index for view in calls))
    times = f"{len(finding.calls):,}×" if finding.is_measured and finding.calls[1:] else ""
    title = " ".join(filter(None, [feature and f"{feature}:", times, finding.message.removesuffix(".")]))
    lesson = finding.rule.lesson
    where = Text(f"In {check_text.location_text(finding)}", FAINT)
    if finding.source:
        where = Text("  ").join([source_text(finding.source), where])
    body = [*check_text.body(finding), *_if_longer_ttl_fails(finding, plan)]
    detail = [where, *links.with_link(body, lesson), *check_text.snippet_lines(finding)]
    rank = finding.cost_usd or 0, 0, LEVELS.index(finding.level), tokens
    row = _row(finding.cost_usd, label, title, note)
    return AdviceEntry(finding.rule.id, row, detail, JumpTarget.of(finding), rank, lesson)


def _if_longer_ttl_fails(finding: Finding, plan: Plan | None) -> Iterator[Text]:
    """The usual fix for an expiry is a longer TTL, but the plan may have found that it costs more."""
    if plan and finding.rule is Rule.IDLE_PAST_TTL:
        tried = [each for each in plan.options if each.fix in _LONGER_TTLS and each.changes]
        is_chosen = any(each.fix in _LONGER_TTLS for each in plan.best.changes)
        if tried and not is_chosen and not any(each.helps for each in tried):
            yield Text("The plan tried the 1-hour TTL, and it saves no money in this recording.", WARN)


def _fix_entry(plan: Plan, option: FixResult) -> AdviceEntry:
    # Claude Code's sessions can be months apart, so their rate needs the sentence that gives the period.
    monthly = "" if plan.from_usage else plans.monthly(option.saved_usd_per_month)
    note = f"saves {plans.share(option)}" + (f", {monthly} a month" if monthly else "")
    row = _row(option.saved_usd, ("fix", f"bold {GOOD}"), option.fix.title, note)
    is_best = option.changes == plan.best.changes
    features = list(plans.feature_table(plan)) if is_best else []
    # A table starts with an empty line. Here that line is more useful after it.
    detail = [*features[1:], *features[:1], *plans.change_lines(option.changes), Text()]
    detail += [plans.before_and_after(plan, option), *plans.per_month(plan, option)]
    if is_best:
        detail += [*plans.floor_line(plan), *plans.caveats(plan)]
    change = option.changes[0]
    target = JumpTarget(_TAB_FOR_FIX.get(change.fix, "timeline"), change.call, change.location)
    return AdviceEntry(option.fix.title, row, detail, target, (option.saved_usd or 0, option.saved_share))


def _content_entry(analysis: Analysis, names: DisplayNames, found: Avoidable) -> AdviceEntry:
    place = cost_page.avoidable_place(names, found)
    row = _row(found.usd, ("content", WARN), found.message.removesuffix("."), place)
    lines = [Text(visible(found.message)), Text.assemble(("Fix: ", "bold"), found.action)]
    detail = [Text(f"In {place}", FAINT), *links.with_link(lines, cost_page.LESSON)]
    target = JumpTarget.of_avoidable(analysis, found)
    return AdviceEntry("Avoidable content", row, detail, target, (found.usd,), cost_page.LESSON)


def entries(check: CheckResult, plan: Plan | None, content: Sequence[Avoidable] = ()) -> list[AdviceEntry]:
    """Returns the largest amounts first. The combined plan is listed only if no single fix equals it."""
    listed = [_finding_entry(finding, plan) for finding in check.findings]
    if plan:
        is_new = all(option.changes != plan.best.changes for option in plan.options)
        options = [plan.best] * is_new + plan.options
        listed += [_fix_entry(plan, option) for option in options if option.helps and option.changes]
    if plan and plan.from_usage:  # The plan has priced Claude Code's compactions already, and more exactly.
        content = [each for each in content if each.type != "late_compaction"]
    names = DisplayNames(check.analysis)
    listed += [_content_entry(check.analysis, names, each) for each in content]
    return sorted(listed, key=lambda entry: entry.rank, reverse=True)


def summary_lines(check: CheckResult, plan: Plan | None) -> Iterator[Text]:
    # Nobody has a CI job for Claude Code's requests, so passing or failing would mean nothing.
    is_own = not all(call.client.builds_requests for call in check.analysis.calls)
    found = check_text.verdict_line(check) if is_own else Text(check_text.counts_sentence(check).capitalize())
    yield Text.assemble(("Check  ", "bold"), found)
    if plan is None:
        status = Text("Replaying the recording with each fix…", FAINT)
    elif not plan.replayed:
        status = plans.nothing_to_replay(plan)
    elif plan.best.helps:
        status = plans.before_and_after(plan, plan.best)
    else:
        status = Text(plans.NOTHING_HELPS)
    yield Text.assemble(("Plan   ", "bold"), status)


def nothing_to_advise(check: CheckResult, plan: Plan | None) -> list[Text]:
    limits = [Text(each, FAINT) for each in check_text.limits(check)]
    return [*limits, *((*plans.floor_line(plan), *plans.caveats(plan)) if plan and plan.replayed else ())]
