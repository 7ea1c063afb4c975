"""The answers about a recording, as plain data for both front ends, worked out on demand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, islice

from ctxview.cache.divergence import Comparison, compare
from ctxview.cache.lookback import LOOKBACK, has_expired
from ctxview.cache.prefixes import Prefixes
from ctxview.cache.sharing import Narrowing, Share, find_narrowings, shares_of
from ctxview.cache.threads import find_threads
from ctxview.context.breakdown import Breakdown, Row, rows_of
from ctxview.context.items import deferred_items, itemise
from ctxview.context.pieces import Cutter
from ctxview.context.regions import Region, Scope, narrowest
from ctxview.context.window import window_for
from ctxview.diff.case import Case, Tie
from ctxview.diff.diagnosis import Diagnosis, diagnose
from ctxview.diff.explanation import Diff, explain
from ctxview.diff.loss import Context, Older, Side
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
    """A request against the one that it continues or, if there is none, the nearest."""

    earlier: int
    tie: Tie
    comparison: Comparison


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


def pair_of(
    recordings: Sequence[Recording], names: tuple[str, str], numbers: Sequence[int | None]
) -> Recording:
    """A request from each of two recordings, in the order given whatever their times."""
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
        self._diagnoses: dict[int, Diagnosis] = {}
        self.prompt = lru_cache(maxsize=8)(self._lay_out)
        self._side = lru_cache(maxsize=4)(self._measure)

    def index_of(self, number: int | None) -> int:
        """The default is the later of two dumps, or else the last of the main thread."""
        if number is None:
            return 1 if self.recording.sides else self.threads.last_of_main()
        return self.recording.index_of(number)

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
        earlier = self.threads.earlier(index)
        if earlier is not None and index not in self._links:
            comparison = compare(self.prompt(earlier), self.prompt(index))
            self._links[index] = Link(earlier, self._tie(earlier, index), comparison)
        return self._links.get(index)

    def diagnosis(self, index: int) -> Diagnosis | None:
        """Why a request parts from the one that it is linked with. Nothing is counted for this."""
        link = self.link(index)
        if link and link.comparison.divergence and index not in self._diagnoses:
            case = Case(self.prompt(link.earlier), self.prompt(index), link.comparison, link.tie)
            self._diagnoses[index] = diagnose(case, link.comparison.divergence)
        return self._diagnoses.get(index)

    def is_break(self, index: int) -> bool:
        link = self.link(index)
        if link is None or link.comparison.past_breakpoints:
            return False
        diagnosis = self.diagnosis(index)
        return diagnosis is not None and not diagnosis.expected

    def next_break(self, after: int) -> int | None:
        """The next request that breaks its parent's prefix, going round to the start."""
        return next(filter(self.is_break, chain(range(after + 1, len(self.calls)), range(after + 1))), None)

    def diff(self, index: int, earlier: int | None = None) -> Diff | None:
        """Against `earlier`, or else the request that it is linked with. The first has none."""
        link = self.link(index)
        if earlier is None and link is None and self.recording.sides:
            earlier = 1  # Two dumps, the other way round.
        if earlier is not None and (link is None or link.earlier != earlier or link.tie.starts_thread):
            link = Link(earlier, Tie.CHOSEN, compare(self.prompt(earlier), self.prompt(index)))
        if link is None:
            return None
        left, right = self._side(link.earlier), self._side(index)
        case = Case(left.prompt, right.prompt, link.comparison, link.tie)
        read = right.call.reported_read if self.threads.parents[index] == link.earlier else None
        ancestors = islice(self._ancestors(link), LOOKBACK)
        return explain(case, left, right, Context(ancestors, self._same_setup(link, index), read))

    def complete_diff(self, index: int, earlier: int | None = None) -> Diff:
        """For a command, which must give an answer or fail."""
        diff, name = self.diff(index, earlier), self.recording.name
        if diff is None and len(self.calls) == 1:
            raise CtxviewError(f"{name}: it holds one request; give a second file to compare it with")
        if diff is None:
            raise CtxviewError(f"{name}: request 1 continues no other; choose one with --against")
        if diff.case.comparison.relation == "unknown":
            raise CtxviewError(f"{name}: {diff.notes[-1].text}")
        return diff

    def inspect(self, index: int) -> Inspection:
        *_, call, prompt, sizes, breakdown = self._side(index)
        narrowings = find_narrowings(prompt, breakdown, self._neighbours(index))
        prefixes = None if prompt.request.gap or not prompt.breakpoints else self._prefixes
        shares = list(shares_of(prompt, breakdown, narrowings, prefixes))
        sessions = prefixes.sessions if prefixes else 1
        return Inspection(index, call, prompt, sizes, breakdown, narrowings, shares, sessions)

    def _measure(self, index: int) -> Side:
        call, prompt, sizes = self.calls[index], self.prompt(index), self._sizes(index)
        items = list(itemise(prompt, sizes, self._cutter))
        deferred = list(deferred_items(prompt, self._cutter, self._counter))
        window = window_for(call, prompt.model, sizes.total, self._window, self._buffer)
        name = self.recording.sides[index] if self.recording.sides else f"request {index + 1}"
        return Side(index + 1, name, call, prompt, sizes, Breakdown(items, deferred, window))

    def _tie(self, earlier: int, index: int) -> Tie:
        if self.recording.sides:
            return Tie.CHOSEN
        if self.threads.parents[index] != earlier:
            # Claude Code's sessions differ in their working directory and git status by design.
            is_like = self.threads.nearest[index] == earlier and not self.calls[index].claude_code
            return Tie.SIBLING if is_like else Tie.NONE
        return Tie.FORKED_FROM if index in self.threads.forks else Tie.PARENT

    def _ancestors(self, link: Link) -> Iterator[Older]:
        shared = link.comparison.shared_slots
        while self.threads.parents[link.earlier] is not None and (older := self.link(link.earlier)):
            link, shared = older, min(shared, older.comparison.shared_slots)
            yield Older(self.prompt(link.earlier).breakpoints, shared)

    def _same_setup(self, link: Link, index: int) -> Older | None:
        like = self.threads.nearest[index]
        if like is None or like == link.earlier or link.tie is Tie.CHOSEN or not link.comparison.divergence:
            return None
        prompt = self.prompt(like)
        alive = [m for m in prompt.breakpoints if not has_expired(m, self.calls[like], self.calls[index])]
        return Older(alive, compare(prompt, self.prompt(index)).shared_slots)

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
        return [link.comparison for link in links if link and not link.tie.starts_thread][:2]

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
