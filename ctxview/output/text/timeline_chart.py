"""A column chart of a whole recording: how the context grows, and what it is made of."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise

from rich.text import Text

from ctxview.engine.replay.results import CallResult
from ctxview.output.text.palette import FAINT, Symbol
from ctxview.output.text.timeline import miss_symbol, segments
from ctxview.util.format import amount

_AXIS_WIDTH = 7
_WIDEST_COLUMN = 6
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_THINNEST = 1.5  # Eighths of a row.
_BLANK = Symbol(" ", "")
Segments = Sequence[tuple[Symbol, int]]  # The parts of a request, from the bottom up, with their tokens.


class ContextChart:
    """The chart for one size. If there are more requests than columns, a column represents several."""

    def __init__(
        self,
        results: Sequence[CallResult],
        width: int,
        height: int,
        stacked: Sequence[Segments] | None = None,
        has_colour: bool = True,
    ) -> None:
        """`stacked` divides each request. By default, a request is divided by how it was billed."""
        stacked = stacked or list(map(segments, results))
        room = max(width - _AXIS_WIDTH, 1)
        count = min(len(results), room)
        self._step = min(room // count, _WIDEST_COLUMN)
        self._starts = [len(results) * column // count for column in range(count)]
        ranges = list(pairwise([*self._starts, len(results)]))
        self._notable = [max(range(*each), key=lambda index: _importance(results[index])) for each in ranges]
        largest, rows = max(result.tokens or 0 for result in results), max(height - 1, 1)
        peaks = (max(result.tokens or 0 for result in results[start:end]) for start, end in ranges)
        columns = [
            _column(stacked[start:end], rows * peak / (largest or 1), rows, has_colour)
            for (start, end), peak in zip(ranges, peaks, strict=True)
        ]
        axis = [f"{amount(largest, exact=True)} ┤", *["│"] * (rows - 1)]
        self.rows = [self._line(axis[row], [each[-1 - row] for each in columns]) for row in range(rows)]
        self._axis_symbols = [miss_symbol(results[index]) or Symbol("─", FAINT) for index in self._notable]

    def base(self, selected: int) -> Text:
        """Returns the bottom axis, which shows the misses and the cursor."""
        chosen, base = bisect_right(self._starts, selected) - 1, Text("0 └".rjust(_AXIS_WIDTH), FAINT)
        for column, (glyph, colour) in enumerate(self._axis_symbols):
            is_chosen, before = column == chosen, max(self._step - 2, 0) // 2
            base.append("─" * before)
            if is_chosen and glyph == "─":
                base.append("▲", "bold not dim default")
            else:
                base.append(glyph, f"{colour} bold reverse" if is_chosen else colour)
            base.append("─" * (self._step - 1 - before))
        return base

    def request_at(self, x: int) -> int | None:
        column = (x - _AXIS_WIDTH) // self._step
        return self._notable[column] if 0 <= column < len(self._notable) else None

    def _line(self, label: str, cells: list[Symbol]) -> Text:
        thick = max(self._step - 1, 1)
        drawn = (
            part for glyph, colour in cells for part in ((glyph * thick, colour), " " * (self._step - thick))
        )
        return Text.assemble((label.rjust(_AXIS_WIDTH), FAINT), *drawn)


def _importance(result: CallResult) -> tuple[bool, bool, float, int]:
    waste = result.waste
    return waste is not None, result.miss is not None, (waste and waste.cost_usd) or 0.0, result.tokens or 0


def _column(requests: Sequence[Segments], height: float, rows: int, may_blend: bool) -> list[Symbol]:
    """Returns a column of this height in rows, from the bottom up. It is coloured by the requests' total."""
    parts = list(zip(*requests, strict=True))
    sizes = [sum(tokens for _, tokens in part) for part in parts]
    eighths = max(round(8 * height), 1) if any(sizes) else 0
    # A very thin layer would appear in only some columns, as noise, so it is left out.
    thinnest = min(_THINNEST * sum(sizes) / (eighths or 1), max(sizes))
    ends = list(accumulate(size * (size >= thinnest) for size in sizes))
    middles = ((at + 0.5) / eighths * ends[-1] for at in range(eighths))
    colours = [parts[bisect_right(ends, middle)][0][0].colour for middle in middles]
    return [_cell(colours[8 * row : 8 * row + 8], may_blend) for row in range(rows)]


def _cell(colours: list[str], may_blend: bool) -> Symbol:
    """A full cell can show its two largest colours, with the upper one as its background."""
    if not colours:
        return _BLANK
    main = [colour for colour, _ in Counter(colours).most_common(2)]
    if len(colours) < 8 or len(main) == 1 or not may_blend:
        return Symbol(_EIGHTHS[len(colours)], main[0])
    lower, upper = sorted(main, key=colours.index)
    return Symbol(_EIGHTHS[colours.index(upper)], f"{lower} on {upper}")
