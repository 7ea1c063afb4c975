"""What should be said beside a verdict: where the rules are uncertain, and why a figure is what it is."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ctxview.cache.engine import outlasts
from ctxview.cache.parameters import SWITCHES
from ctxview.diff.case import Case, Tie
from ctxview.diff.diagnosis import Diagnosis
from ctxview.diff.harmless import undocumented_changes
from ctxview.diff.kinds import Kind
from ctxview.diff.loss import Loss, doubt_about, may_lose_more
from ctxview.diff.sides import Kept, Side
from ctxview.model.request import Gap
from ctxview.model.words import duration
from ctxview.tokens.sizes import near_minimum

_WEAKER_EVIDENCE = (
    "Weaker evidence: this is inferred from usage, as the file does not hold the whole request."
)


class Note(NamedTuple):
    text: str
    uncertain: bool = False
    not_cached: Kind | None = None  # Set where it says why the earlier request left nothing to read.


def notes_on(
    case: Case, left: Side, right: Side, diagnosis: Diagnosis | None, kept: Kept | None, loss: Loss | None
) -> list[Note]:
    notes = [*on_loss(loss)] if loss else []
    if case.tie.starts_thread:
        notes.insert(0, Note(f"It continues no request, so it is set against {left.name}."))
    if right.call.failure and case.tie is not Tie.CHOSEN:
        notes.append(Note(f"It failed with {right.call.failure[:40]}, so it read and wrote nothing."))
    if kept is None:
        return [*notes, *_on_gaps(case, left, right)]
    if diagnosis and diagnosis.kind is Kind.NEW_THREAD:
        return notes
    if kept.contradicted:
        notes.append(
            Note(f"The API reported {kept.tokens:,} tokens read; the rules predict about {kept.predicted:,}.")
        )
    if kept.reported is None or kept.contradicted:  # Otherwise the usage has settled them.
        notes += [Note(text, uncertain=True) for text in _in_the_rules(case, diagnosis, kept)]
        if (names := undocumented_changes(left.call, right.call)) and not case.tie.starts_thread:
            change = f"the change of {', '.join(names)}"
            notes.append(Note(f"No loss is predicted for {change}, but its effect is not documented.", True))
    on_entries = _on_entries(case, left, right, kept) if loss is None or loss.at_divergence else ()
    return [*notes, *on_entries, *_on_timing(case, left, right, kept)]


def on_loss(loss: Loss, with_evidence: bool = True) -> Iterator[Note]:
    if loss.remark:
        yield Note(loss.remark)
    if loss.suspects:
        yield Note(f"It could be that {'; or '.join(loss.suspects)}.", uncertain=True)
    if with_evidence and loss.evidence == "usage":
        yield Note(_WEAKER_EVIDENCE, uncertain=True)


def _on_gaps(case: Case, left: Side, right: Side) -> Iterator[Note]:
    for side in (right, left):
        if side.prompt.request.gap and case.comparison.relation == "unknown":
            yield Note(f"Cannot compare {side.name}. {side.prompt.request.gap.value}", uncertain=True)
            return
    if right.prompt.request.gap:
        yield Note(f"{Gap.SETUP.value} Only the model and the messages are compared.", uncertain=True)


def _in_the_rules(case: Case, diagnosis: Diagnosis | None, kept: Kept) -> Iterator[str]:
    divergence = case.comparison.divergence
    if divergence is None or diagnosis is None or diagnosis.expected:
        return
    if doubt := doubt_about(diagnosis.kind, divergence):
        yield doubt
    if kept.to.path and (what := may_lose_more(case)):
        yield f"The entry at {kept.to.path} is counted as kept, but a change of {what} may lose it too."


def _on_entries(case: Case, left: Side, right: Side, kept: Kept) -> Iterator[Note]:
    marks, entries, minimum = left.prompt.breakpoints, kept.entries, left.prompt.model.minimum
    shared = case.comparison.shared_slots
    if not marks:
        is_short = minimum is not None and left.sizes.total < minimum
        short = f", and is under this model's minimum of {minimum:,} tokens" if is_short else ""
        why = Kind.BELOW_MINIMUM if is_short else Kind.NO_BREAKPOINT
        yield Note(f"Nothing was cached: {left.name} sets no breakpoint{short}.", not_cached=why)
    elif kept.reported is None and near_minimum(left.sizes.prefix(marks[-1].covers), minimum):
        yield Note(f"The prefix is close to the minimum of {minimum:,} tokens, and may not be cached.", True)
    elif not entries and minimum and left.sizes.prefix(marks[-1].covers) < minimum:
        words = f"Nothing was cached: {left.name} is under this model's minimum of {minimum:,} tokens."
        yield Note(words, not_cached=Kind.BELOW_MINIMUM)
    elif not entries:
        yield Note(f"Nothing was cached by {left.name}.")
    elif not right.prompt.breakpoints:
        yield Note(f"Nothing is read: {right.name} sets no breakpoint.")
    if kept.to.slots > shared:
        yield Note("What is kept was written by an older request, which had the same setup as this one.")
    if case.comparison.past_breakpoints and entries:
        yield Note(f"The difference lies after the last breakpoint of {left.name}.")
    divergence = case.comparison.divergence
    for changed in case.comparison.parameters:
        if divergence and shared < divergence.position and changed.name in SWITCHES:
            yield Note(
                f"Switching {changed.name} on or off loses everything from the start of the {changed.tier}."
            )


def _on_timing(case: Case, left: Side, right: Side, kept: Kept) -> Iterator[Note]:
    """Two chosen requests are compared as if no time had passed."""
    idle = right.call.seconds_since(left.call)
    if idle is None or case.tie is not Tie.CHOSEN:
        return
    ttl = next((entry.ttl for entry in kept.entries if entry.covers >= kept.to.slots), "5m")
    if idle < 0:
        yield Note(f"By their times {right.name} was sent first; they are compared in the order given.")
    elif kept.predicted and outlasts(idle, ttl) and not kept.reported:
        yield Note(f"They are {duration(idle)} apart, so the {ttl} entry has probably expired anyway.", True)
