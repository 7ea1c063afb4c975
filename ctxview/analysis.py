"""The answers about a recording, as plain data for both front ends, worked out on demand."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, islice

from ctxview.cache.divergence import Comparison, compare
from ctxview.cache.prefixes import Prefixes
from ctxview.cache.sharing import Narrowing, Share, find_narrowings, shares_of
from ctxview.cache.threads import find_threads
from ctxview.context.breakdown import Breakdown, Row, rows_of
from ctxview.context.items import deferred_items, itemise
from ctxview.context.pieces import Cutter
from ctxview.context.regions import Region, Scope, narrowest
from ctxview.context.window import window_for
from ctxview.model.calls import USAGE_FIELDS, Call, Recording
from ctxview.model.errors import CtxviewError
from ctxview.model.models import ModelTable
from ctxview.model.prompt import Prompt, lay_out
from ctxview.settings import Settings
from ctxview.tokens.api import ApiCounter
from ctxview.tokens.counter import TokenCounter
from ctxview.tokens.sizes import Anchor, Sizes, fit_sizes
from ctxview.tokens.tokenizers import choose_tokenizer

_MOST_ANCHORS = 100  # Each costs a comparison of two requests. Older blocks are scaled together.


@dataclass(frozen=True)
class Link:
    """A request against an earlier one: its parent, or for a thread's first request the one above it."""

    earlier: int
    is_parent: bool
    comparison: Comparison

    @property
    def is_break(self) -> bool:
        comparison = self.comparison
        return self.is_parent and comparison.relation == "diverges" and not comparison.past_breakpoints


@dataclass(frozen=True)
class Inspection:
    """Everything shown about one request."""

    index: int
    call: Call
    prompt: Prompt
    sizes: Sizes
    breakdown: Breakdown
    narrowings: list[Narrowing]
    shares: list[Share]
    sessions: int
    link: Link | None

    @property
    def uncached(self) -> list[Row]:
        """What lies after the last breakpoint."""
        covered = self.shares[-1].breakpoint.covers if self.shares else -1
        return rows_of(item for item in self.breakdown.items if item.position >= covered)

    def scope_of(self, region: Region) -> Scope | None:
        inside = (narrowing.scope for narrowing in self.narrowings if narrowing.region.id == region.id)
        return narrowest([region.scope, *inside]) if region.scope else None


@dataclass(frozen=True)
class Totals:
    requests: int
    usage: dict[str, int] | None
    hit_rate: float | None


