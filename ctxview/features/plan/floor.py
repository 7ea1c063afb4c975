"""The floor: what a recording would cost if every block were paid for once and then read from the cache.

The floor may be impossible to reach, because the cache matches prefixes and not single blocks.
"""

from collections import Counter
from collections.abc import Hashable

from ctxview.claude.api.pricing import BilledTokens
from ctxview.domain.calls import Call
from ctxview.features.plan.scenario import PricedVariant, Scenario

_NewBlocks = dict[Hashable, float]  # The tokens of each block that is sent for the first time.


def floor_cost(scenario: Scenario, outcome: PricedVariant) -> float:
    """Returns the floor as a score. A block that is sent only once is priced as uncached input."""
    results = dict(zip(outcome.analysis.calls, outcome.analysis.replay, strict=True))
    sends: Counter[Hashable] = Counter()
    rewritten = (call for index, call in enumerate(outcome.variant.calls) if scenario.rewrites(index))
    replayed = (call for call in rewritten if results[call].simulated)
    unseen = {call: _new_blocks(scenario, call, sends) for call in replayed}
    floor = 0.0
    for index in scenario.recorded.selected:
        call = outcome.variant.calls[index]
        if call not in unseen or (simulated := results[call].simulated) is None:
            floor += outcome.scores[index]
            continue
        total = simulated.predicted.total
        closing = scenario.recorded.config.counter.closing(scenario.prompt(call))
        framing = sum(each.tokens for each in closing.values())
        new = min(round(sum(unseen[call].values()) + framing), total - simulated.predicted.read)
        written = min(round(sum(tokens for key, tokens in unseen[call].items() if sends[key] > 1)), new)
        floor += scenario.score(call, BilledTokens(total - new, 0, written, new - written))
    return min(floor, outcome.score)  # The sizes of single blocks are estimates.


def _new_blocks(scenario: Scenario, call: Call, sends: Counter[Hashable]) -> _NewBlocks:
    prompt, counter = scenario.prompt(call), scenario.recorded.config.counter
    model, opening = prompt.model.id, counter.opening(prompt)
    keys = [(model, slot.block.key) for slot in prompt.slots]
    tier, blocks = (call.planned and call.planned.warm) or ("tools", 0)
    warm = prompt.start_of(tier) + blocks
    unseen: _NewBlocks = {
        (model, name): each.tokens for name, each in opening.items() if not (warm or sends[model, name])
    }
    for position, key in enumerate(keys[warm:], warm):
        if key not in sends:
            unseen[key] = counter.slots(prompt, position, position + 1)[0].tokens
    sends.update([*keys, *((model, name) for name in opening)])
    return {key: tokens * scenario.ratio(call) for key, tokens in unseen.items()}
