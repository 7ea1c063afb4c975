"""The fix that renews a cache entry during a pause, with warm-up requests (pings) that ask for no output.

The sender cannot know when a pause will end. So pings are sent in every pause and after the last call, up to
a limit, and all of them are paid for.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from datetime import timedelta
from itertools import pairwise, product

from msgspec.structs import replace

from ctxview.claude.api.cache_key import KEYED_PARAMS
from ctxview.claude.api.pricing import USUAL_RATES, BilledTokens
from ctxview.claude.api.ttl import LIFETIMES, MAX_PINGS, PING_EVERY
from ctxview.claude.api.validation import conflicts_with_warm_up, warm_up_max_tokens
from ctxview.domain.blocks import text_block
from ctxview.domain.calls import Call, PlannedCall
from ctxview.domain.prompt import Prompt
from ctxview.domain.request import Request
from ctxview.domain.usage import Usage
from ctxview.engine.analysis import CallView
from ctxview.features.plan.editor import AUTOMATIC, RequestEditor
from ctxview.features.plan.fixes.ttl import change_ttls, timed_programs
from ctxview.features.plan.scenario import Fix, PlanStep, Scenario, Variant, true_size
from ctxview.util.format import duration
from ctxview.util.json import Json

_FIX_FOR_TTL = {"5m": Fix.TTL_5M, "1h": Fix.TTL_1H}
_NOT_IN_A_PING = ("stream", "thread", "compaction")
_SAME_IN_A_PING = ("agent", "betas", "client", "workspace", "provider", "served_by", "tags", "conversation")
_PLACEHOLDER = "."
_SAME_BLOCKS = "<as in the last request, including cache_control>"
_MARKED_BLOCKS = "<as in the last request, but with its cache_control on the last block>"
_SAME_VALUE = "<as in the last request>"
_Pause = tuple[int, float]  # The index of the call before the pause, and the pause's length in seconds.


def keep_alive(scenario: Scenario, before: Variant) -> Iterator[Variant]:
    """Yields variants for each TTL. Their pings keep either the history or only the setup in the cache."""
    for ttl, keeps_history in product(PING_EVERY, (True, False)):
        programs, schedules = [], []
        for program in timed_programs(scenario):
            pauses = list(_pauses(scenario, before, program, keeps_history))
            if limit := _limit(scenario, pauses, ttl):
                programs.append(program)
                schedules.append((pauses, limit))
        calls, with_ttls, _ = change_ttls(scenario, before, _FIX_FOR_TTL[ttl], programs)
        changes = list(with_ttls)
        pings: list[tuple[int, Call]] = []
        for pauses, limit in schedules:
            if added := list(_pings(scenario, calls, pauses, PING_EVERY[ttl], limit, keeps_history)):
                request = calls[added[0][0]].request
                changes.append(_change(request, *added[0], PING_EVERY[ttl], limit, keeps_history, len(added)))
                pings += added
        if pings:
            yield Variant(calls, tuple(changes), tuple(pings))


def _pauses(
    scenario: Scenario, variant: Variant, program: list[int], keeps_history: bool
) -> Iterator[_Pause]:
    sequences: dict[Hashable, list[int]] = defaultdict(list)
    for index in program:
        sequences[scenario.recorded.threads.ids[index] if keeps_history else None].append(index)
    for sequence in sequences.values():
        for earlier, later in pairwise(sequence):
            yield earlier, variant.calls[later].seconds_since(variant.calls[earlier]) or 0
        yield sequence[-1], math.inf


def _ping_count(pause: float, every: int, limit: int) -> int:
    return limit if pause > every * limit else max(math.ceil(pause / every) - 1, 0)


def _limit(scenario: Scenario, pauses: list[_Pause], ttl: str) -> int:
    """Returns the best limit on the pings in one pause, or 0 if pings would prevent no expiry."""
    every, lifetime = PING_EVERY[ttl], LIFETIMES[ttl]
    long = [(_costs(scenario.recorded[n], ttl), pause) for n, pause in pauses if pause > every]
    needed = {math.ceil((pause - lifetime) / every) for _, pause in long if lifetime < pause < math.inf}

    def gain(limit: int) -> float:
        return sum(
            miss * (lifetime < pause <= every * limit + lifetime) - ping * _ping_count(pause, every, limit)
            for (miss, ping), pause in long
        )

    return max(sorted(limit for limit in needed if limit <= MAX_PINGS), key=gain, default=0)


def _costs(view: CallView, ttl: str) -> tuple[float, float]:
    """Returns what a miss would cost after this call, and what one ping costs."""
    rates, tokens = view.rates or USUAL_RATES, view.result.tokens or 0
    miss = rates.extra_cost(BilledTokens.written_for(ttl, tokens), tokens)
    return miss, rates.cost(BilledTokens(read=tokens))


def _pings(
    scenario: Scenario, calls: list[Call], pauses: list[_Pause], every: int, limit: int, keeps_history: bool
) -> Iterator[tuple[int, Call]]:
    prompt: Prompt | None = None  # The pauses of one conversation follow each other, so it is a good base.
    counts = {index: count for index, pause in pauses if (count := _ping_count(pause, every, limit))}
    for index, count in counts.items():
        call = calls[index]
        prompt = scenario.prompt(call, prompt)
        request = _warm_up(scenario.editor, call, prompt, keeps_history)
        if request is None or call.time is None:
            continue
        output = Usage(input_tokens=1, output_tokens=request.params["max_tokens"])
        tokens = true_size(call) if keeps_history else None
        planned = replace(call.planned or PlannedCall(), tokens=tokens, usage=output, warm=None)
        kept = {name: getattr(call, name) for name in _SAME_IN_A_PING}
        for number in range(1, count + 1):
            time = call.time + timedelta(seconds=every * number)
            yield index, Call(request, call.session, time, where=call.where, planned=planned, **kept)


def _warm_up(editor: RequestEditor, call: Call, prompt: Prompt, keeps_history: bool) -> Request | None:
    """Builds the warm-up request for a call, or returns None if it cannot be cheap.

    A thinking budget prevents a cheap one: the budget needs room for output, and is part of the cache key.
    """
    request, slots = call.request, prompt.slot_list
    params = {name: value for name, value in request.params.items() if name not in _NOT_IN_A_PING}
    request = replace(request, params=params)
    automatic = [(slots[each.covers - 1], each.ttl) for each in prompt.breakpoints if each.automatic]
    markers = [
        (slot, ttl) for slot, ttl in (*prompt.markers, *automatic) if keeps_history or slot.tier != "messages"
    ]
    if not markers or "thinking" in conflicts_with_warm_up(request) or call.batch_id:
        return None
    request = replace(request, params=params | warm_up_max_tokens(request))
    if not keeps_history:
        question = editor.interner.group("user", [text_block(_PLACEHOLDER)], "messages")
        request = editor.rebuilt(request, [request.tools, request.system, question])
    return editor.marked(request, markers)


def _change(
    real: Request, index: int, ping: Call, every: int, limit: int, keeps_history: bool, sent: int
) -> PlanStep:
    request = ping.request
    body: Json = {"model": request.model, "max_tokens": request.params["max_tokens"]}
    body |= {name: _SAME_VALUE for name in KEYED_PARAMS if name in request.params}
    body |= {name: _SAME_BLOCKS for name in ("tools", "system") if getattr(request, name).blocks}
    whole = _MARKED_BLOCKS if AUTOMATIC in real.params else _SAME_BLOCKS
    body["messages"] = whole if keeps_history else [{"role": "user", "content": _PLACEHOLDER}]
    idle = "a conversation" if keeps_history else "the program"
    words = (
        f"Each time {idle} has been idle for {duration(every)}, send this warm-up request. "
        f"Send at most {limit} in one pause. This recording would have needed {sent:,} in total:"
    )
    return PlanStep(Fix.KEEP_ALIVE, index, None, words, body)
