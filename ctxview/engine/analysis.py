"""The entry point of the engine: a recording with its threads and its replay, computed on demand.

`analysis[i]` is a `CallView`, which has all that is known about one call. Pass it to `inspect_request` in
context/ or to `diff_request` in diff/ for more detail.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec import Struct, field
from msgspec.structs import replace

from ctxview.claude.api.layout import lay_out
from ctxview.claude.api.model_table import ModelTable, table_id
from ctxview.claude.api.pricing import BilledTokens, Rates
from ctxview.domain.blocks import Block
from ctxview.domain.calls import Call, Recording
from ctxview.domain.prompt import Prompt
from ctxview.engine.cache.divergence import Comparison, compare
from ctxview.engine.corrections import corrected
from ctxview.engine.diff.request_pair import Relationship, RequestPair
from ctxview.engine.replay.replay import Replay
from ctxview.engine.replay.results import CallResult, Predecessor
from ctxview.engine.report.call_groups import CallGroups, call_groups
from ctxview.engine.report.summary import Summary
from ctxview.engine.threads.naming import feature_names, prompt_names
from ctxview.engine.threads.threads import Threads, find_threads
from ctxview.engine.tokens.count_tokens_api import ApiCounter
from ctxview.engine.tokens.counter import TokenCount, TokenCounter
from ctxview.engine.tokens.tokenizers import choose_tokenizer, is_worth_ctok
from ctxview.settings import Settings
from ctxview.util.period import ALL_TIME, Period

if TYPE_CHECKING:
    from ctxview.engine.cost.ledger import Ledger
    from ctxview.engine.diff.diagnosis import Diagnosis
    from ctxview.util.source_files import Project

_RECENT_PROMPTS = 128
_RECENT_COMPARISONS = 256  # Keeping all would take too much memory, as each holds the two texts that differ.


class SessionSizes(Struct):
    largest: int = 0  # The tokens of the largest request.
    # The index of the call before each automatic compaction, and the tokens at that compaction.
    compactions: list[tuple[int, int]] = field(default_factory=list)


class AnalysisConfig(Struct, frozen=True, eq=False):
    """The user's choices and the token counters. Related analyses share one, so a block is counted once."""

    settings: Settings
    models: ModelTable
    counter: TokenCounter
    api: ApiCounter | None  # This is set only with `--tokenizer api`.
    # This is ctok, if `auto` did not choose it for the totals. It counts only the request on screen.
    slow_counter: TokenCounter | None = None
    window: int | None = None
    buffer: int | None = None
    period: Period = ALL_TIME
    project: Project | None = None  # The user's code, from `--source`. The engine does not read it.

    @classmethod
    def of(cls, recording: Recording, settings: Settings, tokenizer: str) -> AnalysisConfig:
        counter = TokenCounter(choose_tokenizer(tokenizer, is_worth_ctok(recording)), recording.counted)
        best = TokenCounter(choose_tokenizer(tokenizer, may_be_slow=True), recording.counted)
        api = ApiCounter() if tokenizer == "api" else None
        slow_counter = None if best.name == counter.name else best
        return cls(settings, ModelTable(settings.models), counter, api, slow_counter)


class Part(NamedTuple):
    """The place of some calls in a longer recording. The calls outside `own` only explain the others."""

    indexes: Sequence[int]  # The index of each call in the whole recording.
    own: range


class Totalled(Protocol):
    """All that a report needs, except for its rows. It is an `Analysis`, or the parts of a long log."""

    @property
    def recording(self) -> Recording: ...

    @property
    def period(self) -> Period: ...

    @property
    def summary(self) -> Summary: ...

    @property
    def groups(self) -> CallGroups: ...


