"""A recording with its threads and its replay: all that a report needs, worked out on demand."""

from __future__ import annotations

from collections.abc import Container
from copy import copy
from functools import cached_property, lru_cache
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, Self

from msgspec.structs import replace

from ctxview.cache.divergence import Comparison, compare
from ctxview.cache.threads import find_threads
from ctxview.diff.case import Case, Tie
from ctxview.model.blocks import Block
from ctxview.model.calls import Call, Recording
from ctxview.model.models import ModelTable
from ctxview.replay.session import Replay
from ctxview.replay.summary import Summary
from ctxview.replay.turns import Origin
from ctxview.settings import Settings
from ctxview.tokens.counter import Count, TokenCounter
from ctxview.tokens.tokenizers import choose_tokenizer

if TYPE_CHECKING:
    from ctxview.diff.diagnosis import Diagnosis
    from ctxview.tokens.api import ApiCounter


class Link(NamedTuple):
    """A request against the one that it continues or, if there is none, the nearest."""

    earlier: int
    tie: Tie
    comparison: Comparison


class Replayed:
    def __init__(
        self,
        recording: Recording,
        settings: Settings | None = None,
        tokenizer: str = "auto",
    ) -> None:
        self.settings = settings = settings or Settings()
        self.models = ModelTable(settings.models)
        self.counter = TokenCounter(choose_tokenizer(tokenizer, recording.distinct_bytes), recording.counted)
        self.api: ApiCounter | None = None
        if tokenizer == "api":
            from ctxview.tokens import api

            self.api = api.ApiCounter()
        self._take(recording)

    def grown(self, recording: Recording) -> Self:
        """Of the same files, read further. No block is counted again."""
        later = copy(self)
        vars(later).pop("summary", None)
        later._take(recording)
        return later

    def over(self, calls: list[Call], sides: tuple[str, str] | None = None) -> Self:
        """Of other calls, with the same settings and counts."""
        return self.grown(replace(self.recording, calls=calls, sides=sides))

    def _take(self, recording: Recording) -> None:
        self.recording = recording
        self.calls = recording.calls
        self.threads = find_threads(self.calls)
        self._links: dict[int, Link] = {}
        self._diagnoses: dict[int, Diagnosis] = {}
        self.replay = Replay(self.calls, self._origin, self.models, self.counter, self.asked)
        # With `--tokenizer api`, those that the replay has counted by the API. Each costs a call.
        self.ask_api_for: Container[int | None] = ()
        self.prompt = lru_cache(maxsize=8)(lambda index: self.replay.prompt_of(self.calls[index]))

    def whole(self) -> Self:
        """For an answer about every request: with `--tokenizer api`, each is counted by the API."""
        self.ask_api_for = range(len(self.calls))
        return self

    def index_of(self, number: int | None) -> int:
        """The default is the later of two dumps, or else the last of the main thread."""
        if number is None:
            return 1 if self.recording.sides else self.threads.last_of_main()
        return self.recording.index_of(number)

    @cached_property
    def summary(self) -> Summary:
        """This replays every call."""
        return Summary(self.replay)

    def size(self, index: int) -> tuple[int, str]:
        """A request's tokens, and where the figure is from. With usage recorded, nothing is counted."""
        if known := self.exact_size(index):
            return known
        if (turn := self.replay.peek(index)) and turn.tokens and not self.calls[index].usage:
            return turn.tokens, self.counter.name
        counts = self.counter.prompt(self.prompt(index))
        return round(sum(count.tokens for count in counts.in_order())), self.counter.name

    def block_size(self, block: Block, index: int) -> Count:
        """Offline, for the model of that request."""
        return self.counter.block(block, self.models[self.calls[index].request.model].tokenizer)

    @property
    def tokenizer(self) -> str:
        return self.counter.name

    def link(self, index: int) -> Link | None:
        if index not in self._links and (origin := self._origin(index)):
            comparison = compare(self.prompt(origin.earlier), self.prompt(index))
            tie = Tie.CHOSEN if self.recording.sides else origin.tie
            self._links[index] = Link(origin.earlier, tie, comparison)
        return self._links.get(index)

    def diagnosis(self, index: int) -> Diagnosis | None:
        """Why a request parts from the one that it is linked with. Nothing is counted for this."""
        link = self.link(index)
        if link and link.comparison.divergence and index not in self._diagnoses:
            from ctxview.diff.diagnosis import diagnose

            case = Case(self.prompt(link.earlier), self.prompt(index), link.comparison, link.tie)
            self._diagnoses[index] = diagnose(case, link.comparison.divergence)
        return self._diagnoses.get(index)

    def is_break(self, index: int) -> bool:
        link = self.link(index)
        if link is None or link.comparison.past_breakpoints:
            return False
        diagnosis = self.diagnosis(index)
        return diagnosis is not None and not diagnosis.expected

    def next_miss(self, after: int) -> int | None:
        """Going round to the start. If there is none, the next break of a prefix that was not cached."""
        order = [*range(after + 1, len(self.calls)), *range(after + 1)]
        misses = (index for index in order if self.replay.turn(index).waste)
        breaks = (index for index in order if self.is_break(index) and not self.replay.turn(index).loss)
        return next(chain(misses, breaks), None)

    def _origin(self, index: int) -> Origin | None:
        return Origin.of(self.threads, index, self.calls[index])

    def asked(self, index: int) -> int | None:
        """A request's size by the API, if it is one of `ask_api_for`."""
        call = self.calls[index]
        return self.api.total(call.request, call.betas) if self.api and index in self.ask_api_for else None

    def exact_size(self, index: int) -> tuple[int, str] | None:
        call = self.calls[index]
        if reported := call.reported_tokens:
            return reported, "reported"
        if call.planned and call.planned.tokens:
            return call.planned.tokens, "planned"
        if self.api and call.request.gap is None:
            return self.api.total(call.request, call.betas), "api"
        return None
