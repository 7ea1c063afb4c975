"""The figures that lessons use in texts, questions and goals, such as `hit_rate@2`. All are simulated."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from ctxview.claude.api.lookback import LOOKBACK
from ctxview.claude.api.model_table import table_id
from ctxview.claude.api.pricing import BilledTokens
from ctxview.claude.api.validation import MAX_BREAKPOINTS
from ctxview.domain.blocks import text_of
from ctxview.domain.prompt import Tier
from ctxview.domain.regions import FREE_SPACE, MCP_TOOLS, SYSTEM_TOOLS
from ctxview.engine.context.inspection import Inspection
from ctxview.engine.replay.results import CallResult
from ctxview.engine.report.totals import Totals, add_up
from ctxview.features.learn.simulation import Simulation
from ctxview.util.errors import CtxviewError, unknown_name_error

Unit = Literal["tokens", "exact", "usd", "share", "ratio", "word", "text"]
METRIC_IN_TEXT = re.compile(r"(?<!\{)\{([a-z][\w@ /-]*)\}(?!\})")
_TERM = re.compile(r"(\w+)(?:@(last|[1-9][0-9]{0,5})(-(?:[1-9][0-9]{0,5})?)?)?")
_CONDITION = re.compile(r"(.+?)\s*(<=|>=|!=|<|>|=|\bhas\b|\blacks\b)\s*(.+)", re.DOTALL)
_NUMBER = re.compile(r"\$?([0-9][0-9,]{0,15}(?:\.[0-9]+)?)(%|k|x|×)?")
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Metric(NamedTuple):
    amount: float | str | None  # None if the figure does not exist, such as the cost of an unpriced model.
    unit: Unit


@dataclass
class _Span:
    """A range of requests. A figure that describes a single request uses the last one in the range."""

    simulation: Simulation
    start: Simulation  # The simulation before the user's edits.
    which: slice

    @cached_property
    def indexes(self) -> range:
        return range(len(self.simulation.sent))[self.which]

    @cached_property
    def results(self) -> list[CallResult]:
        return [self.simulation.analysis[index].result for index in self.indexes]

    @cached_property
    def totals(self) -> Totals:
        return add_up(list(zip(self.simulation.analysis.calls[self.which], self.results, strict=True)))

    @property
    def split(self) -> BilledTokens:
        return self.totals.split or BilledTokens()

    @property
    def inspection(self) -> Inspection:
        return self.simulation.inspection(self.indexes[-1])

    def saved(self) -> float | None:
        share = _ratio(self.totals.cost.usd, _Span(self.start, self.start, self.which).totals.cost.usd)
        return None if share is None else 1 - share

    def pays_from(self) -> int | None:
        saving = 0.0
        for index, result in zip(self.indexes, self.results, strict=True):
            saving += result.bill.without_cache - result.bill.cost if result.bill else 0
            if saving > 0:
                return index + 1
        return None

    def price(self, name: str) -> float | None:
        prices = self.inspection.prompt.model.prices
        return _ratio(getattr(prices, name), prices.input) if prices else None

    def region(self, *ids: str) -> int:
        return sum(row.tokens for row in self.inspection.breakdown.rows if row.region.id in ids)

    def text(self, *tiers: Tier) -> str:
        return "\n".join(text_of(slot.block) for slot in self.inspection.prompt.slots if slot.tier in tiers)

    def writers(self) -> int:
        return sum(bool(result.billed and result.billed.written) for result in self.results)

    def tool_names(self) -> str:
        return " ".join(slot.block.name for slot in self.inspection.prompt.tier("tools"))

    def cause(self) -> str:
        miss = self.results[-1].miss
        return miss.kind.id if miss else "none"


def _ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None


_FIGURES: dict[str, tuple[Unit, Callable[[_Span], float | str | None]]] = {
    "requests": ("exact", lambda span: len(span.indexes)),
    "tokens": ("tokens", lambda span: span.split.total),
    "read": ("tokens", lambda span: span.split.read),
    "written": ("tokens", lambda span: span.split.written),
    "uncached": ("tokens", lambda span: span.split.uncached),
    "lost": ("tokens", lambda span: sum(result.waste.tokens for result in span.results if result.waste)),
    "hit_rate": ("share", lambda span: span.split.hit_rate),
    "cost": ("usd", lambda span: span.totals.cost.usd),
    "cost_without_cache": ("usd", lambda span: span.totals.without_cache.usd),
    "wasted": ("usd", lambda span: span.totals.wasted.usd),
    "saved": ("share", _Span.saved),
    "misses": ("exact", lambda span: span.totals.misses),
    "writers": ("exact", _Span.writers),
    "pays_from": ("exact", _Span.pays_from),
    "cause": ("word", _Span.cause),
    "model": ("word", lambda span: table_id(span.inspection.prompt.request.model)),
    "text": ("text", lambda span: span.text("system", "messages")),
    "messages": ("text", lambda span: span.text("messages")),
    "tools": ("text", _Span.tool_names),
    "tool_tokens": ("tokens", lambda span: span.region(SYSTEM_TOOLS.id, MCP_TOOLS.id)),
    "free": ("tokens", lambda span: span.region(FREE_SPACE.id)),
    "buffer": ("exact", lambda span: span.inspection.breakdown.window.buffer),
    "window": ("exact", lambda span: span.inspection.breakdown.window.size),
    "minimum": ("exact", lambda span: span.inspection.prompt.model.minimum),
    "lookback": ("exact", lambda _: LOOKBACK),
    "most_breakpoints": ("exact", lambda _: MAX_BREAKPOINTS),
    "read_price": ("share", lambda span: span.price("read")),
    "write_price": ("share", lambda span: span.price("write_5m")),
    "hour_price": ("share", lambda span: span.price("write_1h")),
}


def metric(expression: str, simulation: Simulation, start: Simulation) -> Metric:
    """Returns the value of an expression, which is one figure or one figure divided by another."""
    first, *others = (_term(each.strip(), simulation, start) for each in expression.split("/", 1))
    if not others:
        return first
    if isinstance(first.amount, str) or isinstance(others[0].amount, str):
        raise CtxviewError(f"{expression}: only numbers can be divided")
    return Metric(_ratio(first.amount, others[0].amount), "ratio")


def _term(expression: str, simulation: Simulation, start: Simulation) -> Metric:
    if not (found := _TERM.fullmatch(expression)):
        raise CtxviewError(f"{expression} is not a figure such as hit_rate, cost@2, read@2-4 or tokens@last")
    name, first, rest = found.groups()
    if name not in _FIGURES:
        raise unknown_name_error("figure", name, list(_FIGURES))
    begin = None if first is None else -1 if first == "last" else int(first) - 1
    end = None if first in (None, "last") or rest == "-" else int(rest[1:] if rest else first)
    span, (unit, compute) = _Span(simulation, start, slice(begin, end)), _FIGURES[name]
    return Metric(compute(span) if span.indexes and (end or 0) <= len(simulation.sent) else None, unit)


def number_in(text: str) -> float:
    if not (found := _NUMBER.fullmatch(text.strip())):
        raise CtxviewError(f"{text} is not a number such as 3, 20k, 90% or $0.05")
    return float(found[1].replace(",", "")) * {"%": 0.01, "k": 1000}.get(found[2], 1)


def holds(condition: str, simulation: Simulation, start: Simulation) -> tuple[bool, Metric]:
    """Returns whether the condition is true, and the value of the figure that it tests."""
    if not (found := _CONDITION.fullmatch(condition.strip())):
        raise CtxviewError(f"{condition} is not a condition such as hit_rate@2 > 90%")
    value, sign, wanted = metric(found[1], simulation, start), found[2], found[3]
    is_number = value.unit not in ("word", "text")
    if sign in (("has", "lacks") if is_number else _ORDER):
        kind = "a number" if is_number else "text"
        raise CtxviewError(f"the operator {sign} cannot be used with {found[1]}, which is {kind}")
    if not is_number:
        actual, expected = str(value.amount).casefold(), wanted.casefold()
        matches = expected in actual if sign in ("has", "lacks") else expected == actual
        return value.amount is not None and matches == (sign in ("has", "=")), value
    compare, number = (_ORDER | {"=": operator.eq, "!=": operator.ne})[sign], round(number_in(wanted), 9)
    return isinstance(value.amount, int | float) and compare(round(value.amount, 9), number), value
