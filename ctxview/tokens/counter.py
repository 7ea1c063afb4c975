"""Counts a prompt block by block, offline. Each distinct block is counted once."""

from __future__ import annotations

from typing import NamedTuple

from ctxview.model.blocks import Block
from ctxview.model.calls import Counted
from ctxview.model.content import Field
from ctxview.model.models import Generation
from ctxview.model.prompt import Prompt
from ctxview.tokens.fitted import fitted
from ctxview.tokens.structure import Cost, add_field, block_cost, closing_costs, joint, opening_costs
from ctxview.tokens.tokenizers import Tokenizer


class Count(NamedTuple):
    tokens: float
    hidden: bool = False  # It is larger by an amount that the request does not show.


class Counts(NamedTuple):
    opening: dict[str, Count]
    slots: list[Count]
    closing: dict[str, Count]

    def in_order(self) -> list[Count]:
        return [*self.opening.values(), *self.slots, *self.closing.values()]


class TokenCounter:
    def __init__(self, tokenizer: Tokenizer, counted: Counted | None = None) -> None:
        self._counted = counted or Counted()
        self.name = self._counted.tokenizer or tokenizer.name
        self._count = tokenizer.tokens_in
        self._blocks: dict[tuple[Block, Generation], Count] = {}

    def prompt(self, prompt: Prompt) -> Counts:
        return Counts(self.opening(prompt), self.slots(prompt, 0, len(prompt.slots)), self.closing(prompt))

    def opening(self, prompt: Prompt) -> dict[str, Count]:
        return {name: self._price(cost, prompt.model.tokenizer) for name, cost in opening_costs(prompt)}

    def closing(self, prompt: Prompt) -> dict[str, Count]:
        return {name: self._price(cost, prompt.model.tokenizer) for name, cost in closing_costs(prompt)}

    def slots(self, prompt: Prompt, start: int, end: int) -> list[Count]:
        generation = prompt.model.tokenizer
        prices = fitted()[generation].structure
        counts, previous = [], prompt.slots[start - 1] if start else None
        for slot in prompt.slots[start:end]:
            tokens, hidden = self.block(slot.block, generation)
            counts.append(Count(max(0, tokens + prices.get(joint(previous, slot), 0)), hidden))
            previous = slot
        return counts

    def block(self, block: Block, generation: Generation) -> Count:
        if (block, generation) not in self._blocks:
            known = self._counted.blocks.get((block, generation))
            count = Count(*known) if known else self._price(block_cost(block, generation), generation)
            self._blocks[block, generation] = count
        return self._blocks[block, generation]

    def field(self, part: Field, generation: Generation) -> float:
        cost = Cost()
        add_field(cost, part, generation)
        return self._price(cost, generation).tokens

    def _price(self, cost: Cost, generation: Generation) -> Count:
        prices = fitted()[generation].structure
        text = sum(self._count(text, generation) * times for text, times in cost.texts)
        framing = sum(prices.get(part, 0) * times for part, times in cost.parts.items())
        return Count(max(0, text + framing + cost.fixed), cost.hidden)
