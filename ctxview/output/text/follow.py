"""The lines and alerts that are shown for new calls while a recording is followed."""

from collections.abc import Iterator

from rich.text import Text

from ctxview.domain.miss import Miss
from ctxview.engine.analysis import CallView
from ctxview.features.follow import FollowUpdate
from ctxview.output.text import costs, diff_summary, links
from ctxview.output.text.layout import visible
from ctxview.output.text.palette import BAD, FAINT, WARN
from ctxview.output.text.titles import DisplayNames
from ctxview.util.format import amount, excerpt


def miss_alert(view: CallView, miss: Miss) -> str:
    lost = f", {amount(miss.tokens)} tokens lost" if miss.tokens else ""
    price = f", {costs.usd(miss.cost_usd)}" if miss.cost_usd else ""
    return f"Miss at request {view.number}: {costs.cause_name(miss.label)}{lost}{price}"


def update_lines(update: FollowUpdate) -> Iterator[Text]:
    names, new, missed = DisplayNames(update.analysis), set(update.calls), set(update.misses)
    for index in sorted(new | missed):
        view = update.analysis[index]
        if index in new:
            yield _call(view, names)
        if index in missed and (miss := view.result.waste):
            alert = Text.assemble((miss_alert(view, miss), f"bold {BAD}"), ". ", diff_summary.miss_line(miss))
            yield Text(" ").join([alert, Text(miss.fix), *links.command(miss.kind.lesson)])


def _call(view: CallView, names: DisplayNames) -> Text:
    call, result = view.call, view.result
    line = Text(f"{view.number:>4}  ") + Text(f"{call.time:%H:%M:%S}  " if call.time else "", FAINT)
    line.append(f"{names.thread(view.thread, view.call.session)[:14]:<8}  ")
    if result.refused:
        return line + Text(
            f"failed: {visible(excerpt(call.failure, 40))}" if call.failure else "refused", WARN
        )
    if result.billed is None:
        return line + Text("no usage recorded", FAINT)
    counts = {part: costs.billed(result, part) for part in ("read", "written", "uncached")}
    return line + Text(" ".join(f"{count:>8} {part}" for part, count in counts.items()))
