"""The notes under a diff. They say where the cache rules are uncertain, and explain the figures."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ctxview.claude.api.cache_key import SWITCHES, undocumented_changes
from ctxview.claude.api.ttl import DEFAULT_TTL, outlasts
from ctxview.domain.activity import Trigger
from ctxview.domain.kinds import Cause, Kind
from ctxview.domain.miss import Miss, doubt_about
from ctxview.domain.prompt import Breakpoint
from ctxview.domain.request import MissingPart
from ctxview.engine.cache.simulator import PrefixEnd
from ctxview.engine.context.inspection import MeasuredRequest
from ctxview.engine.diff.diagnosis import Diagnosis, may_lose_more
from ctxview.engine.diff.request_pair import Relationship, RequestPair
from ctxview.engine.tokens.sizes import NOISE, near_minimum
from ctxview.util.format import amount, duration, excerpt

_WEAKER_EVIDENCE = "This result is inferred from usage and is less certain, as the request is incomplete."
_TRIGGERS = {
    Trigger.MICROCOMPACT: "a microcompaction",
    Trigger.RESTART: "a restart",
    Trigger.TOOL_SEARCH: "a tool search",
    Trigger.SKILL: "a skill was loaded",
    Trigger.SLASH_COMMAND: "a slash command",
    Trigger.API_ERROR: "an API error",
    Trigger.TASK_NOTIFICATION: "a task notification",
}


class Note(NamedTuple):
    text: str
    uncertain: bool = False
    not_cached: Kind | None = None  # Set if the note says why the earlier request cached nothing.


def notes_on(
    requests: RequestPair,
    left: MeasuredRequest,
    right: MeasuredRequest,
    diagnosis: Diagnosis | None,
    kept: KeptPrefix | None,
    miss: Miss | None,
) -> list[Note]:
    notes = [*notes_on_miss(miss, with_read=False)] if miss else []
    if requests.relationship.starts_thread:
        notes.insert(0, Note(f"This request starts a new conversation, so it is compared with {left.name}."))
    if right.call.failure and not right.call.usage and requests.relationship is not Relationship.CHOSEN:
        failure = excerpt(right.call.failure, 40)
        notes.append(Note(f"This request failed with {failure}, so it did not use the cache."))
    if kept is None:
        return [*notes, *_on_incomplete(requests, left, right)]
    if diagnosis and diagnosis.kind is Kind.NEW_THREAD:
        return notes
    if kept.contradicted:
        text = f"The API reported {kept.tokens:,} tokens read, but ctxview predicts about {kept.predicted:,}."
        notes.append(Note(text))
    if kept.reported is None or kept.contradicted:  # Otherwise the usage removes the doubts.
        notes += [Note(text, uncertain=True) for text in _rule_doubts(requests, diagnosis, kept)]
        if (names := undocumented_changes(left.call, right.call)) and not requests.relationship.starts_thread:
            text = f"ctxview assumes that changing {', '.join(names)} is safe, but this is not documented."
            notes.append(Note(text, uncertain=True))
    on_entries = _on_entries(requests, left, right, kept) if miss is None or miss.at_divergence else ()
    return [*notes, *on_entries, *_on_timing(requests, left, right, kept)]


def notes_on_miss(miss: Miss, with_evidence: bool = True, with_read: bool = True) -> Iterator[Note]:
    if miss.evidence == "usage" and miss.is_waste and miss.cause is not Cause.TTL_EXPIRED:
        facts = [f"It came just after {_TRIGGERS[miss.trigger]}."] if miss.trigger else []
        if with_read and (tokens := miss.surviving_tokens):
            facts.append(f"The first {amount(tokens, exact=True)} tokens were still read from the cache.")
        elif with_read:
            facts.append("Nothing was read from the cache.")
        if facts:
            yield Note(" ".join(facts))
    if miss.remark:
        yield Note(miss.remark)
    if miss.suspects:
        causes = " Or ".join(f"{suspect}." for suspect in miss.suspects)
        yield Note(f"Possible cause: {causes}", uncertain=True)
    if with_evidence and miss.evidence == "usage":
        yield Note(_WEAKER_EVIDENCE, uncertain=True)


def _on_incomplete(requests: RequestPair, left: MeasuredRequest, right: MeasuredRequest) -> Iterator[Note]:
    for side in (right, left):
        if side.prompt.request.missing and requests.comparison.relation == "unknown":
            yield Note(f"Cannot compare {side.name}. {side.prompt.request.missing.value}", uncertain=True)
            return
    if MissingPart.CUT in (left.prompt.request.missing, right.prompt.request.missing):
        yield Note("The log cut or hid some text, so there may be an earlier difference.", uncertain=True)
    elif right.prompt.request.missing:
        yield Note(f"{MissingPart.SETUP.value} Only the model and the messages are compared.", uncertain=True)


def _rule_doubts(requests: RequestPair, diagnosis: Diagnosis | None, kept: KeptPrefix) -> Iterator[str]:
    divergence = requests.comparison.divergence
    if divergence is None or diagnosis is None or diagnosis.expected:
        return
    if doubt := doubt_about(diagnosis.kind, divergence.cause):
        yield doubt
    if kept.to.location and (what := may_lose_more(requests)):
        yield f"The entry at {kept.to.location} is counted as kept, but changing {what} may invalidate it."


def _on_entries(
    requests: RequestPair, left: MeasuredRequest, right: MeasuredRequest, kept: KeptPrefix
) -> Iterator[Note]:
    breakpoints, entries, minimum = left.prompt.breakpoints, kept.entries, left.prompt.model.minimum
    shared = requests.comparison.shared_slots
    if left.call.has_unknown_breakpoints or right.call.has_unknown_breakpoints:
        yield Note("The log may leave out breakpoints, so more may have been cached.", uncertain=True)
    elif not breakpoints:
        is_short = minimum is not None and left.sizes.total < minimum
        short = f" and is below this model's minimum of {minimum:,} tokens" if is_short else ""
        kind = Kind.BELOW_MINIMUM if is_short else Kind.NO_BREAKPOINT
        yield Note(f"Nothing was cached, because {left.name} has no breakpoint{short}.", not_cached=kind)
    elif kept.reported is None and near_minimum(left.sizes.prefix(breakpoints[-1].covers), minimum):
        yield Note(f"The prefix is close to the minimum of {minimum:,} tokens, and may not be cached.", True)
    elif not entries and minimum and left.sizes.prefix(breakpoints[-1].covers) < minimum:
        text = f"Nothing was cached, because {left.name} is below this model's minimum of {minimum:,} tokens."
        yield Note(text, not_cached=Kind.BELOW_MINIMUM)
    elif not entries:
        yield Note(f"Nothing was cached by {left.name}.")
    elif not right.prompt.breakpoints:
        yield Note(f"Nothing is read from the cache, because {right.name} has no breakpoint.")
    if kept.to.slots > shared:
        yield Note(
            "The tokens that are read were cached by an older request that had the same setup as this one."
        )
    if requests.comparison.past_breakpoints and entries:
        yield Note(f"The difference comes after the last breakpoint of {left.name}.")
    divergence = requests.comparison.divergence
    for changed in requests.comparison.parameters:
        if divergence and shared < divergence.position and changed.name in SWITCHES:
            start = f"the start of the {changed.tier} tier"
            yield Note(f"Turning {changed.name} on or off breaks the cache from {start}.")


def _on_timing(
    requests: RequestPair, left: MeasuredRequest, right: MeasuredRequest, kept: KeptPrefix
) -> Iterator[Note]:
    """Yields notes on the times of two chosen requests, which are compared as if no time had passed."""
    idle = right.call.seconds_since(left.call)
    if idle is None or requests.relationship is not Relationship.CHOSEN:
        return
    ttl = next((entry.ttl for entry in kept.entries if entry.covers >= kept.to.slots), DEFAULT_TTL)
    if idle < 0:
        yield Note(f"The requests are compared in the order given, although {right.name} was sent first.")
    elif kept.predicted and outlasts(idle, ttl) and not kept.reported:
        text = f"The requests are {duration(idle)} apart, so the {ttl} entry has probably expired anyway."
        yield Note(text, uncertain=True)


class KeptPrefix(NamedTuple):
    predicted: int
    to: PrefixEnd
    reported: int | None
    entries: list[Breakpoint]  # The breakpoints at which the earlier request cached something.

    @property
    def tokens(self) -> int:
        return self.predicted if self.reported is None else self.reported

    @property
    def contradicted(self) -> bool:
        return abs(self.tokens - self.predicted) > NOISE * max(self.tokens, self.predicted)
