"""The fix that renews an entry during a pause, by a request that asks for no output.

Whoever sends the pings cannot know when a pause will end. So they go out in every pause, and after the last
call too, up to a limit; and all of them are paid for.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from datetime import timedelta
from itertools import pairwise, product

from msgspec.structs import replace

from ctxview.cache.engine import LIFETIMES
from ctxview.cache.parameters import KEYED
from ctxview.cache.refusals import clashes_with_no_output, least_output
from ctxview.model.blocks import text_block
from ctxview.model.calls import Call, Planned
from ctxview.model.request import Request
from ctxview.model.usage import Usage
from ctxview.model.values import Json
from ctxview.model.words import duration
from ctxview.planner.editing import AUTOMATIC
from ctxview.planner.fixes import Change, Fix
from ctxview.planner.lifetimes import retime, timed_programs
from ctxview.planner.traffic import Draft, Traffic, true_size

PING_EVERY = {"5m": 240, "1h": 3300}  # Seconds.
_RETIMING = {"5m": Fix.TTL_5M, "1h": Fix.TTL_1H}
MOST_PINGS = 60  # In one pause. By then they cost more than a write, at any model's prices.
_WRITE_IN_READS = 11.5  # Only to choose the limit. What it costs is left to the replay.
_PLACEHOLDER = "."
_SAME = "<as in the last request, markers included>"
_MARKED = "<as in the last request, but with its cache_control on the last block>"
_EQUAL = "<as in the last request>"
Pause = tuple[int, float]  # The call that it follows, and its seconds.


def keep_alive(traffic: Traffic, before: Draft) -> Iterator[Draft]:
    """With either TTL, and for each conversation or only for the tools and system prompt."""
    for ttl, is_whole in product(PING_EVERY, (True, False)):
        programs, schedules = [], []
        for program in timed_programs(traffic):
            pauses = list(_pauses(traffic, before, program, is_whole))
            if limit := _limit(traffic, pauses, ttl):
                programs.append(program)
                schedules.append((pauses, limit))
        calls, retimed, _ = retime(traffic, before, _RETIMING[ttl], programs)
        changes = list(retimed)
        pings: list[tuple[int, Call]] = []
        for pauses, limit in schedules:
            if own := list(_pings(traffic, calls, pauses, PING_EVERY[ttl], limit, is_whole)):
                changes.append(
                    _change(calls[own[0][0]].request, *own[0], PING_EVERY[ttl], limit, is_whole, len(own))
                )
                pings += own
        if pings:
            yield Draft(calls, tuple(changes), tuple(pings))


def _pauses(traffic: Traffic, draft: Draft, program: list[int], is_whole: bool) -> Iterator[Pause]:
    lines: dict[Hashable, list[int]] = defaultdict(list)
    for index in program:
        lines[traffic.recorded.threads.ids[index] if is_whole else None].append(index)
    for line in lines.values():
        for earlier, later in pairwise(line):
            yield earlier, draft.calls[later].seconds_since(draft.calls[earlier]) or 0
        yield line[-1], math.inf


def _sent(pause: float, every: int, limit: int) -> int:
    return limit if pause > every * limit else max(math.ceil(pause / every) - 1, 0)


def _limit(traffic: Traffic, pauses: list[Pause], ttl: str) -> int:
    """How many pings to send before giving up. 0 if they would bridge no pause."""
    every, life = PING_EVERY[ttl], LIFETIMES[ttl]
    long = [(traffic.recorded.replay.turn(n).tokens or 0, pause) for n, pause in pauses if pause > every]
    needed = {math.ceil((pause - life) / every) for _, pause in long if life < pause < math.inf}

    def gain(limit: int) -> float:
        return sum(
            tokens * (_WRITE_IN_READS * (life < pause <= every * limit + life) - _sent(pause, every, limit))
            for tokens, pause in long
        )

    return max(sorted(limit for limit in needed if limit <= MOST_PINGS), key=gain, default=0)


def _pings(
    traffic: Traffic, calls: list[Call], pauses: list[Pause], every: int, limit: int, is_whole: bool
) -> Iterator[tuple[int, Call]]:
    for index, pause in pauses:
        call, count = calls[index], _sent(pause, every, limit)
        request = _warm_up(traffic, call, is_whole) if count else None
        if request is None or call.time is None:
            continue
        output = Usage(input_tokens=1, output_tokens=request.params["max_tokens"])
        planned = Planned(true_size(call) if is_whole else None, output)
        kept = {
            name: getattr(call, name) for name in ("agent", "betas", "claude_code", "workspace", "served_by")
        }
        for number in range(1, count + 1):
            time = call.time + timedelta(seconds=every * number)
            yield index, Call(request, call.session, time, where=call.where, planned=planned, **kept)


def _warm_up(traffic: Traffic, call: Call, is_whole: bool) -> Request | None:
    """None where there is no cheap one: a thinking budget needs room for output, and is part of the key."""
    prompt, request, editor = traffic.prompt(call), call.request, traffic.editor
    params = {name: value for name, value in request.params.items() if name not in ("stream", "thread")}
    request = replace(request, params=params)
    marks = [(prompt.slots[mark.covers - 1], mark.ttl) for mark in prompt.breakpoints if mark.automatic]
    marks = [(slot, ttl) for slot, ttl in (*prompt.markers, *marks) if is_whole or slot.tier != "messages"]
    if not marks or "thinking" in clashes_with_no_output(request) or call.batch_id:
        return None
    request = replace(request, params=params | least_output(request))
    if not is_whole:
        question = editor.interner.group("user", [text_block(_PLACEHOLDER)], "messages")
        request = editor.rebuilt(request, [request.tools, request.system, question])
    return editor.marked(request, marks)


def _change(
    real: Request, index: int, ping: Call, every: int, limit: int, is_whole: bool, sent: int
) -> Change:
    request = ping.request
    body: Json = {"model": request.model, "max_tokens": request.params["max_tokens"]}
    body |= {name: _EQUAL for name in KEYED if name in request.params}
    body |= {name: _SAME for name in ("tools", "system") if getattr(request, name).blocks}
    whole = _MARKED if AUTOMATIC in real.params else _SAME
    body["messages"] = whole if is_whole else [{"role": "user", "content": _PLACEHOLDER}]
    idle = "a conversation" if is_whole else "the program"
    words = (
        f"Each time {idle} has been idle for {duration(every)}, send this warm-up request. "
        f"Send at most {limit} in one pause. This recording would have sent {sent:,}:"
    )
    return Change(Fix.KEEP_ALIVE, index, None, words, body)
