"""The evidence that tells conversations apart when several users send the same words."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ctxview.domain.blocks import Tag
from ctxview.domain.calls import CONVERSATION_FIELDS, USER_FIELDS, Call
from ctxview.domain.request import History


class Owner(NamedTuple):
    """The ids that the app gave a call. Either may be empty."""

    conversation: str = ""
    user: str = ""

    def differs_from(self, other: "Owner") -> bool:
        """Compares the conversations if both have one, because several users can share a conversation."""
        return next(
            (ours != theirs for ours, theirs in zip(self, other, strict=True) if ours and theirs), False
        )


NO_OWNER = Owner()
_OWNER_FIELDS = frozenset({*CONVERSATION_FIELDS, *USER_FIELDS, "requestMetadata", "metadata"})


def owner_of(call: Call) -> Owner:
    if call.client.builds_requests:  # Its user id changes when a session is resumed.
        return NO_OWNER
    request = call.request
    if _OWNER_FIELDS.isdisjoint(request.params) and not (call.conversation or call.user):
        return NO_OWNER
    fields = request.params | request.setting("requestMetadata") | request.setting("metadata")
    conversation, user = (
        next((str(fields[name]) for name in names if fields.get(name)), "")
        for names in (CONVERSATION_FIELDS, USER_FIELDS)
    )
    return Owner(call.conversation or conversation, call.user or user)


class Clues(NamedTuple):
    """What a request has in common with its true parent, strongest first. A clue is None if it is unknown."""

    owner: Hashable
    reply: Tag | None
    history: int
    system: Hashable
    last_system_block: Hashable  # It is often about the user, and stays the same if an earlier one changes.
    cached_tokens: int | None

    def matches(self, other: "Clues") -> list[int]:
        """Returns 1 for each clue that is equal, -1 for each that differs, and 0 for each that is unknown."""
        pairs = zip(self, other, strict=True)
        return [0 if None in pair else 1 if pair[0] == pair[1] else -1 for pair in pairs]


class ClueFinder:
    def __init__(self, calls: Sequence[Call]) -> None:
        self._calls = calls
        self.owners = list(map(owner_of, calls))
        self._uses = Counter(self.owners)
        self._hashes: dict[History | None, int] = {None: 0}

    def are_strangers(self, one: int, other: int) -> bool:
        """Returns whether two calls have different owners. Ids that are used only once may be request ids."""
        ours, theirs = self.owners[one], self.owners[other]
        return ours != theirs and ours.differs_from(theirs) and max(self._uses[ours], self._uses[theirs]) > 1

    def left_by(self, index: int) -> Clues:
        """Returns the clues of a possible parent."""
        call = self._calls[index]
        report = call.cache_report
        return self._clues(index, call.reply_tag, call.request.history, report.cached if report else 0)

    def sought_by(self, index: int, ending: History, reply: Tag) -> Clues:
        """Returns the clues of a call whose parent ended at `ending`, and was answered with `reply`."""
        report = self._calls[index].cache_report
        return self._clues(index, reply, ending, report.read if report else 0)

    def _clues(self, index: int, reply: Tag, history: History | None, tokens: int) -> Clues:
        owner = self.owners[index]
        system = self._calls[index].request.system.blocks
        return Clues(
            owner.conversation or owner.user or None,
            reply or None,
            self._hash(history),
            system,
            system[-1:],
            tokens or None,
        )

    def _hash(self, history: History | None) -> int:
        """Hashes the tags of a history. They include the ids of tool calls, but not the markers."""
        new = []
        while history and history not in self._hashes:
            new.append(history)
            history = history.earlier
        for node in reversed(new):
            self._hashes[node] = hash((self._hashes[node.earlier], node.tag))
            history = node
        return self._hashes[history]
