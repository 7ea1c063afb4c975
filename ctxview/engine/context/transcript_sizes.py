"""What the usage of earlier calls proves about a transcript's request: its sizes and its cached prefixes."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

from ctxview.claude.api.model_table import table_id
from ctxview.domain.calls import Call
from ctxview.engine.analysis import CallView
from ctxview.engine.tokens.counter import TokenCounter
from ctxview.engine.tokens.sizes import Sizes
from ctxview.engine.tokens.turn_sizes import Turn, fit_turns


class InferredPrefix(NamedTuple):
    """A prefix that was in the cache after the request. The place of its breakpoint is not recorded."""

    tokens: int
    written_by: Literal["other_sessions", "this_session"]
    ttl: str | None
    read: int  # The tokens since the previous prefix that this request read, and that it wrote.
    written: int


def _ancestors(view: CallView) -> Iterator[CallView]:
    """Yields the call, and then the calls that led to it, as far as they have usage for the request."""
    current: CallView | None = view
    while current:
        usage = current.call.usage
        if current is view or (usage and usage.context_tokens and not usage.exceeds_request):
            yield current
        current = current.parent


def _same_history(view: CallView) -> list[Call]:
    """Returns the calls whose history this call extends, in order, and then the call itself."""
    calls, history = [view.call], view.call.request.history
    for each in _ancestors(view):
        if calls[-1].after_compaction:
            break
        earlier = each.call.request.history
        while history and earlier and history.length > earlier.length:
            history = history.earlier
        if not (history and earlier) or (history.length, history.tag) != (earlier.length, earlier.tag):
            break
        if earlier.length < calls[-1].request.message_count:
            calls.append(each.call)
    return calls[::-1]


def starts_with_summary(view: CallView) -> bool:
    return any(each.call.after_compaction for each in _ancestors(view))


def sizes_from_usage(view: CallView, counter: TokenCounter) -> Sizes:
    calls = _same_history(view)
    *_, first = _ancestors(view)
    known_setup = None
    if first.call is not calls[0] and not first.call.after_compaction and first.call.reported_tokens:
        counted = sum(count.tokens for count in counter.prompt(first.prompt).slots)
        known_setup = max(first.call.reported_tokens - counted, 0) if first.call.request.missing else None
    turns = [Turn(each.request.message_count, each.reported_tokens or 0, each.exact_output) for each in calls]
    return fit_turns(view.prompt, counter.prompt(view.prompt), turns, known_setup, counter.name)


def inferred_prefixes(view: CallView) -> list[InferredPrefix]:
    """A conversation's first request can only read what others wrote. The conversation wrote the rest."""
    if (usage := view.call.cache_report) is None:
        return []
    model = table_id(view.call.request.model)
    calls = [each.call for each in _ancestors(view)]
    with_model = takewhile(lambda call: table_id(call.request.model) == model, calls)
    reports = [report for call in with_model if (report := call.cache_report)]
    first = calls[-1].cache_report if table_id(calls[-1].request.model) == model else None
    shared = min(first.read, usage.read) if first else 0
    prefixes = [InferredPrefix(shared, "other_sessions", None, shared, 0)] if shared else []
    if (cached := usage.read + usage.written) > shared:
        write = next((report for report in reports if report.written), None)
        for_1h = write.written_1h if write else None
        ttl = None if write is None or for_1h is None else "1h" if for_1h == write.written else "5m"
        prefixes.append(InferredPrefix(cached, "this_session", ttl, usage.read - shared, usage.written))
    return prefixes
