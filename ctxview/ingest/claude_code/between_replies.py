"""Finds what the rows around a reply say about its call: the client's activity, and a failed call's model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ctxview.claude.claude_code.events import AgentState, Event
from ctxview.domain.activity import Activity
from ctxview.ingest.claude_code.outline import Outline, Reply


class BetweenReplies:
    """Follows the outline of one transcript as it grows. The events before a failure count for its retry."""

    def __init__(self) -> None:
        self.activities: list[Activity | None] = []
        self._events: list[Sequence[tuple[Event, str]]] = []  # The events before each reply.
        self._events_taken = 0
        # The next three have an entry for each agent.
        self._waiting: dict[str, list[tuple[Event, str]]] = defaultdict(list)
        self._latest: dict[str, int] = {}  # The latest reply that did not fail.
        self._failed: dict[str, list[int]] = defaultdict(list)  # The failures since that reply.
        self._compacted_at: dict[int, int] = {}
        self._thinks = False
        self._states: dict[str, AgentState] = {}
        self._states_before: list[AgentState] = []  # The state of each reply's agent before that reply.

    def update(self, outline: Outline, unchanged: int) -> int:
        """Takes the replies after the first `unchanged`. Returns how many replies are still unchanged."""
        replies = outline.replies
        unchanged = min(unchanged, self._take_new_rows(outline))
        # The mechanisms that switch thinking were established only for the main conversation.
        if not self._thinks and any(reply.thought and not reply.agent for reply in replies[unchanged:]):
            self._thinks, self._states, self._states_before, unchanged = True, {}, [], 0
        for index in reversed(range(unchanged, len(self._states_before))):
            self._states[replies[index].agent] = self._states_before.pop()
        del self.activities[unchanged:]
        self.activities += self._activities(replies, unchanged)
        return unchanged

    def _activities(self, replies: list[Reply], start: int) -> Iterator[Activity | None]:
        states, compacted_at = self._states, self._compacted_at
        for index, reply in enumerate(replies[start:], start):
            state = states.get(reply.agent)
            if state is None:
                state = states[reply.agent] = AgentState(self._thinks and not reply.agent)
            self._states_before.append(replace(state))
            if reply.failure:
                yield None
                continue
            found = state.next_call(
                self._events[index], reply.version, reply.model, reply.thought, reply.unstreamed
            )
            yield replace(found, compacted_at=compacted_at[index]) if index in compacted_at else found

    def _take_new_rows(self, outline: Outline) -> int:
        """Returns the index of the first reply that the new replies and events change."""
        first = len(self._events)
        for each in outline.events[self._events_taken :]:
            first = min(first, self._take_replies(outline.replies, each.replies_before))
            self._waiting[each.agent].append((each.event, each.detail))
            if each.event is Event.COMPACTION and each.detail and each.agent in self._latest:
                self._compacted_at[self._latest[each.agent]] = max(int(each.detail), 0)
                first = min(first, self._latest[each.agent])
        self._events_taken = len(outline.events)
        return min(first, self._take_replies(outline.replies, len(outline.replies)))

    def _take_replies(self, replies: list[Reply], end: int) -> int:
        """A failure gets the model of its retry, or else of the reply before it. Returns the first change."""
        first = len(self._events)
        for index in range(first, end):
            reply = replies[index]
            agent = reply.agent
            if reply.failure:
                reply.model = replies[self._latest[agent]].model if agent in self._latest else ""
                self._failed[agent].append(index)
                self._events.append(())
                continue
            self._latest[agent] = index
            self._events.append(self._waiting.pop(agent, ()))
            for failed in self._failed.pop(agent, ()):
                replies[failed].model, first = reply.model, min(first, failed)
        return first
