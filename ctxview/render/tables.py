"""A plain table, as lines of text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from rich.text import Text

Cell = str | Text


def table(columns: Mapping[str, Sequence[Cell]], left: Sequence[str]) -> Iterator[Text]:
    """Columns are set to the right, but for those named in `left`. Empty ones are left out."""
    filled = [
        (name in left, [Text(name, "bold"), *map(Text.assemble, cells)])
        for name, cells in columns.items()
        if any(cells)
    ]
    for is_left, cells in filled:
        width = max(each.cell_len for each in cells)
        for each in cells:
            each.align("left" if is_left else "right", width)
    yield Text()
    for row in zip(*(cells for _, cells in filled), strict=True):
        line = Text("  ").join(row)
        line.rstrip()
        yield line
