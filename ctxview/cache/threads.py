"""Sorts a recording into the main thread, subagents, side calls and forks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import final

from msgspec import Struct

from ctxview.cache.forks import replaces_setup
from ctxview.cache.parents import Parent, ParentFinder, has_reply, same_opening
from ctxview.cache.setups import same_setup
from ctxview.model.calls import Call
from ctxview.model.request import same_messages

MAIN = "main"


class _Thread(Struct, eq=False):
    first: Call
    is_fork: bool
    name: str = ""
    calls: int = 0


@final
class Threads(Struct, frozen=True):
    """By index into the calls."""

    parents: list[int | None]
    names: list[str]
    forks: set[int]  # Those that branch off their parent, while its thread goes on without them.
    nearest: list[int | None]
    ids: list[int]  # Unlike a name, an id is never shared between sessions.
    continuing: set[int]  # Those that hold their parent's last turn, rather than only its setup.

    def earlier(self, index: int) -> int | None:
        """The parent. For a thread's first request, the latest with a like setup, or else the one above."""
        options = (self.parents[index], self.nearest[index], index - 1 if index else None)
        return next((option for option in options if option is not None), None)

    def first_child(self, parent: int) -> int | None:
        later = range(parent + 1, len(self.parents))
        return next((index for index in later if self.parents[index] == parent), None)

    def last_of_main(self) -> int:
        main = [index for index, name in enumerate(self.names) if name == MAIN]
        return main[-1] if main else len(self.names) - 1


def find_threads(calls: Sequence[Call]) -> Threads:
    found = ParentFinder(calls)
    parents, forks = _branch(calls, found.parents)
    thread_of: list[_Thread] = []
    for index, (call, parent) in enumerate(zip(calls, parents, strict=True)):
        thread = _Thread(call, index in forks) if parent is None or index in forks else thread_of[parent]
        thread.calls += 1
        thread_of.append(thread)
    ids = {thread: number for number, thread in enumerate(dict.fromkeys(thread_of))}
    _name(list(ids))
    continuing = {index for index, parent in enumerate(found.parents) if parent and parent.by_ending}
    names = [thread.name for thread in thread_of]
    return Threads(parents, names, forks, found.nearest, [ids[thread] for thread in thread_of], continuing)


def _branch(calls: Sequence[Call], found: list[Parent | None]) -> tuple[list[int | None], set[int]]:
    """Of a request's children, the one whose line lasts longest carries its thread on."""
    parents = [parent.call if parent else None for parent in found]
    forks: set[int] = set()
    children: dict[int, list[tuple[int, bool]]] = {}
    continued: set[int] = set()  # By more than a retry.
    lasts_until = list(range(len(calls)))
    for index in reversed(range(len(calls))):
        own = children.pop(index, [])
        if parent := found[index]:
            children.setdefault(parent.call, []).append((index, parent.by_ending))
        if len(own) == 1 and own[0][1] and own[0][0] in continued:  # The usual case: the line just goes on.
            lasts_until[index] = lasts_until[own[0][0]]
            continued.add(index)
            continue
        heirs = {
            child
            for child, by_ending in own
            if child in continued
            or not by_ending
            or not _steps_aside(calls[index], calls[child], alone=len(own) == 1)
            or _takes_turns(calls, found[index], calls[child])
        }
        # One that starts afresh cannot take over a conversation that is still going on.
        fresh = {child for child, by_ending in own if not by_ending and _is_fresh(calls[index], calls[child])}
        goes_on = max((lasts_until[child] for child in heirs - fresh), default=0)
        heirs -= {child for child in fresh if child < goes_on}
        heir = max(heirs, key=lasts_until.__getitem__, default=None)
        for child, _ in own:
            if child != heir and child in fresh:
                parents[child] = None
            elif child != heir:
                forks.add(child)
        if heir is not None:
            lasts_until[index] = lasts_until[heir]
        history = calls[index].request.history
        if any(
            child in continued or not same_messages(calls[child].request.history, history)
            for child, by_ending in own
            if by_ending or child == heir
        ):
            continued.add(index)
    return parents, forks


def _is_fresh(parent: Call, child: Call) -> bool:
    return not (has_reply(child) and same_opening(parent, child))


def _steps_aside(parent: Call, child: Call, alone: bool) -> bool:
    """For a request that nothing continues. On its own, another model is a switch and no fork."""
    other_model = not alone and child.request.model != parent.request.model
    return other_model or replaces_setup(parent.request, child.request)


def _takes_turns(calls: Sequence[Call], grandparent: Parent | None, child: Call) -> bool:
    """Two agents may share one history, each with a setup of its own."""
    return grandparent is not None and same_setup(calls[grandparent.call], child)


def _name(threads: list[_Thread]) -> None:
    """A session's main thread starts before its subagents, has tools, and goes on for more than one call."""
    mains: dict[str, _Thread] = {}
    for thread in sorted(threads, key=lambda t: (t.is_fork, not t.first.request.tools.blocks, t.calls == 1)):
        if not thread.first.agent:
            mains.setdefault(thread.first.session, thread)
    counts: Counter[str] = Counter()
    for thread in threads:
        if mains.get(thread.first.session) is thread:
            thread.name = MAIN
        elif thread.first.agent and not thread.is_fork:
            thread.name = f"agent {thread.first.agent}"
        else:
            kind = "fork" if thread.is_fork else "side"
            counts[kind] += 1
            thread.name = f"{kind} {counts[kind]}"
