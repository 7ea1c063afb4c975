"""The table of the kinds of miss. To add a kind, add its row here and write the code that detects it.

The names of the kinds and causes, in lower case, are part of the JSON output.
"""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Literal, NamedTuple

from ctxview.domain.rules import Rule

NOTHING_TO_FIX = "Nothing needs fixing."


class Cause(StrEnum):
    """The broad reason for a miss. The first five name the part of the request that changed."""

    MODEL_CHANGED = auto()
    TOOLS_CHANGED = auto()
    SYSTEM_CHANGED = auto()
    PARAMS_CHANGED = auto()
    MESSAGES_CHANGED = auto()
    COMPACTION = auto()
    NO_BREAKPOINT = auto()
    BELOW_MINIMUM = auto()
    TTL_EXPIRED = auto()
    LOOKBACK_EXCEEDED = auto()
    INVALID_REQUEST = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, eq=False)
class KindSpec:
    meaning: str  # The description in the table in docs/diff.md.
    rule: Rule | None  # `ctxview check` reports the miss under this rule. None means that it is expected.
    fix: str
    cause: Cause | None = None  # With None, the place of the divergence decides the cause.
    group: Literal["value", "spelling"] | None = None  # Only changes inside a text have a group.
    label: str = ""  # If set, the label is shown instead of the cause.
    lesson: str = ""  # If set, this lesson replaces the lesson of the rule.
    doubt: str = ""  # A note that says why such a change may not break the cache.


