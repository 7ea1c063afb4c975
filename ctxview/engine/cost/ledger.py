"""Assigns every dollar of the bill to one item or one miss.

A call pays for its items by their place: those at the start are read, and those at the end are written or
uncached. The items that a miss lost pay only for a read, and the miss pays the rest. The output is paid by
the items of the reply.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from ctxview.claude.api.pricing import BilledTokens, Rates
from ctxview.claude.claude_code.profile import CLAUDE_CODE
from ctxview.domain.calls import Call
from ctxview.engine.analysis import Analysis
from ctxview.engine.context.breakdown import SERVER_WORK
from ctxview.engine.cost.builder import contents_of
from ctxview.engine.cost.contents import ROOT, RequestContent, Sized
from ctxview.engine.cost.items import CostItem, ItemKind
from ctxview.engine.replay.results import CallResult
from ctxview.engine.tokens.sizes import SPLIT_ERROR

_ROUNDING = 1e-12  # Dollars.
_NOT_RESENT = (
    "The model wrote these tokens, but no later request contains them. They are the last replies of "
    "conversations, replies that were discarded, or thinking that was not sent back."
)
_SUMMARY_OUTPUT = "The model wrote this to summarise the conversation for a compaction."


class ItemCost(NamedTuple):
    item: CostItem
    usd: float
    calls: int  # The number of calls that sent the item.
    tokens: int
    session: str  # Of the item's first call.
    is_from_claude_code: bool
    is_unsent: bool  # It is in no request, and its tokens are a sum over the calls.


class Ledger:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.contents = analysis, contents_of(analysis)

    @cached_property
    def items(self) -> list[ItemCost]:
        """Returns the cost of each item in the analysis's period, most expensive first."""
        return self.items_of(self.analysis.selected)

    def items_of(self, indexes: Iterable[int]) -> list[ItemCost]:
        """Returns what each item cost in these calls, most expensive first. Unpriced calls are left out."""
        sums = _CostSums(self)
        for index in indexes:
            sums.add_call(index)
        return sorted(sums.totals(), key=lambda each: -each.usd)


class _CostSums:
    def __init__(self, ledger: Ledger) -> None:
        self._analysis, self._contents = ledger.analysis, ledger.contents
        self._usd: dict[CostItem, float] = defaultdict(float)
        self._calls: dict[CostItem, int] = defaultdict(int)
        # For each node: the calls whose path ends there, and the sum of their prices for reading one token.
        self._ending = [0] * len(self._contents.nodes)
        self._read_prices = [0.0] * len(self._contents.nodes)
        self._unsent: dict[tuple[str, ItemKind], CostItem] = {}
        self._summary_calls = {
            each.summary for each in self._analysis.summary.compactions if not each.by_server
        }

    def add_call(self, index: int) -> None:
        call, result = self._analysis.calls[index], self._analysis.replay.result(index)
        content, bill = self._contents.requests.get(index), result.bill
        if bill is None:
            return
        rest, billed = bill.cost, result.billed_as_sent
        if content and billed and (rates := self._analysis.replay.rates(call, billed.total)):
            output = max(call.billed_usage.billed_output if call.billed_usage else 0, 0)
            rest -= rates.cost(billed)
            output_cost = min(rates.cost(BilledTokens(), output), max(rest, 0))
            self._add_input(content, self._add_miss(index, result, billed, rates), rates)
            self._add_output(index, call, content.reply, output, output_cost)
            rest -= output_cost
        if bill.compaction and rest > _ROUNDING:
            self._add_unsent("Compaction by the server", ItemKind.SUMMARY, _SUMMARY_OUTPUT, index, 0, rest)
        elif abs(rest) > _ROUNDING:
            self._add_unsent("Work on the server", ItemKind.OTHER, SERVER_WORK, index, 0, rest)

    def _add_miss(self, index: int, result: CallResult, billed: BilledTokens, rates: Rates) -> BilledTokens:
        """Adds the call's miss, and returns the tokens as they would be billed without it."""
        if not (miss := result.detected_miss and result.waste):
            return billed
        as_hit = billed.with_more_read(miss.tokens)
        item = CostItem(miss.summary, ItemKind.MISS, index, miss.tokens, about=f"{miss.summary}. {miss.fix}")
        self._usd[item], self._calls[item] = rates.cost(billed) - rates.cost(as_hit), 1
        return as_hit

    def _add_input(self, content: RequestContent, billed: BilledTokens, rates: Rates) -> None:
        """Prices every token as a read, and then adds what the tokens at the end cost above that."""
        read_price, *prices = rates.per_token
        self._ending[content.last] += 1
        self._read_prices[content.last] += read_price
        extras = (*content.before, *content.after)
        for item, size in extras:
            self._usd[item] += size * read_price
        for item in {item for item, _ in extras}:
            self._calls[item] += 1
        backwards, item, left = self._from_the_end(content), self._contents.nodes[content.last].item, 0.0
        for tokens, price in zip(map(float, reversed(billed[1:])), reversed(prices), strict=True):
            while tokens > 0:
                if left <= 0:
                    item, left = next(backwards, (item, tokens))
                taken = min(tokens, left)
                self._usd[item] += taken * (price - read_price)
                tokens, left = tokens - taken, left - taken

    def _from_the_end(self, content: RequestContent) -> Iterator[Sized]:
        yield from reversed(content.after)
        nodes, at = self._contents.nodes, content.last
        while at != ROOT:
            yield nodes[at].item, nodes[at].tokens
            at = nodes[at].earlier
        yield from reversed(content.before)

    def _add_output(self, index: int, call: Call, reply: list[Sized], output: int, usd: float) -> None:
        if not output:
            return
        resent = sum(tokens for _, tokens in reply)
        if index in self._summary_calls:
            self._add_unsent("Writing the summary", ItemKind.SUMMARY, _SUMMARY_OUTPUT, index, output, usd)
            return
        unsent = output - resent if output > resent * (1 + 2 * SPLIT_ERROR) else 0
        for item, tokens in reply if resent else ():
            self._usd[item] += usd * (1 - unsent / output) * tokens / resent
        if unsent:
            thinks = call.request.setting("thinking").get("type") in ("enabled", "adaptive")
            kind = ItemKind.THINKING if reply and thinks else ItemKind.ASSISTANT
            name = "Output that was not sent again"
            self._add_unsent(name, kind, _NOT_RESENT, index, unsent, usd * unsent / output)

    def _add_unsent(
        self, name: str, kind: ItemKind, about: str, index: int, tokens: float, usd: float
    ) -> None:
        """Adds a cost that belongs to nothing in any request. One item collects each sort of it."""
        item = self._unsent.setdefault((name, kind), CostItem(name, kind, index, about=about))
        item.tokens += tokens
        self._usd[item] += usd

    def totals(self) -> Iterator[ItemCost]:
        """A call that reads a node also reads every earlier one, so the sums pass from leaves to roots."""
        nodes, ending, prices = self._contents.nodes, self._ending, self._read_prices
        for at in range(len(nodes) - 1, ROOT, -1):
            if calls := ending[at]:
                node = nodes[at]
                self._usd[node.item] += node.tokens * prices[at]
                self._calls[node.item] += calls
                ending[node.earlier] += calls
                prices[node.earlier] += prices[at]
        unsent = set(self._unsent.values())
        for item, usd in self._usd.items():
            first = self._analysis.calls[item.request]
            origin = first.session, first.client is CLAUDE_CODE
            yield ItemCost(item, usd, self._calls[item], round(item.tokens), *origin, item in unsent)
