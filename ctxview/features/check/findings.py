"""A finding, and the view of one request that the rules look at."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Literal, NamedTuple, TypedDict, Unpack

from ctxview.claude.api.pricing import BilledTokens
from ctxview.domain.kinds import Kind
from ctxview.domain.location import Location
from ctxview.domain.rules import Level, Rule
from ctxview.engine.analysis import Analysis, CallView
from ctxview.engine.cache.prefixes import PrefixHashes, PrefixSizes
from ctxview.engine.diff.later_faults import Fault
from ctxview.settings import CheckSettings
from ctxview.util.source_files import SourceLine

Tab = Literal["context", "breakpoints", "diff", "timeline", "cost"]


class Snippet(NamedTuple):
    """A fix as one client library writes it."""

    framework: str
    name: str  # The library's name for people.
    code: str


@dataclass(frozen=True, eq=False)
class Finding:
    rule: Rule
    calls: tuple[CallView, ...]  # The location and the message describe the first call.
    message: str
    fix: str
    location: Location | None = None
    tokens: int | None = None  # The tokens that were lost or are at risk.
    cost_usd: float | None = None
    is_measured: bool = False  # True if the tokens were lost. False if they are at risk in each call.
    level: Level = "error"  # The highest level that the evidence supports. The settings may lower it.
    tab: Tab = "breakpoints"  # The tab that shows the finding best.
    group_key: Hashable = None  # Findings with the same rule and key are reported as one.
    pair: Analysis | None = None  # The two compared requests, if one of them is outside the recording.
    largest_loss: int = 0  # The most tokens in one call. It is set when repeats are merged.
    kind: Kind | None = None
    fault: Fault | None = None  # The divergence, if it is not the first one between the call and its parent.
    source: SourceLine | None = None
    snippet: Snippet | None = None

    @property
    def first(self) -> CallView:
        return self.calls[0]

    @property
    def is_at_divergence(self) -> bool:
        """Returns whether the location is where two requests differ."""
        return self.tab == "diff"

    @property
    def is_from_content(self) -> bool:
        """Returns whether the evidence is only what one request contains, such as a labelled time."""
        return self.tab == "context"


class _Details(TypedDict, total=False):
    level: Level
    tab: Tab
    group_key: Hashable
    pair: Analysis
    kind: Kind
    fault: Fault


def sizes_of(view: CallView) -> PrefixSizes:
    return PrefixSizes(PrefixHashes(view.prompt), view.analysis.config.counter, view.call.size_as_sent, {})


class CheckedRequest:
    def __init__(self, view: CallView, settings: CheckSettings, thread: list[CallView]) -> None:
        self.view, self.settings = view, settings
        self.call, self.prompt, self.result = view.call, view.prompt, view.result
        self.is_first, self.is_last = view == thread[0], view == thread[-1]
        self.last = thread[-1]
        self.next = next((later for later in thread if later.index > view.index), None)

    @cached_property
    def sizes(self) -> PrefixSizes:
        return sizes_of(self.view)

    @cached_property
    def last_question(self) -> str | int | None:
        """Returns the index of the last user message."""
        return next((slot.steps[1] for slot in reversed(self.prompt.slots) if slot.role == "user"), None)

    @cached_property
    def _bytes_before(self) -> list[int]:
        return list(accumulate((len(slot.block.json) for slot in self.prompt.slots), initial=0))

    def bytes_in(self, start: int, end: int) -> int:
        return max(self._bytes_before[end] - self._bytes_before[start], 0)

    def finding(
        self,
        rule: Rule,
        message: str,
        fix: str,
        location: Location,
        at_risk: BilledTokens,
        **more: Unpack[_Details],
    ) -> Finding:
        """Returns a finding whose cost is what `at_risk` costs in this call, compared with a cache hit."""
        return Finding(
            rule, (self.view,), message, fix, location, at_risk.total, self.view.extra_cost(at_risk), **more
        )

    def at_risk(self, position: int) -> BilledTokens:
        """Returns the tokens that would be written again if the block at this position changed."""
        if not self.prompt.breakpoints:
            return BilledTokens(uncached=self.sizes.prefix(self.prompt.start_of("messages")))
        last = self.prompt.breakpoints[-1]
        kept = self.sizes.prefix(self.prompt.cached_within(position))
        kept = kept if kept >= self.prompt.model.min_cached else 0
        return BilledTokens.written_for(last.ttl, self.sizes.prefix(last.covers) - kept)


def complete_threads(analysis: Analysis) -> dict[int, list[CallView]]:
    """Returns the requests that are recorded in full, by the id of their thread."""
    threads: dict[int, list[CallView]] = {}
    for view in analysis:
        if view.call.request.missing is None:
            threads.setdefault(view.thread_id, []).append(view)
    return threads


def requests_to_check(analysis: Analysis, settings: CheckSettings) -> Iterator[CheckedRequest]:
    """Yields each thread's first, largest and last request. The replay finds the changes between them."""
    for thread in complete_threads(analysis).values():
        largest = max(thread, key=lambda view: view.result.tokens or 0)
        for view in dict.fromkeys((thread[0], largest, thread[-1])):
            yield CheckedRequest(view, settings, thread)