class Kind(Enum):
    # fmt: off
    TIMESTAMP = KindSpec("A time in the text changed", Rule.VOLATILE_VALUE,
        "Move the time to the last message, and do not edit that message later.", group="value")
    DATE = KindSpec("A date in the text changed", Rule.VOLATILE_VALUE,
        "Send the date in a message, and add a new message when the date changes.", group="value")
    ID = KindSpec("A UUID, a hash or a prefixed id changed", Rule.VOLATILE_VALUE,
        "Move the id to the request's metadata field, or to the last message.", group="value")
    COUNTER = KindSpec("Another number in the text changed", Rule.VOLATILE_VALUE,
        "Keep this text unchanged, and send the new number in the last message.", group="value",
        lesson="messages")
    WHITESPACE = KindSpec("Only whitespace changed", Rule.UNSTABLE_TEXT,
        "Resend the text exactly as it was. Do not trim, wrap or indent it again.", group="spelling")
    LINE_ENDS = KindSpec("The line endings changed", Rule.UNSTABLE_TEXT,
        "Convert line endings once, when you receive the text, and resend it unchanged.", group="spelling")
    UNICODE_FORM = KindSpec("The same text is in a different Unicode form", Rule.UNSTABLE_TEXT,
        "Normalise the text once, when you receive it, and keep that Unicode form.", group="spelling")
    INVISIBLE_CHARACTER = KindSpec("An invisible character differs", Rule.UNSTABLE_TEXT,
        "Clean the text once, when you receive it, and resend it unchanged.", group="spelling")
    KEY_ORDER = KindSpec("The same JSON keys are in a different order", Rule.UNSTABLE_TEXT,
        "Keep the keys in one order: store the JSON as text, or always sort the keys.", group="spelling")
    LIST_ORDER = KindSpec("The same lines or items are in a different order", Rule.UNSTABLE_TEXT,
        "Sort the list before you write it into the prompt.", group="spelling")
    TOOL_ORDER = KindSpec("The same tools are in a different order", Rule.TOOL_ORDER,
        "Sort the tools by name before each request.")
    TOOL_ADDED = KindSpec("A tool was added", Rule.TOOLS_CHANGED,
        "Include every tool in the first request, or add later tools with defer_loading.")
    TOOL_REMOVED = KindSpec("A tool was removed", Rule.TOOLS_CHANGED,
        "Keep the tool in the list, and refuse calls to it in your own code.")
    TOOLS_SWAPPED = KindSpec("Some tools were replaced by others", Rule.TOOLS_CHANGED,
        "Send the same tools in every mode, and state the current mode in a message.")
    TOOL_EDITED = KindSpec("A tool's definition was edited", Rule.TOOLS_CHANGED,
        "Keep the tool definitions unchanged, and describe any update in a message.")
    WEB_TOOL = KindSpec("Web search or web fetch was turned on or off", Rule.TOOLS_CHANGED,
        "Keep the web search and web fetch tools the same for the whole conversation.")
    MODEL = KindSpec("The model or its platform changed", Rule.MODEL_SWITCHED,
        "Use one model for the whole conversation, and give tasks for another model to a subagent.",
        cause=Cause.MODEL_CHANGED)
    SPEED = KindSpec("`speed` changed", Rule.PARAMETER_TOGGLED,
        "Choose the speed at the start of a conversation, and do not change it.",
        doubt="Anthropic's docs disagree on whether speed breaks the cache. ctxview assumes that it does.")
    CITATIONS = KindSpec("Citations were turned on or off", Rule.PARAMETER_TOGGLED,
        "Do not turn citations on or off during a conversation.")
    TOOL_CHOICE = KindSpec("`tool_choice` changed", Rule.PARAMETER_TOGGLED,
        "Keep tool_choice unchanged, and use a message to tell the model which tool to call.")
    THINKING = KindSpec("`thinking` changed", Rule.PARAMETER_TOGGLED,
        "Choose the thinking settings at the start of a conversation, and do not change them.")
    OUTPUT_CONFIG = KindSpec("The effort or the output format changed", Rule.PARAMETER_TOGGLED,
        "Keep the effort, output format and task budget the same for the whole conversation.")
    IMAGES = KindSpec("The first image was added, or the last one was removed", Rule.PARAMETER_TOGGLED,
        "Send the first image early and always keep one in the history, or give images to a subagent.")
    SYSTEM_EDITED = KindSpec("The system prompt was edited", Rule.SYSTEM_EDITED,
        "Keep the system prompt unchanged, and send the update as a message.")
    PASSAGE = KindSpec("A passage changed before a long stable text", Rule.STATIC_AFTER_DYNAMIC,
        "Keep only the stable text before the breakpoint, and send the passage in the last message.")
    BILLING_BLOCK = KindSpec("Claude Code's billing block is part of the prompt", Rule.VOLATILE_VALUE,
        "On Anthropic's own API, keep the billing block at system[0]. On other platforms, remove it.")
    BLOCK_ORDER = KindSpec("The same blocks are in a different order", Rule.UNSTABLE_TEXT,
        "Build the blocks in a fixed order, and add new ones at the end.")
    BLOCK_BOUNDARIES = KindSpec("The same text is split into blocks differently", Rule.UNSTABLE_TEXT,
        "Resend the blocks as they were first sent, without joining or splitting them.",
        doubt="Anthropic does not say whether splitting text breaks the cache. ctxview assumes that it does.")
    HISTORY_EDITED = KindSpec("An earlier message was edited", Rule.HISTORY_EDITED,
        "Resend earlier messages unchanged, and add the update as a new message.")
    HISTORY_PRUNED = KindSpec("Part of the history was removed", Rule.HISTORY_EDITED,
        "Keep the whole history. If you must remove messages, do it rarely and remove many at once.")
    HISTORY_SHORTENED = KindSpec("The history is shorter than before", Rule.HISTORY_EDITED,
        "Put a breakpoint on each turn that you may return to. If the requests are reversed, swap them.")
    SENT_ONCE = KindSpec("Part of the last turn was not resent", Rule.BREAKPOINT_ON_CHANGING_BLOCK,
        "Keep that text in the history, or put it in its own block after the breakpoint.")
    BLOCK_MOVED = KindSpec("A block moved to follow the newest turn", Rule.BREAKPOINT_ON_CHANGING_BLOCK,
        "Leave the block where it was first sent, or send it last, after the breakpoint.")
    THINKING_DROPPED = KindSpec("The model dropped its earlier thinking", Rule.HISTORY_EDITED,
        "Use a model that keeps its thinking, such as Sonnet 4.6 or later.")
    THINKING_REMOVED = KindSpec("The client did not resend a thinking block", Rule.HISTORY_EDITED,
        "Resend thinking blocks with the rest of each reply.")
    UNMARKED_PREFIX = KindSpec("The breakpoint is on text that changes", Rule.BREAKPOINT_ON_CHANGING_BLOCK,
        "Put the stable text first, in its own block, and set the breakpoint on that block.")
    SIDE_REQUEST = KindSpec("A side request starts differently from its conversation", Rule.FORK_UNSHARED,
        "Resend the parent request unchanged, and add the instruction as the last message.")
    LOOKBACK_EXCEEDED = KindSpec("No breakpoint looks back as far as the cache entry", Rule.LOOKBACK_GAP,
        "Add a breakpoint fewer than 20 blocks after the earlier request's last breakpoint.",
        cause=Cause.LOOKBACK_EXCEEDED)
    NO_BREAKPOINT = KindSpec("A resent prefix has no breakpoint", Rule.NO_BREAKPOINT,
        "Put a breakpoint on the last block of every request.", cause=Cause.NO_BREAKPOINT)
    BELOW_MINIMUM = KindSpec("The prefix is too short to be cached", Rule.BELOW_MINIMUM,
        "Put more stable text before the breakpoint, or use a model with a lower minimum.",
        cause=Cause.BELOW_MINIMUM)
    TTL_EXPIRED = KindSpec("The cache entry expired during a pause", Rule.IDLE_PAST_TTL,
        'Use "ttl": "1h", or renew the cache entry with a max_tokens: 0 request before it expires.',
        cause=Cause.TTL_EXPIRED)
    INVALID_REQUEST = KindSpec("The API refuses the request", Rule.INVALID_REQUEST,
        "Correct the request so that the API accepts it.", cause=Cause.INVALID_REQUEST)
    CONTEXT_EDITED = KindSpec("The server cleared part of the history", Rule.HISTORY_EDITED,
        "Clear less often and more at once: in context_management, raise trigger and set clear_at_least.",
        cause=Cause.MESSAGES_CHANGED)
    RACE = KindSpec("The request was sent before its cache entry was ready", Rule.PARALLEL_RACE,
        "Send one request first, and send the others after its response starts.", cause=Cause.UNKNOWN,
        label="sent_in_parallel")
    WORKSPACE = KindSpec("The request was sent to a different workspace", Rule.UNEXPLAINED_MISS,
        "Use API keys from one workspace for the whole conversation.", cause=Cause.UNKNOWN,
        label="other_workspace")
    PROVIDER = KindSpec("A router sent the request to a different provider", Rule.GATEWAY,
        "Tell the router to use one provider for the whole conversation. Each provider has its own cache.",
        cause=Cause.UNKNOWN, label="other_provider")
    MARKERS_DROPPED = KindSpec("The usage shows that a breakpoint was ignored", Rule.GATEWAY,
        "Make the gateway pass the breakpoints on, or send the request to the API directly.",
        cause=Cause.UNKNOWN, label="breakpoint_ignored")
    TTL_SHORTENED = KindSpec("A 1-hour cache entry lasted only 5 minutes", Rule.GATEWAY,
        "Make the gateway pass the ttl on, and check that your platform has the 1-hour TTL for this model.",
        cause=Cause.TTL_EXPIRED)
    API_VERDICT = KindSpec("The API's cache diagnostics name the part that changed", Rule.UNEXPLAINED_MISS,
        "Record the requests after any gateway or proxy, and compare that part of them.", lesson="prefix")
    UNEXPLAINED = KindSpec("The usage shows a miss, and nothing explains it", Rule.UNEXPLAINED_MISS,
        "Record the requests after any gateway or proxy, and turn on the API's cache diagnostics.",
        cause=Cause.UNKNOWN)
    COMPACTION = KindSpec("The history was replaced by a summary", None,
        "This is expected. A breakpoint on the system prompt keeps the tools and system prompt cached.",
        cause=Cause.COMPACTION, lesson="compaction")
    NEW_QUESTION = KindSpec("A new question follows the shared prefix", None, NOTHING_TO_FIX)
    NEW_THREAD = KindSpec("The request starts a new conversation", None, NOTHING_TO_FIX)
    TURN_SCOPED = KindSpec("A turn-scoped system message was cleared", None, NOTHING_TO_FIX)
    # fmt: on

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        """A kind is sent to another process by its name, because a copy of its spec would not be equal."""
        return getattr, (Kind, self.name)

    def __init__(self, spec: KindSpec) -> None:
        self.id, self.spec = self.name.lower(), spec
        self.rule, self.fix = spec.rule, spec.fix
        self.expected = spec.rule is None
        self.lesson = spec.lesson or (spec.rule.lesson if spec.rule else None)


class NamedChange(NamedTuple):
    kind: Kind
    summary: str


VOLATILE = tuple(kind for kind in Kind if kind.spec.group == "value")
ORDERS = (Kind.KEY_ORDER, Kind.LIST_ORDER, Kind.TOOL_ORDER, Kind.BLOCK_ORDER)
TEXT_KINDS = tuple(kind for kind in Kind if kind.spec.group)
