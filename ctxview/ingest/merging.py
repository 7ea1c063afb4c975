"""Merges the calls of several files into one list, and completes the requests of message threads."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import compress, count
from operator import is_not

import msgspec
from msgspec.structs import replace

from ctxview.domain.calls import Call
from ctxview.domain.request import History, MissingPart, Request, messages_of
from ctxview.ingest.interning import Interner

_BEFORE_ALL = datetime.min.replace(tzinfo=UTC)
_IN_THREAD = MissingPart.THREAD
_RECENT_CALLS = 64  # Nearly every change to a growing list is among this many calls at its end.
_MERGED = (
    "usage",
    "agent",
    "after_compaction",
    "applied_edits",
    "miss_reason",
    "activity",
    "project",
    "tags",
)
_THREAD_PARAMS = (
    *("tool_choice", "thinking", "mcp_servers", "context_management", "output_config", "cache_control"),
    "anthropic_version",
)


def are_single_requests(files: Collection[list[Call]]) -> bool:
    """Returns whether no file has several calls. The user may compare two files with the same request."""
    return all(len(calls) <= 1 for calls in files)


def without_duplicates(files: Collection[list[Call]], are_single: bool) -> list[Call]:
    """Merges calls that are in several files, as with a resumed session, or a log and its transcript."""
    if len(files) == 1:
        return list(*files)
    kept: dict[object, Call] = {}
    for calls in _without_quoted_calls(files):
        uses = Counter(call.reply_id for call in calls)
        copies: Counter[Hashable] = Counter()  # Identical calls in one file are separate calls.
        for call in calls:
            key: Hashable = call
            # Mocks, relays and redacted logs give every reply the same id, which then identifies nothing.
            has_own_id = call.reply_id and call.client.has_unique_ids and uses[call.reply_id] == 1
            if has_own_id and not (call.reply_id in kept and _are_different(kept[call.reply_id], call)):
                key = call.reply_id
            elif (call.time or call.reply_id) and not are_single:
                content = _content(call)
                copies[content] += 1
                key = (content, copies[content])
            kept[key] = _merged(kept[key], call) if key in kept else call
    return list(kept.values())


def _without_quoted_calls(files: Collection[list[Call]]) -> Collection[list[Call]]:
    """Leaves out a call from a progress row if the subagent's own file has it, with a fuller history."""
    own = {
        (call.agent, call.reply_id)
        for calls in files
        for call in calls
        if call.agent and not call.from_progress
    }
    if not own:
        return files
    return [
        [call for call in calls if not (call.from_progress and (call.agent, call.reply_id) in own)]
        for calls in files
    ]


def _are_different(one: Call, other: Call) -> bool:
    sizes = {one.reported_tokens, other.reported_tokens} - {None}
    return len(sizes) > 1 and (one.session, one.agent) != (other.session, other.agent)


def _content(call: Call) -> Hashable:
    request = call.request
    rest = msgspec.json.encode([request.model, request.params, call.usage], order="sorted")
    history = request.history
    # A transcript's messages may not have been read from the file yet, so only their tag is compared.
    messages = (history.length, history.tag) if history and request.missing is MissingPart.SETUP else history
    return call.time, call.reply_id, request.tools, request.system, messages, rest


def _merged(first: Call, again: Call) -> Call:
    fuller, other = (again, first) if first.request.missing and not again.request.missing else (first, again)
    return replace(fuller, **{name: getattr(fuller, name) or getattr(other, name) for name in _MERGED})


def in_time_order(calls: list[Call]) -> list[Call]:
    """Sorts the calls by time. A call without a time stays after the call that it followed."""
    moments, latest = {}, _BEFORE_ALL
    for call in calls:
        latest = moments[call] = call.time or latest
    return sorted(calls, key=moments.__getitem__)


def continued_reply(call: Call) -> str:
    """Returns the id of the reply that an incomplete call of a message thread continues, or else ""."""
    is_waiting = call.request.missing is _IN_THREAD
    return str(call.request.setting("thread").get("previous_message_id")) if is_waiting else ""


def with_threads_rebuilt(calls: list[Call], interner: Interner) -> list[Call]:
    """Completes the requests of message threads. After an unrecorded call or reply, they stay incomplete."""
    waiting: dict[str, list[int]] = {}
    for index, call in enumerate(calls):
        if call.request.missing is _IN_THREAD:
            waiting.setdefault(continued_reply(call), []).append(index)
    calls = list(calls)
    whole = [call for call in calls if call.request.missing is None] if waiting else []
    while whole:
        parent = whole.pop()
        for index in waiting.pop(parent.reply_id, ()) if parent.reply else ():
            calls[index] = replace(calls[index], request=_continued(parent, calls[index].request, interner))
            whole.append(calls[index])
    return calls


def _continued(parent: Call, request: Request, interner: Interner) -> Request:
    before = parent.request
    history = _as_stored(before, interner)
    for message in filter(None, (parent.reply, *messages_of(request.history))):
        history = interner.extend(history, message)
    fixed = {name: before.params[name] for name in _THREAD_PARAMS if name in before.params}
    return Request(
        request.model or before.model, fixed | request.params, before.tools, before.system, history
    )


def _as_stored(request: Request, interner: Interner) -> History | None:
    """Returns the history that the API stores. Only the first request's breakpoints keep working there.

    A breakpoint on the very last block of that request is dropped too.
    """
    history = request.history
    if history is None:
        return None
    if not request.continues_thread:
        last = history.last
        kept = tuple(marker for marker in last.markers if marker[0] < len(last.blocks) - 1)
        return (
            history if kept == last.markers else interner.extend(history.earlier, interner.marked(last, kept))
        )
    added = []
    while history and history.last.role != "assistant":
        added.append(history.last)
        history = history.earlier
    for message in reversed(added):
        history = interner.extend(history, interner.marked(message, ()) if message.markers else message)
    return history


def shared_start(before: list[Call], after: list[Call]) -> int:
    """Returns how many calls at the start of both lists are the same objects."""
    shorter = min(len(before), len(after))
    start = max(shorter - _RECENT_CALLS, 0)
    if before[:start] != after[:start]:  # Calls are compared by identity, so this is fast.
        start = 0
    return next(compress(count(start), map(is_not, before[start:], after[start:])), shorter)


def moved_calls(before: list[Call], after: list[Call]) -> dict[int, int]:
    """Maps the index of each call to its index after more of the recording has been read."""
    same = shared_start(before, after)
    now = {key: index for index, key in enumerate(_identities(after[same:]), same)}
    moved = dict(enumerate(range(same)))
    moved.update(
        (index, now[key]) for index, key in enumerate(_identities(before[same:]), same) if key in now
    )
    return moved


def _identities(calls: Sequence[Call]) -> Iterator[Hashable]:
    """Yields a key for each call that stays the same when the call is read again, even with new usage."""
    seen: Counter[Hashable] = Counter()
    for call in calls:
        key = call.reply_id or (call.session, call.time, call.request.message_count)
        seen[key] += 1
        yield key, seen[key]
