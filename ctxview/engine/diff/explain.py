"""Compares two requests of a recording: the diagnosis, the tokens kept and lost, and the fix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from ctxview.claude.api.lookback import LOOKBACK
from ctxview.claude.api.model_table import fallback_notice
from ctxview.claude.claude_code.fixes import client_fix
from ctxview.domain.calls import Recording
from ctxview.domain.kinds import NOTHING_TO_FIX, Cause, Kind, NamedChange
from ctxview.domain.miss import Miss
from ctxview.domain.usage import ModelPass, Usage
from ctxview.engine.analysis import Analysis, CallView
from ctxview.engine.cache.simulator import PrefixEnd
from ctxview.engine.context.breakdown import Item
from ctxview.engine.context.inspection import MeasuredRequest, measure
from ctxview.engine.diff.diagnosis import Diagnosis, diagnose
from ctxview.engine.diff.harmless import HarmlessDifference, harmless_differences
from ctxview.engine.diff.notes import KeptPrefix, Note, notes_on
from ctxview.engine.diff.request_pair import Relationship, RequestPair
from ctxview.engine.replay.replay import Replay
from ctxview.engine.replay.results import CallResult, Predecessor
from ctxview.engine.threads.threads import Threads, find_threads
from ctxview.util.errors import CtxviewError

_NEVER_CACHED = (Kind.NO_BREAKPOINT, Kind.BELOW_MINIMUM, Kind.MARKERS_DROPPED, Kind.UNEXPLAINED)
# With these, the request misses wherever it diverges, so the diff names them first, as the report does.
_WORSE_THAN_DIVERGENCE = (Kind.LOOKBACK_EXCEEDED, Kind.NO_BREAKPOINT, Kind.MARKERS_DROPPED, Kind.PROVIDER)


@dataclass(frozen=True)
class Diff:
    requests: RequestPair
    left: MeasuredRequest
    right: MeasuredRequest
    diagnosis: Diagnosis | None
    kept: KeptPrefix | None  # None unless both requests are recorded in full.
    miss: Miss | None
    notes: list[Note]

    @property
    def read(self) -> int | None:
        report = self.right.call.cache_report
        return self.kept.tokens if self.kept else report.read if report else None

    @property
    def lost(self) -> int | None:
        if self.miss:
            return self.miss.tokens
        return None if self.kept is None else 0

    @property
    def cost_usd(self) -> float | None:
        if self.miss:
            return self.miss.cost_usd
        return None if self.kept is None else 0.0

    @property
    def other_miss(self) -> Miss | None:
        """Returns the miss if something other than the divergence caused it."""
        return self.miss if self.miss and not self.miss.at_divergence else None

    @property
    def finding(self) -> NamedChange | None:
        named = self._leading_miss or self.diagnosis
        return NamedChange(named.kind, named.summary) if named else None

    @property
    def cause(self) -> Cause | None:
        finding, divergence = self.finding, self.requests.comparison.divergence
        if self._leading_miss:
            return self._leading_miss.cause
        if finding and finding.kind is Kind.COMPACTION:
            return Cause.COMPACTION
        return divergence.cause if divergence else None

    @property
    def fix(self) -> str | None:
        if self._leading_miss:
            return self._leading_miss.fix
        if self.blocker_fix and (self.diagnosis is None or self.diagnosis.expected):
            return self.blocker_fix
        if self.diagnosis is None:
            return None
        is_uncertain = any(note.uncertain for note in self.notes)
        is_harmless = self.requests.comparison.past_breakpoints and not is_uncertain and not self.miss
        if is_harmless:
            return NOTHING_TO_FIX
        return client_fix(self.right.call, self.diagnosis.kind, self.cause) or self.diagnosis.fix

    @property
    def lesson(self) -> str | None:
        """Returns the id of the lesson that explains the problem, if there is a problem."""
        cause = self.other_miss or self.diagnosis
        kinds = (cause and cause.kind, self.blocker and self.blocker.not_cached)
        return next((kind.lesson for kind in kinds if kind and kind.lesson), None)

    @property
    def blocker(self) -> Note | None:
        """Returns the note that says why two chosen requests could not share a prefix, even if identical."""
        is_unexplained = self.requests.relationship is Relationship.CHOSEN and not (self.miss or self.read)
        return next((note for note in self.notes if note.not_cached and is_unexplained), None)

    @property
    def blocker_fix(self) -> str | None:
        """Returns the blocker's fix. A breakpoint on the last block helps only if that block is resent."""
        kind = self.blocker and self.blocker.not_cached
        diverges = kind is Kind.NO_BREAKPOINT and self.diagnosis
        if not kind:
            return None
        return client_fix(self.right.call, kind) or (Kind.UNMARKED_PREFIX if diverges else kind).fix

    @property
    def _leading_miss(self) -> Miss | None:
        """Returns the miss to show instead of the divergence, unless the divergence also breaks the cache."""
        is_uncached = self.requests.comparison.past_breakpoints
        breaks = self.diagnosis and not self.diagnosis.expected and not is_uncached
        is_worse = self.miss and self.miss.kind in _WORSE_THAN_DIVERGENCE
        return None if breaks and not is_worse else self.other_miss

    @property
    def item(self) -> Item | None:
        """Returns the item that contains the divergence, or None if the divergence is in a parameter."""
        divergence = self.requests.comparison.divergence
        if divergence is None or divergence.parameter:
            return None
        side, edit = self.right if divergence.new else self.left, divergence.edit
        return side.breakdown.item_at(divergence.position, edit.steps, min(edit.index, len(edit.after) - 1))

    @cached_property
    def harmless(self) -> list[HarmlessDifference]:
        return harmless_differences(self.requests, self.left.call, self.right.call)


