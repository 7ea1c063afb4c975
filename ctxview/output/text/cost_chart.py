"""The data of the Cost tab's chart: the context in each request, stacked by kind."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from rich.text import Text

from ctxview.engine.analysis import Analysis
from ctxview.engine.cost.items import CostItem, ItemKind
from ctxview.engine.threads.thread_names import MAIN
from ctxview.output.text.cost_page import kind_title
from ctxview.output.text.palette import FAINT, KIND_SYMBOLS
from ctxview.output.text.timeline import COMPACTED, MISS
from ctxview.output.text.timeline_chart import Segments


class KindChart(NamedTuple):
    indexes: list[int]  # The calls that are drawn.
    segments: Sequence[Segments]
    kinds: list[ItemKind]  # Largest first.


def kind_chart(analysis: Analysis) -> KindChart:
    """Subagents and Claude Code's side calls are left out, as their small requests would hide the shape."""
    contents = analysis.ledger.contents
    views = [view for view in analysis if view.index in contents.requests]
    main = [view for view in views if view.thread == MAIN or not view.call.client.builds_requests]
    indexes = [view.index for view in main or views]
    tokens = {kind: contents.tokens_by_request(partial(_is_of, kind)) for kind in ItemKind}
    segments = [[(KIND_SYMBOLS[kind], round(tokens[kind][index])) for kind in ItemKind] for index in indexes]
    totals = {kind: sum(tokens[kind][index] for index in indexes) for kind in ItemKind}
    return KindChart(
        indexes, segments, sorted((kind for kind in totals if totals[kind]), key=lambda kind: -totals[kind])
    )


def _is_of(kind: ItemKind, item: CostItem) -> bool:
    return item.kind is kind


def legend(kinds: list[ItemKind], width: int) -> Text:
    """Names as many of the largest kinds as fit."""
    line = Text.assemble(MISS, (" miss ", FAINT), COMPACTED, (" compaction", FAINT))
    for kind in kinds:
        if line.cell_len + (title := kind_title(kind)).cell_len + 2 <= width:
            line += Text("  ") + title
    return line
