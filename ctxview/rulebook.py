"""The lint's rules, and what `check:` in ctxview.yaml can set. Each rule has a section in docs/rules.md."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from fnmatch import fnmatchcase
from typing import Annotated, Literal

import msgspec

from ctxview.diff.kinds import Kind
from ctxview.model.choices import FailOn
from ctxview.model.errors import CtxviewError, unknown

Level = Literal["note", "warning", "error"]
LEVELS: tuple[Level, ...] = ("note", "warning", "error")
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Count = Annotated[int, msgspec.Meta(ge=0)]


class Rule(Enum):
    """Its name, in lower case and with hyphens, is public. A finding that is less sure has a lower level."""

    VOLATILE_VALUE = "error", "A time or an id stands before a breakpoint"
    STATIC_AFTER_DYNAMIC = "error", "What stays the same comes after what changes"
    BREAKPOINT_ON_CHANGING_BLOCK = "error", "A breakpoint is on a block that changes with every call"
    NO_BREAKPOINT = "error", "A prefix that is sent again has no breakpoint"
    BELOW_MINIMUM = "warning", "A prefix is too short for this model to cache"
    TOO_MANY_BREAKPOINTS = "error", "A request has more than four breakpoints"
    TTL_ORDER = "error", "A 1-hour breakpoint follows a 5-minute one"
    INVALID_REQUEST = "error", "The API refuses the request"
    LOOKBACK_GAP = "error", "The last entry is beyond the lookback of every breakpoint"
    TOOL_ORDER = "error", "The same tools come in another order"
    TOOLS_CHANGED = "error", "Tools are added, removed or edited within a session"
    SYSTEM_EDITED = "error", "The system prompt is edited within a session"
    MODEL_SWITCHED = "warning", "A conversation moves to another model"
    PARAMETER_TOGGLED = "warning", "tool_choice, thinking, images or a like setting changes"
    HISTORY_EDITED = "warning", "Earlier messages are changed or left out"
    UNSTABLE_TEXT = "error", "The same content is sent in another spelling or order"
    FORK_UNSHARED = "error", "A compaction or other fork does not share its parent's prefix"
    COMPACTION_BUFFER = "warning", "The window has no room left for a compaction"
    COMPACTION_UNMARKED_SYSTEM = "warning", "Server-side compaction has no breakpoint on the system prompt"
    TOOLS_TOO_LARGE = "warning", "Tools that are not deferred take much of the window"
    TOO_MANY_TOOLS = "warning", "Too many tools are loaded at once"
    THIN_DEFERRED_TOOL = "warning", "A deferred tool is too thinly described to be found"
    LOW_HIT_RATE = "error", "The hit rate is under the threshold"
    IDLE_PAST_TTL = "warning", "A pause outlasts the TTL"
    PARALLEL_RACE = "warning", "Requests that are sent together each write the same prefix"
    UNEXPLAINED_MISS = "warning", "The cache missed for a reason that is not in the request"
    COLD_START = "warning", "This deploy cannot read what the baseline has cached"

    def __init__(self, level: Level, title: str) -> None:
        self.level, self.title = level, title

    @property
    def id(self) -> str:
        return self.name.lower().replace("_", "-")


_KINDS = {
    Rule.VOLATILE_VALUE: (Kind.TIMESTAMP, Kind.DATE, Kind.ID, Kind.COUNTER, Kind.BILLING_BLOCK),
    Rule.BREAKPOINT_ON_CHANGING_BLOCK: (Kind.UNMARKED_PREFIX, Kind.SENT_ONCE),
    Rule.NO_BREAKPOINT: (Kind.NO_BREAKPOINT,),
    Rule.BELOW_MINIMUM: (Kind.BELOW_MINIMUM,),
    Rule.INVALID_REQUEST: (Kind.INVALID_REQUEST,),
    Rule.LOOKBACK_GAP: (Kind.LOOKBACK_EXCEEDED,),
    Rule.TOOL_ORDER: (Kind.TOOL_ORDER,),
    Rule.TOOLS_CHANGED: (
        Kind.TOOL_ADDED,
        Kind.TOOL_REMOVED,
        Kind.TOOLS_SWAPPED,
        Kind.TOOL_EDITED,
        Kind.WEB_TOOL,
    ),
    Rule.SYSTEM_EDITED: (Kind.SYSTEM_EDITED,),
    Rule.MODEL_SWITCHED: (Kind.MODEL,),
    Rule.PARAMETER_TOGGLED: (
        *(Kind.SPEED, Kind.CITATIONS, Kind.TOOL_CHOICE),
        *(Kind.THINKING, Kind.OUTPUT_CONFIG, Kind.IMAGES),
    ),
    Rule.HISTORY_EDITED: (
        *(Kind.HISTORY_EDITED, Kind.HISTORY_PRUNED, Kind.HISTORY_SHORTENED),
        *(Kind.THINKING_DROPPED, Kind.THINKING_REMOVED, Kind.CONTEXT_EDITED),
    ),
    Rule.UNSTABLE_TEXT: (
        *(Kind.WHITESPACE, Kind.LINE_ENDS, Kind.UNICODE_FORM, Kind.INVISIBLE_CHARACTER),
        *(Kind.KEY_ORDER, Kind.LIST_ORDER, Kind.BLOCK_ORDER, Kind.BLOCK_BOUNDARIES),
    ),
    Rule.FORK_UNSHARED: (Kind.SIDE_REQUEST,),
    Rule.IDLE_PAST_TTL: (Kind.TTL_EXPIRED,),
    Rule.PARALLEL_RACE: (Kind.RACE,),
    Rule.UNEXPLAINED_MISS: (Kind.UNEXPLAINED, Kind.WORKSPACE),
}
RULE_FOR = {kind: rule for rule, kinds in _KINDS.items() for kind in kinds}


class Ignore(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A finding is left out if it matches every field that is given."""

    rule: str | None = None
    """Its name."""
    path: str | None = None
    """It covers what lies inside it too. `*` stands for anything."""
    file: str | None = None
    """A glob."""

    def __post_init__(self) -> None:
        if not (self.rule or self.path or self.file):
            raise ValueError("give a rule, a path or a file to ignore")
        if self.rule:
            _check_name(self.rule)

    def covers(self, rule: Rule, path: str | None, file: str) -> bool:
        """A path also covers what lies inside it. Its brackets are literal, and `*` stands for anything."""
        place, name = (self.path or "*").replace("[", "[[]"), (self.file or "*").replace("\\", "/")
        return (
            self.rule in (None, rule.id)
            and any(fnmatchcase(path or "", place + inner) for inner in ("", ".*", "[[]*"))
            and any(fnmatchcase(file.replace("\\", "/"), above + name) for above in ("", "*/"))
        )


class CheckSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    fail_on: FailOn = "error"
    """The least level that fails."""
    min_hit_rate: Share | None = None
    """For [low-hit-rate](rules.md#low-hit-rate), from 0 to 1."""
    max_tools: Count | None = None
    """For [too-many-tools](rules.md#too-many-tools)."""
    max_tool_share: Share = 0.1
    """Of the window, for [tools-too-large](rules.md#tools-too-large)."""
    min_description_tokens: Count = 5
    """For [thin-deferred-tool](rules.md#thin-deferred-tool)."""
    compaction_buffer: Count = 33_000
    """In tokens, for [compaction-buffer](rules.md#compaction-buffer)."""
    rules: dict[str, str | bool] | None = None
    """A level for each rule that is named: `error`, `warning`, `note` or `off`, which YAML reads as false."""
    ignore: list[Ignore] | None = None
    """Findings to leave out."""

    def __post_init__(self) -> None:
        for name, level in (self.rules or {}).items():
            _check_name(name)
            if level not in (*LEVELS, "off", False):
                raise ValueError(f"the level of {name} must be error, warning, note or off")

    def overridden(self, overrides: Mapping[str, object]) -> CheckSettings:
        given = {name: value for name, value in overrides.items() if value is not None}
        try:
            return msgspec.convert(msgspec.to_builtins(self) | given, CheckSettings)
        except msgspec.ValidationError as error:
            raise CtxviewError(str(error).replace("$.", "")) from error

    def level_of(self, rule: Rule) -> Level | None:
        """None if it is off."""
        chosen = (self.rules or {}).get(rule.id, rule.level)
        return next((level for level in LEVELS if level == chosen), None)


def _check_name(name: str) -> None:
    names = [rule.id for rule in Rule]
    if name not in names:
        raise ValueError(unknown("rule", name, names))  # The kind of error that msgspec reports.
