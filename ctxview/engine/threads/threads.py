"""Groups the calls of a recording into the main thread, subagents, side requests and forks."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import final

from msgspec import Struct

from ctxview.domain.calls import Call
from ctxview.domain.request import same_messages
from ctxview.engine.threads.parents import Parent, ParentFinder, same_opening
from ctxview.engine.threads.similarity import same_setup, setup_keys
from ctxview.engine.threads.summaries import asks_for_summary, opens_with_summary, replaces_setup

MAIN = "main"


class _Thread(Struct, eq=False):
    first: Call
    is_fork: bool
    name: str = ""
    calls: int = 0


@final
class Threads(Struct, frozen=True):
    """The parent and the thread of each call. Every list and set uses the indexes of the calls."""

    parents: list[int | None]
    names: list[str]
    forks: set[int]  # The calls that branch off their parent, while its thread goes on without them.
    nearest: list[int | None]
    ids: list[int]  # Unlike a name, an id is never shared between sessions.
    continuing: set[int]  # The calls that contain their parent's last turn, and do not only share its setup.

    def earlier(self, index: int) -> int | None:
        """Returns the parent, or else the latest call with a similar setup, or else the previous call."""
        options = (self.parents[index], self.nearest[index], index - 1 if index else None)
        return next((option for option in options if option is not None), None)

    def programs(self) -> list[int]:
        """Returns the first call of each call's program: the calls linked by a parent or a similar setup."""
        roots: list[int] = []
        for index, links in enumerate(zip(self.parents, self.nearest, strict=True)):
            roots.append(next((roots[link] for link in links if link is not None), index))
        return roots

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
    """Returns the final parents and the forks. The child whose chain ends latest continues the thread."""
    parents = [parent.call if parent else None for parent in found]
    forks: set[int] = set()
    children_of: dict[int, list[tuple[int, bool]]] = {}
    continued: set[int] = set()  # The calls that a later call continues, other than by a retry.
    extended = (calls[parent.call] for parent in found if parent and parent.by_ending)
    chats = {setup_keys(call)[0] for call in extended if not call.client.builds_requests}
    lasts_until = list(range(len(calls)))  # For each call, the index of the last call in its chain.
    for index in reversed(range(len(calls))):  # Going backwards handles all children before their parent.
        children = children_of.pop(index, [])
        if parent := found[index]:
            children_of.setdefault(parent.call, []).append((index, parent.by_ending))
        # The usual case is one child that contains this call's ending and is continued itself.
        if len(children) == 1 and children[0][1] and children[0][0] in continued:
            lasts_until[index] = lasts_until[children[0][0]]
            continued.add(index)
            continue
        # 1. Every child can continue the thread, except one that looks like a side request.
        alone = sum(by_ending for _, by_ending in children) == 1
        candidates = {
            child
            for child, by_ending in children
            if child in continued
            or not by_ending
            or not _is_side_request(calls[index], calls[child], alone)
            or _takes_turns(calls, found[index], calls[child])
        }
        # 2. A child that starts a new conversation cannot take over a conversation that is still going on.
        #    In the user's own app, it follows another call only as a retry, a summary or a single question.
        by_setup = (child for child, by_ending in children if not by_ending)
        new_starts = {child for child in by_setup if _starts_new_conversation(calls[index], calls[child])}
        active_until = max((lasts_until[child] for child in candidates - new_starts), default=0)
        candidates -= {
            child
            for child in new_starts
            if child < active_until or _stands_alone(calls[index], calls[child], chats)
        }
        # 3. Pick the successor. The other new conversations lose their parent, and the rest become forks.
        successor = max(candidates, key=lasts_until.__getitem__, default=None)
        for child, _ in children:
            if child != successor and child in new_starts:
                parents[child] = None
            elif child != successor:
                forks.add(child)
        if successor is not None:
            lasts_until[index] = lasts_until[successor]
        # 4. This call counts as continued unless its children only retry it.
        history = calls[index].request.history
        if any(
            child in continued or not same_messages(calls[child].request.history, history)
            for child, by_ending in children
            if by_ending or child == successor
        ):
            continued.add(index)
    return parents, forks


def _starts_new_conversation(parent: Call, child: Call) -> bool:
    return not (child.request.has_reply and same_opening(parent, child))


def _stands_alone(parent: Call, child: Call, chats: set[Hashable]) -> bool:
    """Returns whether the child is the first question of a separate conversation.

    `chats` has the setups that are used for conversations. Other setups get a series of single questions.
    """
    request = child.request
    if child.client.builds_requests or request.has_reply:
        return False
    if child.after_compaction or opens_with_summary(request) or asks_for_summary(request):
        return False
    is_same = same_opening(parent, child) and request.system.blocks == parent.request.system.blocks
    is_retry = is_same and not parent.was_answered
    return parent.request.has_reply or (setup_keys(child)[0] in chats and not is_retry)


def _is_side_request(parent: Call, child: Call, alone: bool) -> bool:
    """Returns whether a child that nothing continues is a side request. An only child may switch models."""
    other_model = not alone and child.request.model != parent.request.model
    return other_model or replaces_setup(parent.request, child.request)


def _takes_turns(calls: Sequence[Call], grandparent: Parent | None, child: Call) -> bool:
    """Returns whether two agents take turns in one history, each with its own setup."""
    return grandparent is not None and same_setup(calls[grandparent.call], child)


def _name(threads: list[_Thread]) -> None:
    """Names each thread. The main one starts before its subagents, has tools, and has more than one call."""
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
