"""Findings and plans as one list, for the Advice tab."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from rich.text import Text

from ctxview.learn.syllabus import LESSON_FOR_RULE
from ctxview.lint.check import Check
from ctxview.lint.findings import Finding, View
from ctxview.planner.fixes import Fix
from ctxview.planner.plan import Option, Plan
from ctxview.render import findings, links
from ctxview.render import plan as plans
from ctxview.render.figures import dollars
from ctxview.render.palette import FAINT, GOOD
from ctxview.render.text import visible
from ctxview.rulebook import LEVELS

_VIEWS: dict[Fix, View] = {
    **dict.fromkeys((Fix.MOVE_VOLATILE, Fix.RESEND_UNCHANGED, Fix.SORT_TOOLS, Fix.KEEP_TOOLS), "diff"),
    Fix.DEFER_TOOLS: "context",
    Fix.PLACE_BREAKPOINTS: "breakpoints",
}
_FIGURE = 8  # Columns.


class Spot(NamedTuple):
    view: View
    call: int
    path: str | None
    offset: int | None = None

    @classmethod
    def of(cls, finding: Finding) -> Spot:
        return cls(finding.view, finding.call, finding.path, finding.offset)


class Entry(NamedTuple):
    name: str
    row: Text
    detail: list[Text]
    spot: Spot
    rank: tuple[float, ...]
    lesson: str | None = None


def _row(usd: float | None, label: tuple[str, str], words: str, aside: str) -> Text:
    figure = f"{dollars(max(usd, 0.0001)) if usd else '':>{_FIGURE}}  "
    kind = (f"{label[0]:<9}", label[1])
    return Text.assemble((figure, "bold"), kind, visible(words), (f"  {aside}", FAINT))


def _of_finding(finding: Finding) -> Entry:
    label, tokens = (finding.level, findings.LEVEL_STYLES[finding.level]), finding.tokens or 0
    row = _row(finding.cost_usd, label, finding.message.removesuffix("."), f"request {finding.call + 1}")
    lesson = LESSON_FOR_RULE[finding.rule]
    detail = [
        Text(f"In {findings.whereabouts(finding)}", FAINT),
        *links.with_link(findings.body(finding), lesson),
    ]
    rank = finding.cost_usd or 0, 0, LEVELS.index(finding.level), tokens
    return Entry(finding.rule.id, row, detail, Spot.of(finding), rank, lesson)


def _of_option(plan: Plan, option: Option) -> Entry:
    aside = f"saves {plans.share(option)}"
    row = _row(option.saved_usd, ("fix", f"bold {GOOD}"), option.fix.title, aside)
    detail = [plans.before_and_after(plan, option), Text(), *plans.change_lines(option.changes)]
    if option.changes == plan.best.changes:
        detail += [Text(), *plans.nearness(plan), *plans.caveats(plan)]
    change = option.changes[0]
    spot = Spot(_VIEWS.get(change.fix, "timeline"), change.call, change.path)
    return Entry(option.fix.id, row, detail, spot, (option.saved_usd or 0, option.saved_share))


def entries(check: Check, plan: Plan | None) -> list[Entry]:
    """Dearest first. All the fixes together are listed where that is more than one of them."""
    listed = list(map(_of_finding, check.findings))
    if plan:
        is_new = all(option.changes != plan.best.changes for option in plan.options)
        options = [plan.best] * is_new + plan.options
        listed += [_of_option(plan, option) for option in options if option.helps and option.changes]
    return sorted(listed, key=lambda entry: entry.rank, reverse=True)


def outlook(check: Check, plan: Plan | None) -> Iterator[Text]:
    yield Text.assemble(("Check  ", "bold"), findings.tally(check))
    if plan is None:
        words = Text("Replaying the recording with each fix…", FAINT)
    elif not plan.replayed:
        words = plans.nothing_to_replay(plan)
    elif plan.best.helps:
        words = plans.before_and_after(plan, plan.best)
    else:
        words = Text("Nothing helps: no fix makes this traffic cheaper.")
    yield Text.assemble(("Plan   ", "bold"), words)


def nothing_to_advise(check: Check, plan: Plan | None) -> list[Text]:
    limits = [Text(each, FAINT) for each in findings.limits(check)]
    return [*limits, *((*plans.nearness(plan), *plans.caveats(plan)) if plan and plan.replayed else ())]
