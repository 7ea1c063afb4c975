"""Finds subagents that wrote the same text to the cache that an earlier subagent had just written.

A subagent's first breakpoint in the messages comes after its own task, so the text before the task, such
as CLAUDE.md, is written again by each one. A transcript does not record that text. ctxview assumes that two
first requests share it if they have the same size without the parts of their tasks that differ.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from os.path import commonprefix
from typing import NamedTuple

from ctxview.claude.api.ttl import DEFAULT_TTL, outlasts
from ctxview.domain.calls import Call
from ctxview.domain.request import MissingPart, messages_of
from ctxview.engine.replay.replay import Replay
from ctxview.util.size_estimate import tokens_in_bytes

_MIN_TOKENS = 2_000
_SAME_SIZE = 0.02  # Sizes that differ by less than this share count as equal.
_MAX_SIBLINGS = 8  # Only the latest few are compared, so that a session with many subagents stays fast.


class SiblingWrite(NamedTuple):
    request: int  # An index into the calls.
    sibling: int  # The earlier call that wrote the same text.
    tokens: int
    cost_usd: float | None  # The extra cost compared with a cache read.


def sibling_writes(replay: Replay) -> Iterator[SiblingWrite]:
    started: set[tuple[str, str]] = set()
    siblings: dict[tuple[str, str], deque[int]] = defaultdict(lambda: deque(maxlen=_MAX_SIBLINGS))
    for index, call in enumerate(replay.calls):
        if not call.agent or not call.usage or (call.session, call.agent) in started:
            continue
        started.add((call.session, call.agent))
        if call.request.missing is MissingPart.SETUP and call.request.history and not call.request.has_reply:
            earlier = siblings[call.session, call.request.model]
            repeats = (_repeated(replay, each, index) for each in reversed(earlier))
            if found := next(filter(None, repeats), None):
                yield found
            earlier.append(index)


def _repeated(replay: Replay, sibling: int, index: int) -> SiblingWrite | None:
    call, other, result = replay.calls[index], replay.calls[sibling], replay.result(sibling)
    before, now = result.reported_as_sent, replay.result(index).reported_as_sent
    if not (before and now) or now.written < _MIN_TOKENS:
        return None
    if outlasts(call.seconds_since(other) or 0, result.ttl or DEFAULT_TTL):
        return None
    ours, theirs = _task(call), _task(other)
    common = len(commonprefix([ours, theirs]))  # noqa: RUF071 - these are not paths
    shared = now.total - tokens_in_bytes(len(ours) - common)
    if abs(before.total - tokens_in_bytes(len(theirs) - common) - shared) > _SAME_SIZE * shared:
        return None
    if (tokens := min(round(shared) - now.read, now.written)) < _MIN_TOKENS:
        return None
    rates = replay.rates(call, now.total)
    return SiblingWrite(index, sibling, tokens, rates.extra_cost(now, tokens) if rates else None)


def _task(call: Call) -> bytes:
    return b"".join(block.json for message in messages_of(call.request.history) for block in message.blocks)
