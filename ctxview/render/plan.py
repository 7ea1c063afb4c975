"""What `plan` prints as text. The Advice tab uses the same words."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from rich.text import Text

from ctxview.planner.fixes import Change, Fix
from ctxview.planner.plan import Figures, Option, Plan
from ctxview.render import money
from ctxview.render.figures import counted, dollars, short_model
from ctxview.render.palette import FAINT, GOOD, WARN, WRITTEN
from ctxview.render.tables import Cell, table
from ctxview.render.text import visible

_MOST_CHANGES = 12
_SAME_BILL = 0.02
_ONE_LINE = 72


def hit_rate(figures: Figures) -> Text:
    return (
        Text("unknown", FAINT) if figures.hit_rate is None else money.percent(figures.hit_rate, exact=False)
    )


def share(option: Option) -> str:
    size = abs(option.saved_share)
    return f"{size:.{0 if size >= 0.0095 else 1}%}"


def _effect(option: Option) -> Cell:
    price = "" if option.saved_usd is None else f"{dollars(abs(option.saved_usd))}, "
    if option.helps:
        return Text(f"saves {price}{share(option)}", GOOD)
    return Text(f"costs {share(option)} more" if option.saved_share < -0.0005 else "no gain alone", FAINT)


def before_and_after(plan: Plan, option: Option) -> Text:
    now, then = plan.current, option.figures
    cost = "" if now.cost.usd is None else f", cost {money.usd(now.cost)} → {money.usd(then.cost)}"
    return Text.assemble("Hit rate ", hit_rate(now), " → ", hit_rate(then), f"{cost}: ", _effect(option), ".")


def nearness(plan: Plan) -> Iterator[Text]:
    if plan.over_floor is not None:
        floor = "" if plan.floor_usd is None else f" of {dollars(plan.floor_usd)}"
        above = "at" if plan.over_floor < 1.005 else f"{plan.over_floor - 1:.0%} above"
        what = "The result" if plan.best.helps else "The cost"
        each = " for each model" * (len(plan.recorded.summary.by_model) > 1)
        yield Text(f"{what} is {above} the floor{floor}, where every token is written once{each}.")


def change_lines(changes: Iterable[Change]) -> Iterator[Text]:
    listed = list(changes)
    for number, change in enumerate(listed[:_MOST_CHANGES], 1):
        inside = f", {change.path}" if change.path else ""
        yield Text.assemble(
            (f"{number}. " * (len(listed) > 1) + change.fix.title, "bold"),
            (visible(f"  request {change.call + 1}{inside}"), FAINT),
        )
        yield Text(visible(change.words))
        if change.example:
            flat = json.dumps(change.example, ensure_ascii=False)
            fields = (f"  {json.dumps({k: v}, ensure_ascii=False)[1:-1]}" for k, v in change.example.items())
            lines = [flat] if len(flat) <= _ONE_LINE else ["{", *",\n".join(fields).split("\n"), "}"]
            yield from (Text(f"    {visible(line)}", WRITTEN) for line in lines)
    if more := listed[_MOST_CHANGES:]:
        yield Text(f"And {len(more):,} more; --json lists them all.", FAINT)


def caveats(plan: Plan) -> Iterator[Text]:
    summary, after = plan.recorded.summary, plan.rewritten.summary.totals
    totals, now = summary.totals, plan.current.cost.usd
    if left := [each for each in after.by_label if each.tokens]:
        causes = ", ".join(f"{money.cause_name(each.cause)} ({money.priced(each.cost)})" for each in left)
        yield Text(f"Misses that remain: {causes}. `ctxview check` gives their fixes.", WARN)
    if totals.cost.usd and now is not None and abs(now / totals.cost.usd - 1) > _SAME_BILL:
        yield Text(
            f"The recorded usage came to {money.usd(totals.cost)}. "
            "Savings are against the replay, which follows the cache's rules.",
            WARN,
        )
    if kept := totals.requests - plan.replayed:
        yield Text(f"Left as recorded: {counted(kept, 'request')}, incomplete or refused.", FAINT)
    if plan.best.helps and any(call.claude_code for call in plan.recorded.calls):
        yield Text("Claude Code builds these requests itself, so not every change is yours to make.", FAINT)
    if not plan.is_timed:
        yield Text(
            "TTLs and keep-alives are not compared: that takes several calls, with their times.", FAINT
        )
    if not any(call.billed_usage for call in plan.recorded.calls):
        yield Text("No usage is recorded: sizes are counted, and costs leave out output.", FAINT)
    if summary.unpriced_models:
        yield Text(
            f"No price for {short_model(summary.unpriced_models[0])}: "
            "the percentages assume the usual ratios. Add one under models: in ctxview.yaml.",
            WARN,
        )


def nothing_to_replay(plan: Plan) -> Text:
    if plan.recorded.summary.partial:
        return Text(
            "No request is recorded in full, so no fix can be tried. `ctxview record` takes whole ones."
        )
    return Text(
        "Every request fails, so no fix can be tried. `ctxview check` lists those that the API refuses."
    )


def plan_page(plan: Plan) -> Iterator[Text]:
    recorded, best = plan.recorded, plan.best
    yield Text(f"{visible(recorded.recording.name)}: {counted(len(recorded.calls), 'request')}", "bold")
    if not plan.replayed:
        yield nothing_to_replay(plan)
        return
    rows = [option for option in plan.options if option.changes] + [best] * best.helps
    figures = [plan.current, *(option.figures for option in rows)]
    titles = [Text(option.fix.title, "bold" if option.fix is Fix.ALL else "") for option in rows]
    columns: dict[str, list[Cell]] = {
        "Fix": ["None: as it is", *titles],
        "hit rate": list(map(hit_rate, figures)),
        "cost": ["" if each.cost.usd is None else money.usd(each.cost) for each in figures],
        "": ["", *map(_effect, rows)],
    }
    yield from table(columns, left=["Fix", ""])
    yield Text()
    if not best.helps:
        yield Text("Nothing helps: none of the fixes makes this traffic cheaper.", "bold")
    yield from nearness(plan)
    if best.helps:
        yield Text("\nWhat to change", "bold underline")
        yield from change_lines(best.changes)
        yield Text()
    yield from caveats(plan)
