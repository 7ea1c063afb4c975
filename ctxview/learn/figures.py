"""The figures that a lesson can show, ask for or demand, such as `hit_rate@2`. All come from the engine."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from ctxview.cache.cost import Split
from ctxview.cache.lookback import LOOKBACK
from ctxview.cache.refusals import MOST_BREAKPOINTS
from ctxview.context.regions import FREE_SPACE, MCP_TOOLS, SYSTEM_TOOLS
from ctxview.inspection import Inspection
from ctxview.learn.outcome import Outcome
from ctxview.model.content import text_of
from ctxview.model.errors import CtxviewError, unknown
from ctxview.model.models import table_id
from ctxview.model.prompt import Tier
from ctxview.replay.totals import Totals, add_up
from ctxview.replay.turns import Turn

Unit = Literal["tokens", "exact", "usd", "share", "ratio", "word", "text"]
IN_TEXT = re.compile(r"(?<!\{)\{([a-z][\w@ /-]*)\}(?!\})")
_TERM = re.compile(r"(\w+)(?:@(last|[1-9][0-9]{0,5})(-(?:[1-9][0-9]{0,5})?)?)?")
_CONDITION = re.compile(r"(.+?)\s*(<=|>=|!=|<|>|=|\bhas\b|\blacks\b)\s*(.+)", re.DOTALL)
_NUMBER = re.compile(r"\$?([0-9][0-9,]{0,15}(?:\.[0-9]+)?)(%|k|x|×)?")
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Value(NamedTuple):
    amount: float | str | None  # None where there is no such figure, as for a model with no price.
    unit: Unit


@dataclass
class _Span:
    """Some of the requests. A figure that is about one request is about the last of them."""

    outcome: Outcome
    start: Outcome  # Before the player's edits.
    which: slice

    @cached_property
    def indexes(self) -> range:
        return range(len(self.outcome.sent))[self.which]

    @cached_property
    def turns(self) -> list[Turn]:
        return list(map(self.outcome.analysis.replay.turn, self.indexes))

    @cached_property
    def totals(self) -> Totals:
        return add_up(list(zip(self.outcome.analysis.calls[self.which], self.turns, strict=True)))

    @property
    def split(self) -> Split:
        return self.totals.split or Split()

    @property
    def view(self) -> Inspection:
        return self.outcome.view(self.indexes[-1])

    def saved(self) -> float | None:
        share = _ratio(self.totals.cost.usd, _Span(self.start, self.start, self.which).totals.cost.usd)
        return None if share is None else 1 - share

    def pays_from(self) -> int | None:
        saving = 0.0
        for index, turn in zip(self.indexes, self.turns, strict=True):
            saving += turn.bill.without_cache - turn.bill.cost if turn.bill else 0
            if saving > 0:
                return index + 1
        return None

    def price(self, name: str) -> float | None:
        prices = self.view.prompt.model.prices
        return _ratio(getattr(prices, name), prices.input) if prices else None

    def region(self, *ids: str) -> int:
        return sum(row.tokens for row in self.view.breakdown.rows if row.region.id in ids)

    def text(self, *tiers: Tier) -> str:
        return "\n".join(text_of(slot.block) for slot in self.view.prompt.slots if slot.tier in tiers)

    def cause(self) -> str:
        loss = self.turns[-1].loss
        return loss.kind.id if loss else "none"


def _ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None


_FIGURES: dict[str, tuple[Unit, Callable[[_Span], float | str | None]]] = {
    "requests": ("exact", lambda span: len(span.indexes)),
    "tokens": ("tokens", lambda span: span.split.total),
    "read": ("tokens", lambda span: span.split.read),
    "written": ("tokens", lambda span: span.split.written),
    "uncached": ("tokens", lambda span: span.split.uncached),
    "lost": ("tokens", lambda span: sum(turn.waste.tokens for turn in span.turns if turn.waste)),
    "hit_rate": ("share", lambda span: span.split.hit_rate),
    "cost": ("usd", lambda span: span.totals.cost.usd),
    "cost_without_cache": ("usd", lambda span: span.totals.without_cache.usd),
    "wasted": ("usd", lambda span: span.totals.wasted.usd),
    "saved": ("share", _Span.saved),
    "misses": ("exact", lambda span: span.totals.misses),
    "writers": ("exact", lambda span: sum(bool(turn.billed and turn.billed.written) for turn in span.turns)),
    "pays_from": ("exact", _Span.pays_from),
    "cause": ("word", _Span.cause),
    "model": ("word", lambda span: table_id(span.view.prompt.request.model)),
    "text": ("text", lambda span: span.text("system", "messages")),
    "messages": ("text", lambda span: span.text("messages")),
    "tools": ("text", lambda span: " ".join(slot.block.name for slot in span.view.prompt.tier("tools"))),
    "tool_tokens": ("tokens", lambda span: span.region(SYSTEM_TOOLS.id, MCP_TOOLS.id)),
    "free": ("tokens", lambda span: span.region(FREE_SPACE.id)),
    "buffer": ("exact", lambda span: span.view.breakdown.window.buffer),
    "window": ("exact", lambda span: span.view.breakdown.window.size),
    "minimum": ("exact", lambda span: span.view.prompt.model.minimum),
    "lookback": ("exact", lambda _: LOOKBACK),
    "most_breakpoints": ("exact", lambda _: MOST_BREAKPOINTS),
    "read_price": ("share", lambda span: span.price("read")),
    "write_price": ("share", lambda span: span.price("write_5m")),
    "hour_price": ("share", lambda span: span.price("write_1h")),
}


def figure(written: str, outcome: Outcome, start: Outcome) -> Value:
    """One term, or one divided by another."""
    first, *others = (_term(each.strip(), outcome, start) for each in written.split("/", 1))
    if not others:
        return first
    if isinstance(first.amount, str) or isinstance(others[0].amount, str):
        raise CtxviewError(f"{written}: only numbers can be divided")
    return Value(_ratio(first.amount, others[0].amount), "ratio")


def _term(written: str, outcome: Outcome, start: Outcome) -> Value:
    if not (found := _TERM.fullmatch(written)):
        raise CtxviewError(f"{written} is not a figure such as hit_rate, cost@2, read@2-4 or tokens@last")
    name, first, rest = found.groups()
    if name not in _FIGURES:
        raise unknown("figure", name, list(_FIGURES))
    begin = None if first is None else -1 if first == "last" else int(first) - 1
    end = None if first in (None, "last") or rest == "-" else int(rest[1:] if rest else first)
    span, (unit, work_out) = _Span(outcome, start, slice(begin, end)), _FIGURES[name]
    return Value(work_out(span) if span.indexes and (end or 0) <= len(outcome.sent) else None, unit)


def number_in(written: str) -> float:
    if not (found := _NUMBER.fullmatch(written.strip())):
        raise CtxviewError(f"{written} is not a number such as 3, 20k, 90% or $0.05")
    return float(found[1].replace(",", "")) * {"%": 0.01, "k": 1000}.get(found[2], 1)


def holds(condition: str, outcome: Outcome, start: Outcome) -> tuple[bool, Value]:
    """Whether it does, and the figure that it is about."""
    if not (found := _CONDITION.fullmatch(condition.strip())):
        raise CtxviewError(f"{condition} is not a condition such as hit_rate@2 > 90%")
    value, sign, wanted = figure(found[1], outcome, start), found[2], found[3]
    is_number = value.unit not in ("word", "text")
    if sign in (("has", "lacks") if is_number else _ORDER):
        raise CtxviewError(
            f"{sign} does not go with {found[1]}, which is {'a number' if is_number else 'text'}"
        )
    if not is_number:
        ours, theirs = str(value.amount).casefold(), wanted.casefold()
        matches = theirs in ours if sign in ("has", "lacks") else theirs == ours
        return value.amount is not None and matches == (sign in ("has", "=")), value
    compare, number = (_ORDER | {"=": operator.eq, "!=": operator.ne})[sign], round(number_in(wanted), 9)
    return isinstance(value.amount, int | float) and compare(round(value.amount, 9), number), value
