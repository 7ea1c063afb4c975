"""What a request should have read from the cache and did not: why, how much, and at what price."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Literal, NamedTuple

from ctxview.cache.divergence import Divergence
from ctxview.diff.case import Case
from ctxview.diff.kinds import FIXES, Kind

Basis = Literal["documented", "assumed", "unexplained"]
Evidence = Literal["request", "usage", "both"]
COMPACTION = Kind.COMPACTION.id
_MODEL_DEPENDENT = ("thinking", "output_config", "output_format")
_LABELS = {Kind.RACE: "sent_in_parallel", Kind.WORKSPACE: "other_workspace"}
_DOUBTS = {
    Kind.SPEED: "Anthropic's documents disagree on whether speed breaks the cache; this assumes so.",
    Kind.BLOCK_BOUNDARIES: "It is not documented that splitting a text breaks the cache; this assumes so.",
}


class Loss(NamedTuple):
    cause: str
    kind: Kind
    summary: str
    fix: str
    tokens: int
    path: str | None = None
    offset: int | None = None
    basis: Basis = "documented"
    evidence: Evidence = "request"
    remark: str = ""
    suspects: tuple[str, ...] = ()
    cost_usd: float | None = None  # Over a hit. None where the price is not known.
    at_divergence: bool = False

    @classmethod
    def of(cls, kind: Kind, summary: str, tokens: int, cause: str = "") -> Loss:
        return cls(cause or kind.id, kind, summary, FIXES[kind], tokens)

    @property
    def label(self) -> str:
        """The cause, but for two that are known and have no name in the JSON's list of causes."""
        return _LABELS.get(self.kind, self.cause)

    @property
    def likeness(self) -> Hashable:
        """A fault in the history moves on with the conversation, so its place there does not count."""
        return self.kind, self.fix, "messages" if self.cause == "messages_changed" else self.path

    @property
    def is_waste(self) -> bool:
        return self.cause != COMPACTION


def may_lose_more(case: Case) -> str | None:
    """What changed, if it is something that may also lose the entries before it."""
    divergence = case.comparison.divergence
    slot = divergence and (divergence.new or divergence.old)
    if slot and slot.tier == "tools":
        return "tools"
    return next((each.name for each in case.comparison.parameters if each.name in _MODEL_DEPENDENT), None)


def doubt_about(kind: Kind, divergence: Divergence) -> str | None:
    """Why it is not certain that such a change breaks the cache."""
    if kind is Kind.KEY_ORDER and divergence.cause == "tools_changed":
        return "The server may sort a schema's keys, so this is only a possible miss. Usage would settle it."
    return _DOUBTS.get(kind)
