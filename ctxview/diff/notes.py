"""What should be said beside a verdict: where the rules are uncertain, and why a figure is what it is."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from ctxview.cache.lookback import has_expired
from ctxview.cache.parameters import SWITCHES
from ctxview.diff.case import Case
from ctxview.diff.diagnosis import Diagnosis
from ctxview.diff.harmless import KNOWN_PARAMETERS
from ctxview.diff.kinds import Kind
from ctxview.diff.loss import Loss, Side, may_lose_more
from ctxview.model.request import Gap
from ctxview.tokens.sizes import near_minimum

_DOUBTS = {
    Kind.SPEED: "Anthropic's documents disagree on whether speed breaks the cache; this assumes so.",
    Kind.BLOCK_BOUNDARIES: "It is not documented that splitting a text breaks the cache; this assumes so.",
}


class Note(NamedTuple):
    text: str
    uncertain: bool = False


def notes_on(
    case: Case, left: Side, right: Side, diagnosis: Diagnosis | None, loss: Loss | None
) -> list[Note]:
    notes = (
        [Note(f"It continues no request, so it is set against {left.name}.")]
        if case.tie.starts_thread
        else []
    )
    if loss is None:
        return [*notes, _on_gaps(case, left, right)]
    if diagnosis and diagnosis.kind is Kind.NEW_THREAD:
        return notes
    if loss.contradicted:
        notes.append(
            Note(f"The API reported {loss.kept:,} tokens read; the rules predict about {loss.predicted:,}.")
        )
    if not loss.reported or loss.contradicted:  # Otherwise the usage has settled them.
        doubts = [*_in_the_rules(case, diagnosis, loss), *_in_other_fields(case, left, right)]
        notes += [Note(text, uncertain=True) for text in doubts]
    return [*notes, *_on_entries(case, left, right, loss), *_on_timing(left, right, loss)]


def _on_gaps(case: Case, left: Side, right: Side) -> Note:
    if case.comparison.relation != "unknown":
        return Note(f"{Gap.SETUP.value} Only the model and the messages are compared.", uncertain=True)
    side, gap = next((side, gap) for side in (right, left) if (gap := side.prompt.request.gap))
    return Note(f"Cannot compare {side.name}. {gap.value}", uncertain=True)


def _in_the_rules(case: Case, diagnosis: Diagnosis | None, loss: Loss) -> Iterator[str]:
    divergence = case.comparison.divergence
    if divergence is None or diagnosis is None or diagnosis.expected:
        return
    if diagnosis.kind in _DOUBTS:
        yield _DOUBTS[diagnosis.kind]
    if diagnosis.kind is Kind.KEY_ORDER and divergence.cause == "tools_changed":
        yield "The server may sort a schema's keys, so this is only a possible miss. Usage would settle it."
    if loss.entry and (what := may_lose_more(case)):
        yield f"The entry at {loss.entry.path} is counted as kept, but a change of {what} may lose it too."


def _in_other_fields(case: Case, left: Side, right: Side) -> Iterator[str]:
    old, new = case.before.request.params, case.after.request.params
    names = [name for name in old | new if name not in KNOWN_PARAMETERS and old.get(name) != new.get(name)]
    was, now = ({beta.strip() for beta in side.call.betas.split(",")} for side in (left, right))
    if left.call.betas and right.call.betas and was != now:
        names.append("the anthropic-beta header")
    if names and not case.tie.starts_thread:
        yield f"No loss is counted for the change of {', '.join(names)}, but its effect is not documented."


def _on_entries(case: Case, left: Side, right: Side, loss: Loss) -> Iterator[Note]:
    marks, entries, minimum = left.prompt.breakpoints, left.entries, left.prompt.model.minimum
    shared = case.comparison.shared_slots
    if not marks:
        yield Note(f"Nothing was cached to keep or lose: {left.name} sets no breakpoint.")
    elif not loss.reported and near_minimum(left.sizes.prefix(marks[-1].covers), minimum):
        yield Note(f"The prefix is close to the minimum of {minimum:,} tokens, and may not be cached.", True)
    elif not entries and minimum and left.sizes.prefix(marks[-1].covers) < minimum:
        yield Note(f"Nothing was cached: {left.name} is under this model's minimum of {minimum:,} tokens.")
    elif not entries:
        yield Note(f"The API reported that {left.name} cached nothing.")
    elif loss.unread:
        yield Note(f"{loss.unread.summary}.")
    elif not right.prompt.breakpoints:
        yield Note(f"Nothing is read: {right.name} sets no breakpoint.")
    if loss.entry and loss.entry.covers > shared:
        yield Note("What is kept was written by an older request, which had the same setup as this one.")
    if case.comparison.past_breakpoints and entries:
        yield Note(f"The difference lies after the last breakpoint of {left.name}.")
    divergence = case.comparison.divergence
    for changed in case.comparison.parameters:
        if divergence and shared < divergence.position and changed.name in SWITCHES:
            yield Note(
                f"Switching {changed.name} on or off loses everything from the start of the {changed.tier}."
            )


def _on_timing(left: Side, right: Side, loss: Loss) -> Iterator[Note]:
    if left.call.time is None or right.call.time is None:
        return
    idle = right.call.time - left.call.time
    if idle < timedelta(0):
        yield Note(f"By their times {right.name} was sent first; they are compared in the order given.")
    elif loss.entry and has_expired(loss.entry, left.call, right.call) and not (loss.reported and loss.kept):
        gap = timedelta(seconds=round(idle.total_seconds()))
        yield Note(f"They are {gap} apart, so the {loss.entry.ttl} entry has probably expired anyway.", True)
