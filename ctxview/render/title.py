"""The line over a request: where it stands, and how its recording did."""

from __future__ import annotations

from rich.text import Text

from ctxview.analysis import Analysis
from ctxview.cache.threads import MAIN
from ctxview.model.models import table_id
from ctxview.render import money
from ctxview.render.figures import short_model
from ctxview.render.palette import BAD, GOOD
from ctxview.render.text import cell, visible
from ctxview.replay.totals import Totals


def title(analysis: Analysis, index: int, totals: Totals | None, width: int, follows: bool = False) -> Text:
    """The file's name gives way to the rest."""
    thread = analysis.threads.names[index]
    facts = Text.assemble(
        (f"  request {index + 1}/{len(analysis.calls)}", "bold"),
        "" if thread == MAIN else f" ({visible(thread)[:14]})",
        f"  {short_model(table_id(analysis.calls[index].request.model))}",
    )
    if totals and totals.hit_rate is not None and (totals.with_usage or totals.requests > 2):
        facts += Text("  hit rate ") + money.hit_rate(totals)
    if totals and totals.misses:
        cost = "" if totals.wasted.usd is None else f" {money.usd(totals.wasted)}"
        facts.append(f"  {money.misses(totals)}{cost}", BAD)
    name = Text.assemble(("● live " * follows, GOOD), (visible(analysis.recording.name), "bold"))
    return cell(name, min(name.cell_len, max(width - facts.cell_len, 12))) + facts
