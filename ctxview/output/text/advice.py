"""The findings of `check` and the fixes of `plan` as one list, for the Advice tab."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from rich.text import Text

from ctxview.domain.location import Location
from ctxview.domain.rules import LEVELS
from ctxview.engine.analysis import CallView
from ctxview.features.check.findings import Finding, Tab
from ctxview.features.check.runner import CheckResult
from ctxview.features.plan.planner import FixResult, Plan
from ctxview.features.plan.scenario import Fix
from ctxview.output.text import check as check_text
from ctxview.output.text import links
from ctxview.output.text import plan as plans
from ctxview.output.text.layout import source_text, visible
from ctxview.output.text.palette import FAINT, GOOD
from ctxview.util.format import SMALLEST_USD, dollars

_TAB_FOR_FIX: dict[Fix, Tab] = {
    **dict.fromkeys((Fix.MOVE_VOLATILE, Fix.RESEND_UNCHANGED, Fix.SORT_TOOLS, Fix.KEEP_TOOLS), "diff"),
    **dict.fromkeys((Fix.KEEP_HISTORY, Fix.KEEP_THINKING, Fix.KEEP_BLOCK), "context"),
    Fix.EFFORT_MESSAGE: "diff",
    Fix.DEFER_TOOLS: "context",
    Fix.PLACE_BREAKPOINTS: "breakpoints",
}
_COST_WIDTH = 8


class JumpTarget(NamedTuple):
    tab: Tab
    call: int
    location: Location | None = None

    @classmethod
    def of(cls, finding: Finding) -> JumpTarget:
        return cls(finding.tab, finding.first.index, finding.location)

    @classmethod
    def of_miss(cls, view: CallView) -> JumpTarget:
        miss = view.result.miss
        return cls("diff" if miss and miss.at_divergence else "timeline", view.index)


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


def _finding_entry(finding: Finding) -> AdviceEntry:
    label, tokens = (finding.level, check_text.LEVEL_STYLES[finding.level]), finding.tokens or 0
    note = visible(str(finding.source)) if finding.source else f"request {finding.first.number}"
    row = _row(finding.cost_usd, label, finding.message.removesuffix("."), note)
    lesson = finding.rule.lesson
    where = Text(f"In {check_text.location_text(finding)}", FAINT)
    if finding.source:
        where = Text("  ").join([source_text(finding.source), where])
    detail = [where, *links.with_link(check_text.body(finding), lesson), *check_text.snippet_lines(finding)]
    rank = finding.cost_usd or 0, 0, LEVELS.index(finding.level), tokens
    return AdviceEntry(finding.rule.id, row, detail, JumpTarget.of(finding), rank, lesson)


def _fix_entry(plan: Plan, option: FixResult) -> AdviceEntry:
    row = _row(option.saved_usd, ("fix", f"bold {GOOD}"), option.fix.title, f"saves {plans.share(option)}")
    detail = [
        plans.before_and_after(plan, option),
        *plans.per_month(option),
        Text(),
        *plans.change_lines(option.changes),
    ]
    if option.changes == plan.best.changes:
        detail += [Text(), *plans.floor_line(plan), *plans.caveats(plan)]
    change = option.changes[0]
    target = JumpTarget(_TAB_FOR_FIX.get(change.fix, "timeline"), change.call, change.location)
    return AdviceEntry(option.fix.id, row, detail, target, (option.saved_usd or 0, option.saved_share))


def entries(check: CheckResult, plan: Plan | None) -> list[AdviceEntry]:
    """Returns the largest amounts first. The combined plan is listed only if no single fix equals it."""
    listed = list(map(_finding_entry, check.findings))
    if plan:
        is_new = all(option.changes != plan.best.changes for option in plan.options)
        options = [plan.best] * is_new + plan.options
        listed += [_fix_entry(plan, option) for option in options if option.helps and option.changes]
    return sorted(listed, key=lambda entry: entry.rank, reverse=True)


def summary_lines(check: CheckResult, plan: Plan | None) -> Iterator[Text]:
    yield Text.assemble(("Check  ", "bold"), check_text.verdict_line(check))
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
