"""The kinds of change, each with its fix. Their names, in lower case, are part of the JSON output."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple


class Kind(Enum):
    TIMESTAMP = auto()
    DATE = auto()
    ID = auto()
    COUNTER = auto()
    WHITESPACE = auto()
    LINE_ENDS = auto()
    UNICODE_FORM = auto()
    INVISIBLE_CHARACTER = auto()
    KEY_ORDER = auto()
    LIST_ORDER = auto()

    TOOL_ORDER = auto()
    TOOL_ADDED = auto()
    TOOL_REMOVED = auto()
    TOOLS_SWAPPED = auto()
    TOOL_EDITED = auto()
    WEB_TOOL = auto()

    MODEL = auto()
    SPEED = auto()
    CITATIONS = auto()
    TOOL_CHOICE = auto()
    THINKING = auto()
    OUTPUT_CONFIG = auto()
    IMAGES = auto()

    SYSTEM_EDITED = auto()
    BILLING_BLOCK = auto()
    BLOCK_ORDER = auto()
    BLOCK_BOUNDARIES = auto()
    HISTORY_EDITED = auto()
    HISTORY_PRUNED = auto()
    HISTORY_SHORTENED = auto()
    SENT_ONCE = auto()
    THINKING_DROPPED = auto()
    THINKING_REMOVED = auto()
    UNMARKED_PREFIX = auto()
    SIDE_REQUEST = auto()

    LOOKBACK_EXCEEDED = auto()
    NO_BREAKPOINT = auto()
    BELOW_MINIMUM = auto()
    TTL_EXPIRED = auto()
    INVALID_REQUEST = auto()
    CONTEXT_EDITED = auto()
    RACE = auto()
    WORKSPACE = auto()
    UNEXPLAINED = auto()

    COMPACTION = auto()
    NEW_QUESTION = auto()
    NEW_THREAD = auto()
    TURN_SCOPED = auto()

    @property
    def id(self) -> str:
        return self.name.lower()


class Named(NamedTuple):
    kind: Kind
    summary: str


NOTHING_TO_FIX = "Nothing needs fixing."
VOLATILE = (Kind.TIMESTAMP, Kind.DATE, Kind.ID, Kind.COUNTER)
OF_TEXT = (
    *VOLATILE,
    *(Kind.WHITESPACE, Kind.LINE_ENDS, Kind.UNICODE_FORM, Kind.INVISIBLE_CHARACTER),
    *(Kind.KEY_ORDER, Kind.LIST_ORDER),
)
FIXES = {
    Kind.TIMESTAMP: "Send the time in the last message instead, and leave it there.",
    Kind.DATE: "Send the date in a message, and a new message when it changes.",
    Kind.ID: "Move the id to metadata, or to the last message.",
    Kind.COUNTER: "Leave this text as it was, and send the new number in the last message.",
    Kind.WHITESPACE: "Resend the text exactly as it was: do not trim, wrap or indent it again.",
    Kind.LINE_ENDS: "Convert line ends once, where the text comes in, and keep to them.",
    Kind.UNICODE_FORM: "Normalise text once, where it comes in, and keep to that form.",
    Kind.INVISIBLE_CHARACTER: "Clean the text once, where it comes in, and resend it unchanged.",
    Kind.KEY_ORDER: "Keep the keys in the order first sent: store the JSON as text, or always sort it.",
    Kind.LIST_ORDER: "Sort the list before you write it into the prompt.",
    Kind.TOOL_ORDER: "Sort the tools by name before each request.",
    Kind.TOOL_ADDED: "Send every tool from the first request, or add it with defer_loading.",
    Kind.TOOL_REMOVED: "Keep the tool in the list, and refuse calls to it in your own code.",
    Kind.TOOLS_SWAPPED: "Send the same tools in every mode, and announce the mode in a message.",
    Kind.TOOL_EDITED: "Keep tool definitions fixed, and say what changes in a message.",
    Kind.WEB_TOOL: "Leave web search and web fetch on, or off, for the whole conversation.",
    Kind.MODEL: "Stay on one model, and hand work for another to a subagent.",
    Kind.SPEED: "Choose the speed at the start of a conversation, and keep it.",
    Kind.CITATIONS: "Leave citations on, or off, for the whole conversation.",
    Kind.TOOL_CHOICE: "Keep tool_choice as it is, and steer the model with a message.",
    Kind.THINKING: "Choose the thinking settings at the start of a conversation, and keep them.",
    Kind.OUTPUT_CONFIG: "Keep the effort, output format and task budget the same for the whole conversation.",
    Kind.IMAGES: "Send the first image early and keep one in the history, or hand images to a subagent.",
    Kind.SYSTEM_EDITED: "Leave the system prompt as it is, and send the update as a message.",
    Kind.BILLING_BLOCK: "Keep it as system[0] on Anthropic's own API; anywhere else, strip it out.",
    Kind.BLOCK_ORDER: "Build the blocks in a fixed order, and add new ones at the end.",
    Kind.BLOCK_BOUNDARIES: "Resend the blocks as they were first sent, without joining or splitting them.",
    Kind.HISTORY_EDITED: "Resend earlier messages unchanged, and add the update as a new one.",
    Kind.HISTORY_PRUNED: "Keep the history whole, or prune it seldom and in large steps.",
    Kind.HISTORY_SHORTENED: "Put a breakpoint where you may go back to, or swap the two if reversed.",
    Kind.THINKING_DROPPED: "Use a model that keeps its thinking, such as Sonnet 4.6 or later.",
    Kind.THINKING_REMOVED: "Resend thinking blocks with the rest of each reply.",
    Kind.SENT_ONCE: "Keep it in the history, or put it in its own block after the breakpoint.",
    Kind.LOOKBACK_EXCEEDED: "Add a breakpoint within 20 blocks of where the earlier request had its last.",
    Kind.NO_BREAKPOINT: "Put a breakpoint on the last block of every request.",
    Kind.BELOW_MINIMUM: "Put more stable text before the breakpoint, or use a model with a lower minimum.",
    Kind.TTL_EXPIRED: 'Use "ttl": "1h", or renew the entry with a max_tokens: 0 request before it expires.',
    Kind.INVALID_REQUEST: "Send a request that the API accepts.",
    Kind.CONTEXT_EDITED: "Clear seldom and in large steps: raise the trigger, and set clear_at_least.",
    Kind.RACE: "Send one request first, and the others once its response has begun.",
    Kind.WORKSPACE: "Send the whole conversation with keys of one workspace.",
    Kind.UNEXPLAINED: "Record the traffic as it reaches Anthropic, and turn on the API's cache diagnostics.",
    Kind.UNMARKED_PREFIX: "Put what stays the same first, in its own block, with the breakpoint on it.",
    Kind.SIDE_REQUEST: "Resend the parent unchanged, and add the instruction as a last message.",
    Kind.COMPACTION: "That is expected; a breakpoint on the system prompt keeps it and the tools cached.",
    Kind.NEW_QUESTION: NOTHING_TO_FIX,
    Kind.NEW_THREAD: NOTHING_TO_FIX,
    Kind.TURN_SCOPED: NOTHING_TO_FIX,
}
