"""Makes calls agree with their usage, where a gateway or a log has clearly changed one of the two."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from heapq import nlargest, nsmallest
from operator import attrgetter

from msgspec.structs import replace

from ctxview.claude.api.layout import last_markable, lay_out
from ctxview.claude.api.lookback import previous_end
from ctxview.claude.api.model_table import ModelTable
from ctxview.claude.api.ttl import outlasts
from ctxview.claude.api.validation import MAX_BREAKPOINTS
from ctxview.domain.blocks import TOOL, UNLISTED_TOOLS, Block
from ctxview.domain.calls import Call, Correction, Omission
from ctxview.domain.miss import SMALL_LOSS
from ctxview.domain.prompt import Prompt
from ctxview.domain.request import Group, Request, extended, first_messages, messages_of
from ctxview.domain.usage import ModelPass
from ctxview.engine.cache.prefixes import PrefixHashes, PrefixSizes
from ctxview.engine.tokens.counter import TokenCounter
from ctxview.engine.tokens.sizes import SPLIT_ERROR
from ctxview.util.json import compact

_SAMPLE = 5  # The number of calls that are counted offline to test their usage.
_CLEAR_SHARE = 0.6  # If less than this share of a request is cached, an offline count cannot decide.
_OVERLAPS = (attrgetter("cached"), attrgetter("read"))
_NO_COUNTS = ModelPass()
_UNLISTED = Group("tools", (Block.of(TOOL, UNLISTED_TOOLS, compact(UNLISTED_TOOLS).encode()),))
_Reports = dict[int, ModelPass]  # By the index of the call.


def corrected(calls: list[Call], models: ModelTable, counter: TokenCounter) -> list[Call]:
    """Returns the same list if no call needs a correction."""
    by_source: dict[Hashable, _Reports] = defaultdict(dict)
    without_tools: dict[str, list[int]] = defaultdict(list)
    for index, call in enumerate(calls):
        if call.request.missing or call.correction or call.planned:
            continue
        omissions = call.omissions
        if (report := call.cache_report) or Omission.BREAKPOINTS in omissions:
            by_source[call.where.file, call.request.model][index] = report or _NO_COUNTS
        if omissions and Omission.TOOLS in omissions and not call.request.tools.blocks:
            without_tools[call.request.model].append(index)
    corrector = _Corrector(list(calls), models, counter)
    for indexes in without_tools.values():
        corrector.add_unlisted_tools(indexes)
    for reports in by_source.values():
        corrector.subtract_counted_twice(reports)
        corrector.add_hidden_markers(reports)
    return calls if corrector.calls == calls else corrector.calls


class _Corrector:
    def __init__(self, calls: list[Call], models: ModelTable, counter: TokenCounter) -> None:
        self.calls, self._models, self._counter = calls, models, counter
        self._marked_group = cache(_marked_group)  # Equal groups must stay one object.

    def _prompt(self, index: int) -> Prompt:
        request = self.calls[index].request
        return lay_out(request, self._models[request.model])

    def add_unlisted_tools(self, indexes: list[int]) -> None:
        """Gives the requests a placeholder for their tools, if they use tools or have extra tokens."""
        sizes = {
            index: report.prompt_tokens for index in indexes if (report := self.calls[index].cache_report)
        }
        votes = []
        for index in nsmallest(_SAMPLE, sizes, key=sizes.__getitem__):
            if counted := self._counted(index):
                votes.append(sizes[index] - counted > max(SPLIT_ERROR * sizes[index], SMALL_LOSS))
        if 2 * sum(votes) > len(votes) or any(
            _ends_with_tool_result(self.calls[index].request) for index in indexes
        ):
            for index in indexes:
                call = self.calls[index]
                self.calls[index] = replace(call, request=replace(call.request, tools=_UNLISTED))

    def _counted(self, index: int) -> float | None:
        return self._counter.prompt(self._prompt(index)).known_total()

    def subtract_counted_twice(self, reports: _Reports) -> None:
        """Some gateways include the cache reads and writes in `input_tokens`, and others only the reads."""
        overlap = next((each for each in _OVERLAPS if self._is_inside_input(reports, each)), None)
        if overlap is None:
            return
        for index, report in reports.items():
            call = self.calls[index]
            if overlap(report) and call.usage is report:
                usage = reports[index] = replace(call.usage, input_tokens=report.uncached - overlap(report))
                self.calls[index] = replace(call, usage=usage, correction=Correction.INCLUSIVE_INPUT)

    def _is_inside_input(self, reports: _Reports, overlap: Callable[[ModelPass], int]) -> bool:
        """Returns whether the requests have the reported sizes only if `overlap` is subtracted from them."""
        if any(report.uncached < overlap(report) for report in reports.values()):
            return False
        sizes = {index: report.prompt_tokens - overlap(report) for index, report in reports.items()}
        clear = [index for index, size in sizes.items() if overlap(reports[index]) > _CLEAR_SHARE * size]
        votes = []
        for index in nlargest(_SAMPLE, clear, key=lambda index: overlap(reports[index]) / sizes[index]):
            if (counted := self._counted(index)) is not None:
                votes.append(abs(counted - sizes[index]) < SPLIT_ERROR * sizes[index])
        return 2 * sum(votes) > len(votes)

    def add_hidden_markers(self, reports: _Reports) -> None:
        """Adds markers to the requests that may lack some, if requests of the same shape used the cache."""
        by_shape: dict[Hashable, _Reports] = defaultdict(dict)
        for index, report in reports.items():
            call = self.calls[index]
            if call.client.builds_requests:
                continue
            if (call.omissions and Omission.BREAKPOINTS in call.omissions) or not _has_marker(call.request):
                by_shape[len(call.request.tools.blocks), len(call.request.system.blocks)][index] = report
        for unmarked in by_shape.values():
            self._mark_from_usage(unmarked)

    def _mark_from_usage(self, reports: _Reports) -> None:
        ends = {index: set(self._cached_ends(index, each)) for index, each in reports.items()}
        # A call shows only its longest read, so a breakpoint in the setup is assumed for all the calls.
        in_setup = max((end for each in ends.values() for end, is_setup in each if is_setup), default=0)
        in_history = any(not is_setup for each in ends.values() for _, is_setup in each)
        if not (in_setup or in_history):
            return
        setup_ttl = "1h" if any(report.written_1h for report in reports.values()) else "5m"
        ttl = "5m" if any(each.written > (each.written_1h or 0) for each in reports.values()) else setup_ttl
        if self._is_read_after_five_minutes(reports, ends):
            setup_ttl = ttl = "1h"
        for index, report in reports.items():
            prompt, last = self._prompt(index), max(ends[index], default=(0, True))[0]
            if not report.reports_writes:
                last = len(prompt.slots) if in_history else 0
            if last or not report.reports_writes:
                self._mark(index, prompt, {last: ttl, in_setup: setup_ttl})

    def _is_read_after_five_minutes(self, reports: _Reports, ends: dict[int, set[tuple[int, bool]]]) -> bool:
        """Returns whether a history was still cached after 5 minutes. This is used if the log has no TTLs."""
        if any(report.written_1h is not None for report in reports.values()):
            return False
        latest: dict[Group, int] = {}
        for index, report in reports.items():
            call = self.calls[index]
            if call.request.history is None:
                continue
            earlier = latest.get(call.request.history.first, index)
            latest[call.request.history.first] = index
            has_read_all = 0 < reports[earlier].cached <= report.read
            is_late = has_read_all and outlasts(call.seconds_since(self.calls[earlier]) or 0, "5m")
            # Calls outside the log can keep a setup in the cache, but not one conversation's history.
            if is_late and not all(is_setup for _, is_setup in ends[earlier]):
                return True
        return False

    def _cached_ends(self, index: int, report: ModelPass) -> Iterator[tuple[int, bool]]:
        """Yields the slots at which the read and the writes end, and whether each end is in the setup."""
        if not report.cached:
            return
        prompt = self._prompt(index)
        total, setup, end = report.prompt_tokens, prompt.start_of("messages"), len(prompt.slots)
        sizes = PrefixSizes(PrefixHashes(prompt), self._counter, total, {})
        usual = {*range(prompt.start_of("system"), setup + 2), previous_end(prompt), end - 1, end}
        usual.update(each.covers for each in prompt.breakpoints)
        places = sorted(slots for slots in usual if 0 < slots <= end)
        ends = {report.read, report.read + (report.written_1h or 0), report.cached} - {0}
        for tokens in ends if places else ():
            slots = min(places, key=lambda slots: abs(sizes.prefix(slots) - tokens))
            # A count of the messages is too rough to tell the end of the setup from a short first message.
            if setup and abs(sizes.prefix(setup) - tokens) < SPLIT_ERROR * min(tokens, total - tokens):
                slots = min(slots, setup)
            yield slots, slots <= setup

    def _mark(self, index: int, prompt: Prompt, ttls: dict[int, str]) -> None:
        call = self.calls[index]
        request, logged = call.request, {each.covers for each in prompt.breakpoints}
        added = sorted(covers for covers in ttls if covers and covers not in logged)
        # If there is no room for all of them, the last ones are kept.
        for covers in added[max(len(added) + len(logged) - MAX_BREAKPOINTS, 0) :]:
            ttl = ttls[covers]
            if found := last_markable(prompt, min(covers, len(prompt.slots))):
                group, block = found[0].address
                if group == 0:
                    request = replace(request, tools=self._marked_group(request.tools, block, ttl))
                elif group == 1:
                    request = replace(request, system=self._marked_group(request.system, block, ttl))
                else:
                    request = self._with_marked_message(request, group - 2, block, ttl)
        if added or not logged:
            correction = call.correction or Correction.HIDDEN_MARKERS
            self.calls[index] = replace(call, request=request, correction=correction)

    def _with_marked_message(self, request: Request, number: int, block: int, ttl: str) -> Request:
        message, *rest = messages_of(request.history)[number:]
        history = first_messages(request.history, number)
        for each in (self._marked_group(message, block, ttl), *rest):
            history = extended(history, each)
        return replace(request, history=history)


def _marked_group(group: Group, block: int, ttl: str) -> Group:
    markers = {block: ttl} | dict(group.markers)
    return replace(group, markers=tuple(sorted(markers.items())), shorthand=False)


def _ends_with_tool_result(request: Request) -> bool:
    return request.history is not None and any(
        each.kind == "tool_result" for each in request.history.last.blocks
    )


def _has_marker(request: Request) -> bool:
    if request.system.markers or request.tools.markers or request.params.get("cache_control"):
        return True
    history = request.history
    while history and not history.last.markers:
        history = history.earlier
    return history is not None
