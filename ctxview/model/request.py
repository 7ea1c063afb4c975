"""A request: a model, parameters, and groups of blocks that it shares with other requests."""

from __future__ import annotations

from enum import Enum
from typing import Literal, NamedTuple

from msgspec import Struct

from ctxview.model.blocks import Block, Tag
from ctxview.model.values import Json, Steps

Platform = Literal["anthropic", "bedrock", "vertex"]
Markers = tuple[tuple[int, str], ...]  # The index of each block with a `cache_control`, and its TTL.


class Place(NamedTuple):
    """Where a block stands in a request that was not sent in Anthropic's format."""

    steps: Steps
    renamed: tuple[tuple[Steps, Steps], ...] = ()  # Its fields: ours, and what the request calls them.

    def of(self, inner: Steps) -> Steps:
        for ours, theirs in self.renamed:
            if inner[: len(ours)] == ours:
                return (*self.steps, *theirs, *inner[len(ours) :])
        return self.steps + inner


class Dialect(NamedTuple):
    """The format that a request was translated from."""

    name: Literal["openai", "converse"]
    paths: dict[str, str]  # Of the parameters that it names otherwise.


class Group(Struct, frozen=True, eq=False):
    """The tool list, the system prompt or one message. Interned, like its blocks."""

    role: str
    blocks: tuple[Block, ...] = ()
    markers: Markers = ()
    shorthand: bool = False  # Sent as a string, so its paths end at `content`.
    options: Block | None = None
    turn_scoped: bool = False
    places: tuple[Place, ...] = ()  # One for each block, if it was translated.

    @property
    def extras(self) -> Json:
        """The fields of a message besides its role and content."""
        scope = {"clear_at": "next_user_message"} if self.turn_scoped else {}
        return (self.options.data if self.options else {}) | scope


class History(Struct, eq=False):
    """A list of messages as a node in a trie, so a history that is resent costs no memory.

    `first` and `last` may have to be read from the file. The fields never do.
    """

    earlier: History | None
    length: int
    role: str  # Of the last message.
    tag: Tag  # Of its last block.

    @property
    def first(self) -> Group:
        raise NotImplementedError

    @property
    def last(self) -> Group:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{self.length} messages>"


class _Held(History):
    opening: Group
    message: Group

    @property
    def first(self) -> Group:
        return self.opening

    @property
    def last(self) -> Group:
        return self.message


def extended(history: History | None, message: Group) -> History:
    length, opening = (history.length + 1, history.first) if history else (1, message)
    return _Held(
        history, length, message.role, message.blocks[-1].tag if message.blocks else "", opening, message
    )


def same_messages(one: History | None, other: History | None) -> bool:
    while one is not other:
        if one is None or other is None or one.length != other.length or one.last is not other.last:
            return False
        one, other = one.earlier, other.earlier
    return True


def messages_of(history: History | None) -> list[Group]:
    messages = []
    while history:
        messages.append(history.last)
        history = history.earlier
    return messages[::-1]


def first_messages(history: History | None, count: int) -> History | None:
    while history and history.length > count:
        history = history.earlier
    return history


def up_to_last(role: str, history: History | None) -> History | None:
    while history and history.role != role:
        history = history.earlier
    return history


def last_from(role: str, history: History | None) -> Group | None:
    found = up_to_last(role, history)
    return found.last if found else None


class Gap(Enum):
    """What a file leaves out of a request, in words for the user."""

    SETUP = "This transcript holds no system prompt or tool list."
    MESSAGES = "This request is incomplete: some of its messages are not in the transcript."
    THREAD = "This request is incomplete: it continues a message thread whose earlier calls are not recorded."


class Request(Struct, frozen=True, eq=False):
    model: str
    params: Json  # Every top-level field but these.
    tools: Group
    system: Group
    history: History | None
    gap: Gap | None = None
    dialect: Dialect | None = None

    def path_to(self, parameter: str) -> str:
        return self.dialect.paths.get(parameter, parameter) if self.dialect else parameter

    def setting(self, name: str) -> Json:
        """A parameter that is an object, or an empty one."""
        value = self.params.get(name)
        return value if isinstance(value, dict) else {}

    def context_edit(self, family: str) -> Json | None:
        """The strategy in `context_management` whose type starts so, such as `compact_`."""
        edits = self.setting("context_management").get("edits")
        listed = (edit for edit in edits if isinstance(edit, dict)) if isinstance(edits, list) else ()
        return next((edit for edit in listed if str(edit.get("type")).startswith(family)), None)

    @property
    def message_count(self) -> int:
        return self.history.length if self.history else 0

    @property
    def continues_thread(self) -> bool:
        return self.setting("thread").get("type") == "continue"

    @property
    def forces_tool(self) -> bool:
        return self.setting("tool_choice").get("type") in ("any", "tool")

    @property
    def has_billing_block(self) -> bool:
        return bool(self.system.blocks) and not self.system.shorthand and self.system.blocks[0].is_billing

    @property
    def platform(self) -> Platform:
        """Anthropic's own API, unless the model's id or the body says otherwise."""
        version = str(self.params.get("anthropic_version"))
        is_converse = self.dialect is not None and self.dialect.name == "converse"
        if is_converse or "anthropic." in self.model or "bedrock" in self.model + version:
            return "bedrock"
        return "vertex" if "@" in self.model or "vertex" in self.model + version else "anthropic"


def groups_of(request: Request) -> list[Group]:
    """The tools, the system prompt, and each message."""
    return [request.tools, request.system, *messages_of(request.history)]
