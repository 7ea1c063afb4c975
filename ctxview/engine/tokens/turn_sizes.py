"""Fits the blocks of a transcript's request to the growth that usage reports for each turn.

A transcript has no system prompt or tools, and hides most thinking. The first request gives the size of
the system prompt and tools. After that, the difference between two requests is the size of the turn
between them, so nothing that a turn hides is added to the system prompt.
"""

import math
from bisect import bisect_left
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ctxview.domain.blocks import THINKING
from ctxview.domain.prompt import Prompt, Slot
from ctxview.engine.tokens.counter import PromptCounts
from ctxview.engine.tokens.sizes import SPLIT_ERROR, Sizes, whole_numbers


class Turn(NamedTuple):
    """A request that the measured request extends, or that request itself."""

    messages: int
    tokens: int
    output: int | None  # The output tokens of its reply. None if the transcript has only a placeholder.


@dataclass
class TurnFit:
    """The sizes in one request. Each turn is fitted in order, by `start` and then by `grow`."""

    slots: list[Slot]
    amounts: list[float]  # The tokens of each slot. They start as offline counts.
    hidden: Container[int]  # The indexes of the slots whose count leaves out hidden content.
    setup: float = 0.0
    unseen: float = 0.0  # What turns added beyond their recorded blocks.

    def start(self, turn: range, tokens: float, known_setup: float | None) -> None:
        self.setup = max(tokens - self._sum(turn), 0)
        if known_setup is not None:  # After a compaction, Claude Code adds files that it may not record.
            self.setup = min(self.setup, known_setup)
        self.grow(turn, tokens - self.setup, None)

    def grow(self, turn: range, growth: float, output: int | None) -> None:
        counted = self._sum(turn)
        if growth > counted:
            self._add(turn, growth - counted, output)
            return
        # Text that was not recorded, such as an old reminder, may have left the history.
        gone = min(self.unseen, max(counted * (1 - SPLIT_ERROR) - growth, 0))
        self.unseen -= gone
        if growth + gone > 0:
            self._scale(turn, growth + gone)
        else:
            self._remove(turn, counted - growth - gone)

    def _add(self, turn: range, extra: float, output: int | None) -> None:
        slots = self.slots
        thinking = [index for index in turn if slots[index].block.kind in THINKING]
        if output is None:
            room = math.inf if any(not slots[index].block.data.get("thinking") for index in thinking) else 0
        else:
            room = max(output - self._sum([index for index in turn if slots[index].role == "assistant"]), 0)
        extra -= self._share(thinking, min(extra, room))
        hidden = [index for index in turn if index not in thinking and self._hides_text(index)]
        extra -= self._share(hidden, extra)
        counted = [index for index in turn if index not in thinking]
        error = min(extra, SPLIT_ERROR * self._sum(counted))
        self._scale(counted, self._sum(counted) + error)
        self.unseen += extra - error

    def _remove(self, turn: range, tokens: float) -> None:
        """The request became smaller. Claude Code clears old tool results, and some models drop thinking."""
        results = [index for index in range(turn.start) if self.slots[index].block.kind == "tool_result"]
        for indexes in (results, range(turn.stop)):
            removed = min(tokens, self._sum(indexes))
            self._scale(indexes, self._sum(indexes) - removed)
            tokens -= removed
        self.setup -= tokens

    def _hides_text(self, index: int) -> bool:
        return index in self.hidden or _loads_tools(self.slots[index])

    def _share(self, indexes: Sequence[int], tokens: float) -> float:
        """Divides the tokens equally among the blocks, and returns how many were placed."""
        for index in indexes:
            self.amounts[index] += tokens / len(indexes)
        return tokens if indexes else 0

    def _sum(self, indexes: Sequence[int]) -> float:
        return sum(self.amounts[index] for index in indexes)

    def _scale(self, indexes: Sequence[int], total: float) -> None:
        if counted := self._sum(indexes):
            for index in indexes:
                self.amounts[index] *= total / counted


def _loads_tools(slot: Slot) -> bool:
    """Returns whether this is the result of a tool search, which the API expands into tool definitions."""
    return slot.block.kind == "tool_result" and b'"tool_reference"' in slot.block.json


def fit_turns(
    prompt: Prompt, counts: PromptCounts, turns: Sequence[Turn], known_setup: float | None, split_by: str
) -> Sizes:
    """`turns` is in order, and ends with this request. `known_setup` comes from before a compaction."""
    with_hidden = {index for index, count in enumerate(counts.slots) if count.hidden}
    fit = TurnFit(prompt.slots, [count.tokens for count in counts.slots], with_hidden)
    message_of = [int(slot.steps[1]) for slot in prompt.slots]
    # The API's framing is part of what is not recorded, so it is not listed separately.
    reached, before = 0, None
    for turn in turns:
        end = len(message_of) if turn is turns[-1] else bisect_left(message_of, turn.messages)
        if before:
            fit.grow(range(reached, end), turn.tokens - before.tokens, before.output)
        else:
            fit.start(range(end), turn.tokens, known_setup)
        reached, before = end, turn
    setup, *slots, unseen = whole_numbers([fit.setup, *fit.amounts, fit.unseen])
    hidden = [False] * len(slots)  # Usage has given every block a size.
    return Sizes({}, slots, {}, hidden, setup, "reported", split_by, unseen)
