"""The fixes that change how long an entry lives."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from ctxview.cache.engine import outlasts
from ctxview.model.interning import marker_for
from ctxview.model.words import duration
from ctxview.planner.anchors import Lifetimes
from ctxview.planner.fixes import Change, Fix
from ctxview.planner.traffic import Draft, Traffic

TTLS = {
    Fix.TTL_5M: Lifetimes("5m", "5m"),
    Fix.TTL_1H: Lifetimes("1h", "1h"),
    Fix.TTL_MIXED: Lifetimes("1h", "5m"),
}
_WORDS = {
    Fix.TTL_5M: "Take the ttl out of every marker",
    Fix.TTL_1H: "Give every marker this ttl",
    Fix.TTL_MIXED: "Give this ttl to the markers on the tools and the system prompt, and to no others",
}


def timed_programs(traffic: Traffic) -> Iterator[list[int]]:
    """Without times no time passes in a replay, and the shorter TTL would always seem to win."""
    calls = traffic.recorded.calls
    return (each for each in traffic.programs if len(each) > 1 and all(calls[index].time for index in each))


def longest_pause(traffic: Traffic, program: list[int]) -> tuple[float, int]:
    """Within a conversation, or between any two calls; and the call that ends it."""
    calls, replay = traffic.recorded.calls, traffic.recorded.replay
    between = [
        (calls[later].seconds_since(calls[earlier]) or 0, later) for earlier, later in pairwise(program)
    ]
    return max([*between, *((replay.turn(index).idle or 0, index) for index in program)])


def has_pause(traffic: Traffic) -> bool:
    return any(outlasts(longest_pause(traffic, program)[0], "5m") for program in timed_programs(traffic))


def retime(traffic: Traffic, before: Draft, fix: Fix, programs: list[list[int]] | None = None) -> Draft:
    calls, changes, ttls = list(before.calls), list(before.changes), TTLS[fix]
    for program in timed_programs(traffic) if programs is None else programs:
        requests = {index: traffic.editor.retimed(calls[index].request, *ttls) for index in program}
        changed = {index: each for index, each in requests.items() if each is not calls[index].request}
        for index, request in changed.items():
            calls[index] = replace(calls[index], request=request)
        if changed:
            pause, index = longest_pause(traffic, program)
            words = f"{_WORDS[fix]} (the longest pause here is {duration(pause)}):"
            changes.append(Change(fix, index, None, words, marker_for(ttls.setup)))
    return Draft(calls, tuple(changes))
