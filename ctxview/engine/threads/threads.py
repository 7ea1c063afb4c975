"""Groups the calls of a recording into the main thread, subagents, side requests and forks."""

from collections.abc import Hashable, Sequence
from typing import final

from msgspec import Struct

from ctxview.domain.calls import Call
from ctxview.domain.request import same_messages
from ctxview.engine.threads.parents import Parent, ParentFinder, same_opening
from ctxview.engine.threads.similarity import same_setup, setup_keys
from ctxview.engine.threads.summaries import asks_for_summary, opens_with_summary, replaces_setup
from ctxview.engine.threads.thread_names import MAIN, NamedThreads, ThreadStart, name_threads

_Child = tuple[int, bool]  # The index of a call, and whether it contains its parent's ending.


@final
class Threads(Struct, frozen=True):
    """The parent and the thread of each call. Every list and set uses the indexes of the calls."""

    parents: list[int | None]
    forks: set[int]  # The calls that branch off their parent, while its thread goes on without them.
    nearest: list[int | None]
    continuing: set[int]  # The calls that contain their parent's last turn, and do not only share its setup.
    named: NamedThreads

    @property
    def names(self) -> list[str]:
        return self.named.names

    @property
    def ids(self) -> list[int]:
        """Unlike a name, an id is never shared between sessions."""
        return self.named.ids

    def earlier(self, index: int) -> int | None:
        """Returns the parent, or else the latest call with a similar setup, or else the previous call."""
        options = (self.parents[index], self.nearest[index], index - 1 if index else None)
        return next((option for option in options if option is not None), None)

    def bases(self) -> list[int | None]:
        """Returns, for each call, an earlier call whose prompt probably has the same start."""
        links = zip(self.parents, self.nearest, strict=True)
        return [nearest if parent is None else parent for parent, nearest in links]

    def programs(self) -> list[int]:
        """Returns the first call of each call's program: the calls linked by a parent or a similar setup."""
        roots: list[int] = []
        for base in self.bases():
            roots.append(len(roots) if base is None else roots[base])
        return roots

    def first_child(self, parent: int) -> int | None:
        later = range(parent + 1, len(self.parents))
        return next((index for index in later if self.parents[index] == parent), None)

    def last_of_main(self) -> int:
        main = [index for index, name in enumerate(self.names) if name == MAIN]
        return main[-1] if main else len(self.names) - 1


def find_threads(calls: Sequence[Call]) -> Threads:
    found = ParentFinder(calls)
    branches = _Branches(calls, found.parents)
    continuing = {index for index, parent in enumerate(found.parents) if parent and parent.by_ending}
    named = name_threads(branches.parents, branches.forks, lambda index: ThreadStart.of(calls[index]))
    return Threads(branches.parents, branches.forks, found.nearest, continuing, named)


class _Branches:
    """Finds the final parents and the forks. The child whose chain ends latest continues the thread."""

    def __init__(self, calls: Sequence[Call], found: list[Parent | None]) -> None:
        self._calls, self._found = calls, found
        self.parents = [parent.call if parent else None for parent in found]
        self.forks: set[int] = set()
        self._continued: set[int] = set()  # The calls that a later call continues, other than by a retry.
        self._lasts_until = list(range(len(calls)))  # For each call, the index of the last call in its chain.
        self._extended = (calls[parent.call] for parent in found if parent and parent.by_ending)
        self._chat_setups: set[Hashable] = set()  # The setups of the calls that `_extended` has given so far.
        children_of: dict[int, list[_Child]] = {}
        for index in reversed(range(len(calls))):  # Going backwards handles all children before their parent.
            if parent := found[index]:
                children_of.setdefault(parent.call, []).append((index, parent.by_ending))
            if (children := children_of.pop(index, None)) is None:
                continue
            # The usual case is one child that contains this call's ending and is continued itself.
            child, by_ending = children[0]
            if by_ending and child in self._continued and len(children) == 1:
                self._lasts_until[index] = self._lasts_until[child]
                self._continued.add(index)
            else:
                self._choose_successor(index, children)

    def _is_for_conversations(self, call: Call) -> bool:
        """Returns whether conversations use this setup. Other setups get only single questions."""
        setup = setup_keys(call)[0]
        while setup not in self._chat_setups and (extended := next(self._extended, None)):
            if not extended.client.builds_requests:
                self._chat_setups.add(setup_keys(extended)[0])
        return setup in self._chat_setups

    def _choose_successor(self, index: int, children: list[_Child]) -> None:
        call, calls, lasts_until = self._calls[index], self._calls, self._lasts_until
        successor, until, new_starts = None, 0, []
        # 1. Every child can continue the thread, except one that looks like a side request.
        for child, by_ending in children:
            if not by_ending and _starts_new_conversation(call, calls[child]):
                new_starts.append(child)
            elif lasts_until[child] > until and not (
                by_ending and self._is_side_request(index, child, children)
            ):
                successor, until = child, lasts_until[child]
        # 2. A child that starts a new conversation cannot take over a conversation that is still going on.
        #    In the user's own app, it follows another call only as a retry, a summary or a single question.
        active_until = until
        for child in new_starts:
            if (
                child >= active_until
                and lasts_until[child] > until
                and not self._stands_alone(call, calls[child])
            ):
                successor, until = child, lasts_until[child]
        if successor is not None:
            lasts_until[index] = until
        # 3. The other new conversations lose their parent, and the rest become forks.
        for child, by_ending in children:
            if child != successor and child in new_starts:
                self.parents[child] = None
            elif child != successor:
                self.forks.add(child)
            # 4. This call counts as continued unless its children only retry it.
            if (by_ending or child == successor) and (
                child in self._continued
                or not same_messages(calls[child].request.history, call.request.history)
            ):
                self._continued.add(index)

    def _is_side_request(self, parent: int, child: int, children: list[_Child]) -> bool:
        """Only a child that nothing continues can be a side request. An only child may switch models."""
        if child in self._continued:
            return False
        before, after = self._calls[parent].request, self._calls[child].request
        other_model = after.model != before.model and sum(by_ending for _, by_ending in children) > 1
        if not (other_model or replaces_setup(before, after)):
            return False
        # Two agents may take turns in one history, each with its own setup.
        grandparent = self._found[parent]
        return grandparent is None or not same_setup(self._calls[grandparent.call], self._calls[child])

    def _stands_alone(self, parent: Call, child: Call) -> bool:
        """Returns whether the child is the first question of a separate conversation."""
        request = child.request
        if child.client.builds_requests or request.has_reply:
            return False
        if child.after_compaction or opens_with_summary(request) or asks_for_summary(request):
            return False
        if parent.request.has_reply:
            return True
        is_same = same_opening(parent, child) and request.system.blocks == parent.request.system.blocks
        return self._is_for_conversations(child) and not (is_same and not parent.was_answered)


def _starts_new_conversation(parent: Call, child: Call) -> bool:
    return not (child.request.has_reply and same_opening(parent, child))
