"""Gives the blocks of each request their sizes. Resent blocks keep theirs, and new ones share the growth."""

from typing import final

from msgspec import Struct

from ctxview.domain.calls import Call
from ctxview.domain.prompt import Prompt
from ctxview.engine.cost.items import Shares
from ctxview.engine.tokens.counter import TokenCount, TokenCounter
from ctxview.engine.tokens.sizes import SPLIT_ERROR, fit_to_total
from ctxview.engine.tokens.turn_sizes import TurnFit
from ctxview.util.shared_list import SharedList


@final
class SizedSlot(Struct, frozen=True, eq=False, gc=False):
    shares: Shares
    tokens: float
    total: float  # The tokens of this slot and of all the slots before it.
    last_node: int


@final
class SizedRequest(Struct, frozen=True):
    """A request, as the requests that build on it need it."""

    call: Call
    prompt: Prompt
    slots: SharedList[SizedSlot]
    setup: float
    unseen: float


@final
class Fit(Struct, frozen=True):
    """The sizes in a request. `setup` and `unseen` are what its blocks do not explain, as in a `TurnFit`."""

    kept: int  # The number of slots at the start that keep their sizes from the base.
    amounts: list[float]  # The tokens of each later slot.
    setup: float = 0.0
    unseen: float = 0.0


@final
class RequestStep(Struct, frozen=True):
    """A request, and the request that it builds on."""

    prompt: Prompt
    base: SizedRequest | None
    shared: int  # The number of slots at the start that are the same in both.

    @property
    def shared_tokens(self) -> float:
        return self.base.slots[self.shared - 1].total if self.base and self.shared else 0

    @property
    def keeps_sizes(self) -> bool:
        """With another tokenizer, every text has another size."""
        return self.base is not None and self.base.prompt.model.tokenizer == self.prompt.model.tokenizer

    def shared_from(self, start: int) -> list[SizedSlot]:
        return self.base.slots.between(start, self.shared) if self.base else []


def fit_incomplete(step: RequestStep, total: int, counter: TokenCounter, rough: TokenCounter) -> Fit:
    prompt, base, shared = step.prompt, step.base, step.shared
    counts = (rough if shared else counter).slots(prompt, shared, prompt.length)
    growth = total - base.setup - base.unseen - step.shared_tokens if base else 0
    # The shared slots can change their sizes only if the request did not grow.
    start = shared if step.keeps_sizes and growth > 0 else 0
    amounts = [each.tokens for each in step.shared_from(start)] + [each.tokens for each in counts]
    hidden = {at for at, each in enumerate(counts, shared - start) if each.hidden}
    fit = TurnFit(prompt.slot_list.between(start, prompt.length), amounts, hidden)
    if base is None or not shared:
        fit.start(range(len(amounts)), total, base.setup if base else None)
    elif step.keeps_sizes:
        fit.setup, fit.unseen = base.setup, base.unseen
        fit.grow(range(shared - start, len(amounts)), growth, base.call.exact_output)
    else:
        sizes = [base.setup, base.unseen, *amounts]
        fit.setup, fit.unseen, *fit.amounts = fit_to_total(list(map(TokenCount, sizes)), total)
    kept = _kept(step, start, fit.amounts)
    return Fit(kept, fit.amounts[kept - start :], fit.setup, fit.unseen)


def fit_complete(step: RequestStep, total: float, counter: TokenCounter, rough: TokenCounter) -> Fit:
    """If the new blocks cannot explain the difference from the base, all blocks are scaled."""
    prompt, base, shared = step.prompt, step.base, step.shared
    extends = base is not None and shared == base.prompt.length < prompt.length
    counts = (rough if extends else counter).slots(prompt, shared, prompt.length)
    growth, counted = total - step.shared_tokens, sum([each.tokens for each in counts])
    if step.keeps_sizes and ((extends and growth > 0) or abs(growth - counted) <= SPLIT_ERROR * counted):
        return Fit(shared, fit_to_total(counts, growth))
    amounts = fit_to_total([*(TokenCount(each.tokens) for each in step.shared_from(0)), *counts], total)
    kept = _kept(step, 0, amounts)
    return Fit(kept, amounts[kept:])


def _kept(step: RequestStep, start: int, amounts: list[float]) -> int:
    """Returns the position of the first slot that is new or has a new size. `amounts` begins at `start`."""
    for position, each in enumerate(step.shared_from(start), start):
        if each.tokens != amounts[position - start]:
            return position
    return step.shared