def diff_request(view: CallView, earlier: CallView | None = None) -> Diff | None:
    """Compares a request with `earlier`, by default as the replay did. The first request has no diff."""
    analysis, sides = view.analysis, view.analysis.recording.sides
    if earlier is None and sides:
        earlier = analysis[1 - view.index]
    is_default = earlier is None or (earlier == view.parent and not sides)
    predecessor = view.result.predecessor if is_default else None
    if predecessor and earlier in (None, analysis[predecessor.earlier]):
        earlier, relationship = analysis[predecessor.earlier], predecessor.relationship
        before, after = earlier.result, view.result
    elif earlier is None:
        return None
    else:
        relationship = Relationship.CHOSEN
        before, after = replay_pair(analysis.replay, analysis.threads, earlier.index, view.index)
    counter = view.analysis.config.counter  # The lost tokens must agree with the report.
    left, right = measure(earlier, counter), measure(view, counter)
    requests = RequestPair.of(left.prompt, right.prompt, relationship)
    follows = not relationship.starts_thread and (is_default or earlier == view.parent)
    kept = kept_between(before, after, requests, right.call.cache_report if follows else None)
    diagnosis, miss = diagnose(requests), after.detected_miss
    notes = notes_on(requests, left, right, diagnosis, kept, miss)
    if miss and miss.cost_usd and right.prompt.model.id in analysis.config.models.fallback_ids:
        notes.append(Note(fallback_notice([right.prompt.model.id])))
    return Diff(requests, left, right, diagnosis, kept, miss, notes)


def required_diff(analysis: Analysis, request: int | None, against: int | None) -> Diff:
    """Compares two requests by their numbers, and raises `CtxviewError` if they cannot be compared."""
    earlier = None if against is None else analysis.request(against)
    view, name = analysis.request(request), analysis.recording.name
    analysis = analysis.with_api_counts([each.index for each in (view, earlier or view.earlier) if each])
    diff = diff_request(analysis[view.index], earlier and analysis[earlier.index])
    if diff is None and len(analysis.calls) == 1:
        raise CtxviewError(f"{name}: there is only one request; give a second file to compare it with")
    if diff is None:
        raise CtxviewError(f"{name}: request 1 has no earlier request to compare with; use --against")
    if diff.requests.comparison.relation == "unknown":
        raise CtxviewError(f"{name}: {diff.notes[-1].text}")
    return diff


def replay_pair(
    original: Replay, threads: Threads, earlier: int, later: int
) -> tuple[CallResult, CallResult]:
    """Replays two calls with no time passing and no refusals, so only their difference can cause a miss."""
    indexes = [earlier, later]
    while len(indexes) < LOOKBACK + 2 and (parent := threads.parents[indexes[0]]) is not None:
        indexes.insert(0, parent)  # The ancestors are replayed for the cache entries that they left.
    calls = [replace(original.calls[index], time=None, first_byte=None) for index in indexes]
    is_child = threads.parents[later] == earlier
    if not is_child and (usage := calls[-1].usage):
        # The reported read came after a different request, so only the size is kept.
        size = Usage(input_tokens=usage.first_pass.prompt_tokens) if usage.first_pass else None
        calls[-1] = replace(calls[-1], usage=size, miss_reason="", activity=None)
    continues = is_child and later in threads.continuing
    predecessors = {len(indexes) - 1: Predecessor(len(indexes) - 2, Relationship.CHOSEN, continues)}
    replay = original.separate(calls, indexes, predecessors.get)
    before, after = replay.result(len(indexes) - 2), replay.result(len(indexes) - 1)
    miss = after.detected_miss
    if miss and miss.kind in _NEVER_CACHED and before.simulated and not before.simulated.stored:
        after = replace(after, detected_miss=None)
    return before, after


def kept_between(
    before: CallResult, after: CallResult, requests: RequestPair, report: ModelPass | None
) -> KeptPrefix | None:
    if not all(result.simulated or result.refused for result in (before, after)):
        return None
    entries = [each.breakpoint for each in before.simulated.stored] if before.simulated else []
    if after.simulated is None:
        return KeptPrefix(0, PrefixEnd(0, None), None, entries)
    end = after.simulated.predicted_to
    if end.slots <= requests.comparison.shared_slots:  # Use the path of the breakpoint that wrote it.
        locations = (entry.location for entry in entries if entry.covers == end.slots)
        end = replace(end, location=next(locations, end.location))
    return KeptPrefix(after.simulated.predicted.read, end, report.read if report else None, entries)


def pair_of(
    recordings: Sequence[Recording], names: tuple[str, str], numbers: Sequence[int | None]
) -> Recording:
    """Returns a recording with one request from each of two recordings, in the given order, not by time."""
    calls, sides = [], []
    for recording, name, number in zip(recordings, names, numbers, strict=True):
        several = len(recording.calls) > 1
        index = (
            recording.index_of(number)
            if several and number is not None
            else find_threads(recording.calls).last_of_main()
        )
        calls.append(recording.calls[index])
        sides.append(f"{name}, request {index + 1}" if several else name)
    skipped = list(dict.fromkeys(each for recording in recordings for each in recording.skipped))
    size = max(recording.distinct_bytes for recording in recordings)
    return Recording(" and ".join(names), calls, skipped, size, (sides[0], sides[1]))
