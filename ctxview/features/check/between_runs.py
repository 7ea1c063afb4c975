"""The rules of `probe`, which compare several runs of one program.

Every run does the same work, so whatever differs between two runs is unstable. That needs no label and no
known format. The turns of a conversation may differ, as no other conversation can read them from the cache.
"""

import dataclasses
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache

from msgspec.structs import replace

from ctxview.claude.api.layout import lay_out
from ctxview.domain.blocks import text_of
from ctxview.domain.calls import Call, Recording
from ctxview.domain.kinds import ORDERS, Cause, Kind
from ctxview.domain.location import steps_of
from ctxview.domain.miss import SMALL_LOSS, doubt_about
from ctxview.domain.request import Request, groups_of
from ctxview.domain.rules import Level, Rule
from ctxview.engine.analysis import Analysis, CallView
from ctxview.engine.cache.field_edits import Edit
from ctxview.engine.diff.classify import name_change
from ctxview.engine.diff.diagnosis import Diagnosis, diagnose, is_per_user_text
from ctxview.engine.diff.later_faults import Fault, faults_between
from ctxview.engine.diff.request_pair import Relationship, RequestPair
from ctxview.engine.diff.resent import LONG_TEXT, stable_from
from ctxview.features.check.breakpoints import ON_THE_SYSTEM_PROMPT
from ctxview.features.check.findings import CheckedRequest, Finding, complete_threads, sizes_of
from ctxview.settings import CheckSettings
from ctxview.util.format import excerpt
from ctxview.util.text_diff import shared_length

_MAX_COMPARED = 50  # Distinct requests of each run.
_EDITS = (Kind.SYSTEM_EDITED, Kind.TOOL_EDITED, Kind.HISTORY_EDITED, Kind.HISTORY_PRUNED, Kind.SENT_ONCE)
_QUOTED = (*_EDITS, Kind.TIMESTAMP, Kind.DATE, Kind.ID)
_MOVE_TO_THE_END = "Make this text the same in every run, or move it to the last message."
_MOVE_BEHIND = "Move the text that changes to its own block, after the one that has the breakpoint."
_SAME_TOOLS = "Send the same tools in every run. Put anything that changes in the last message."
_NO_BREAKPOINT_IN_SETUP = (
    "The system prompt has no breakpoint of its own. "
    "Each conversation that starts with a different question writes it to the cache again."
)
_ALWAYS_THE_SAME = "It was the same in every run, so this matters only if it changes in production."
_WORD_START, _WORD_END = re.compile(r"\S{0,30}\Z"), re.compile(r"\S?(?:\S{0,34}[^\s.,;])?")


class OtherRuns:
    def __init__(self, recordings: Sequence[Recording], in_new_processes: bool) -> None:
        """`recordings` has the runs after the first. Runs in one process share what is computed at import."""
        self.recordings, self._in_new_processes = recordings, in_new_processes

    def differences(self, analysis: Analysis, settings: CheckSettings) -> list[Finding]:
        found: dict[Hashable, Finding] = {}
        text = cache(_text)
        for checked in _distinct_requests(analysis, settings):
            for number, recording in enumerate(self.recordings, 2):
                other = _counterpart(checked.view, recording.calls, text)
                for each in (*_in_setup(checked, other.request), *_in_first_messages(checked, other.request)):
                    if each.group_key not in found:
                        calls = [replace(call, time=None, first_byte=None) for call in (checked.call, other)]
                        pair = analysis.with_calls(calls, ("run 1", f"run {number}"))
                        found[each.group_key] = dataclasses.replace(each, pair=pair)
            if not any(each.rule is Rule.BREAKPOINT_ON_CHANGING_BLOCK for each in found.values()):
                found |= {each.rule: each for each in _unshared_setup(checked)}
        return list(found.values())

    def corrected(self, findings: Iterable[Finding], differences: list[Finding]) -> Iterator[Finding]:
        """Yields the first run's findings that `differences` lacks, at the level that all runs support."""
        for each in findings:
            if each.rule is Rule.BELOW_MINIMUM and not each.tokens:
                continue  # Frameworks set such harmless breakpoints, and the note would be in every CI run.
            is_guess = each.is_from_content
            same_place = (
                other for other in differences if steps_of(other.location) == steps_of(each.location)
            )
            if any(is_guess or other.kind is each.kind for other in same_place):
                continue
            if (
                each.rule is Rule.VOLATILE_VALUE
                and each.level == "error"
                and is_guess
                and self._in_new_processes
            ):
                yield dataclasses.replace(each, level="warning", message=f"{each.message} {_ALWAYS_THE_SAME}")
            elif each.rule is Rule.NO_BREAKPOINT and _has_uncached_setup(each.first):
                yield dataclasses.replace(each, level="error")  # Every run sends that setup again.
            else:
                yield each


