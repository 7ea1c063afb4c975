"""What is told as calls come in."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from ctxview.analysis import Analysis
from ctxview.diff.loss import Loss
from ctxview.learn.syllabus import LESSON_FOR_KIND
from ctxview.render import links, money, verdict
from ctxview.render.figures import amount
from ctxview.render.names import Names
from ctxview.render.palette import BAD, FAINT, WARN
from ctxview.render.text import visible
from ctxview.watch import News


def alarm(index: int, miss: Loss) -> str:
    lost = f", {amount(miss.tokens)} tokens lost" if miss.tokens else ""
    price = f", {money.usd(miss.cost_usd)}" if miss.cost_usd else ""
    return f"Miss at request {index + 1}: {money.cause_name(miss.label)}{lost}{price}"


def news_lines(news: News) -> Iterator[Text]:
    names, fresh, missed = Names(news.analysis), set(news.calls), set(news.misses)
    for index in sorted(fresh | missed):
        if index in fresh:
            yield _call(news.analysis, index, names)
        if index in missed and (miss := news.analysis.replay.turn(index).waste):
            told = Text.assemble((alarm(index, miss), f"bold {BAD}"), ". ", verdict.headline(miss))
            yield Text(" ").join([told, Text(miss.fix), *links.command(LESSON_FOR_KIND.get(miss.kind))])


def _call(analysis: Analysis, index: int, names: Names) -> Text:
    call, turn = analysis.calls[index], analysis.replay.turn(index)
    line = Text(f"{index + 1:>4}  ") + Text(f"{call.time:%H:%M:%S}  " if call.time else "", FAINT)
    line.append(f"{names.thread(index)[:14]:<8}  ")
    if turn.refused:
        return line + Text(f"failed: {visible(call.failure[:40])}" if call.failure else "refused", WARN)
    if turn.billed is None:
        return line + Text("no usage", FAINT)
    sign = "" if turn.reported else "~"
    parts = (
        f"{f'{sign}{getattr(turn.billed, part):,}':>8} {part}" for part in ("read", "written", "uncached")
    )
    return line + Text(" ".join(parts))
