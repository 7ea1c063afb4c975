"""Finds a miss when the file has usage but not the whole request.

A request should read everything that its parent read and wrote. If it reads less, this module looks for the
cause in what the file does contain. That is weaker evidence than two complete requests.
"""

from collections.abc import Callable

from ctxview.claude.api.model_table import table_id
from ctxview.claude.api.pricing import BilledTokens
from ctxview.claude.api.ttl import DEFAULT_TTL, outlasts
from ctxview.domain.calls import Call
from ctxview.domain.kinds import VOLATILE, Kind
from ctxview.domain.miss import Miss
from ctxview.domain.prompt import Prompt, bytes_in
from ctxview.domain.request import MissingPart
from ctxview.engine.diff.request_pair import RequestPair
from ctxview.engine.replay.common_misses import at_divergence, context_edited, expired, unexplained
from ctxview.engine.replay.results import CallResult, Predecessor
from ctxview.engine.threads.summaries import opens_with_summary
from ctxview.engine.tokens.sizes import is_below_expected
from ctxview.util.size_estimate import tokens_in_bytes


def miss_from_usage(
    earlier: Call,
    before: CallResult,
    call: Call,
    now: BilledTokens | None,
    predecessor: Predecessor,
    prompt_of: Callable[[Call], Prompt],
) -> Miss | None:
    """`before` is the result of the earlier call, and `now` is what the API reported for this one."""
    if not (before.reported_as_sent and now):
        return None
    if call.request.missing is MissingPart.CUT and not predecessor.continues:
        miss = _in_cut_setup(earlier, before.reported_as_sent, call, now, predecessor, before.ttl, prompt_of)
    elif predecessor.relationship.starts_thread:
        return None
    else:
        miss = _find(earlier, before.reported_as_sent, call, now, predecessor, before.ttl, prompt_of)
    return miss and miss._replace(evidence="usage", basis="unexplained" if miss.suspects else "assumed")


def _find(
    earlier: Call,
    before: BilledTokens,
    call: Call,
    now: BilledTokens,
    predecessor: Predecessor,
    ttl: str | None,
    prompt_of: Callable[[Call], Prompt],
) -> Miss | None:
    cached = before.read + before.written
    if call.after_compaction or (not predecessor.continues and _restarts_from_summary(earlier, call)):
        rewritten = min(cached, now.read + now.written) - now.read
        return Miss.of(Kind.COMPACTION, "The history was compacted", max(rewritten, 0))
    if not predecessor.continues or 0 < cached <= now.read:
        return None
    idle = call.seconds_since(earlier) or 0
    if not cached:
        return None if outlasts(idle, "1h") else _uncached(before, now, prompt_of(call))
    expected = min(cached, now.total)
    if not is_below_expected(now.read, expected, exact=True):
        return None
    lost = expected - now.read
    is_other_model = table_id(earlier.request.model) != table_id(call.request.model)
    if ttl and outlasts(idle, ttl) and not is_other_model:
        return expired(idle, ttl, lost)
    from ctxview.engine.diff.diagnosis import diagnose  # A pause explains most misses, so this loads late.

    requests = RequestPair.of(prompt_of(earlier), prompt_of(call), predecessor.relationship)
    divergence, diagnosis = requests.comparison.divergence, diagnose(requests)
    if diagnosis and diagnosis.blames_breakpoint and call.has_unknown_breakpoints:
        return unexplained(earlier, call, lost)
    if divergence and diagnosis and (not diagnosis.expected or diagnosis.kind is Kind.COMPACTION):
        return at_divergence(divergence, diagnosis, lost)
    if is_other_model:
        location = call.request.location_of("model")
        return Miss.of(Kind.MODEL, "The model changed", lost)._replace(location=location)
    if call.applied_edits:
        return context_edited(call, lost)
    return None if diagnosis else unexplained(earlier, call, lost)


def _in_cut_setup(
    earlier: Call,
    before: BilledTokens,
    call: Call,
    now: BilledTokens,
    predecessor: Predecessor,
    ttl: str | None,
    prompt_of: Callable[[Call], Prompt],
) -> Miss | None:
    """Finds a changing value in the setup, for a request whose parent is unknown because the log cut it."""
    from ctxview.engine.diff.diagnosis import diagnose

    cached, idle = before.read + before.written, call.seconds_since(earlier) or 0
    if now.read or not (cached and now.written) or outlasts(idle, ttl or DEFAULT_TTL):
        return None
    prompt = prompt_of(call)
    requests = RequestPair.of(prompt_of(earlier), prompt, predecessor.relationship)
    divergence, diagnosis = requests.comparison.divergence, diagnose(requests)
    end = prompt.start_of("messages")
    if not (divergence and divergence.position < end and diagnosis and diagnosis.kind in VOLATILE):
        return None
    # More may be lost, but only the part of the setup that is in the log is known to be shared.
    shared = round(tokens_in_bytes(bytes_in(prompt.slots[:end])))
    return at_divergence(divergence, diagnosis, min(shared, cached, now.written))


def _restarts_from_summary(earlier: Call, call: Call) -> bool:
    was, now = earlier.request.history, call.request.history
    if was is None or now is None:
        return False
    return was.first is not now.first and opens_with_summary(call.request)


def _uncached(before: BilledTokens, now: BilledTokens, prompt: Prompt) -> Miss | None:
    lost = min(before.total, now.total)
    if now.read or now.written or lost < prompt.model.min_cached:
        return None
    summary = "The request neither read nor wrote the cache, so it probably has no breakpoint"
    return Miss.of(Kind.NO_BREAKPOINT, summary, lost)
