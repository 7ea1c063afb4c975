"""The Timeline's rows, one for each request, and the totals above them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from rich.text import Text

from ctxview.analysis import Analysis
from ctxview.cache.cost import Split
from ctxview.cache.engine import LIFETIMES
from ctxview.model.models import table_id
from ctxview.model.words import duration
from ctxview.render import money
from ctxview.render.context import share_out
from ctxview.render.figures import amount, short_model
from ctxview.render.lanes import Lanes
from ctxview.render.names import Names
from ctxview.render.palette import BAD, FAINT, GOOD, WARN, WRITTEN, Look
from ctxview.render.text import cell, visible
from ctxview.replay.summary import Summary
from ctxview.replay.totals import TARGET_HIT_RATE
from ctxview.replay.turns import Turn

PARTS = {"read": Look("█", GOOD), "written": Look("▒", WRITTEN), "uncached": Look("░", FAINT)}
MISS, COMPACTED = Look("✗", BAD), Look("◆", WARN)
_NEARLY_EXPIRED = 0.8
_SHORTEST_BAR = 8


class _Column(NamedTuple):
    title: str
    width: int
    to_right: bool = False


def segments(turn: Turn) -> list[tuple[Look, int]]:
    """The prompt from end to end. What a miss lost comes right after the read, and is red."""
    split = turn.billed or Split()
    lost = turn.waste.tokens if turn.waste else 0
    parts = [(PARTS["read"], split.read)]
    for look, tokens in ((PARTS["written"], split.written), (PARTS["uncached"], split.uncached)):
        own = min(lost, tokens)
        parts += [(look._replace(colour=BAD), own), (look, tokens - own)]
        lost -= own
    return parts


def mark_of(turn: Turn) -> Look | None:
    return MISS if turn.waste else COMPACTED if turn.miss else None


def overview(summary: Summary, width: int) -> Iterator[Text]:
    totals = summary.totals
    first = Text.assemble("Hit rate ", money.against_target(totals), "   Cost ", money.cost(totals))
    if first.cell_len > width:
        first = Text.assemble(
            *("Hit rate ", money.hit_rate(totals), f" (target {TARGET_HIT_RATE:.0%})"),
            *("   Cost ", money.cost(totals)),
        )
    yield cell(first, width)
    causes = [money.cause_name(each.cause) for each in totals.by_label]
    if len(causes) > 1 and totals.wasted.usd is not None:
        causes = [
            f"{name} {money.usd(each.cost)}" for name, each in zip(causes, totals.by_label, strict=True)
        ]
    wasted = Text.assemble("Wasted ", money.waste(totals), f": {', '.join(causes)}" if causes else "")
    expected = Text(f"   Compaction {money.usd(summary.compaction_cost)}" if summary.compactions else "")
    if summary.unshared:
        expected.append(f"   Not counted {money.usd(summary.unshared_cost)}", WARN)
    if causes and wasted.cell_len + expected.cell_len > width:
        wasted = Text.assemble("Wasted ", (money.usd(totals.wasted), f"bold {BAD}"), f": {', '.join(causes)}")
    yield cell(wasted, min(wasted.cell_len, width - expected.cell_len)) + expected


class Rows:
    """Laid out for one width. The less there is of it, the fewer the columns."""

    def __init__(self, analysis: Analysis, lanes: Lanes, width: int, largest: int) -> None:
        """A bar of full length stands for `largest` tokens."""
        self._analysis, self._lanes, self._largest = analysis, lanes, max(largest, 1)
        self._names = Names(analysis)
        calls = analysis.calls
        has_times, has_threads = any(call.time for call in calls), lanes.several_threads
        has_models = len({call.request.model for call in calls}) > 1
        wanted = {
            "number": (0, _Column("#", len(str(len(calls))) + 1, True)),
            "time": (100 if has_times else None, _Column("UTC", 8)),
            "idle": (60 if has_times else None, _Column("idle/TTL", 10, True)),
            "lanes": (0 if has_threads else None, _Column("", lanes.count)),
            "thread": (70 if has_threads else None, _Column("thread", 7 if width < 100 else 14)),
            "model": (130 if has_models else None, _Column("model", 11)),
            "bar": (0, _Column("", 0)),
            "tokens": (0, _Column("tokens", 6, True)),
            "cost": (100 if has_threads else 70, _Column("cost", 8, True)),
            "miss": (0, _Column("  miss", 26 if width >= 60 else 1)),
        }
        self._columns = {
            name: each for name, (least, each) in wanted.items() if least is not None and width >= least
        }
        taken = sum(column.width + 1 for column in self._columns.values())
        self._columns["bar"] = _Column("", max(width - taken, _SHORTEST_BAR))

    def header(self) -> Text:
        titles: dict[str, Text] = {name: Text(column.title, FAINT) for name, column in self._columns.items()}
        legend = [Text.assemble(look, (f" {name}", FAINT)) for name, look in PARTS.items()]
        while Text(" ").join(legend).cell_len > self._columns["bar"].width:
            legend.pop()
        return self._line(titles | {"bar": Text(" ").join(legend)})

    def row(self, index: int, note: str = "", names_miss: bool = True) -> Text:
        """The note stands where no miss is named."""
        analysis = self._analysis
        call, turn = analysis.calls[index], analysis.replay.peek(index)
        cells = {
            "number": Text(str(index + 1)),
            "time": Text(f"{call.time:%H:%M:%S}" if call.time else "", FAINT),
            "lanes": self._lanes.at(index),
            "thread": Text(self._names.thread(index), self._lanes.colour(index)),
            "model": Text(short_model(table_id(call.request.model)), FAINT),
        }
        if turn:
            cells |= {
                "idle": self._idle(turn),
                "bar": Text(f"failed: {visible(call.failure)}", WARN)
                if call.failure and turn.refused
                else self._bar(turn),
                "tokens": Text(amount(turn.tokens, exact=bool(call.reported_tokens)) if turn.tokens else ""),
                "cost": Text(money.usd(turn.bill.cost).replace("under ", "<") if turn.bill else ""),
                "miss": (_miss(turn) if names_miss else None) or Text(note, FAINT),
            }
        return self._line(cells)

    def _line(self, cells: dict[str, Text]) -> Text:
        fitted = []
        for name, column in self._columns.items():
            text = cells.get(name, Text())
            padding = " " * (column.width - text.cell_len) if column.to_right else ""
            fitted.append(cell(Text.assemble(padding, text), column.width))
        return Text(" ").join(fitted)

    def _idle(self, turn: Turn) -> Text:
        if turn.origin is None or turn.idle is None:
            return Text()
        ttl = self._analysis.replay.turn(turn.origin.earlier).ttl
        if ttl not in LIFETIMES:
            return Text(f"{duration(turn.idle)}   ", FAINT)
        used = turn.idle / LIFETIMES[ttl]
        style = f"bold {BAD}" if used > 1 else WARN if used > _NEARLY_EXPIRED else FAINT
        return Text(f"{duration(turn.idle)}{'>' if used > 1 else '/'}{ttl}", style)

    def _bar(self, turn: Turn) -> Text:
        parts, width = segments(turn), self._columns["bar"].width
        total = sum(tokens for _, tokens in parts)
        if not total:
            return Text("refused" if turn.refused else "no usage", FAINT)
        length = min(max(round(width * (turn.tokens or total) / self._largest), 2), width)
        # A handful of tokens, such as those after the last breakpoint, would otherwise claim a cell.
        cells = share_out(length, [tokens if tokens > total / 100 else 0 for _, tokens in parts])
        return Text.assemble(
            *((look.glyph * n, look.colour) for (look, _), n in zip(parts, cells, strict=True))
        )


def _miss(turn: Turn) -> Text:
    miss, mark = turn.miss, mark_of(turn)
    if miss is None or mark is None:
        return Text()
    price = f" {money.usd(miss.cost_usd)}" if miss.cost_usd else ""
    return Text.assemble((f"{mark.glyph} {money.cause_name(miss.label)}", mark.colour), (price, "bold"))
