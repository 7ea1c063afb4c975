"""The floor: what a recording would cost if every block were paid for once and then read from the cache.

The floor may be impossible to reach, because the cache matches prefixes and not single blocks.
"""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from ctxview.claude.api.pricing import BilledTokens
from ctxview.domain.calls import Call
from ctxview.domain.prompt import Prompt
from ctxview.engine.tokens.counter import TokenCount
from ctxview.features.plan.scenario import PricedVariant, Scenario
from ctxview.util.lineage import built_in_order


def floor_cost(scenario: Scenario, outcome: PricedVariant) -> float:
    """Returns the floor as a score. A block that is sent only once is priced as uncached input."""
    calls = outcome.variant.calls
    result_of = dict(zip(outcome.analysis.calls, outcome.analysis.replay.results(), strict=True))
    predicted = {
        index: simulated.predicted
        for index, call in enumerate(calls)
        if scenario.rewrites(index) and (simulated := result_of[call].simulated)
    }
    finder = _NewTextFinder(scenario, calls)
    sent = built_in_order(list(predicted), scenario.bases, finder.add)
    new_texts = {index: each.new for index, each in zip(predicted, sent, strict=True)}
    floor = 0.0
    for index in scenario.recorded.selected:
        if index not in predicted:
            floor += outcome.scores[index]
            continue
        (blocks, framing), total = new_texts[index], predicted[index].total
        resent = finder.resent[scenario.model_of(calls[index]).id]
        new = min(round(sum(blocks.values()) + framing), total - predicted[index].read)
        written = min(round(sum([tokens for key, tokens in blocks.items() if key in resent])), new)
        floor += scenario.score(calls[index], BilledTokens(total - new, 0, written, new - written))
    return min(floor, outcome.score)  # The sizes of single blocks are estimates.


class _NewText(NamedTuple):
    blocks: dict[Hashable, float]  # The tokens of each block that is sent for the first time, by its key.
    framing: float


class _SentRequest(NamedTuple):
    prompt: Prompt
    resent_slots: int  # The blocks of this many first slots are already known to be resent.
    new: _NewText


class _NewTextFinder:
    def __init__(self, scenario: Scenario, calls: list[Call]) -> None:
        self._scenario, self._calls = scenario, calls
        self._counter = scenario.recorded.config.counter
        # For each model, the keys of the blocks that were sent at least once, and at least twice.
        self._sent: dict[str, set[Hashable]] = defaultdict(set)
        self.resent: dict[str, set[Hashable]] = defaultdict(set)

    def add(self, index: int, base: _SentRequest | None) -> _SentRequest:
        prompt = self._scenario.prompt(self._calls[index], base.prompt if base else None)
        shared = start = 0
        if base and base.prompt.model.id == prompt.model.id:
            shared = prompt.slot_list.common(base.prompt.slot_list)
            start = min(shared, base.resent_slots)
        opening = self._counter.opening(prompt)
        new = self._new_text(self._calls[index], prompt, opening, shared)
        sent, resent = self._sent[prompt.model.id], self.resent[prompt.model.id]
        keys = [slot.block.key for slot in prompt.slot_list.between(start, prompt.length)]
        for each in (*keys, *opening):
            (resent if each in sent else sent).add(each)
        return _SentRequest(prompt, shared, new)

    def _new_text(self, call: Call, prompt: Prompt, opening: dict[str, TokenCount], shared: int) -> _NewText:
        tier, blocks = (call.planned and call.planned.warm) or ("tools", 0)
        warm, sent = prompt.start_of(tier) + blocks, self._sent[prompt.model.id]
        unseen: dict[Hashable, float] = {
            name: each.tokens for name, each in opening.items() if not (warm or name in sent)
        }
        for position in range(max(shared, warm), prompt.length):
            if (key := prompt.slot_list[position].block.key) not in sent:
                unseen[key] = self._counter.slots(prompt, position, position + 1)[0].tokens
        scaled = {key: tokens * self._scenario.ratio(call) for key, tokens in unseen.items()}
        return _NewText(scaled, self._counter.closing_tokens(prompt))
