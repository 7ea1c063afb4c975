"""Makes one call from all the spans that describe it, such as the SDK's own span and an instrumentation's.

Such spans are often not parent and child, and may be in different files. They are matched by their time, and
by their response id or their usage.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import reduce
from itertools import chain, product
from pathlib import Path

from msgspec.structs import replace

from ctxview.claude.api.model_table import table_id
from ctxview.domain.calls import Call
from ctxview.domain.request import MissingPart
from ctxview.ingest.traces.counts import usages_of
from ctxview.ingest.traces.labels import Labels
from ctxview.ingest.traces.span_calls import FileSpans, SpanCall, ancestors

_CLOCK_ERROR = 1  # Seconds. Two spans of one call may come from different processes.
_LONGEST_STREAM = 600  # Seconds. Logfire ends a stream's span early, and logs its usage when the stream ends.
_FULLEST_FIRST = (None, MissingPart.THREAD, MissingPart.CUT, MissingPart.MESSAGES, MissingPart.BODY)
_FROM_ANY_SPAN = ("reply_id", "served_by", "workspace", "betas")
_NO_TIME = datetime.min.replace(tzinfo=UTC)


def with_spans_joined(files: dict[Path, list[Call]], traces: Iterable[FileSpans]) -> dict[Path, list[Call]]:
    """Replaces the first span of each call with the whole call, and leaves out its other spans."""
    traces = list(traces)
    spans = [span for each in traces for span in each.calls]
    labels = {name: found for each in traces for name, found in each.labels.items()}
    joined: dict[Call, Call | None] = dict.fromkeys(span.call for span in spans)
    in_other_logs: dict[Hashable, list[Call]] = defaultdict(list)
    for call in chain.from_iterable(files.values()):
        if call.usage and call not in joined:
            in_other_logs[_input_counts(call)].append(call)
    completed = _with_usage(spans)
    original = {after.call: before.call for before, after in zip(spans, completed, strict=True)}
    groups = _groups(completed)
    labelled = [reduce(Labels.completed_by, _labels_above(group, labels)) for group in groups]
    shared_ids = Counter(each.shared_id for each in labelled)
    for group, label in zip(groups, labelled, strict=True):
        conversation = label.conversation or (label.shared_id if shared_ids[label.shared_id] > 1 else "")
        call = replace(_merged(group), conversation=conversation, user=label.user, tags=label.tags)
        others = in_other_logs[_input_counts(call)]
        if copy := next((each for each in others if _is_copy(each, group)), None):
            others.remove(copy)
        else:
            joined[original[group[0].call]] = call
    return {
        path: list(filter(None, (joined.get(call, call) for call in calls))) for path, calls in files.items()
    }


def _with_usage(spans: list[SpanCall]) -> list[SpanCall]:
    by_library: dict[Hashable, list[int]] = defaultdict(list)
    for index, span in enumerate(spans):
        if span.counts:
            by_library[span.convention, span.name].append(index)
    completed = list(spans)
    for indexes in by_library.values():
        usages = usages_of([counts for index in indexes if (counts := spans[index].counts)])
        for index, usage in zip(indexes, usages, strict=True):
            completed[index] = spans[index]._replace(call=replace(spans[index].call, usage=usage))
    return completed


def _is_copy(call: Call, group: list[SpanCall]) -> bool:
    """Returns whether another log's call, which has the same usage, is the one that these spans describe."""
    if call.reply_id and any(span.call.reply_id == call.reply_id for span in group):
        return True
    other = SpanCall(call, "", "", "", None, "", None)
    return bool(call.time) and any(_is_recent(span, other) and _is_recent(other, span) for span in group)


def _input_counts(call: Call) -> Hashable:
    """Returns the counts that all libraries agree on. Some count the output of a stream twice."""
    return call.usage and (call.usage.prompt_tokens, call.usage.read)