class Analysis:
    def __init__(
        self,
        recording: Recording,
        config: AnalysisConfig,
        api_counted: Container[int] = (),
        part: Part | None = None,
        threads: Threads | None = None,
    ) -> None:
        """With `--tokenizer api`, the replay asks count_tokens for the size of the calls in `api_counted`.

        If the `threads` are given, the calls must have been corrected already.
        """
        self.calls = recording.calls if threads else corrected(recording.calls, config.models, config.counter)
        self.part = part or Part(range(len(self.calls)), range(len(self.calls)))
        self.recording = recording if self.calls is recording.calls else replace(recording, calls=self.calls)
        self.config, self.api_counted = config, api_counted
        self.threads = threads = threads or find_threads(self.calls)
        predecessor_of = partial(Predecessor.of, threads, self.calls)
        size_of = self.api_size if config.api else None
        self.replay = Replay(self.calls, predecessor_of, config.models, config.counter, size_of)
        # Each recent prompt with the index of its call, at that index modulo the length of the list.
        self._prompts: list[tuple[int, Prompt] | None] = [None] * _RECENT_PROMPTS
        self._comparison = lru_cache(_RECENT_COMPARISONS)(self._compare)
        self._diagnoses: dict[int, Diagnosis | None] = {}

    @classmethod
    def of(
        cls,
        recording: Recording,
        settings: Settings | None = None,
        tokenizer: str = "auto",
        window: int | None = None,
        buffer: int | None = None,
        project: Project | None = None,
    ) -> Analysis:
        config = AnalysisConfig.of(recording, settings or Settings(), tokenizer)
        return cls(recording, replace(config, window=window, buffer=buffer, project=project))

    def with_calls(self, calls: list[Call], sides: tuple[str, str] | None = None) -> Analysis:
        return Analysis(replace(self.recording, calls=calls, sides=sides), self.config)

    def with_api_counts(self, indexes: Container[int] | None = None) -> Analysis:
        """With `--tokenizer api`, returns a new analysis where the API counts these calls (default: all)."""
        indexes = range(len(self.calls)) if indexes is None else indexes
        return Analysis(self.recording, self.config, indexes) if self.config.api else self

    def during(self, period: Period) -> Analysis:
        """Returns an analysis whose totals cover only this period. Raises if no call is in the period.

        The other calls keep their numbers and are still replayed, because they explain later misses.
        """
        if not period.is_limited:
            return self
        times = [call.time for call in self.calls if call.time]
        if not any(map(period.includes, times)):
            raise period.no_request_error(self.recording.name, times)
        return Analysis(self.recording, replace(self.config, period=period), self.api_counted)

    @property
    def period(self) -> Period:
        return self.config.period

    def __getitem__(self, index: int) -> CallView:
        return CallView(self, index)

    def __iter__(self) -> Iterator[CallView]:
        return map(partial(CallView, self), range(len(self.calls)))

    def request(self, number: int | None = None) -> CallView:
        """Returns a call by its number.

        The default is the main thread's last call, or the second call if two request files were opened.
        """
        if number is None:
            return self[1 if self.recording.sides else self.threads.last_of_main()]
        return self[self.recording.index_of(number)]

    @cached_property
    def selected(self) -> Sequence[int]:
        """Returns the indexes of the calls in the period, which by default is all of them."""
        period = self.config.period
        if not period.is_limited:
            return self.part.own
        return [index for index in self.part.own if period.includes(self.calls[index].time)]

    def selected_views(self) -> Iterator[CallView]:
        return map(partial(CallView, self), self.selected)

    @cached_property
    def summary(self) -> Summary:
        """Returns the totals and misses of the recording. The first use replays every call."""
        return Summary.of(self.replay, self.selected)

    @cached_property
    def groups(self) -> CallGroups:
        return call_groups(self)

    @cached_property
    def prompt_names(self) -> list[str]:
        return prompt_names(self.calls, self.threads)

    @cached_property
    def feature_names(self) -> list[str]:
        return feature_names(self.calls, self.prompt_names)

    @cached_property
    def ledger(self) -> Ledger:
        """Returns the cost of every item. The first use reads all the text of the recording."""
        from ctxview.engine.cost.ledger import Ledger

        return Ledger(self)

    @cached_property
    def session_sizes(self) -> dict[tuple[str, str], SessionSizes]:
        """Returns the sizes that each session reached with each model, by session and model id."""
        found: dict[tuple[str, str], SessionSizes] = {}
        for index, call in enumerate(self.calls):
            sizes = found.setdefault((call.session, table_id(call.request.model)), SessionSizes())
            sizes.largest = max(sizes.largest, call.reported_tokens or 0)
            if call.compacted_at:
                sizes.compactions.append((index, call.compacted_at))
        return found

    def next_miss(self, after: int) -> int | None:
        """Returns the next miss, wrapping around, or else the next broken prefix that was never cached."""
        order = [*range(after + 1, len(self.calls)), *range(after + 1)]
        misses = (index for index in order if self[index].result.waste)
        views = (self[index] for index in order)
        breaks = (view.index for view in views if view.breaks_prefix and not view.result.detected_miss)
        return next(chain(misses, breaks), None)

    def api_size(self, index: int) -> int | None:
        call, api = self.calls[index], self.config.api
        return api.total(call.request, call.betas) if api and index in self.api_counted else None

    def _prompt(self, index: int) -> Prompt:
        """Takes time only for the new blocks, if the prompt of the earlier call was used recently."""
        if (prompt := self._recent_prompt(index)) is None:
            request, earlier = self.calls[index].request, self.threads.earlier(index)
            base = None if earlier is None else self._recent_prompt(earlier)
            prompt = lay_out(request, self.config.models[request.model], base)
            self._prompts[index % _RECENT_PROMPTS] = index, prompt
        return prompt

    def _recent_prompt(self, index: int) -> Prompt | None:
        kept = self._prompts[index % _RECENT_PROMPTS]
        return kept[1] if kept and kept[0] == index else None

    def _compare(self, index: int) -> Comparison | None:
        earlier = self.threads.earlier(index)
        return None if earlier is None else compare(self._prompt(earlier), self._prompt(index))


