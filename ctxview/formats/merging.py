"""Makes one list of the calls of several files: each once, in the order they were sent."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import replace

import msgspec

from ctxview.model.calls import Call

_MERGED = ("usage", "agent", "after_compaction", "applied_edits", "miss_reason")


def once_each(files: Collection[list[Call]]) -> list[Call]:
    """A resumed session repeats calls in a new file, and a wire log and a transcript can hold the same."""
    kept: dict[object, Call] = {}
    are_dumps = all(len(calls) <= 1 for calls in files)  # Two alike are there to be compared.
    for calls in files:
        uses = Counter(call.reply_id for call in calls)
        twins: Counter[Hashable] = Counter()  # Within one file, each is a call of its own.
        for call in calls:
            key: Hashable = call
            # Mocks and redacted logs give every reply one id, which then tells nothing.
            if call.reply_id and call.claude_code and uses[call.reply_id] == 1:
                key = call.reply_id
            elif (call.time or call.reply_id) and len(files) > 1 and not are_dumps:
                content = _content(call)
                twins[content] += 1
                key = (content, twins[content])
            kept[key] = _merged(kept[key], call) if key in kept else call
    return list(kept.values())


def _content(call: Call) -> Hashable:
    request = call.request
    rest = msgspec.json.encode([request.model, request.params, call.usage], order="sorted")
    return call.time, call.reply_id, request.tools, request.system, request.history, rest


def _merged(first: Call, again: Call) -> Call:
    fuller, other = (again, first) if first.request.gap and not again.request.gap else (first, again)
    return replace(fuller, **{name: getattr(fuller, name) or getattr(other, name) for name in _MERGED})


def in_order(calls: list[Call]) -> list[Call]:
    """By time. A call without one stays behind the call that it followed."""
    moments, latest = {}, float("-inf")
    for call in calls:
        latest = moments[call] = call.time.timestamp() if call.time else latest
    return sorted(calls, key=moments.__getitem__)
