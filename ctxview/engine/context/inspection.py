"""Measures one request in detail: its sizes, its regions, and who can share each breakpoint."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from ctxview.domain.calls import Call
from ctxview.domain.prompt import Prompt
from ctxview.domain.regions import Region, Scope, narrowest
from ctxview.domain.request import MissingPart
from ctxview.engine.analysis import Analysis, AnalysisConfig, CallView
from ctxview.engine.cache.divergence import Comparison
from ctxview.engine.cache.prefixes import SessionPrefixes
from ctxview.engine.context.breakdown import Breakdown, RegionRow, deferred_items, list_items, region_rows
from ctxview.engine.context.sharing import Narrowing, SharedPrefix, find_narrowings, shared_prefixes
from ctxview.engine.context.splitter import RegionSplitter
from ctxview.engine.context.transcript_sizes import (
    InferredPrefix,
    inferred_prefixes,
    sizes_from_usage,
    starts_with_summary,
)
from ctxview.engine.context.window import window_for
from ctxview.engine.tokens.counter import TokenCounter
from ctxview.engine.tokens.sizes import KnownSize, Sizes, fit_sizes
from ctxview.engine.tokens.tokenizers import CTOK_BUDGET

_MAX_KNOWN_SIZES = 100  # Each one needs a comparison of two requests. Older blocks are scaled together.


@dataclass(frozen=True)
class MeasuredRequest:
    index: int
    name: str
    call: Call
    prompt: Prompt
    sizes: Sizes
    breakdown: Breakdown

    @property
    def number(self) -> int:
        return self.index + 1


@dataclass(frozen=True)
class Inspection(MeasuredRequest):
    """Everything shown about one request."""

    narrowings: list[Narrowing]
    shares: list[SharedPrefix]
    sessions: int
    inferred: list[InferredPrefix]  # These stand in for `shares` if the breakpoints are not recorded.

    @property
    def uncached(self) -> list[RegionRow]:
        """Returns the regions after the last breakpoint."""
        covered = self.shares[-1].breakpoint.covers if self.shares else -1
        return region_rows(item for item in self.breakdown.items if item.position >= covered)

    def scope_of(self, region: Region) -> Scope | None:
        inside = (narrowing.scope for narrowing in self.narrowings if narrowing.region.id == region.id)
        return narrowest([region.scope, *inside]) if region.scope else None


def best_counter(view: CallView, max_bytes: int = CTOK_BUDGET) -> TokenCounter:
    """Returns the slow counter if it has at most `max_bytes` left to count, and otherwise the usual one."""
    config = view.analysis.config
    if slow := config.slow_counter:
        left = sum(len(block.json) for block in slow.uncounted(view.prompt) if not block.has_image)
        if left <= max_bytes:
            return slow
    return config.counter


def recount(view: CallView, counter: TokenCounter, is_wanted: Callable[[], bool]) -> Inspection | None:
    """Inspects the request with a slow counter. If it is stopped, the counter keeps what it has counted."""
    for block in counter.uncounted(view.prompt):
        if not is_wanted():
            return None
        counter.block(block, view.prompt.model.tokenizer)
    return inspect_request(view, counter)


def inspect_request(view: CallView, counter: TokenCounter | None = None) -> Inspection:
    measured = measure(view, counter or best_counter(view))
    prompt, breakdown = measured.prompt, measured.breakdown
    narrowings = find_narrowings(prompt, breakdown, _neighbours(view))
    prefixes = None if prompt.request.missing or not prompt.breakpoints else _session_prefixes(view.analysis)
    shares = list(shared_prefixes(prompt, breakdown, narrowings, prefixes))
    sessions = prefixes.sessions if prefixes else 1
    inferred = inferred_prefixes(view) if prompt.request.missing is MissingPart.SETUP and not shares else []
    return Inspection(
        **vars(measured), narrowings=narrowings, shares=shares, sessions=sessions, inferred=inferred
    )


@lru_cache(maxsize=4)
def measure(view: CallView, counter: TokenCounter) -> MeasuredRequest:
    config, sides = view.analysis.config, view.analysis.recording.sides
    call, prompt, sizes, splitter = view.call, view.prompt, _sizes(view, counter), _splitter(config, counter)
    is_compacted = call.request.missing is MissingPart.SETUP and starts_with_summary(view)
    items = list(list_items(prompt, sizes, splitter, is_compacted))
    deferred = list(deferred_items(prompt, splitter, counter))
    window = window_for(view, sizes.total)
    name = sides[view.index] if sides else f"request {view.number}"
    return MeasuredRequest(view.index, name, call, prompt, sizes, Breakdown(items, deferred, window))


@lru_cache(maxsize=2)
def _splitter(config: AnalysisConfig, counter: TokenCounter) -> RegionSplitter:
    return RegionSplitter(config.settings.regions or (), counter)


@lru_cache(maxsize=2)
def _session_prefixes(analysis: Analysis) -> SessionPrefixes | None:
    if len({call.session for call in analysis.calls if call.request.missing is None}) < 2:
        return None
    return SessionPrefixes((view.call.session, view.prompt) for view in analysis)


def _neighbours(view: CallView) -> list[Comparison]:
    """Returns the two comparisons in the thread that are nearest to this request."""
    threads = view.analysis.threads
    child = threads.first_child(view.index)
    grandchild = None if child is None else threads.first_child(child)
    order = (view.index, child, threads.parents[view.index], grandchild)
    near = (view.analysis[index] for index in order if index is not None)
    return [each.comparison for each in near if not each.relationship.starts_thread and each.comparison][:2]


def _sizes(view: CallView, counter: TokenCounter) -> Sizes:
    call, prompt = view.call, view.prompt
    if call.request.missing is MissingPart.SETUP and call.reported_tokens:
        return sizes_from_usage(view, counter)
    api = view.analysis.config.api
    total, counted_by = view.exact_size() or (None, counter.name)
    complete = call.request.missing is None and not (call.usage and call.usage.exceeds_request)
    known = list(islice(_earlier_sizes(view), _MAX_KNOWN_SIZES)) if total and complete else []
    if api and complete:
        known += api.tier_ends(prompt, call.betas)
    return fit_sizes(counter.prompt(prompt), counter.name, total, counted_by, known, complete)


def _earlier_sizes(view: CallView) -> Iterator[KnownSize]:
    """Yields the reported sizes of the requests that this one extends."""
    while (
        (earlier := view.earlier)
        and (found := view.comparison)
        and found.relation in ("extends", "identical")
    ):
        view, call = earlier, earlier.call
        if call.usage and call.reported_tokens and not call.usage.exceeds_request:
            yield KnownSize(found.shared_slots, call.reported_tokens)
