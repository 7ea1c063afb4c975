"""Rebuilds requests that continue a message thread, and so hold only their new messages."""

from __future__ import annotations

from msgspec.structs import replace

from ctxview.model.calls import Call
from ctxview.model.interning import Interner
from ctxview.model.request import Gap, History, Request, messages_of

_FIXED_FOR_THE_THREAD = (
    *("tool_choice", "thinking", "mcp_servers", "context_management", "output_config", "cache_control"),
    "anthropic_version",
)


def with_threads_rebuilt(calls: list[Call], interner: Interner) -> list[Call]:
    """A request whose parent or its response is not recorded stays incomplete, as do those after it."""
    waiting: dict[str, list[int]] = {}
    in_thread = Gap.THREAD
    for index, call in enumerate(calls):
        if call.request.gap is in_thread:
            previous = str(call.request.setting("thread").get("previous_message_id"))
            waiting.setdefault(previous, []).append(index)
    calls = list(calls)
    whole = [call for call in calls if call.request.gap is None] if waiting else []
    while whole:
        parent = whole.pop()
        for index in waiting.pop(parent.reply_id, ()) if parent.said else ():
            calls[index] = replace(calls[index], request=_continued(parent, calls[index].request, interner))
            whole.append(calls[index])
    return calls


def _continued(parent: Call, request: Request, interner: Interner) -> Request:
    before = parent.request
    history = _as_stored(before, interner)
    for message in filter(None, (parent.said, *messages_of(request.history))):
        history = interner.extend(history, message)
    fixed = {name: before.params[name] for name in _FIXED_FOR_THE_THREAD if name in before.params}
    return Request(
        request.model or before.model, fixed | request.params, before.tools, before.system, history
    )


def _as_stored(request: Request, interner: Interner) -> History | None:
    """Of the markers on messages, only those sent at creation, before the last block, keep working."""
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