def _has_uncached_setup(view: CallView) -> bool:
    prompt = view.prompt
    return (
        not prompt.breakpoints
        and sizes_of(view).prefix(prompt.start_of("messages")) >= prompt.model.min_cached
    )


def _distinct_requests(analysis: Analysis, settings: CheckSettings) -> Iterable[CheckedRequest]:
    """Returns the first request of each conversation, and each later request that has a new setup."""
    chosen: dict[Hashable, CheckedRequest] = {}
    threads = complete_threads(analysis)
    for view in analysis:
        request = view.call.request
        setup = (request.model, request.tools.blocks, request.system.blocks)
        key = (setup, request.history) if setup in chosen and _starts_conversation(view) else setup
        if key not in chosen and len(chosen) < _MAX_COMPARED and not request.missing:
            chosen[key] = CheckedRequest(view, settings, threads[view.thread_id])
    return chosen.values()


def _starts_conversation(view: CallView) -> bool:
    return view.index not in view.analysis.threads.continuing


def _next_turn(checked: CheckedRequest) -> CallView | None:
    return checked.next if checked.next and not _starts_conversation(checked.next) else None


def _text(request: Request) -> str:
    return "\n".join(
        [request.model, *(text_of(block) for each in groups_of(request) for block in each.blocks)]
    )


def _counterpart(view: CallView, others: list[Call], text: Callable[[Request], str]) -> Call:
    """Returns the same call in another run. Calls that are sent in parallel may come in any order."""
    request, ours = view.call.request, text(view.call.request)
    nearest = [others[n] for n in sorted(range(len(others)), key=lambda n: abs(n - view.index))]
    same_turn = [each for each in nearest if each.request.message_count == request.message_count]

    def likeness(other: Call) -> float:
        theirs = text(other.request)
        return shared_length(ours, theirs) / max(len(ours), len(theirs), 1)

    return max((same_turn or nearest)[:_MAX_COMPARED], key=likeness)


def _in_setup(checked: CheckedRequest, other: Request) -> Iterator[Finding]:
    prompt, models = checked.prompt, checked.view.analysis.config.models
    ours, theirs = (
        lay_out(replace(each, history=None), models[each.model]) for each in (prompt.request, other)
    )
    requests = RequestPair.of(ours, theirs, Relationship.CHOSEN)
    for fault in faults_between(requests, diagnose(requests)):
        position = fault.divergence.position
        if position < prompt.cached_slots:
            is_minor = _is_fixed_for_one_conversation(checked, fault)
            yield _finding(checked, fault, "warning" if is_minor else "error")
        elif stable_from(fault.requests, position) >= LONG_TEXT:
            # No entry is lost yet, but a breakpoint after the rest of the setup would miss.
            if prompt.breakpoints:
                yield dataclasses.replace(_finding(checked, fault, "warning"), rule=Rule.STATIC_AFTER_DYNAMIC)
            else:
                yield _finding(checked, fault, "error")


def _is_fixed_for_one_conversation(checked: CheckedRequest, fault: Fault) -> bool:
    """Returns whether the change, such as a session id, follows nearly all that conversations can share."""
    requests, divergence, _ = fault
    if divergence.cause is not Cause.SYSTEM_CHANGED or not is_per_user_text(requests, divergence.position):
        return False
    later = _next_turn(checked)
    if later is None or not checked.prompt.cached_within(divergence.position):
        return False
    return later.call.request.system.blocks == checked.call.request.system.blocks


