"""The events between two calls of a Claude Code agent, and what they mean for the second call."""

import re
from collections.abc import Sequence
from enum import Enum, auto

import msgspec

from ctxview.claude.claude_code import mechanisms
from ctxview.claude.claude_code.mechanisms import Mechanism, Version
from ctxview.domain.activity import Activity, Trigger


class Event(Enum):
    PROMPT = auto()  # The user typed a prompt. The detail is the working directory.
    COMMAND = auto()  # The user ran a slash command that sends a prompt. The detail is the same.
    PLAN = auto()  # The user accepted a plan and cleared the context. The detail is the same.
    LOCAL_COMMAND = auto()  # The user ran a slash command that sends nothing, such as /mcp.
    NOTIFICATION = auto()  # A background task ended, and that started a turn.
    QUEUED_NOTIFICATION = auto()  # The same, but during a turn.
    SKILL = auto()
    TOOL_SEARCH = auto()
    TOOLS_UPDATED = auto()
    HOOK_CONTEXT = auto()
    MICROCOMPACT = auto()
    COMPACTION = auto()  # If it was automatic, the detail is the number of tokens before it.
    RESTART = auto()
    API_ERROR = auto()


TOOL_EVENTS = {"Skill": Event.SKILL, "ToolSearch": Event.TOOL_SEARCH}
_TRIGGERS = {
    Event.MICROCOMPACT: Trigger.MICROCOMPACT,
    Event.RESTART: Trigger.RESTART,
    Event.TOOL_SEARCH: Trigger.TOOL_SEARCH,
    Event.SKILL: Trigger.SKILL,
    Event.COMMAND: Trigger.SLASH_COMMAND,
    Event.LOCAL_COMMAND: Trigger.SLASH_COMMAND,
    Event.API_ERROR: Trigger.API_ERROR,
    Event.NOTIFICATION: Trigger.TASK_NOTIFICATION,
    Event.QUEUED_NOTIFICATION: Trigger.TASK_NOTIFICATION,
}
_THINKING_SWITCHES = {
    Event.COMMAND: mechanisms.THINKING_OFF_FOR_COMMAND,
    Event.SKILL: mechanisms.THINKING_OFF_FOR_SKILL,
    Event.PLAN: mechanisms.THINKING_OFF_FOR_PLAN,
}
_TURN_STARTS = (Event.PROMPT, Event.COMMAND, Event.PLAN)
# Each of these can change the request in an unknown way, so no mechanism is certain to be the first change.
_OTHER_CHANGES = (Event.RESTART, Event.TOOL_SEARCH, Event.TOOLS_UPDATED)


class AgentState(msgspec.Struct, gc=False):
    """Follows one agent through a transcript. It is a struct so that it is quick to copy."""

    thinks: bool  # Whether the user has thinking turned on.
    _version: str = ""
    _no_change: Activity = Activity()  # All calls with no trigger or mechanism share this one.
    _thinking_off: Mechanism | None = None
    _directory: str = ""
    _has_hook_context: bool = False
    _lowered_budget: bool = False

    def next_call(
        self, events: Sequence[tuple[Event, str]], version: str, model: str, thought: bool, unstreamed: bool
    ) -> Activity:
        """Returns the activity of the next call. `thought` and `unstreamed` describe that call's reply."""
        if version != self._version:
            if version and self._version:
                events = [(Event.RESTART, ""), *events]
            self._version, self._no_change = version, Activity(_numbers_in(version))
        if not (events or unstreamed or self._thinking_off or self._lowered_budget):
            return self._no_change
        happened = {event for event, _ in events}
        found = [  # In prefix order, because the first change is the cause.
            self._directory_change(events),
            self._thinking_change(events, thought),
            self._budget_change(model, unstreamed),
            self._hook_change(events),
        ]
        if not happened.isdisjoint(_OTHER_CHANGES):
            found = []
        if Event.MICROCOMPACT in happened:
            found.append(mechanisms.MICROCOMPACT)
        mechanism = next((each.id for each in found if each and each.holds_for(self._no_change.version)), "")
        triggers = {_TRIGGERS.get(event) for event in happened}
        trigger = next((each for each in Trigger if each in triggers), None)
        return (
            Activity(self._no_change.version, trigger, mechanism) if trigger or mechanism else self._no_change
        )

    def _directory_change(self, events: Sequence[tuple[Event, str]]) -> Mechanism | None:
        before = self._directory
        for event, directory in events:
            if event in _TURN_STARTS and directory:
                self._directory = directory
        return mechanisms.DIRECTORY_CHANGED if before and before != self._directory else None

    def _thinking_change(self, events: Sequence[tuple[Event, str]], thought: bool) -> Mechanism | None:
        was_off = off = self._thinking_off
        for event, _ in events if self.thinks else ():
            if event in (Event.PROMPT, Event.RESTART):
                off = None
            elif (switch := _THINKING_SWITCHES.get(event)) and switch.holds_for(self._no_change.version):
                off = switch
        self._thinking_off = off = None if thought else off  # A thinking block proves that it is on.
        if bool(off) == bool(was_off):
            return None
        return off or mechanisms.THINKING_BACK_ON

    def _budget_change(self, model: str, unstreamed: bool) -> Mechanism | None:
        has_budget = any(name in model for name in mechanisms.BUDGET_THINKING_MODELS)
        was_lowered = self._lowered_budget
        self._lowered_budget = unstreamed and has_budget and self.thinks and not self._thinking_off
        if was_lowered == self._lowered_budget:
            return None
        return mechanisms.BUDGET_RESTORED if was_lowered else mechanisms.UNSTREAMED_RETRY

    def _hook_change(self, events: Sequence[tuple[Event, str]]) -> Mechanism | None:
        moved = False
        for event, _ in events:
            moved |= event is Event.PROMPT and self._has_hook_context
            if event is Event.HOOK_CONTEXT:
                self._has_hook_context = True
            elif event in (*_TURN_STARTS, Event.NOTIFICATION, Event.COMPACTION):
                self._has_hook_context = False
        return mechanisms.HOOK_CONTEXT_MOVED if moved else None


def _numbers_in(version: str) -> Version:
    return tuple(map(int, re.findall(r"[0-9]{1,6}", version)[:3]))
