"""Finds the request that each one continues.

A request's ending is its last user message and the reply before that. A request that contains the ending of
an earlier one continues it. This still works after an edit earlier in the history, or a change of model,
tools or system prompt, and those are the changes that ctxview must find. A request that contains no earlier
ending, such as a new question or a compacted history, follows the latest request with a similar setup.
If several requests have the same ending, as when users ask the same question, `evidence.py` decides.

In this example S and T are system prompts, Q is a question and A an answer. Only order matters, not time:

    Request  Prompt              Parent  Why
    1        S Q1                none    There is no earlier request.
    2        S Q1 A1 Q2          1       It contains Q1, the ending of request 1.
    3        T Q1' A1 Q2 A2 Q3   2       S and Q1 changed, but it contains A1 Q2, the ending of request 2.
    4        T Q9                3       It contains no earlier ending, and request 3 has the same setup.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import takewhile
from operator import attrgetter
from typing import TypeVar

from msgspec import Struct

from ctxview.domain.blocks import Tag, text_of
from ctxview.domain.calls import Call
from ctxview.domain.request import History
from ctxview.engine.threads.endings import (
    RequestEnding,
    before_reply,
    endings_in,
    last_turn_endings,
    last_turn_of,
    same_last_block,
)
from ctxview.engine.threads.evidence import ClueFinder, Clues
from ctxview.engine.threads.similarity import partial_setup_keys, same_setup, setup_keys, systems_are_similar
from ctxview.engine.threads.summaries import asks_for_summary, opens_with_summary

T = TypeVar("T")
_ANYONE = _ANY_SETUP = None
_MAX_CANDIDATES = 8  # Only the latest few candidates are compared, so that repeated requests stay fast.


class Parent(Struct, frozen=True, gc=False):
    call: int  # The index of the parent in the calls.
    by_ending: bool  # False if only the setup matched.


_Candidate = tuple[int, bool]  # The index of a call, and whether the ending is that call's last block.


class ParentFinder:
    def __init__(self, calls: Sequence[Call]) -> None:
        self.parents: list[Parent | None] = []
        self.nearest: list[int | None] = []  # For each call, the latest with a similar setup, in any session.
        self._calls = calls
        sizes = Counter(map(attrgetter("session"), calls))
        self._single_calls = {session for session, size in sizes.items() if size == 1}
        self._evidence = ClueFinder(calls)
        self._ended_at: dict[Hashable, list[_Candidate]] = defaultdict(list)
        # The candidates that no longer fit in `_ended_at`, by their ending and by each of their clues.
        self._older: dict[Hashable, _Candidate] = {}
        self._asked_last: dict[Hashable, int] = {}  # The latest call for each sender and last user block.
        self._openers: dict[Hashable, list[int]] = defaultdict(list)
        self._children: dict[int, list[int]] = defaultdict(list)
        self._latest: dict[Hashable, int] = {}
        # The sender and setup that the latest calls share. Only the last of those calls goes into `_latest`.
        self._run: Hashable = None
        self._previous_in_run: int | None = None
        # Most endings are never looked up, so calls wait here under the tag of their last turn until needed.
        self._by_turn: dict[Tag, list[int]] = defaultdict(list)
        self._indexed: Counter[Tag] = Counter()
        for index, call in enumerate(calls):
            self._add(index, call)

    def _add(self, index: int, call: Call) -> None:
        request = call.request
        turn, _, replied = last_turn_of(request.history)
        sender = self._sender(index)
        # 1. Calls in a row often have the same sender and setup. The last one is then the nearest.
        run = (sender, call.client, request.model, request.tools, request.system)
        if run == self._run:
            self._previous_in_run = index - 1
        else:
            if index:
                self._note_setup(index - 1)
            self._run, self._previous_in_run = run, None
        # 2. Try the fast path, unless an earlier call has the same last turn, as in a retry or a fork.
        parent = self._plain_parent(index, replied) if replied and turn not in self._by_turn else None
        if parent is None and request.has_reply:
            parent = self._by_ending(index) or self._by_first_turn(index, sender)
            parent = parent or self._by_window(call, sender)
        parent = parent or self._by_setup(call, sender)
        # 3. Record the result, and remember the question for the searches that need it.
        self.parents.append(parent)
        self.nearest.append(self._latest_similar(call, _ANYONE))
        if parent and parent.by_ending:
            self._children[parent.call].append(index)
        if replied is None or not call.client.builds_requests:
            self._note_question(index, sender)
        # 4. Store the call under the tag of its last turn, so that later calls can find its ending.
        turn = turn or next((each.turn for each in last_turn_endings(request.history)), "")
        self._by_turn[turn].append(index)

    def _sender(self, index: int) -> Hashable:
        call, owner = self._calls[index], self._evidence.owners[index]
        # A file with only one request is a dump, so it does not count as a separate session.
        is_dump = call.session in self._single_calls and not call.client.has_unique_ids
        return "" if is_dump else call.session, call.agent, owner.conversation or owner.user

    def _note_setup(self, index: int) -> None:
        call, sender = self._calls[index], self._sender(index)
        self._latest[sender, _ANY_SETUP] = index
        for key in (*setup_keys(call), *partial_setup_keys(call)):
            self._latest[_ANYONE, key] = self._latest[sender, key] = index

    def _plain_parent(self, index: int, replied: History) -> Parent | None:
        """Handles the usual case without reading text: the call adds a turn to exactly one earlier call."""
        before = before_reply(replied)
        turn, asked, answered = last_turn_of(before)
        ended = self._by_turn.get(turn) if turn else None
        if (
            ended is None
            or len(ended) != 1
            or (other := self._calls[ended[0]]).agent != self._calls[index].agent
        ):
            return None
        if other.request.history is not before:  # Usually only a marker has moved.
            _, other_asked, other_answered = last_turn_of(other.request.history)
            if not (same_last_block(asked, other_asked) and same_last_block(answered, other_answered)):
                return None
        return None if self._evidence.are_strangers(ended[0], index) else Parent(ended[0], True)

    def _index(self, turn: Tag) -> None:
        """Adds the endings of the calls that wait under this tag to `_ended_at`."""
        waiting = self._by_turn.get(turn, [])
        for index in waiting[self._indexed[turn] :]:
            call = self._calls[index]
            for position, each in enumerate(last_turn_endings(call.request.history)):
                candidates = self._ended_at[call.agent, each.ending]
                if len(candidates) == _MAX_CANDIDATES and not call.client.builds_requests:
                    keys = _older_keys(each.ending, self._evidence.left_by(candidates[0][0]))
                    self._older.update(dict.fromkeys(keys, candidates[0]))
                _keep_latest(candidates, (index, position == 0))
        self._indexed[turn] = len(waiting)

    def _by_ending(self, index: int) -> Parent | None:
        call, found = self._calls[index], self._ended_within(index)
        if (nearest := next(found, None)) is None:
            return None
        replies_since, parent = nearest
        recent = takewhile(lambda each: each[0] <= 1, found)
        # Another program, such as a guardrail, may have been sent the same turn first. Its reply is not in
        # the history, so prefer a call with the same setup from at most one turn back.
        if not replies_since and not same_setup(self._calls[parent], call):
            parent = next((i for _, i in recent if same_setup(self._calls[i], call)), parent)
        # Another user may have reached the same turn first. Then the true parent still has no child.
        elif not replies_since and not call.client.builds_requests:
            previous = next((i for replies, i in recent if replies), parent)
            if previous not in self._children and same_setup(self._calls[previous], call):
                parent = previous
        # If the last turns were edited, the ending belongs to an ancestor, so follow its children down.
        for _ in range(1, replies_since):
            if children := self._edited_children(parent, index):
                parent = self._likeliest([(child, True) for child in children], call)
        return Parent(parent, True)

    def _edited_children(self, parent: int, index: int) -> list[int]:
        """Returns the children that this call may have edited. The same first question is not enough."""
        call, children = self._calls[index], self._children.get(parent, [])[-_MAX_CANDIDATES:]
        if call.client.builds_requests or self._calls[parent].request.has_reply:
            return children
        tags = {each.history.tag for each in endings_in(call.request.history)}
        histories = ((child, self._calls[child].request.history) for child in children)
        return [child for child, history in histories if history and history.tag in tags]

    def _ended_within(self, index: int) -> Iterator[tuple[int, int]]:
        """Yields (replies since, index) for each call whose ending this call contains, the latest first."""
        call, calls = self._calls[index], self._calls
        endings = endings_in(call.request.history) if call.request.has_reply else ()
        for replies_since, turn, ending, history, answer in endings:
            self._index(turn)
            ended, clues = self._ended_at.get((call.agent, ending), []), None
            if len(ended) > 1 and not call.client.builds_requests:
                clues = self._evidence.sought_by(index, history, answer)
                ended = [*ended, *filter(None, map(self._older.get, _older_keys(ending, clues)))]
            if not replies_since:  # This is a retry or a fork, so it must contain all of the other request.
                ended = [each for each in ended if each[1]]
            if not replies_since or ending.block is None:
                ended = [each for each in ended if same_opening(calls[each[0]], call)]
            if not replies_since or None in ending:  # Anyone can send these, unlike a reply and its answer.
                ended = [each for each in ended if not self._evidence.are_strangers(each[0], index)]
            if ended:
                yield replies_since, self._likeliest(ended, call, clues)

    def _likeliest(self, candidates: Sequence[_Candidate], call: Call, clues: Clues | None = None) -> int:
        def rank(index: int, was_last: bool) -> tuple[int, ...]:
            other = self._calls[index]
            shared = len({*setup_keys(other)} & {*setup_keys(call)})
            evidence = clues.matches(self._evidence.left_by(index)) if clues else ()
            is_open = clues is not None and not other.failure and index not in self._children
            similarity = (same_opening(other, call), shared, was_last)
            return other.session == call.session, *evidence, *similarity, is_open, index

        return candidates[0][0] if len(candidates) == 1 else max(rank(*each) for each in candidates)[-1]

    def _note_question(self, index: int, sender: Hashable) -> None:
        """Remembers a call for `_by_first_turn` or for `_by_window`."""
        call = self._calls[index]
        history, is_own = call.request.history, not call.client.builds_requests
        if not call.request.has_reply:
            tags = [block.tag for block in history.first.blocks[:-1]] if history and is_own else []
            for key in (setup_keys(call)[0], *tags):
                _keep_latest(self._openers[sender, key], index)
        elif history and is_own:
            self._asked_last[sender, history.tag] = index

    def _by_first_turn(self, index: int, sender: Hashable) -> Parent | None:
        """Finds a parent that sent the first question wrapped in context, which the history leaves out."""
        call = self._calls[index]
        history = call.request.history
        if history is None or not call.request.has_reply or not history.first.blocks:
            return None
        block, found = history.first.blocks[-1], list[_Candidate]()
        question, keys = text_of(block), (setup_keys(call)[0], block.tag)
        for opener in (each for key in keys for each in self._openers.get((sender, key), ())):
            opening = self._calls[opener].request.history
            blocks = opening.first.blocks if opening and opener not in self._children else ()
            if question and any(question in text_of(each) for each in blocks):
                found.append((opener, True))
        if not found:
            return None
        first = None if call.client.builds_requests else next(reversed([*endings_in(history)]), None)
        clues = self._evidence.sought_by(index, first.history, first.answer) if first else None
        return Parent(self._likeliest(found, call, clues), True)

    def _by_window(self, call: Call, sender: Hashable) -> Parent | None:
        """Finds a parent whose history was trimmed so far that only its last question is left."""
        history = call.request.history
        if call.client.builds_requests or not (history and call.request.has_reply and history.first.blocks):
            return None
        found = self._asked_last.get((sender, history.first.blocks[-1].tag))
        is_open = found is not None and found not in self._children and same_setup(self._calls[found], call)
        return Parent(found, True) if found is not None and is_open else None

    def _latest_similar(self, call: Call, sender: Hashable) -> int | None:
        if self._previous_in_run is not None:
            return self._previous_in_run
        for key in setup_keys(call):
            if (found := self._latest.get((sender, key))) is not None:
                return found
        for key in partial_setup_keys(call):
            found = self._latest.get((sender, key))
            if found is not None and systems_are_similar(self._calls[found].request, call.request):
                return found
        return None

    def _by_setup(self, call: Call, sender: Hashable) -> Parent | None:
        # A client that marks a compaction may change the model at the same time, as when a skill ends.
        setup_may_differ = call.after_compaction and call.request.missing and self._previous_in_run is None
        found = self._latest.get((sender, _ANY_SETUP)) if setup_may_differ else None
        if found is None and (found := self._latest_similar(call, sender)) is None:
            return None
        request, other, forked = call.request, self._calls[found], self.parents[found]
        if call.after_compaction or opens_with_summary(request):
            # If a fork wrote the summary, the parent is the call that the fork branched from.
            is_fork = forked and forked.by_ending and asks_for_summary(other.request)
            return Parent(forked.call if forked and is_fork else found, False)
        # A new conversation with a different model or different tools is unrelated to the previous one.
        same = (request.model, request.tools.blocks) == (other.request.model, other.request.tools.blocks)
        return Parent(found, False) if same or call.request.has_reply or not other.request.has_reply else None


def _older_keys(ending: RequestEnding, clues: Clues) -> Iterator[Hashable]:
    return ((ending, number, clue) for number, clue in enumerate(clues) if clue is not None)


def _keep_latest(candidates: list[T], latest: T) -> None:
    """Appends and keeps only the latest few. A deque for each ending would use several times the memory."""
    candidates.append(latest)
    del candidates[:-_MAX_CANDIDATES]


def same_opening(one: Call, other: Call) -> bool:
    ours, theirs = one.request.history, other.request.history
    return bool(ours and theirs and ours.first.blocks == theirs.first.blocks)