def _groups(spans: list[SpanCall]) -> list[list[SpanCall]]:
    """Returns the spans of each call. Only the recent spans that share a key are compared."""
    ids = {span.id for span in spans}
    recent: dict[Hashable, deque[SpanCall]] = defaultdict(deque)
    groups: dict[Call, list[SpanCall]] = {}
    for span in sorted(spans, key=_start):
        groups[span.call] = [span]
        for key in _keys(span, ids):
            while recent[key] and not _is_recent(recent[key][0], span):
                recent[key].popleft()
            for other in reversed(recent[key]):
                theirs, ours = groups[other.call], groups[span.call]
                if theirs is not ours and _can_join(theirs, ours) and _is_same_call(other, span):
                    theirs += ours
                    groups.update((each.call, theirs) for each in ours)
            if key != _request_key(span) or _has_no_outcome(span):
                recent[key].append(span)
    return [sorted(group, key=_start) for group in {id(each): each for each in groups.values()}.values()]


def _start(span: SpanCall) -> datetime:
    return span.call.time or _NO_TIME


def _keys(span: SpanCall, ids: set[str]) -> Iterator[Hashable]:
    call = span.call
    yield from filter(None, (span.id, call.reply_id, _input_counts(call), _request_key(span)))
    if span.parent in ids:
        yield span.parent
    if call.failure:
        yield "failed", call.request.model


def _request_key(span: SpanCall) -> Hashable:
    request = span.call.request
    return request.history, request.system, request.tools, request.model


def _has_no_outcome(span: SpanCall) -> bool:
    return not (span.call.usage or span.call.reply_id or span.call.failure)


def _is_recent(earlier: SpanCall, later: SpanCall) -> bool:
    """Returns whether the earlier span was still open, or had only just ended, when the later one began."""
    gap = (_start(later) - (earlier.end or _start(earlier))).total_seconds()
    return gap <= (_LONGEST_STREAM if _has_no_outcome(earlier) else _CLOCK_ERROR)


def _is_same_call(earlier: SpanCall, later: SpanCall) -> bool:
    one, other = earlier.call, later.call
    if not _is_recent(earlier, later):
        return False
    if earlier.id == later.id or (one.reply_id and one.reply_id == other.reply_id):
        return True
    if one.usage and _input_counts(one) == _input_counts(other):
        return True
    models = {table_id(call.request.model) for call in (one, other) if call.request.model}
    if _are_nested(earlier, later):
        outer, inner = (one, other) if later.parent == earlier.id else (other, one)
        # An attempt that failed inside a call that succeeded is a call of its own.
        return len(models) <= 1 and bool(outer.failure or not inner.failure)
    if one.failure:
        return bool(other.failure) and len(models) <= 1
    return (
        _has_no_outcome(earlier)
        and one.request.history is not None
        and _request_key(earlier) == _request_key(later)
    )


def _are_nested(one: SpanCall, other: SpanCall) -> bool:
    return one.parent == other.id or other.parent == one.id


def _can_join(group: list[SpanCall], more: list[SpanCall]) -> bool:
    """Returns False if the call would have two spans from one library, or two of Anthropic's reply ids."""
    for one, other in product(group, more):
        if one.name == other.name and one.id != other.id and not _are_nested(one, other):
            return False
    return len({span.call.reply_id for span in (*group, *more) if span.call.reply_id.startswith("msg")}) <= 1


def _merged(group: list[SpanCall]) -> Call:
    """Takes the fullest request, and the usage from the span that was closest to the API."""
    calls = [span.call for span in group]
    if len(calls) == 1:
        return calls[0]
    fullest = min(calls, key=lambda call: (_FULLEST_FIRST.index(call.request.missing), len(call.omissions)))
    closest = max(reversed(calls), key=_usage_rank)
    request = fullest.request
    if fullest.omissions:
        params = {name: value for call in calls for name, value in call.request.params.items()}
        request = replace(request, params=params | request.params)
    return replace(
        fullest,
        request=replace(request, model=request.model or closest.request.model),
        time=calls[0].time,
        first_byte=min(filter(None, (call.first_byte for call in calls)), default=None),
        usage=closest.usage,
        failure=closest.failure,
        **{
            name: next(filter(None, (getattr(call, name) for call in (closest, *calls))), "")
            for name in _FROM_ANY_SPAN
        },
    )


def _usage_rank(call: Call) -> tuple[bool, ...]:
    usage = call.usage
    return (usage is not None, usage.has_cache_counts, not usage.translated) if usage else ()


def _labels_above(group: list[SpanCall], labels: Mapping[str, tuple[Labels, str]]) -> Iterator[Labels]:
    """Yields the labels of the call's spans, and of the spans that those are part of."""
    return (labels[name][0] for span in group for name in ancestors(span.id, labels))