class Analysis:
    def __init__(
        self,
        recording: Recording,
        settings: Settings | None = None,
        tokenizer: str = "auto",
        window: int | None = None,
        buffer: int | None = None,
    ) -> None:
        settings = settings or Settings()
        self.recording = recording
        self.calls = recording.calls
        self.threads = find_threads(self.calls)
        self._models = ModelTable(settings.models)
        self._counter = TokenCounter(choose_tokenizer(tokenizer, recording.distinct_bytes))
        self._api = ApiCounter() if tokenizer == "api" else None
        self._cutter = Cutter(settings.regions or (), self._counter)
        self._window, self._buffer = window, buffer
        self._links: dict[int, Link] = {}
        self.prompt = lru_cache(maxsize=8)(self._lay_out)

    def index_of(self, number: int | None) -> int:
        """Requests are numbered from 1. The default is the last of the main thread."""
        if number is None:
            return self.threads.last_of_main()
        if not 1 <= number <= len(self.calls):
            raise CtxviewError(f"{self.recording.name}: no request {number}; it holds 1 to {len(self.calls)}")
        return number - 1

    @cached_property
    def totals(self) -> Totals:
        reported = [call.usage for call in self.calls if call.usage]
        sums = {name: sum(getattr(usage, name) or 0 for usage in reported) for name in USAGE_FIELDS}
        prompts = sum(usage.prompt_tokens for usage in reported)
        hit_rate = sums["cache_read_input_tokens"] / prompts if prompts else None
        return Totals(len(self.calls), sums if reported else None, hit_rate)

    def size(self, index: int) -> tuple[int, str]:
        """A request's tokens, and where the figure is from. With usage recorded, nothing is counted."""
        if known := self._exact_size(index):
            return known
        counts = self._counter.prompt(self.prompt(index))
        return round(sum(count.tokens for count in counts.in_order())), self._counter.name

    def link(self, index: int) -> Link | None:
        if index and index not in self._links:
            parent = self.threads.parents[index]
            earlier = index - 1 if parent is None else parent
            self._links[index] = Link(
                earlier, parent is not None, compare(self.prompt(earlier), self.prompt(index))
            )
        return self._links.get(index)

    def next_break(self, after: int) -> int | None:
        """The next request that breaks its parent's prefix, going round to the start."""
        for index in chain(range(after + 1, len(self.calls)), range(after + 1)):
            if (link := self.link(index)) and link.is_break:
                return index
        return None

    def inspect(self, index: int) -> Inspection:
        call, prompt = self.calls[index], self.prompt(index)
        sizes = self._sizes(index)
        items = list(itemise(prompt, sizes, self._cutter))
        deferred = list(deferred_items(prompt, self._cutter, self._counter))
        window = window_for(call, prompt.model, sizes.total, self._window, self._buffer)
        breakdown = Breakdown(items, deferred, window)
        narrowings = find_narrowings(prompt, breakdown, self._neighbours(index))
        prefixes = None if prompt.request.gap or not prompt.breakpoints else self._prefixes
        shares = list(shares_of(prompt, breakdown, narrowings, prefixes))
        sessions = prefixes.sessions if prefixes else 1
        return Inspection(
            index, call, prompt, sizes, breakdown, narrowings, shares, sessions, self.link(index)
        )

    def _lay_out(self, index: int) -> Prompt:
        request = self.calls[index].request
        return lay_out(request, self._models[request.model])

    @cached_property
    def _prefixes(self) -> Prefixes | None:
        if len({call.session for call in self.calls if call.request.gap is None}) < 2:
            return None
        return Prefixes((call.session, self.prompt(index)) for index, call in enumerate(self.calls))

    def _neighbours(self, index: int) -> list[Comparison]:
        """Two steps of the thread that touch this request, or come as near as they can."""
        parent, child = self.threads.parents[index], self.threads.first_child(index)
        grandchild = None if child is None else self.threads.first_child(child)
        links = (self.link(step) for step in (index, child, parent, grandchild) if step is not None)
        return [link.comparison for link in links if link and link.is_parent][:2]

    def _exact_size(self, index: int) -> tuple[int, str] | None:
        call = self.calls[index]
        if call.reported_tokens:
            return call.reported_tokens, "reported"
        if self._api and call.request.gap is None:
            return self._api.total(call.request, call.betas), "api"
        return None

    def _sizes(self, index: int) -> Sizes:
        call, prompt = self.calls[index], self.prompt(index)
        total, counted_by = self._exact_size(index) or (None, self._counter.name)
        complete = call.request.gap is None and not (call.usage and call.usage.exceeds_request)
        anchors = list(islice(self._earlier_sizes(index), _MOST_ANCHORS)) if total and complete else []
        if self._api and complete:
            anchors += self._api.tier_ends(prompt, call.betas)
        return fit_sizes(
            self._counter.prompt(prompt), self._counter.name, total, counted_by, anchors, complete
        )

    def _earlier_sizes(self, index: int) -> Iterator[Anchor]:
        """The reported sizes of the requests that this one extends."""
        while (link := self.link(index)) and link.comparison.relation in ("extends", "identical"):
            index = link.earlier
            earlier = self.calls[index]
            if earlier.usage and earlier.reported_tokens and not earlier.usage.exceeds_request:
                yield Anchor(link.comparison.shared_slots, earlier.reported_tokens)
