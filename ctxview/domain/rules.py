"""The rules of `ctxview check`. Each has a section in docs/check.md."""

from enum import Enum
from typing import Literal

Level = Literal["note", "warning", "error"]
# The ids of the lessons, in order. They are public, and each names a file in features/learn/course/.
COURSE = (
    *("resend", "prefix", "breakpoints", "order", "sharing", "messages"),
    *("tools", "mcp", "models", "ttl", "compaction", "diagnose", "carry"),
)
SANDBOX = "sandbox"
LEVELS: tuple[Level, ...] = ("note", "warning", "error")


class Rule(Enum):
    """A rule's id is public. Its level is a maximum: a finding with weaker evidence gets a lower one."""

    # Each rule has a default level, the id of the lesson that explains it, and a title.
    VOLATILE_VALUE = "error", "order", "A time or an id comes before a breakpoint"
    STATIC_AFTER_DYNAMIC = "error", "order", "Text that stays the same comes after text that changes"
    BREAKPOINT_ON_CHANGING_BLOCK = "error", "order", "A breakpoint is on a block that changes with every call"
    NO_BREAKPOINT = "error", "resend", "A prefix that is sent again has no breakpoint"
    BELOW_MINIMUM = "warning", "breakpoints", "A prefix is too short for this model to cache"
    TOO_MANY_BREAKPOINTS = "error", "breakpoints", "A request has more than four breakpoints"
    TTL_ORDER = "error", "ttl", "A 1-hour breakpoint follows a 5-minute one"
    INVALID_REQUEST = "error", "breakpoints", "The API refuses the request"
    LOOKBACK_GAP = "error", "breakpoints", "No breakpoint looks back as far as the last cache entry"
    TOOL_ORDER = "error", "tools", "The same tools are sent in a different order"
    TOOLS_CHANGED = "error", "tools", "Tools are added, removed or edited within a session"
    SYSTEM_EDITED = "error", "messages", "The system prompt is edited within a session"
    MODEL_SWITCHED = "warning", "models", "A conversation switches to a different model"
    PARAMETER_TOGGLED = "warning", "tools", "tool_choice, thinking, images or a similar setting changes"
    HISTORY_EDITED = "warning", "messages", "Earlier messages are changed or left out"
    UNSTABLE_TEXT = "error", "prefix", "The same content is sent in a different format or order"
    FORK_UNSHARED = (
        "error",
        "compaction",
        "A compaction or other fork starts differently from its conversation",
    )
    COMPACTION_BUFFER = "warning", "compaction", "The window has no room left for a compaction"
    COMPACTION_UNMARKED_SYSTEM = "warning", "compaction", "Server-side compaction has no system breakpoint"
    TOOLS_TOO_LARGE = "warning", "mcp", "Tools that are not deferred use too much of the window"
    TOO_MANY_TOOLS = "warning", "mcp", "Too many tools are loaded at once"
    THIN_DEFERRED_TOOL = "warning", "mcp", "A deferred tool's description is too short for tool search"
    LOW_HIT_RATE = "error", "diagnose", "The hit rate is below the target"
    IDLE_PAST_TTL = "warning", "ttl", "A pause is longer than the TTL"
    PARALLEL_RACE = "warning", "ttl", "Requests that are sent in parallel each write the same prefix"
    UNEXPLAINED_MISS = "warning", "diagnose", "The cache missed for a reason that is not in the request"
    COLD_START = "warning", "sharing", "This deploy cannot read what the baseline has cached"
    GATEWAY = "warning", "diagnose", "The usage shows that a gateway interferes with caching"
    NOTHING_CHECKED = "error", "diagnose", "Every call failed, or most of the input could not be read"

    def __init__(self, level: Level, lesson: str, title: str) -> None:
        self.level, self.lesson, self.title = level, lesson, title

    @property
    def id(self) -> str:
        return self.name.lower().replace("_", "-")


REFUSALS = (Rule.TOO_MANY_BREAKPOINTS, Rule.TTL_ORDER, Rule.INVALID_REQUEST)  # The API answers with a 400.
