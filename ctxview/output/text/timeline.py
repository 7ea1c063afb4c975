"""The rows of the Timeline, one for each request, and the totals above them."""

from collections.abc import Iterator
from typing import NamedTuple

from rich.text import Text

from ctxview.claude.api.model_table import table_id
from ctxview.claude.api.pricing import BilledTokens
from ctxview.claude.api.ttl import LIFETIMES
from ctxview.engine.analysis import Analysis
from ctxview.engine.replay.results import CallResult
from ctxview.engine.report.summary import Summary
from ctxview.engine.report.totals import TARGET_HIT_RATE
from ctxview.output.text import costs
from ctxview.output.text.context import distribute
from ctxview.output.text.layout import cell, short_model, visible
from ctxview.output.text.palette import BAD, FAINT, GOOD, OWN_COLOURS, WARN, WRITTEN, Symbol
from ctxview.output.text.titles import DisplayNames
from ctxview.util.format import amount, duration, excerpt

_MAX_LANES = 5  # Threads that find no free lane share the last one.
PARTS = {"read": Symbol("█", GOOD), "written": Symbol("▒", WRITTEN), "uncached": Symbol("░", FAINT)}
MISS, COMPACTED = Symbol("✗", BAD), Symbol("◆", WARN)
_NEARLY_EXPIRED = 0.8
_SHORTEST_BAR, _MISS_WIDTH, _LABELLED_MISS_WIDTH = 8, 26, 35
_MIN_WIDTH_FOR_PRICE_LABEL = 74


class Lanes:
    def __init__(self, thread_ids: list[int]) -> None:
        self._ids = thread_ids
        ends = {thread: index for index, thread in enumerate(thread_ids)}
        self._lane_of: dict[int, int] = {}
        self._open: list[tuple[int | None, ...]] = []  # For each row, the thread in each lane.
        lanes: list[int | None] = [None] * _MAX_LANES
        for index, thread in enumerate(thread_ids):
            lane = self._lane_of.setdefault(thread, lanes.index(None) if None in lanes else _MAX_LANES - 1)
            lanes[lane] = thread
            self._open.append(tuple(lanes))
            if ends[thread] == index:
                lanes[lane] = None
        self.count = max(self._lane_of.values(), default=0) + 1
        self.several_threads = len(ends) > 1

    def colour(self, index: int) -> str:
        return _colour(self._ids[index])

    def at(self, index: int) -> Text:
        current = self._ids[index]
        return Text.assemble(
            *(
                " " if thread is None else ("●" if thread == current else "│", _colour(thread))
                for thread in self._open[index][: self.count]
            )
        )


def _colour(thread: int) -> str:
    """Returns a thread's colour. The first colour is skipped, because red is reserved for misses."""
    return OWN_COLOURS[1 + thread % (len(OWN_COLOURS) - 1)]


class _Column(NamedTuple):
    title: str
    width: int
    to_right: bool = False


def segments(result: CallResult) -> list[tuple[Symbol, int]]:
    """Divides the prompt by how it was billed. Lost tokens are red, and come right after the read tokens."""
    billed = result.billed or BilledTokens()
    lost = result.waste.tokens if result.waste else 0
    parts = [(PARTS["read"], billed.read)]
    for symbol, tokens in ((PARTS["written"], billed.written), (PARTS["uncached"], billed.uncached)):
        lost_here = min(lost, tokens)
        parts += [(symbol._replace(colour=BAD), lost_here), (symbol, tokens - lost_here)]
        lost -= lost_here
    return parts


def miss_symbol(result: CallResult) -> Symbol | None:
    return MISS if result.waste else COMPACTED if result.miss else None


def overview(summary: Summary, width: int) -> Iterator[Text]:
    totals = summary.totals
    cost = Text.assemble("   Cost ", costs.cost(totals))
    first = Text.assemble("Hit rate ", costs.against_target(totals), cost)
    if first.cell_len > width:
        first = Text.assemble("Hit rate ", costs.hit_rate(totals), f" (target {TARGET_HIT_RATE:.0%})", cost)
    yield cell(first, width)
    causes = [costs.cause_name(each.cause) for each in totals.by_label]
    if len(causes) > 1 and totals.wasted.usd is not None:
        causes = [f"{costs.cause_name(each.cause)} {costs.usd(each.cost)}" for each in totals.by_label]
    wasted = Text.assemble("Wasted ", costs.waste(summary), f": {', '.join(causes)}" if causes else "")
    not_waste = Text(f"   Compaction {costs.compaction_cost(summary)}" if summary.compactions else "")
    room = width - not_waste.cell_len
    for count in range(len(causes), 0, -1):  # Leave out whole causes, so that no figure is cut.
        if wasted.cell_len > room:
            listed = ", ".join(causes[:count]) + ", …" * (count < len(causes))
            wasted = Text.assemble("Wasted ", (costs.usd(totals.wasted), f"bold {BAD}"), f": {listed}")
    yield cell(wasted, min(wasted.cell_len, room)) + not_waste


