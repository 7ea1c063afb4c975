"""Finds the request that each one continues.

A request continues the one whose ending it holds. That survives an edit earlier in the history and a change
of model, tools or system prompt, which are what must be found. A request that holds no earlier ending (a new
question, a compacted history) follows the latest one with a like setup.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple, TypeVar

from msgspec import Struct

from ctxview.cache.forks import asks_for_summary, opens_with_summary
from ctxview.cache.setups import landmarks_of, same_setup, setups_of, systems_alike
from ctxview.model.blocks import Tag
from ctxview.model.calls import Call
from ctxview.model.content import text_of
from ctxview.model.request import History, last_from, up_to_last

T = TypeVar("T")
_ANYONE = None
_MOST_CANDIDATES = 8  # Only the latest few are weighed, so that repeated requests stay cheap.


class Parent(Struct, frozen=True, gc=False):
    call: int  # An index into the calls.
    by_ending: bool


class _Ending(NamedTuple):
    """Where a request may have ended: a user's block, and the reply before it.

    The user's words alone would not do, since many conversations hold a "yes". Tool calls and results go by
    their id, which outlasts an edit.
    """

    reply: Hashable
    block: Hashable  # None stands for any, since a client may rewrite its last turn when it resends it.


class ParentFinder:
    def __init__(self, calls: Sequence[Call]) -> None:
        self.parents: list[Parent | None] = []
        self.nearest: list[int | None] = []  # The latest call with a like setup, in any session.
        self._calls = calls
        self._calls_in = Counter(call.session for call in calls)
        self._ended_at: dict[Hashable, list[tuple[int, bool]]] = defaultdict(list)
        self._openers: dict[Hashable, list[int]] = defaultdict(list)
        self._children: dict[int, list[int]] = defaultdict(list)
        self._latest: dict[Hashable, int] = {}
        self._run: Hashable = None  # The sender and setup of the latest calls. Only the last is noted.
        # Most endings are never looked up, so a call waits here, under a tag of its last turn.
        self._by_turn: dict[Tag, list[int]] = defaultdict(list)
        self._alike: dict[History | None, list[int]] = {}  # Those lists again, by each call's history.
        self._indexed: Counter[Tag] = Counter()
        for index, call in enumerate(calls):
            self._add(index, call)

    def _add(self, index: int, call: Call) -> None:
        request = call.request
        turn, replied = _last_turn(request.history)
        run = (call.session, call.agent, call.claude_code, request.model, request.tools, request.system)
        parent = self._plain_parent(call, replied) if replied and turn not in self._by_turn else None
        if parent and run == self._run:
            self.nearest.append(index - 1)
        else:
            if index:
                self._note_setup(index - 1)
            parent = parent or self._by_ending(call) or self._by_first_turn(call) or self._by_setup(call)
            self.nearest.append(self._latest_like(call, _ANYONE))
            self._run = run
        self.parents.append(parent)
        if parent and parent.by_ending:
            self._children[parent.call].append(index)
        if replied is None and not has_reply(call):
            _keep_latest(self._openers[self._sender(call), setups_of(call)[0]], index)
        alike = self._by_turn[turn or next((own for own, _ in _own_endings(request.history)), "")]
        alike.append(index)
        if turn:
            self._alike[request.history] = alike

    def _sender(self, call: Call) -> Hashable:
        # A file with one request is a dump, and no session of its own.
        is_dump = self._calls_in[call.session] == 1 and not call.claude_code
        return "" if is_dump else call.session, call.agent

    def _note_setup(self, index: int) -> None:
        call = self._calls[index]
        sender = self._sender(call)
        for likeness in (*setups_of(call), *landmarks_of(call)):
            self._latest[_ANYONE, likeness] = self._latest[sender, likeness] = index

    def _plain_parent(self, call: Call, replied: History) -> Parent | None:
        """The usual case, told without any text: it adds a turn to the only call that ended as it did."""
        before: History | None = replied
        while before and before.role == "assistant":
            before = before.earlier
        ended = self._alike.get(before, ())
        if len(ended) != 1 or self._calls[ended[0]].agent != call.agent:
            return None
        return Parent(ended[0], True)

    def _index(self, turn: Tag) -> None:
        """The endings of the calls that wait under this tag."""
        waiting = self._by_turn.get(turn, [])
        for index in waiting[self._indexed[turn] :]:
            call = self._calls[index]
            for place, (_, own) in enumerate(_own_endings(call.request.history)):
                _keep_latest(self._ended_at[call.agent, own], (index, place == 0))
        self._indexed[turn] = len(waiting)

    def _by_ending(self, call: Call) -> Parent | None:
        found = self._ended_within(call)
        if (nearest := next(found, None)) is None:
            return None
        replies_since, parent = nearest
        # Another program may have been sent the same turn first, as a guardrail is. It gave no reply.
        if not replies_since and not same_setup(self._calls[parent], call):
            a_turn_back = takewhile(lambda each: each[0] <= 1, found)
            parent = next((i for _, i in a_turn_back if same_setup(self._calls[i], call)), parent)
        # If the last turns were edited, the ending found is an ancestor's: its line went on from there.
        for _ in range(1, replies_since):
            if children := self._children.get(parent, [])[-_MOST_CANDIDATES:]:
                parent = self._likeliest([(child, True) for child in children], call)
        return Parent(parent, True)

    def _ended_within(self, call: Call) -> Iterator[tuple[int, int]]:
        """The calls whose endings it holds, last first, each with the number of replies since."""
        for replies_since, turn, ending in _endings(call.request.history) if has_reply(call) else ():
            self._index(turn)
            ended: Sequence[tuple[int, bool]] = self._ended_at.get((call.agent, ending), ())
            if not replies_since:  # A retry or a fork, which holds all that the other did.
                ended = [each for each in ended if each[1]]
            if not replies_since or ending.block is None:
                ended = [each for each in ended if same_opening(self._calls[each[0]], call)]
            if ended:
                yield replies_since, self._likeliest(ended, call)

    def _likeliest(self, candidates: Sequence[tuple[int, bool]], call: Call) -> int:
        def rank(index: int, was_last: bool) -> tuple[int, ...]:
            other = self._calls[index]
            shared = len({*setups_of(other)} & {*setups_of(call)})
            return other.session == call.session, same_opening(other, call), shared, was_last, index

        return candidates[0][0] if len(candidates) == 1 else max(rank(*each) for each in candidates)[-1]

    def _by_first_turn(self, call: Call) -> Parent | None:
        """A first question may be sent wrapped in context, and kept plain in the history."""
        history = call.request.history
        if history is None or not has_reply(call) or not history.first.blocks:
            return None
        question = text_of(history.first.blocks[-1])
        for index in reversed(self._openers.get((self._sender(call), setups_of(call)[0]), ())):
            opening = self._calls[index].request.history
            blocks = opening.first.blocks if opening and index not in self._children else ()
            if question and any(question in text_of(block) for block in blocks):
                return Parent(index, True)
        return None

    def _latest_like(self, call: Call, sender: Hashable) -> int | None:
        for likeness in setups_of(call):
            if (found := self._latest.get((sender, likeness))) is not None:
                return found
        for landmark in landmarks_of(call):
            found = self._latest.get((sender, landmark))
            if found is not None and systems_alike(self._calls[found].request, call.request):
                return found
        return None

    def _by_setup(self, call: Call) -> Parent | None:
        if (found := self._latest_like(call, self._sender(call))) is None:
            return None
        request, other, forked = call.request, self._calls[found], self.parents[found]
        if call.after_compaction or opens_with_summary(request):
            # The call that wrote the summary was a fork: the conversation is what it was forked from.
            is_fork = forked and forked.by_ending and asks_for_summary(other.request)
            return Parent(forked.call if forked and is_fork else found, False)
        # A conversation that starts afresh with another model or other tools is nothing to the last one.
        same = (request.model, request.tools.blocks) == (other.request.model, other.request.tools.blocks)
        return Parent(found, False) if same or has_reply(call) or not has_reply(other) else None


def _keep_latest(candidates: list[T], latest: T) -> None:
    """A list, since there is one for each ending and a bounded deque is several times its size."""
    candidates.append(latest)
    del candidates[:-_MOST_CANDIDATES]


def has_reply(call: Call) -> bool:
    return up_to_last("assistant", call.request.history) is not None


def same_opening(one: Call, other: Call) -> bool:
    ours, theirs = one.request.history, other.request.history
    return bool(ours and theirs and ours.first.blocks == theirs.first.blocks)


def _last_turn(history: History | None) -> tuple[Tag, History | None]:
    """Its tag, and the history up to the reply before it. No tag if it has a prefill or an empty message."""
    while history and history.role == "system":
        history = history.earlier
    if history is None or history.role != "user" or not history.tag:
        return "", None
    replied = up_to_last("assistant", history)
    return (replied.tag, replied if replied.tag else None) if replied else (history.tag, None)


def _endings(history: History | None) -> Iterator[tuple[int, Tag, _Ending]]:
    """Last first, each with the number of replies that follow it, and the tag of its turn."""
    replies, following = 0, ""
    while history:
        node, history = history, history.earlier
        replies += node.role == "assistant" and following != "assistant"
        following = node.role
        if node.role == "user":
            reply = last_from("assistant", history)
            last = reply.blocks[-1] if reply and reply.blocks else None
            said = last and (last.call_id or last.key)
            for block in reversed(node.last.blocks):
                yield replies, (last or block).tag, _Ending(said, block.call_id or block.key)
            if last:
                yield replies, last.tag, _Ending(said, None)


def _own_endings(history: History | None) -> Iterator[tuple[Tag, _Ending]]:
    """All of the last turn, as a client may drop a closing reminder. A first turn opens with shared text."""
    last_turn = None
    for replies, turn, ending in _endings(history):
        if last_turn not in (None, replies):
            return
        last_turn = replies
        yield turn, ending
        if ending.reply is None:
            return
