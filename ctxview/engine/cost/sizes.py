"""Gives the blocks of each request their sizes. Resent blocks keep theirs, and new ones share the growth."""

from itertools import compress, count
from operator import ne
from typing import NamedTuple

from ctxview.domain.calls import Call
from ctxview.domain.prompt import Prompt, Slot
from ctxview.engine.tokens.counter import TokenCount, TokenCounter
from ctxview.engine.tokens.sizes import SPLIT_ERROR, fit_to_total
from ctxview.engine.tokens.turn_sizes import TurnFit


class Fitted(NamedTuple):
    call: Call
    prompt: Prompt
    fit: TurnFit


class RequestStep(NamedTuple):
    """A request, and the request that it builds on."""

    prompt: Prompt
    base: Fitted | None
    shared: int  # The number of slots at the start that are the same in both.

    @property
    def known(self) -> list[float]:
        return self.base.fit.amounts[: self.shared] if self.base else []

    @property
    def keeps_sizes(self) -> bool:
        """With another tokenizer, every text has another size."""
        return self.base is not None and self.base.prompt.model.tokenizer == self.prompt.model.tokenizer


def common_length(ours: list[Slot] | list[float], theirs: list[Slot] | list[float]) -> int:
    if ours[: len(theirs)] == theirs:  # This is the usual case, and it is much faster to test.
        return len(theirs)
    return next(compress(count(), map(ne, ours, theirs)), len(ours))


def fit_incomplete(step: RequestStep, total: int, counter: TokenCounter, rough: TokenCounter) -> TurnFit:
    """What the blocks do not explain is left in the fit's `setup` and `unseen`."""
    (prompt, base, shared), known = step, step.known
    counts = (rough if shared else counter).slots(prompt, shared, len(prompt.slots))
    hidden = {at for at, each in enumerate(counts, shared) if each.hidden}
    fit = TurnFit(prompt.slots, known + [each.tokens for each in counts], hidden)
    if base is None or not shared:
        fit.start(range(len(prompt.slots)), total, base.fit.setup if base else None)
    elif step.keeps_sizes:
        fit.setup, fit.unseen = base.fit.setup, base.fit.unseen
        growth = total - fit.setup - fit.unseen - sum(known)
        fit.grow(range(shared, len(prompt.slots)), growth, base.call.exact_output)
    else:
        sizes = [base.fit.setup, base.fit.unseen, *fit.amounts]
        fit.setup, fit.unseen, *fit.amounts = fit_to_total(list(map(TokenCount, sizes)), total)
    return fit


def fit_complete(step: RequestStep, total: float, counter: TokenCounter, rough: TokenCounter) -> TurnFit:
    """If the new blocks cannot explain the difference from the base, all blocks are scaled."""
    (prompt, base, shared), known = step, step.known
    extends = base is not None and shared == len(base.prompt.slots) < len(prompt.slots)
    counts = (rough if extends else counter).slots(prompt, shared, len(prompt.slots))
    growth, counted = total - sum(known), sum(each.tokens for each in counts)
    if step.keeps_sizes and ((extends and growth > 0) or abs(growth - counted) <= SPLIT_ERROR * counted):
        return TurnFit(prompt.slots, known + fit_to_total(counts, growth), ())
    return TurnFit(prompt.slots, fit_to_total([*map(TokenCount, known), *counts], total), ())
