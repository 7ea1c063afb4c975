"""The text of `ctxview plan`. The Advice tab uses the same words."""

import json
from collections.abc import Iterable, Iterator

from rich.text import Text

from ctxview.claude.api.model_table import fallback_notice
from ctxview.features.plan.planner import FixResult, HitRateAndCost, Plan
from ctxview.features.plan.scenario import Fix, PlanStep, StepTarget, settings_in
from ctxview.output.text import costs
from ctxview.output.text.caveats import correction_caveats
from ctxview.output.text.layout import Cell, fitted_table, short_model, table, visible
from ctxview.output.text.palette import FAINT, GOOD, WARN, WRITTEN
from ctxview.output.text.titles import NO_PROMPT, page_heading
from ctxview.util.format import counted, dollars, excerpt

_MAX_CHANGES, _MAX_FEATURES = 12, 8
_FEATURE_WIDTH = 40
_WHOLE_DOLLARS_FROM = 10
_BILL_TOLERANCE = 0.02  # A replay that is further than this from the recorded cost gets a warning.
_MAX_EXAMPLE_WIDTH = 72
_NO_DIFFERENCE = 0.0005  # A share of the cost.
_FOR_ALL_SESSIONS = (
    "A setting applies to every session. Run `ctxview plan` with no path to price it on them all."
)
_ONLY_TOGETHER = "Each row is one fix alone. A fix that costs more alone can save money after the others."
NOTHING_HELPS = "None of the fixes makes this recording cheaper."


def hit_rate(figures: HitRateAndCost) -> Text:
    rate = figures.hit_rate
    return Text("unknown", FAINT) if rate is None else costs.percent(rate, exact=False)


def share(option: FixResult) -> str:
    size = abs(option.saved_share)
    return f"{size:.{0 if size >= 0.0095 else 1}%}"


def _effect(option: FixResult) -> Cell:
    if option.helps and option.saved_usd is not None:
        return Text(f"saves {dollars(abs(option.saved_usd))} ({share(option)})", GOOD)
    if option.helps:
        return Text(f"saves {share(option)}", GOOD)
    if option.saved_share < -_NO_DIFFERENCE:
        return Text(f"costs {share(option)} more", FAINT)
    return Text("saves very little" if option.saved_share > _NO_DIFFERENCE else "saves nothing alone", FAINT)


def before_and_after(plan: Plan, option: FixResult) -> Text:
    now, then = plan.current, option.figures
    cost = "" if now.cost.usd is None else f", cost {costs.usd(now.cost)} → {costs.usd(then.cost)}"
    return Text.assemble("Hit rate ", hit_rate(now), " → ", hit_rate(then), f"{cost}: ", _effect(option), ".")


def floor_line(plan: Plan) -> Iterator[Text]:
    if plan.over_floor is not None and plan.replayed > plan.from_usage:
        floor = "" if plan.floor_usd is None else f" of {dollars(plan.floor_usd)}"
        above = "at" if plan.over_floor < 1.005 else f"{plan.over_floor - 1:.0%} above"
        cost = "With the fixes, the cost" if plan.best.helps else "The cost"
        each = " for each model" * (len(plan.recorded.summary.by_model) > 1)
        meaning = f"The floor is the cost if you pay for each block once{each}, then read it from the cache."
        yield Text(f"{cost} is {above} the floor{floor}. {meaning}")


def monthly(usd: float | None) -> str:
    """A month is an extrapolation, so a larger amount is shown without its cents."""
    if not usd or usd < 0:
        return ""
    return f"${usd:,.0f}" if usd >= _WHOLE_DOLLARS_FROM else dollars(usd)


def per_month(plan: Plan, option: FixResult) -> Iterator[Text]:
    if option.helps and plan.days and (usd := monthly(option.saved_usd_per_month)):
        days = "1 day" if round(plan.days, 1) == 1 else f"{round(plan.days, 1):,g} days"
        subject = "all the fixes save" if option.fix is Fix.ALL else "this fix saves"
        saving = (f"about {usd} a month", f"bold {GOOD}")
        yield Text.assemble(f"The recording covers {days}. At that rate, {subject} ", saving, ".")


