"""Finds the request that each one continues.

A request continues the one whose ending it holds. That survives an edit earlier in the history and a change
of model, tools or system prompt, which are what must be found. A request that holds no earlier ending (a new
question, a compacted history) follows the latest one with a like setup.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ctxview.cache.forks import asks_for_summary, opens_with_summary, system_text
from ctxview.cache.matching import alike
from ctxview.model.calls import Call
from ctxview.model.request import Group, History

_OPENING = 200  # Bytes: a system prompt that starts alike is taken to be the same one, edited.
_MOST_CANDIDATES = 8  # Only the latest few are weighed, so that repeated requests stay cheap.


class Parent(NamedTuple):
    number: int  # An index into the calls.
    by_ending: bool


class _Ending(NamedTuple):
    """Where a request may have ended: a user's block, and the reply before it.

    The user's words alone would not do, since many conversations hold a "yes". Tool calls and results go by
    their id, which outlasts an edit.
    """

    reply: Hashable
    block: Hashable


class ParentFinder:
    def __init__(self, calls: Sequence[Call]) -> None:
        self.parents: list[Parent | None] = []
        self.nearest: list[int | None] = []  # The latest call with a like setup, in any session.
        self._calls = calls
        self._calls_in = Counter(call.session for call in calls)
        self._ended_at: dict[Hashable, list[tuple[int, bool]]] = defaultdict(list)
        self._latest: dict[Hashable, int] = {}
        self._children: dict[int, list[int]] = defaultdict(list)
        for index, call in enumerate(calls):
            self._add(index, call)

    def _add(self, index: int, call: Call) -> None:
        setups = _setups(call.request.model, call.request.tools, call.request.system)
        # A file with one request is a dump, and no session of its own.
        is_dump = self._calls_in[call.session] == 1 and not call.claude_code
        sender = ("" if is_dump else call.session, call.agent)
        parent = self._by_ending(call) or self._by_setup(call, sender, setups)
        self.parents.append(parent)
        self.nearest.append(next((self._latest[key] for key in setups if key in self._latest), None))
        if parent and parent.by_ending:
            self._children[parent.number].append(index)
        for setup in setups:
            self._latest[setup] = self._latest[sender, setup] = index
        for landmark in () if call.claude_code else _landmarks(call.request.model, call.request.system):
            self._latest[sender, landmark] = index
        for place, ending in enumerate(_own_endings(call.request.history)):
            ended = self._ended_at[call.agent, ending]
            ended.append((index, place == 0))
            del ended[:-_MOST_CANDIDATES]

    def _by_ending(self, call: Call) -> Parent | None:
        history = call.request.history
        for replies_since, ending in _endings(history) if _last_reply(history) else ():
            candidates = [
                (index, was_last)
                for index, was_last in self._ended_at.get((call.agent, ending), ())
                # With no reply since, this is a retry or a fork, and so holds all that the other did.
                if replies_since or (was_last and _same_opening(self._calls[index], call))
            ]
            if not candidates:
                continue
            parent = candidates[0][0] if len(candidates) == 1 else self._likeliest(candidates, call)
            # If the last turns were edited, the ending found is an ancestor's: its line went on from there.
            for _ in range(1, replies_since):
                if children := self._children.get(parent, [])[-_MOST_CANDIDATES:]:
                    parent = self._likeliest([(child, True) for child in children], call)
            return Parent(parent, True)
        return None

    def _likeliest(self, candidates: list[tuple[int, bool]], call: Call) -> int:
        def rank(index: int, was_last: bool) -> tuple[int, ...]:
            other = self._calls[index]
            theirs, ours = (_setups(r.model, r.tools, r.system) for r in (other.request, call.request))
            shared = len({*theirs} & {*ours})
            return other.session == call.session, _same_opening(other, call), shared, was_last, index

        return max(rank(*candidate) for candidate in candidates)[-1]

    def _by_landmark(self, call: Call, sender: Hashable) -> int | None:
        """For a system prompt that changes at its very start."""
        for landmark in _landmarks(call.request.model, call.request.system):
            found = self._latest.get((sender, landmark))
            if found is not None and alike(
                system_text(self._calls[found].request.system), system_text(call.request.system)
            ):
                return found
        return None

    def _by_setup(self, call: Call, sender: Hashable, setups: list[Hashable]) -> Parent | None:
        request = call.request
        found = next((self._latest[sender, key] for key in setups if (sender, key) in self._latest), None)
        if found is None and not call.claude_code:  # Its agents share most of their text.
            found = self._by_landmark(call, sender)
        if found is None:
            return None
        other, forked = self._calls[found], self.parents[found]
        if opens_with_summary(request):
            # The call that wrote the summary was a fork: the conversation is what it was forked from.
            is_fork = forked and forked.by_ending and asks_for_summary(other.request)
            return Parent(forked.number if forked and is_fork else found, False)
        # A conversation that starts afresh with another model or other tools is nothing to the last one.
        same = (request.model, request.tools.blocks) == (other.request.model, other.request.tools.blocks)
        return Parent(found, False) if same or has_reply(call) or not has_reply(other) else None


def has_reply(call: Call) -> bool:
    return _last_reply(call.request.history) is not None


def _same_opening(one: Call, other: Call) -> bool:
    ours, theirs = one.request.history, other.request.history
    return bool(ours and theirs and ours.first.blocks == theirs.first.blocks)


def _last_reply(history: History | None) -> Group | None:
    while history and history.last.role != "assistant":
        history = history.earlier
    return history.last if history else None


def _endings(history: History | None) -> Iterator[tuple[int, _Ending]]:
    """Last first, each with the number of replies that follow it."""
    replies, following = 0, ""
    while history:
        message, history = history.last, history.earlier
        replies += message.role == "assistant" and following != "assistant"
        following = message.role
        if message.role == "user":
            reply = _last_reply(history)
            said = reply.blocks[-1].call_id or reply.blocks[-1].key if reply and reply.blocks else None
            for block in reversed(message.blocks):
                yield replies, _Ending(said, block.call_id or block.key)


def _own_endings(history: History | None) -> Iterator[_Ending]:
    """All of the last turn, as a client may drop a closing reminder. A first turn opens with shared text."""
    last_turn = None
    for replies, ending in _endings(history):
        if last_turn not in (None, replies):
            return
        last_turn = replies
        yield ending
        if ending.reply is None:
            return


@lru_cache(maxsize=256)
def _setups(model: str, tools: Group, system: Group) -> list[Hashable]:
    """How a setup can be like another, closest first: the same but for clocks and ids, or opening alike."""
    names = frozenset(tool.name for tool in tools.blocks)
    longest = _longest_block(system)
    steady = hash(longest.translate(None, b"0123456789abcdef"))
    likenesses: list[Hashable] = [(model, names, steady), (names, steady)]
    return [*likenesses, (model, steady), (model, longest[:_OPENING])] if longest else likenesses


@lru_cache(maxsize=256)
def _landmarks(model: str, system: Group) -> list[Hashable]:
    """Parts that an edit is likely to spare: the end, and the longest line. Short prompts have none."""
    longest = _longest_block(system)
    parts = (longest[-_OPENING:], max(longest.split(rb"\n"), key=len)) if len(longest) > _OPENING else ()
    return [(model, "landmark", hash(part)) for part in parts]


def _longest_block(system: Group) -> bytes:
    return max((block.json for block in system.blocks if not block.is_billing), key=len, default=b"")
