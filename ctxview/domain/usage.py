"""What the API reports about a call: its usage, and what the server did to the prompt."""

from typing import Any

import msgspec

from ctxview.domain.blocks import Tag, tag_of
from ctxview.util.json import Json

USAGE_FIELDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
NO_RESPONSE = "no_response"  # The `failure` of a call that got no response at all.
CUT_OFF = "cut_off"  # The `failure` of a call whose response began but did not end.
CANCELLED = "cancelled"  # The `failure` of a call that the caller gave up before its response ended.
_ANSWER_TYPES = ("message", "fallback_message")  # A pass is a fallback if another model took over the call.


def writes_by_ttl(for_5m: int, for_1h: int) -> Json:
    """Returns the `cache_creation` field of a usage."""
    return {"ephemeral_5m_input_tokens": for_5m, "ephemeral_1h_input_tokens": for_1h}


def count_in(counts: object, name: str) -> int:
    count = counts.get(name) if isinstance(counts, dict) else None
    if not count or type(count) is int:
        return count if count and count > 0 else 0
    try:
        return max(msgspec.convert(count, int, strict=False), 0)
    except msgspec.ValidationError:
        return 0


class ModelPass(msgspec.Struct, omit_defaults=True, gc=False):
    """One run of a model. A call has several if the server ran tools, compacted, or asked an advisor."""

    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None
    # These fields accept any type, so that one unexpected value does not make the whole call unreadable.
    cache_creation: Any = None
    type: Any = None
    model: Any = None

    @property
    def uncached(self) -> int:
        return count if (count := self.input_tokens) and count > 0 else 0

    @property
    def written(self) -> int:
        return count if (count := self.cache_creation_input_tokens) and count > 0 else 0

    @property
    def read(self) -> int:
        return count if (count := self.cache_read_input_tokens) and count > 0 else 0

    @property
    def cached(self) -> int:
        return self.read + self.written

    @property
    def reports_writes(self) -> bool:
        """Returns False if the writes are counted as normal input, as some gateways do."""
        return self.cache_creation_input_tokens is not None

    @property
    def prompt_tokens(self) -> int:
        return self.uncached + self.written + self.read

    @property
    def written_1h(self) -> int | None:
        """Returns None if the split by TTL is missing or all zeros, as clients fill a missing one with 0."""
        if tokens := count_in(self.cache_creation, "ephemeral_1h_input_tokens"):
            return min(tokens, self.written)
        return 0 if count_in(self.cache_creation, "ephemeral_5m_input_tokens") else None

    @property
    def has_cache_counts(self) -> bool:
        """Returns whether cache counts were reported. Missing counts do not mean zero."""
        return self.cache_creation_input_tokens is not None or self.cache_read_input_tokens is not None

    def counts(self) -> dict[str, int]:
        return {
            "input_tokens": self.input_tokens or 0,
            "cache_creation_input_tokens": self.cache_creation_input_tokens or 0,
            "cache_read_input_tokens": self.cache_read_input_tokens or 0,
            "output_tokens": self.output_tokens or 0,
        }


class Usage(ModelPass):
    """The usage of a call. The top-level counts sum the main model's passes, not compaction or advisors."""

    iterations: list[ModelPass] | None = None
    server_tool_use: Json | None = None
    service_tier: Any = None
    speed: Any = None
    inference_geo: Any = None
    translated: bool = False  # The usage was reported with another API's field names.
    # If `output_tokens` is a placeholder, this is an estimate of the tokens that it leaves out.
    estimated_output_tokens: int = 0

    @property
    def context_tokens(self) -> int:
        """Returns the tokens that were in the context window in the last pass."""
        answers = self.iterations and self._passes(*_ANSWER_TYPES)
        return (answers[-1] if answers else self).prompt_tokens

    @property
    def is_one_plain_pass(self) -> bool:
        """Returns whether the top-level counts are all that is billed, at the price of the call's model."""
        return not (self.iterations or self.server_tool_use or self.model or self.type)

    @property
    def billed_output(self) -> int:
        return count if (count := (self.output_tokens or 0) + self.estimated_output_tokens) > 0 else 0

    @property
    def exceeds_request(self) -> bool:
        """Returns whether the server ran its own tools, so that the counts cover more than the request."""
        if self.server_tool_use and any(self.server_tool_use.values()):
            return True
        return bool(self.iterations) and len(self._passes("message")) > 1

    @property
    def first_pass(self) -> ModelPass | None:
        """Returns the counts for the request as it was sent, or None if they cannot be separated out."""
        if self.iterations and (passes := self._passes("message", "compaction")):
            return passes[0]
        if (self.server_tool_use or self.iterations) and self.exceeds_request:
            return None
        return self if (self.input_tokens or 0) > 0 or self.prompt_tokens else None

    @property
    def compaction(self) -> ModelPass | None:
        return next(iter(self._passes("compaction")), None) if self.iterations else None

    @property
    def billed_passes(self) -> list[ModelPass]:
        """Returns the passes to bill. If a log kept no answering pass, the top-level counts replace it."""
        if not self.iterations:
            return [self]
        return self.iterations if self._passes(*_ANSWER_TYPES) else [*self.iterations, self]

    @property
    def web_searches(self) -> int:
        return count_in(self.server_tool_use, "web_search_requests")

    def summed_from_passes(self) -> "Usage":
        """Returns a copy whose top-level counts are the sums of the main model's passes."""
        passes = self._passes(*_ANSWER_TYPES)
        counts = {name: sum(each.counts()[name] for each in passes) for name in USAGE_FIELDS}
        for_1h = sum(each.written_1h or 0 for each in passes)
        for_5m = counts["cache_creation_input_tokens"] - for_1h
        split = writes_by_ttl(for_5m, for_1h)
        has_split = any(each.written_1h is not None for each in passes)
        return msgspec.structs.replace(self, **counts, cache_creation=split if has_split else None)

    def _passes(self, *types: str) -> list[ModelPass]:
        return [step for step in self.iterations or () if (step.type or "message") in types]


class Response(msgspec.Struct):
    """The fields of a response that are relevant to the cache."""

    id: str | None = None
    model: Any = None
    usage: Usage | None = None
    context_management: Any = None
    diagnostics: Any = None
    error: Any = None
    content: Any = None
    provider: Any = None

    def outcome(self) -> Json:
        """Returns the fields of `Call` that come from the response."""
        return {
            "usage": self.usage if self.usage and self.usage.input_tokens is not None else None,
            "reply_id": self.id or "",
            "served_by": self.model if isinstance(self.model, str) else "",
            "applied_edits": self.applied_edits,
            "miss_reason": self.miss_reason,
            "failure": self.failure,
            "provider": self.provider if isinstance(self.provider, str) else "",
            "reply_tag": self.reply_tag,
        }

    @property
    def reply_tag(self) -> Tag:
        match self.content:
            case [*_, dict(block)]:
                return tag_of(str(block.get("type")), block)
        return ""

    @property
    def failure(self) -> str:
        match self.error:
            case {"type": str(kind)}:
                return kind
        return ""

    @property
    def applied_edits(self) -> tuple[str, ...]:
        match self.context_management:
            case {"applied_edits": list(edits)}:
                return tuple(str(edit.get("type")) for edit in edits if isinstance(edit, dict))
        return ()

    @property
    def miss_reason(self) -> str:
        match self.diagnostics:
            case {"cache_miss_reason": {"type": str(reason)}}:
                return reason
        return ""
