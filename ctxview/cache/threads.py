"""Which request continues which. A recording interleaves the main thread, subagents and side calls.

A request continues the latest one whose ending it holds. That survives an edit earlier in the history and a
change of model, tools or system prompt, which are what must be found. A request that holds no earlier ending
(a new question, a compacted history) follows the latest one with a like setup.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from ctxview.model.calls import Call
from ctxview.model.request import BILLING_PREFIX, Group, History

MAIN = "main"
_OPENING = 200  # Bytes: a system prompt that starts alike is taken to be the same one, edited.


@dataclass(eq=False)
class _Thread:
    first: Call
    name: str = ""
    calls: int = 0


@dataclass(frozen=True)
class Threads:
    """By index into the calls."""

    parents: list[int | None]
    names: list[str]

    def first_child(self, parent: int) -> int | None:
        later = range(parent + 1, len(self.parents))
        return next((index for index in later if self.parents[index] == parent), None)

    def last_of_main(self) -> int:
        main = [index for index, name in enumerate(self.names) if name == MAIN]
        return main[-1] if main else len(self.names) - 1


def find_threads(calls: Sequence[Call]) -> Threads:
    latest: dict[Hashable, int] = {}
    latest_child: dict[int, int] = {}
    parents: list[int | None] = []
    thread_of: list[_Thread] = []
    for index, call in enumerate(calls):
        history = call.request.history
        endings = ((call.agent, ending) for ending in _endings(history)) if _last_reply(history) else ()
        setups = [(call.session, call.agent, s) for s in _setups(call.request.tools, call.request.system)]
        parent = next((latest[key] for key in endings if key in latest), None)
        # If the last turns were edited, the ending found is an ancestor's: its line went on from there.
        while parent is not None and _length(calls[child := latest_child.get(parent, index)]) < _length(call):
            parent = child
        if parent is None:
            parent = next((latest[key] for key in setups if key in latest), None)
        elif _length(calls[parent]) < _length(call):
            latest_child[parent] = index
        thread = _Thread(call) if parent is None else thread_of[parent]
        thread.calls += 1
        parents.append(parent)
        thread_of.append(thread)
        latest.update(dict.fromkeys(setups, index))
        latest.update(((call.agent, ending), index) for ending in _own_endings(history))
    _name(list(dict.fromkeys(thread_of)))
    return Threads(parents, [thread.name for thread in thread_of])


def _length(call: Call) -> int:
    return call.request.history.length if call.request.history else 0


def _last_reply(history: History | None) -> Group | None:
    while history and history.last.role != "assistant":
        history = history.earlier
    return history.last if history else None


def _endings(history: History | None) -> Iterator[tuple[Hashable, Hashable]]:
    """Where an earlier request may have ended, last first: the reply before a user's block, and that block.

    The user's words alone would not do, since many conversations hold a "yes". Tool calls and results go by
    their id, which outlasts an edit.
    """
    while history:
        message, history = history.last, history.earlier
        if message.role == "user":
            reply = _last_reply(history)
            said = reply.blocks[-1].call_id or reply.blocks[-1].key if reply and reply.blocks else None
            yield from ((said, block.call_id or block.key) for block in reversed(message.blocks))


def _own_endings(history: History | None) -> list[tuple[Hashable, Hashable]]:
    """All of the last turn, as a client may drop a closing reminder. A first turn opens with shared text."""
    said, turn = next(groupby(_endings(history), lambda ending: ending[0]), (None, ()))
    return list(turn) if said else list(turn)[:1]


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
    for thread in sorted(threads, key=lambda t: (not t.first.request.tools.blocks, t.calls == 1)):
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
