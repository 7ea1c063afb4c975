"""Counts a prompt block by block, offline. Each distinct block is counted once."""

from collections.abc import Iterable
from typing import NamedTuple

from ctxview.claude.api.framing import (
    TokenSources,
    add_field,
    block_sources,
    closing_sources,
    ends_with_prefill,
    framing_between,
    has_same_opening,
    opening_sources,
)
from ctxview.domain.blocks import Block, Field
from ctxview.domain.calls import StoredCounts
from ctxview.domain.models import Generation
from ctxview.domain.prompt import Prompt
from ctxview.engine.tokens.estimator import fitted_weights
from ctxview.engine.tokens.tokenizers import Tokenizer


class TokenCount(NamedTuple):
    tokens: float
    hidden: bool = False  # The real count is larger, by an amount that the request does not show.


class PromptCounts(NamedTuple):
    opening: dict[str, TokenCount]
    slots: list[TokenCount]
    closing: dict[str, TokenCount]

    def in_order(self) -> list[TokenCount]:
        return [*self.opening.values(), *self.slots, *self.closing.values()]

    def known_total(self) -> float | None:
        """Returns None if a part of the prompt has an unknown size."""
        counts = self.in_order()
        return None if any(each.hidden for each in counts) else sum(each.tokens for each in counts)


class TokenCounter:
    def __init__(self, tokenizer: Tokenizer, counted: StoredCounts | None = None) -> None:
        self._counted = counted or StoredCounts()
        self.name = self._counted.tokenizer or tokenizer.name
        self._count = tokenizer.tokens_in
        self._blocks: dict[tuple[Block, Generation], TokenCount] = {}
        self._latest_opening: tuple[Prompt, dict[str, TokenCount]] | None = None
        self._closings: dict[tuple[str, bool], tuple[dict[str, TokenCount], float]] = {}

    def prompt(self, prompt: Prompt) -> PromptCounts:
        return PromptCounts(self.opening(prompt), self.slots(prompt, 0, prompt.length), self.closing(prompt))

    def opening(self, prompt: Prompt) -> dict[str, TokenCount]:
        latest = self._latest_opening
        if latest is None or not has_same_opening(latest[0], prompt):
            counts = {
                name: self._weigh(each, prompt.model.tokenizer) for name, each in opening_sources(prompt)
            }
            latest = self._latest_opening = prompt, counts
        return latest[1]

    def closing(self, prompt: Prompt) -> dict[str, TokenCount]:
        return self._closing(prompt)[0]

    def closing_tokens(self, prompt: Prompt) -> float:
        return self._closing(prompt)[1]

    def _closing(self, prompt: Prompt) -> tuple[dict[str, TokenCount], float]:
        key = prompt.model.id, ends_with_prefill(prompt)
        if key not in self._closings:
            counts = {
                name: self._weigh(each, prompt.model.tokenizer) for name, each in closing_sources(prompt)
            }
            self._closings[key] = counts, sum(count.tokens for count in counts.values())
        return self._closings[key]

    def slots(self, prompt: Prompt, start: int, end: int) -> list[TokenCount]:
        generation = prompt.model.tokenizer
        weights = fitted_weights()[generation].structure
        counts, previous = [], prompt.slot_list[start - 1] if start else None
        for slot in prompt.slot_list.between(start, end):
            tokens, hidden = self.block(slot.block, generation)
            framing = weights.get(framing_between(previous, slot), 0)
            counts.append(TokenCount(max(0, tokens + framing), hidden))
            previous = slot
        return counts

    def block(self, block: Block, generation: Generation) -> TokenCount:
        if (block, generation) not in self._blocks:
            known = self._counted.blocks.get((block, generation))
            count = TokenCount(*known) if known else self._weigh(block_sources(block, generation), generation)
            self._blocks[block, generation] = count
        return self._blocks[block, generation]

    def uncounted(self, prompt: Prompt) -> set[Block]:
        generation = prompt.model.tokenizer
        return {slot.block for slot in prompt.slots if (slot.block, generation) not in self._blocks}

    def remember(self, counts: Iterable[tuple[tuple[Block, Generation], TokenCount]]) -> None:
        """Takes counts that another process has made."""
        self._blocks.update(counts)

    def field(self, part: Field, generation: Generation) -> float:
        sources = TokenSources()
        add_field(sources, part, generation)
        return self._weigh(sources, generation).tokens

    def _weigh(self, sources: TokenSources, generation: Generation) -> TokenCount:
        weights = fitted_weights()[generation].structure
        text = sum(self._count(text, generation) * times for text, times in sources.texts)
        framing = sum(weights.get(part, 0) * times for part, times in sources.parts.items())
        return TokenCount(max(0, text + framing + sources.fixed), sources.hidden)