def feature_table(plan: Plan) -> Iterator[Text]:
    if plan.features and plan.best.helps:
        shown = plan.features[:_MAX_FEATURES]
        columns: dict[str, list[Cell]] = {
            "Feature": [visible(excerpt(each.name, _FEATURE_WIDTH)) or NO_PROMPT for each in shown],
            "cost now": [costs.usd(each.cost_usd, short=True) for each in shown],
            "the fixes save": [costs.usd(max(each.saved_usd, 0), short=True) for each in shown],
            "a month": [monthly(each.saved_usd_per_month) for each in shown],
        }
        yield from table(columns, left=["Feature"])
        if more := plan.features[_MAX_FEATURES:]:
            yield Text(f"And {counted(len(more), 'more feature')}. Use --json to list them all.", FAINT)


def _target(target: StepTarget) -> str:
    labels = [*target.tags, *([("conversation", target.conversations)] if target.conversations else [])]
    listed = "; ".join(f"{excerpt(name)}: {', '.join(map(excerpt, values))}" for name, values in labels)
    prompt = f'the prompt "{target.prompt}"' if target.prompt else "the calls with no system prompt or tools"
    return f"{prompt} ({listed})" if listed else prompt


def _settings_lines(changes: list[PlanStep]) -> Iterator[Text]:
    if settings := settings_in(changes):
        yield Text("Add to ~/.claude/settings.json (ctxview never edits it):", "bold")
        yield from (Text(line, WRITTEN) for line in json.dumps(settings, indent=2).splitlines()[1:-1])
        if any(each.assumes and each.example for each in changes):
            yield Text("This loses some detail, and the real saving will be smaller. See below.", WARN)
        yield Text()


def change_lines(changes: Iterable[PlanStep]) -> Iterator[Text]:
    listed, target = list(changes), None
    yield from _settings_lines(listed)
    for number, change in enumerate(listed[:_MAX_CHANGES], 1):
        if change.target.is_needed and not change.is_setting and change.target != target:
            gap, target = "\n" if target else "", change.target
            yield Text(gap + visible(f"For {_target(target)}:"), "italic")
        inside = f", {change.location}" if change.location else ""
        where = "" if change.is_setting else f"  request {change.number}{inside}"
        yield Text.assemble(
            (f"{number}. " * (len(listed) > 1) + change.fix.title, "bold"),
            (visible(where), FAINT),
        )
        yield Text(visible(change.words))
        if change.example and not change.is_setting:
            flat = json.dumps(change.example, ensure_ascii=False)
            fields = (f"  {json.dumps({k: v}, ensure_ascii=False)[1:-1]}" for k, v in change.example.items())
            lines = [flat] if len(flat) <= _MAX_EXAMPLE_WIDTH else ["{", *",\n".join(fields).split("\n"), "}"]
            yield from (Text(f"    {visible(line)}", WRITTEN) for line in lines)
    if more := listed[_MAX_CHANGES:]:
        yield Text(f"And {len(more):,} more. Use --json to list them all.", FAINT)
    if assumed := " ".join(dict.fromkeys(change.assumes for change in listed if change.assumes)):
        yield Text(f"\n{assumed}", WARN)


def _alternatives(plan: Plan) -> Iterator[Text]:
    """Yields the settings that help alone and are not in the plan. The user may prefer one of them."""
    chosen = {change.fix for change in plan.best.changes}
    unused = (option for option in plan.options if option.helps and option.fix not in chosen)
    if changes := [change for option in unused for change in option.changes if change.is_setting]:
        yield Text("\nAlternatives, which save no more if you add them to the changes above", "bold")
        yield from (Text(f"{change.fix.title}: {change.words}") for change in changes)


