"""The whole recording as columns: how the context grows, and how much of it is read."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise

from rich.text import Text

from ctxview.render.figures import amount
from ctxview.render.palette import FAINT, Look
from ctxview.render.timeline import mark_of, segments
from ctxview.replay.turns import Turn

_AXIS = 7
_WIDEST_COLUMN = 6
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_BLANK = Look(" ", "")


class Growth:
    """Where requests outnumber columns, each column stands for a stretch of them."""

    def __init__(self, turns: Sequence[Turn], width: int, height: int) -> None:
        room = max(width - _AXIS, 1)
        count = min(len(turns), room)
        self._step = min(room // count, _WIDEST_COLUMN)
        self._starts = [len(turns) * column // count for column in range(count)]
        stretches = list(pairwise([*self._starts, len(turns)]))
        self._notable = [
            max(range(*stretch), key=lambda index: _weight(turns[index])) for stretch in stretches
        ]
        largest, rows = max(turn.tokens or 0 for turn in turns), max(height - 1, 1)
        columns = [_column(turns[start:end], rows, largest or 1) for start, end in stretches]
        axis = [f"{amount(largest, exact=True)} ┤", *["│"] * (rows - 1)]
        self.rows = [self._line(axis[row], [each[-1 - row] for each in columns]) for row in range(rows)]
        self._marks = [mark_of(turns[index]) or Look("─", FAINT) for index in self._notable]

    def base(self, selected: int) -> Text:
        """The line under the rows, with the misses and the cursor."""
        chosen, base = bisect_right(self._starts, selected) - 1, Text("0 └".rjust(_AXIS), FAINT)
        for column, (glyph, colour) in enumerate(self._marks):
            is_chosen, before = column == chosen, max(self._step - 2, 0) // 2
            base.append("─" * before)
            if is_chosen and glyph == "─":
                base.append("▲", "bold not dim default")
            else:
                base.append(glyph, f"{colour} bold reverse" if is_chosen else colour)
            base.append("─" * (self._step - 1 - before))
        return base

    def request_at(self, x: int) -> int | None:
        column = (x - _AXIS) // self._step
        return self._notable[column] if 0 <= column < len(self._notable) else None

    def _line(self, label: str, cells: list[Look]) -> Text:
        thick = max(self._step - 1, 1)
        drawn = (
            ("".join((cell.glyph * thick).ljust(self._step) for cell in run), colour)
            for colour, run in groupby(cells, lambda cell: cell.colour)
        )
        return Text.assemble((label.rjust(_AXIS), FAINT), *drawn)


def _weight(turn: Turn) -> tuple[bool, bool, float, int]:
    waste = turn.waste
    return waste is not None, turn.miss is not None, (waste and waste.cost_usd) or 0.0, turn.tokens or 0


def _column(turns: Sequence[Turn], rows: int, largest: int) -> list[Look]:
    """As high as the largest request, and shared out as all are. A cell has the colour at its middle."""
    parts = list(zip(*map(segments, turns), strict=True))
    ends = list(accumulate(sum(tokens for _, tokens in part) for part in parts))
    height = max(rows * max(turn.tokens or 0 for turn in turns) / largest, 1 / 8) if ends[-1] else 0
    cells = []
    for row in range(rows):
        filled = min(height - row, 1)
        eighths = round(8 * filled)
        if eighths <= 0:
            cells.append(_BLANK)
            continue
        look, _ = parts[bisect_right(ends, (row + filled / 2) / height * ends[-1])][0]
        cells.append(look._replace(glyph=_EIGHTHS[eighths]))
    return cells
