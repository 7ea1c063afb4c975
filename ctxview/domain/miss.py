"""A miss: the tokens that a request could have read from the cache but did not, with cause and cost."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Literal, NamedTuple

from ctxview.domain.activity import Trigger
from ctxview.domain.kinds import Cause, Kind
from ctxview.domain.location import Location, steps_of
from ctxview.domain.rules import Rule

Basis = Literal["documented", "assumed", "unexplained"]
Evidence = Literal["request", "usage", "both"]
SMALL_LOSS = 500  # Tokens in one call. No model caches a shorter prefix.


class Miss(NamedTuple):
    cause: Cause
    kind: Kind
    summary: str
    fix: str
    tokens: int
    location: Location | None = None
    basis: Basis = "documented"
    evidence: Evidence = "request"
    remark: str = ""
    suspects: tuple[str, ...] = ()
    cost_usd: float | None = None  # The extra cost compared with a cache hit. None if the price is unknown.
    at_divergence: bool = False
    rule: Rule | None = None  # If set, this rule replaces the rule of the kind.
    trigger: Trigger | None = None
    surviving_tokens: int = 0  # The tokens that the request still read from the cache.

    @classmethod
    def of(cls, kind: Kind, summary: str, tokens: int) -> Miss:
        return cls(kind.spec.cause or Cause.UNKNOWN, kind, summary, kind.fix, tokens)

    @property
    def label(self) -> str:
        """Returns the cause, or a more exact label for some kinds that the JSON lists as `unknown`."""
        return self.kind.spec.label or self.cause.value

    @property
    def group_key(self) -> Hashable:
        """Returns a key for grouping repeats.

        A path in the history moves every turn, and an order may first differ at any tool. Both are ignored.
        """
        has_moving_path = self.cause is Cause.MESSAGES_CHANGED or self.kind is Kind.TOOL_ORDER
        place = () if has_moving_path else steps_of(self.location)
        # In a transcript, the summary is all that separates two mechanisms of the same kind.
        is_inferred = self.evidence == "usage" and self.cause is not Cause.TTL_EXPIRED
        inferred_from = (self.trigger, self.summary if not self.location else "") if is_inferred else None
        return self.kind, self.cause, self.fix, place, inferred_from

    @property
    def is_waste(self) -> bool:
        return self.cause is not Cause.COMPACTION


def doubt_about(kind: Kind, cause: Cause) -> str | None:
    """Returns a note that says why this change may not break the cache, or None if it certainly does."""
    if kind is Kind.KEY_ORDER and cause is Cause.TOOLS_CHANGED:
        return "The API may sort a schema's keys, so this miss is not certain. Check the reported usage."
    return kind.spec.doubt or None
