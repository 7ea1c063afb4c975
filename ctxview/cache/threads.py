"""Which request continues which. A recording interleaves the main thread, subagents and side calls.

A request continues the latest one whose ending it holds. That survives an edit earlier in the history and a
change of model, tools or system prompt, which are what must be found. A request that holds no earlier ending
(a new question, a compacted history) follows the latest one with a like setup.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ctxview.model.calls import Call
from ctxview.model.request import BILLING_PREFIX, Group, History

MAIN = "main"
_OPENING = 200  # Bytes: a system prompt that starts alike is taken to be the same one, edited.


@dataclass(eq=False)
class _Thread:
    first: Call
    name: str = ""
    members: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Threads:
    """By index into the calls."""

    parents: list[int | None]
    names: list[str]

    def last_of_main(self) -> int:
        main = [index for index, name in enumerate(self.names) if name == MAIN]
        return main[-1] if main else len(self.names) - 1


def find_threads(calls: Sequence[Call]) -> Threads:
    latest: dict[Hashable, int] = {}
    parents: list[int | None] = []
    thread_of: list[_Thread] = []
    for index, call in enumerate(calls):
        replied = _last_reply(call.request.history) is not None
        endings = ((call.agent, ending) for ending in _endings(call.request.history) if replied)
        setups = [
            (call.session, call.agent, setup) for setup in _setups(call.request.tools, call.request.system)
        ]
        parent = next((latest[key] for key in endings if key in latest), None)
        if parent is None:
            parent = next((latest[key] for key in setups if key in latest), None)
        thread = _Thread(call) if parent is None else thread_of[parent]
        thread.members.append(index)
        parents.append(parent)
        thread_of.append(thread)
        latest.update(dict.fromkeys(setups, index))
        latest[call.agent, next(_endings(call.request.history), index)] = index
    _name(list(dict.fromkeys(thread_of)))
    return Threads(parents, [thread.name for thread in thread_of])


def _last_reply(history: History | None) -> Group | None:
    while history and history.last.role != "assistant":
        history = history.earlier
    return history.last if history else None


def _endings(history: History | None) -> Iterator[Hashable]:
    """Where an earlier request may have ended, last first: a user's block, and the reply before it.

    The user's words alone would not do, since many conversations hold a "yes".
    """
    while history:
        message, history = history.last, history.earlier
        if message.role == "user":
            reply = _last_reply(history)
            replied = reply.blocks[-1].key if reply and reply.blocks else None
            yield from ((replied, block.key) for block in reversed(message.blocks))


@lru_cache(maxsize=256)
def _setups(tools: Group, system: Group) -> list[Hashable]:
    """How a setup can be like another, closest first: the same but for clocks and ids, or opening alike."""
    names = frozenset(tool.name for tool in tools.blocks)
    texts = (block.json for block in system.blocks if BILLING_PREFIX.encode() not in block.json[:80])
    longest = max(texts, key=len, default=b"")
    nearly_same = (names, hash(longest.translate(None, b"0123456789abcdef")))
    return [nearly_same, longest[:_OPENING]] if longest else [nearly_same]


def _name(threads: list[_Thread]) -> None:
    """A session's main thread starts before its subagents, has tools, and goes on for more than one call."""
    mains: dict[str, _Thread] = {}
    for thread in sorted(threads, key=lambda t: (not t.first.request.tools.blocks, len(t.members) == 1)):
        if not thread.first.agent:
            mains.setdefault(thread.first.session, thread)
    others = 0
    for thread in threads:
        if mains.get(thread.first.session) is thread:
            thread.name = MAIN
        elif thread.first.agent:
            thread.name = f"agent {thread.first.agent}"
        else:
            others += 1
            thread.name = f"side {others}"