class TimelineLayout:
    """The columns of the Timeline for one width. A narrower terminal gets fewer columns."""

    def __init__(
        self, analysis: Analysis, lanes: Lanes, width: int, largest: int, for_learners: bool = False
    ) -> None:
        """`largest` is the number of tokens that a full-length bar represents.

        With `for_learners`, the price of a miss is labelled "wasted" or "cost", and the bar is shorter.
        """
        self._for_learners = for_learners
        self._labels_price = for_learners and width >= _MIN_WIDTH_FOR_PRICE_LABEL
        self._miss_width = _LABELLED_MISS_WIDTH if self._labels_price else _MISS_WIDTH
        self._analysis, self._lanes, self._largest = analysis, lanes, max(largest, 1)
        self._names = DisplayNames(analysis)
        calls = analysis.calls
        has_times, has_threads = any(call.time for call in calls), lanes.several_threads
        has_models = len({call.request.model for call in calls}) > 1
        wanted = {  # Each column with the terminal width that it needs, or None to leave it out.
            "number": (0, _Column("#", len(str(len(calls))) + 1, True)),
            "time": (100 if has_times else None, _Column("UTC", 8)),
            "idle": (60 if has_times else None, _Column("idle/TTL", 10, True)),
            "lanes": (0 if has_threads else None, _Column("", lanes.count)),
            "thread": (70 if has_threads else None, _Column("thread", 7 if width < 100 else 14)),
            "model": (130 if has_models else None, _Column("model", 11)),
            "bar": (0, _Column("", 0)),
            "tokens": (0, _Column("tokens", 6, True)),
            "cost": (100 if has_threads else 70, _Column("cost", 8, True)),
            "miss": (0, _Column("  miss", self._miss_width if width >= 60 else 1)),
        }
        self._columns = {
            name: each for name, (least, each) in wanted.items() if least is not None and width >= least
        }
        taken = sum(column.width + 1 for column in self._columns.values())
        self._columns["bar"] = _Column("", max(width - taken, _SHORTEST_BAR))

    def header(self) -> Text:
        titles: dict[str, Text] = {name: Text(column.title, FAINT) for name, column in self._columns.items()}
        if self._for_learners:  # Their screen names the bar's parts in the line above.
            return self._line(titles)
        legend = [Text.assemble(symbol, (f" {name}", FAINT)) for name, symbol in PARTS.items()]
        while Text(" ").join(legend).cell_len > self._columns["bar"].width:
            legend.pop()
        return self._line(titles | {"bar": Text(" ").join(legend)})

    def row(self, index: int, note: str = "", names_miss: bool = True, idle: float | None = None) -> Text:
        """Returns the row of one request. `note` is shown in the last column if no miss is named there.

        `idle` replaces the request's own idle time.
        """
        view = self._analysis[index]
        call, result = view.call, view.result_if_ready
        cells = {
            "number": Text(str(view.number)),
            "time": Text(f"{call.time:%H:%M:%S}" if call.time else "", FAINT),
            "lanes": self._lanes.at(index),
            "thread": Text(self._names.thread(view.thread, view.call.session), self._lanes.colour(index)),
            "model": Text(short_model(table_id(call.request.model)), FAINT),
        }
        if result:
            has_failed = call.failure and result.refused
            is_exact = bool(call.reported_tokens)
            cells |= {
                "idle": self._idle(result, result.idle if idle is None else idle),
                "bar": Text(f"failed: {visible(call.failure)}", WARN) if has_failed else self._bar(result),
                "tokens": Text(amount(result.tokens, is_exact) if result.tokens else ""),
                "cost": Text(costs.usd(result.bill.cost, short=True) if result.bill else ""),
                "miss": (self._miss(result) if names_miss else None) or Text(note, FAINT),
            }
        return self._line(cells)

    def _line(self, cells: dict[str, Text]) -> Text:
        fitted = []
        for name, column in self._columns.items():
            text = cells.get(name, Text())
            padding = " " * (column.width - text.cell_len) if column.to_right else ""
            fitted.append(cell(Text.assemble(padding, text), column.width))
        return Text(" ").join(fitted)

    def _idle(self, result: CallResult, idle: float | None) -> Text:
        if result.predecessor is None or idle is None:
            return Text()
        ttl = self._analysis[result.predecessor.earlier].result.ttl
        if ttl not in LIFETIMES:
            return Text(f"{duration(idle)}   ", FAINT)
        used = idle / LIFETIMES[ttl]
        style = f"bold {BAD}" if used > 1 else WARN if used > _NEARLY_EXPIRED else FAINT
        return Text(f"{duration(idle)}{'>' if used > 1 else '/'}{ttl}", style)

    def _bar(self, result: CallResult) -> Text:
        parts, width = segments(result), self._columns["bar"].width
        total = sum(tokens for _, tokens in parts)
        if not total:
            return Text("refused" if result.refused else "no usage", FAINT)
        length = min(max(round(width * (result.tokens or total) / self._largest), 2), width)
        # A handful of tokens, such as those after the last breakpoint, would otherwise get a whole cell.
        cells = distribute(length, [tokens if tokens > total / 100 else 0 for _, tokens in parts])
        drawn = ((symbol.glyph * n, symbol.colour) for (symbol, _), n in zip(parts, cells, strict=True))
        return Text.assemble(*drawn)

    def _miss(self, result: CallResult) -> Text:
        miss, symbol = result.miss, miss_symbol(result)
        if miss is None or symbol is None:
            return Text()
        price = f" {costs.usd(miss.cost_usd, short=True)}" if miss.cost_usd else ""
        if price and self._labels_price:
            price = f", {'wasted' if result.waste else 'cost'}{price}"
        cause = excerpt(f"{symbol.glyph} {costs.cause_name(miss.label)}", self._miss_width - len(price))
        return Text.assemble((cause, symbol.colour), (price, "bold"))