class CallView(Struct, frozen=True):
    """One call of an analysis. A view is cheap to make, because its properties are computed on demand."""

    analysis: Analysis
    index: int

    @property
    def number(self) -> int:
        """Returns the number that users see, which starts at 1."""
        return self.analysis.part.indexes[self.index] + 1

    @property
    def call(self) -> Call:
        return self.analysis.calls[self.index]

    @property
    def prompt(self) -> Prompt:
        return self.analysis._prompt(self.index)

    @property
    def result(self) -> CallResult:
        """Returns the result of the replay, which first has to replay all the calls up to this one."""
        return self.analysis.replay.result(self.index)

    @property
    def result_if_ready(self) -> CallResult | None:
        return self.analysis.replay.peek(self.index)

    @property
    def thread(self) -> str:
        return self.analysis.threads.names[self.index]

    @property
    def thread_id(self) -> int:
        return self.analysis.threads.ids[self.index]

    @property
    def parent(self) -> CallView | None:
        """Returns the call that this call continues."""
        parent = self.analysis.threads.parents[self.index]
        return None if parent is None else self.analysis[parent]

    @property
    def earlier(self) -> CallView | None:
        """Returns the call to compare with: the parent, or else the nearest similar call."""
        earlier = self.analysis.threads.earlier(self.index)
        return None if earlier is None else self.analysis[earlier]

    @property
    def relationship(self) -> Relationship:
        if self.analysis.recording.sides:
            return Relationship.CHOSEN
        predecessor = Predecessor.of(self.analysis.threads, self.analysis.calls, self.index)
        return predecessor.relationship if predecessor else Relationship.NONE

    @property
    def comparison(self) -> Comparison | None:
        """Compares the request with `earlier`, without counting any tokens."""
        return self.analysis._comparison(self.index)

    @property
    def pair(self) -> RequestPair | None:
        if (earlier := self.earlier) and (comparison := self.comparison):
            return RequestPair(earlier.prompt, self.prompt, comparison, self.relationship)
        return None

    @property
    def diagnosis(self) -> Diagnosis | None:
        """Returns why the request diverges from `earlier`, or None if it does not."""
        known = self.analysis._diagnoses
        if self.index not in known:
            comparison, found = self.comparison, None
            if comparison and comparison.divergence and (pair := self.pair):
                from ctxview.engine.diff.diagnosis import diagnose  # Most reports never need it.

                found = diagnose(pair)
            known[self.index] = found
        return known[self.index]

    @property
    def breaks_prefix(self) -> bool:
        diagnosis = None if self.comparison and self.comparison.past_breakpoints else self.diagnosis
        return diagnosis is not None and not diagnosis.expected

    def exact_size(self) -> tuple[int, str] | None:
        """Returns the request's tokens and the source of that count, or None if it needs an estimate."""
        call, api = self.call, self.analysis.config.api
        if reported := call.reported_tokens:
            return reported, "reported"
        if call.planned and call.planned.tokens:
            return call.planned.tokens, "planned"
        return (api.total(call.request, call.betas), "api") if api and call.request.missing is None else None

    def size(self) -> tuple[int, str]:
        if known := self.exact_size():
            return known
        counter, result = self.analysis.config.counter, self.result_if_ready
        if result and result.tokens and not self.call.usage:
            return result.tokens, counter.name
        return round(sum(count.tokens for count in counter.prompt(self.prompt).in_order())), counter.name

    def block_size(self, block: Block) -> TokenCount:
        config = self.analysis.config
        return config.counter.block(block, config.models[self.call.request.model].tokenizer)

    @property
    def rates(self) -> Rates | None:
        return self.analysis.replay.rates(self.call, self.result.tokens or 0)

    def extra_cost(self, paid: BilledTokens) -> float | None:
        """Returns how much more these tokens cost in this call than reading them from the cache would."""
        rates = self.rates
        return rates and rates.extra_cost(paid, paid.total)
