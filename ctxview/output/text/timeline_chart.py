"""A column chart of a whole recording: how the context grows, and how much is read from the cache."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise

from rich.text import Text

from ctxview.engine.replay.results import CallResult
from ctxview.output.text.palette import FAINT, Symbol
from ctxview.output.text.timeline import miss_symbol, segments
from ctxview.util.format import amount

_AXIS_WIDTH = 7
_WIDEST_COLUMN = 6
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_BLANK = Symbol(" ", "")


class ContextChart:
    """The chart for one size. If there are more requests than columns, a column represents several."""

    def __init__(self, results: Sequence[CallResult], width: int, height: int) -> None:
        room = max(width - _AXIS_WIDTH, 1)
        count = min(len(results), room)
        self._step = min(room // count, _WIDEST_COLUMN)
        self._starts = [len(results) * column // count for column in range(count)]
        ranges = list(pairwise([*self._starts, len(results)]))
        self._notable = [max(range(*each), key=lambda index: _importance(results[index])) for each in ranges]
        largest, rows = max(result.tokens or 0 for result in results), max(height - 1, 1)
        columns = [_column(results[start:end], rows, largest or 1) for start, end in ranges]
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
            ("".join((cell.glyph * thick).ljust(self._step) for cell in run), colour)
            for colour, run in groupby(cells, lambda cell: cell.colour)
        )
        return Text.assemble((label.rjust(_AXIS_WIDTH), FAINT), *drawn)


def _importance(result: CallResult) -> tuple[bool, bool, float, int]:
    waste = result.waste
    return waste is not None, result.miss is not None, (waste and waste.cost_usd) or 0.0, result.tokens or 0


def _column(results: Sequence[CallResult], rows: int, largest: int) -> list[Symbol]:
    """Returns a column as high as the largest of these requests, and coloured by their total billing."""
    parts = list(zip(*map(segments, results), strict=True))
    ends = list(accumulate(sum(tokens for _, tokens in part) for part in parts))
    height = max(rows * max(result.tokens or 0 for result in results) / largest, 1 / 8) if ends[-1] else 0
    cells = []
    for row in range(rows):
        filled = min(height - row, 1)
        eighths = round(8 * filled)
        if eighths <= 0:
            cells.append(_BLANK)
            continue
        middle = (row + filled / 2) / height * ends[-1]  # A cell takes the colour at its middle.
        symbol, _ = parts[bisect_right(ends, middle)][0]
        cells.append(symbol._replace(glyph=_EIGHTHS[eighths]))
    return cells