def caveats(plan: Plan) -> Iterator[Text]:
    summary = plan.recorded.summary
    totals, now = summary.totals, plan.current.cost.usd
    for each in plan.remaining:
        which = counted(each.misses, "miss remains", "misses remain")
        yield Text(
            visible(f"{which} ({costs.priced(each.cost)}). {each.example.summary}. {each.advice}"), WARN
        )
    if totals.cost.usd and now is not None and abs(now / totals.cost.usd - 1) > _BILL_TOLERANCE:
        baseline = "Savings are compared with a replay that follows the cache's rules, not with that amount."
        yield Text(f"The recorded usage cost {costs.usd(totals.cost)}. {baseline}", WARN)
    if skipped := totals.requests - plan.replayed:
        yield Text(f"No fix was tried on {counted(skipped, 'incomplete or refused request')}.", FAINT)
    if plan.from_usage:
        which = f"{counted(plan.from_usage, 'call')} from Claude Code"
        yield Text(
            f"For {which}, settings were priced from usage and times, as if the work stayed the same.", FAINT
        )
    if settings_in(plan.best.changes) and len(summary.by_session) == 1:
        yield Text(_FOR_ALL_SESSIONS, FAINT)
    yield from (Text(each, FAINT) for each in correction_caveats(summary))
    if not plan.is_timed:
        yield Text("TTLs and keep-alive were not tried. They need several calls with timestamps.", FAINT)
    if not any(call.billed_usage for call in plan.recorded.calls):
        yield Text("No usage is recorded, so ctxview counted the tokens. Costs exclude output.", FAINT)
    if summary.fallback_priced:
        yield Text(fallback_notice(summary.fallback_priced), WARN)
    if summary.unpriced_models:
        yield Text(
            f"No price is known for {short_model(summary.unpriced_models[0])}, so the percentages assume "
            "the usual price ratios. Add prices under `models:` in ctxview.yaml.",
            WARN,
        )


def nothing_to_replay(plan: Plan) -> Text:
    if plan.recorded.summary.caveats.partial:
        return Text(
            "No request is complete, so no fix can be tried. Use `ctxview record` to save complete requests."
        )
    first = plan.recorded[plan.recorded.selected[0]]
    miss = first.result.miss
    reason = (
        f"{miss.summary}. {miss.fix}"
        if miss
        else f"The first one failed with {excerpt(first.call.failure, 40)}."
    )
    return Text(visible(f"Every request fails, so no fix can be tried. {reason}"))


def plan_page(plan: Plan, width: int) -> Iterator[Text]:
    recorded, best = plan.recorded, plan.best
    yield page_heading(recorded)
    if not plan.replayed:
        yield nothing_to_replay(plan)
        return
    rows = [option for option in plan.options if option.changes] + [best] * best.helps
    figures = [plan.current, *(option.figures for option in rows)]
    titles = [Text(option.fix.title, "bold" if option.fix is Fix.ALL else "") for option in rows]
    columns: dict[str, list[Cell]] = {
        "Fix": ["No change", *titles],
        "hit rate": list(map(hit_rate, figures)),
        "cost": ["" if each.cost.usd is None else costs.usd(each.cost) for each in figures],
        "": ["", *map(_effect, rows)],
        "a month": ["", *(monthly(option.saved_usd_per_month) if option.helps else "" for option in rows)],
    }
    yield from fitted_table(columns, ["Fix", ""], width, may_drop=["hit rate"])
    chosen = {change.fix for change in best.changes}
    if any(option.fix in chosen and not option.helps for option in rows):
        yield Text(_ONLY_TOGETHER, FAINT)
    yield from feature_table(plan)
    saving = per_month(plan, best) if best.helps else [Text(NOTHING_HELPS, "bold")]
    if verdict := [*saving, *floor_line(plan)]:
        yield from (Text(), *verdict)
    if best.helps:
        yield Text("\nWhat to change", "bold underline")
        yield from change_lines(best.changes)
        yield from _alternatives(plan)
        yield Text()
    yield from caveats(plan)