def _in_first_messages(checked: CheckedRequest, other: Request) -> Iterator[Finding]:
    """Reports a change in a conversation's first request, if a breakpoint after it is meant to be shared."""
    prompt = checked.prompt
    end = prompt.cached_slots
    if not _starts_conversation(checked.view) or end <= prompt.start_of("messages"):
        return
    theirs = lay_out(replace(prompt.request, history=other.history), prompt.model)
    before, after = (each.with_slots(each.slots[:end]) for each in (prompt, theirs))
    requests = RequestPair.of(before, after, Relationship.CHOSEN)
    divergence = requests.comparison.divergence
    if divergence is None or divergence.parameter:
        return
    position, (kind, summary) = divergence.position, name_change(requests, divergence)
    # A breakpoint on the last block of a conversation is read by its next turn.
    is_read_later = _next_turn(checked) and prompt.cached_within(len(prompt.slots) - 1) <= position
    level: Level = "warning" if is_read_later else "error"
    if stable_from(requests, position) >= LONG_TEXT:
        yield _finding(
            checked, Fault(requests, divergence, Diagnosis(kind, summary, own_fix=_MOVE_BEHIND)), level
        )
    elif checked.sizes.prefix(position) - checked.sizes.prefix(prompt.cached_within(position)) >= SMALL_LOSS:
        diagnosis = Diagnosis(kind, summary, Kind.UNMARKED_PREFIX, Rule.BREAKPOINT_ON_CHANGING_BLOCK)
        yield _finding(checked, Fault(requests, divergence, diagnosis), level)


def _unshared_setup(checked: CheckedRequest) -> Iterator[Finding]:
    """Reports tools and a system prompt that are cached only together with the first question.

    Comparing the runs cannot show this, because every run asks the same question.
    """
    prompt, sizes = checked.prompt, checked.sizes
    if checked.call.request.has_reply or not prompt.breakpoints or prompt.cached_slots < prompt.length:
        return
    shared = sizes.prefix(prompt.cached_within(prompt.length - 1))
    if sizes.prefix(prompt.start_of("messages")) - shared >= prompt.model.min_cached:
        yield checked.finding(
            Rule.BREAKPOINT_ON_CHANGING_BLOCK,
            _NO_BREAKPOINT_IN_SETUP,
            ON_THE_SYSTEM_PROMPT,
            prompt.breakpoints[-1].location,
            checked.at_risk(prompt.length - 1),
            level="warning",
        )


def _finding(checked: CheckedRequest, fault: Fault, level: Level) -> Finding:
    _, divergence, diagnosis = fault
    kind, edit, prompt = diagnosis.kind, divergence.edit, checked.prompt
    summary, rule, fix = diagnosis.summary, kind.rule, diagnosis.fix
    if kind in _EDITS or rule is None:
        summary, rule = "The text changed", Rule.VOLATILE_VALUE
        fix = fix if diagnosis.own_fix or diagnosis.fix_of else _MOVE_TO_THE_END
    elif rule is Rule.TOOLS_CHANGED:
        fix = _SAME_TOOLS
    example = f": {_changed_words(edit)}" if edit.in_string and kind in _QUOTED else ""
    why = " The stable text before it has no breakpoint." if diagnosis.lacks_breakpoint else ""
    cached = checked.sizes.prefix(prompt.cached_slots or len(prompt.slots))
    is_minor = kind is Kind.DATE or doubt_about(kind, divergence.cause) or cached < prompt.model.min_cached
    return checked.finding(
        diagnosis.rule or rule,
        f"Two runs of the program differ. {summary}{example}.{why}",
        fix,
        edit.location,
        checked.at_risk(divergence.position),
        level="warning" if is_minor else level,
        tab="diff",
        group_key=_place_of(fault),
        kind=kind,
        fault=fault,
    )


def _place_of(fault: Fault) -> Hashable:
    """Returns a key that is equal if two runs show the same fault. An order may first differ at any item."""
    _, divergence, diagnosis = fault
    if diagnosis.kind in ORDERS or (divergence.cause is Cause.TOOLS_CHANGED and not fault.requests.is_edit):
        return divergence.cause, diagnosis.kind.rule
    edit = divergence.edit
    return edit.field.steps, edit.after.count("\n", 0, edit.index)


def _changed_words(edit: Edit) -> str:
    start = _WORD_START.search(edit.after[max(edit.index - 40, 0) : edit.index])
    ends = (_WORD_END.match(text, edit.index) for text in (edit.before, edit.after))
    old, new = (excerpt((start[0] if start else "") + (end[0] if end else "")) for end in ends)
    return f'"{old}" became "{new}"'
