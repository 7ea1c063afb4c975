"""A request: a model, parameters, and groups of blocks that it shares with other requests."""

from __future__ import annotations

from enum import Enum
from typing import Literal, NamedTuple

from msgspec import Struct

from ctxview.domain.blocks import Block, Tag
from ctxview.domain.location import Location
from ctxview.util.json import Json, Steps

Platform = Literal["anthropic", "bedrock", "vertex"]
Markers = tuple[tuple[int, str], ...]  # The index of each block with a `cache_control`, and its TTL.


class SentPath(NamedTuple):
    """The path of a block in a request that was sent in a dialect, and not in Anthropic's format."""

    steps: Steps
    # Pairs of a field's Anthropic path and its path in the dialect.
    renamed: tuple[tuple[Steps, Steps], ...] = ()

    def of(self, inner: Steps) -> Steps:
        for anthropic_path, sent_path in self.renamed:
            if inner[: len(anthropic_path)] == anthropic_path:
                return (*self.steps, *sent_path, *inner[len(anthropic_path) :])
        return self.steps + inner


class Dialect(NamedTuple):
    """The format that a request was translated from."""

    name: Literal["openai", "converse"]
    paths: dict[str, str]  # The paths of the parameters that have a different name in this dialect.


class Group(Struct, frozen=True, eq=False, gc=False, array_like=True):
    """The tool list, the system prompt or one message. Identical groups share one object, as blocks do."""

    role: str
    blocks: tuple[Block, ...] = ()
    markers: Markers = ()
    shorthand: bool = False  # The content was sent as a string, so its paths end at `content`.
    options: Block | None = None
    turn_scoped: bool = False
    places: tuple[SentPath, ...] = ()  # The path of each block as it was sent, if the request was translated.

    @property
    def extras(self) -> Json:
        """Returns the fields of a message other than its role and content."""
        scope = {"clear_at": "next_user_message"} if self.turn_scoped else {}
        return (self.options.data if self.options else {}) | scope


class History(Struct, eq=False):
    """A list of messages as a node in a trie, so that a history that is sent again uses no more memory.

    Reading `first` or `last` may read from the file. The other attributes are always in memory.
    """

    earlier: History | None
    length: int
    role: str  # The role of the last message.
    tag: Tag  # The tag of the last block of the last message.

    @property
    def first(self) -> Group:
        raise NotImplementedError

    @property
    def last(self) -> Group:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{self.length} messages>"


class _InMemoryHistory(History):
    first: Group
    last: Group


def extended(history: History | None, message: Group) -> History:
    tag = message.blocks[-1].tag if message.blocks else ""
    if history is None:
        return _InMemoryHistory(None, 1, message.role, tag, message, message)
    return _InMemoryHistory(history, history.length + 1, message.role, tag, history.first, message)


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


class MissingPart(Enum):
    """The part of a request that a file leaves out. Each value is the message for the user."""

    SETUP = "This transcript has no system prompt or tool list."
    MESSAGES = "This request is incomplete: some of its messages are not in the file."
    THREAD = "This request is incomplete: it continues a message thread whose earlier calls are not recorded."
    CUT = "This request is incomplete: the log cut or hid some of its text."
    BODY = "The log has this call, but not the content of its request."


class Request(Struct, frozen=True, eq=False):
    model: str
    params: Json  # Every top-level field except the model, tools, system prompt and messages.
    tools: Group
    system: Group
    history: History | None
    missing: MissingPart | None = None
    dialect: Dialect | None = None
    sent_to: Platform | None = None  # The cloud that the URL names, if it names one.

    def location_of(self, parameter: str) -> Location:
        path = self.dialect.paths.get(parameter, parameter) if self.dialect else parameter
        return Location(tuple(path.split(".")), is_parameter=True)

    def setting(self, name: str) -> Json:
        """Returns a parameter whose value is an object, or else an empty object."""
        value = self.params.get(name)
        return value if isinstance(value, dict) else {}

    def context_edit(self, family: str) -> Json | None:
        """Returns the edit in `context_management` whose type starts with `family`, such as `compact_`."""
        edits = self.setting("context_management").get("edits")
        listed = (edit for edit in edits if isinstance(edit, dict)) if isinstance(edits, list) else ()
        return next((edit for edit in listed if str(edit.get("type")).startswith(family)), None)

    @property
    def message_count(self) -> int:
        return self.history.length if self.history else 0

    @property
    def has_reply(self) -> bool:
        """Returns whether the history has a reply. A single assistant block at the end is only a prefill."""
        last = up_to_last("assistant", self.history)
        if last is None or last is not self.history:
            return last is not None
        return up_to_last("assistant", last.earlier) is not None or len(last.last.blocks) > 1

    @property
    def continues_thread(self) -> bool:
        return self.setting("thread").get("type") == "continue"

    @property
    def forces_tool(self) -> bool:
        return self.setting("tool_choice").get("type") in ("any", "tool")

    @property
    def through_gateway(self) -> bool:
        """Returns whether the request is in OpenAI's format, which only a gateway accepts for Claude."""
        return self.dialect is not None and self.dialect.name == "openai"

    @property
    def has_billing_block(self) -> bool:
        return bool(self.system.blocks) and not self.system.shorthand and self.system.blocks[0].is_billing

    @property
    def platform(self) -> Platform:
        """Returns "anthropic", unless the URL, the model id or the body shows that it went to a cloud."""
        if self.sent_to:
            return self.sent_to
        version = str(self.params.get("anthropic_version"))
        is_converse = self.dialect is not None and self.dialect.name == "converse"
        if is_converse or "anthropic." in self.model or "bedrock" in self.model + version:
            return "bedrock"
        return "vertex" if "@" in self.model or "vertex" in self.model + version else "anthropic"


def betas_in(params: Json) -> str:
    listed = params.get("betas") or params.get("anthropic_beta")
    return ",".join(map(str, listed)) if isinstance(listed, list) else ""


def groups_of(request: Request) -> list[Group]:
    return [request.tools, request.system, *messages_of(request.history)]
