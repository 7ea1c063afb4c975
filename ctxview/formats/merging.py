"""Makes one list of the calls of several files: each once, in the order they were sent."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from ctxview.model.calls import Call
from ctxview.model.request import Gap

_BEFORE_ALL = datetime.min.replace(tzinfo=UTC)
_MERGED = ("usage", "agent", "after_compaction", "applied_edits", "miss_reason")


def once_each(files: Collection[list[Call]]) -> list[Call]:
    """A resumed session repeats calls in a new file, and a wire log and a transcript can hold the same."""
    if len(files) == 1:
        return list(*files)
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
            elif (call.time or call.reply_id) and not are_dumps:
                content = _content(call)
                twins[content] += 1
                key = (content, twins[content])
            kept[key] = _merged(kept[key], call) if key in kept else call
    return list(kept.values())


def _content(call: Call) -> Hashable:
    request = call.request
    rest = msgspec.json.encode([request.model, request.params, call.usage], order="sorted")
    history = request.history
    # The messages of a transcript may still be in its file.
    messages = (history.length, history.tag) if history and request.gap is Gap.SETUP else history
    return call.time, call.reply_id, request.tools, request.system, messages, rest


def _merged(first: Call, again: Call) -> Call:
    fuller, other = (again, first) if first.request.gap and not again.request.gap else (first, again)
    return replace(fuller, **{name: getattr(fuller, name) or getattr(other, name) for name in _MERGED})


def in_order(calls: list[Call]) -> list[Call]:
    """By time. A call without one stays behind the call that it followed."""
    moments, latest = {}, _BEFORE_ALL
    for call in calls:
        latest = moments[call] = call.time or latest
    return sorted(calls, key=moments.__getitem__)
