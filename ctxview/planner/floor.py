"""The least that traffic could cost: every block paid for once, and read from the cache ever after.

No prompt need be able to reach it, since the cache matches prefixes and not single blocks.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from ctxview.cache.cost import Split
from ctxview.model.calls import Call
from ctxview.planner.traffic import Outcome, Traffic

News = dict[Hashable, float]  # The tokens of each block that is sent for the first time.


def floor_of(traffic: Traffic, outcome: Outcome) -> float:
    """As a score. A block that is never sent again is not written, and costs the plain price."""
    turns = dict(zip(outcome.analysis.calls, outcome.analysis.replay, strict=True))
    sends: Counter[Hashable] = Counter()
    news = {call: _news(traffic, call, sends) for call in outcome.draft.calls if turns[call].served}
    floor = 0.0
    for call, score in zip(outcome.draft.calls, outcome.scores, strict=True):
        if (served := turns[call].served) is None:
            floor += score
            continue
        total = served.predicted.total
        framing = sum(each.tokens for each in traffic.recorded.counter.closing(traffic.prompt(call)).values())
        new = min(round(sum(news[call].values()) + framing), total - served.predicted.read)
        written = min(round(sum(tokens for key, tokens in news[call].items() if sends[key] > 1)), new)
        floor += traffic.score(call, Split(total - new, 0, written, new - written))
    return min(floor, outcome.score)  # The sizes of single blocks are estimates.


def _news(traffic: Traffic, call: Call, sends: Counter[Hashable]) -> News:
    prompt, counter = traffic.prompt(call), traffic.recorded.counter
    model, opening = prompt.model.id, counter.opening(prompt)
    keys = [(model, slot.block.key) for slot in prompt.slots]
    tier, blocks = (call.planned and call.planned.warm) or ("tools", 0)
    warm = prompt.start_of(tier) + blocks
    news: News = {
        (model, name): each.tokens for name, each in opening.items() if not (warm or sends[model, name])
    }
    for position, key in enumerate(keys[warm:], warm):
        if key not in sends:
            news[key] = counter.slots(prompt, position, position + 1)[0].tokens
    sends.update([*keys, *((model, name) for name in opening)])
    return {key: tokens * traffic.ratio(call) for key, tokens in news.items()}
