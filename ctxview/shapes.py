"""The JSON documents and the rows, which are also what the Python API returns.

docs/json.md is made from this. A docstring covers the fields since the one before it.
"""

from datetime import datetime
from typing import Any, Literal, TypedDict


class Skipped(TypedDict):
    file: str
    line: int | None
    reason: str
    """Where, and why it could not be read."""


class Document(TypedDict):
    schema: int
    """Always 1."""
    skipped: list[Skipped]
    """What could not be read."""


class Place(TypedDict):
    path: str | None
    offset: int | None
    """The place in the request."""


class Item(TypedDict):
    name: str
    path: str | None
    """Its name, and its place: null for what the API adds."""
    tokens: int | None
    """Null if unknown."""
    groups: list[str]
    """Such as `["Tool results", "Read"]`."""
    size_hidden: bool
    """It is larger by an amount that the request does not show."""


class Deferred(Item):
    region: str
    """Where it will count once it is loaded."""


class Region(TypedDict):
    region: str
    """Its [id](regions.md)."""
    tokens: int
    bytes: int
    """Its size."""
    scope: str | None
    """[Who can share it](prefixes.md#who-can-share-a-breakpoint)."""
    items: list[Item]
    """Largest first."""


class Narrowing(Place):
    scope: str
    what: str
    """The scope from here on, and what narrows it."""


class Breakpoint(TypedDict):
    path: str
    ttl: str
    """The marked block, and the marker's TTL."""
    automatic: bool
    """A top-level `cache_control` placed it."""
    prefix_tokens: int
    """All that it covers."""
    cacheable: bool | None
    minimum: int | None
    """Whether that reaches the model's minimum, and the minimum. Null if it is unknown."""
    scope: str
    same_day: bool
    narrowed_by: list[Narrowing]
    """[Who can share it](prefixes.md#who-can-share-a-breakpoint), and why no others can."""
    regions: list[str]
    """The ids of those that it covers."""
    shared_by_sessions: int | None
    """How many of those loaded sent this prefix. Null with one session."""
    use: str | None
    """`read` (the read ends here), `covered` (inside a longer read), `written`, `not_cached` or `refused`
    (the call fails). Null for an incomplete request.
    """
    written_tokens: int | None
    """Since the breakpoint before, or the read. Null for an incomplete request."""


class Context(Document):
    request: int
    model: str
    """The request's number and its model."""
    window: int
    window_assumed: bool
    """The window in tokens, and whether that is a guess."""
    used: int
    counted_by: str
    """The request's tokens, and their source: `reported`, `api`,
    [`planned`](plan.md#the-rewritten-recording), `ctok`, `tiktoken` or `estimate`.
    """
    split_by: str
    """The tokenizer that divided them among the blocks."""
    complete: bool
    """False if the file holds only part of the request."""
    regions: list[Region]
    """Those with no items are left out, except `free_space` and `autocompact_buffer`."""
    deferred: list[Deferred]
    """Tools that stand beside the total."""
    breakpoints: list[Breakpoint]
    """In the cache's order."""
    uncached_tokens: int | None
    """What lies after the last breakpoint. Null for an incomplete request."""


class Spot(Place):
    line: int | None
    column: int | None
    """From 1, in characters."""
    kind: str | None
    """The [kind of change](diffs.md#kinds-of-change), if one is known. Later releases may add kinds."""


class Difference(Spot):
    change: str
    """`edited`, `added`, `removed` or `moved`."""
    earlier_path: str | None
    """Its place in the earlier request."""


class Note(TypedDict):
    text: str
    uncertain: bool
    """A remark, and whether it says that the verdict rests on an assumption."""


class Harmless(TypedDict):
    path: str | None
    what: str
    """The place, or null for the file as a whole; and what differs there."""
    assumed: bool
    """Anthropic does not document that it is harmless."""


class Diff(Document, Spot):
    """The place is that of the first divergence. A change of structure has only a path, and what was removed
    has its earlier path. A field is null where there is nothing to name. The predicted fields are null for a
    transcript that records no breakpoints, as are the lost and cost fields unless its usage shows a miss.
    """

    request: int
    against: int
    """The later request's number and the earlier one's: 2 and 1 for two files."""
    starts_thread: bool
    """The later request continues none, and is set against the nearest."""
    relation: Literal["identical", "extends", "diverges"]
    """Of the later request to the earlier."""
    cause: str | None
    """`model_changed`, `tools_changed`, `system_changed`, `params_changed`, `messages_changed` or
    `compaction`. Where no divergence is to blame, any other [cause of a miss](misses.md#causes).
    """
    summary: str | None
    """A sentence for people."""
    region: str | None
    """That of the divergence. Null for a parameter."""
    tokens: int
    counted_by: str
    """The later request's size, and its source."""
    shared_tokens: int | None
    """Still read from the cache: as reported if the request continues the other and has usage, and
    otherwise as predicted.
    """
    shared_predicted: int | None
    breakpoint: str | None
    """The prediction, and the path of the breakpoint that it reaches to."""
    lost_tokens: int | None
    cost_usd: float | None
    """[What the request loses](diffs.md#kept-and-lost), and its price over a hit, if there is one."""
    fix: str | None
    lesson: str | None
    """What to do, and the [lesson](learn.md#the-course) that explains it, if anything is wrong."""
    notes: list[Note]
    """What should be said beside the verdict."""
    differences: list[Difference]
    more_differences: bool
    """The first 200, less appended messages; and whether there are more."""
    harmless: list[Harmless]
    """Differences that the cache does not look at."""


class Figures(TypedDict):
    hit_rate: float | None
    cost_usd: float | None
    """Tokens read over all input tokens, and the [cost](misses.md#money): null if no call has a price."""


class Sums(Figures):
    requests: int
    """Calls, each counted once."""
    input_tokens: int | None
    cache_creation_input_tokens: int | None
    cache_read_input_tokens: int | None
    output_tokens: int | None
    """Sums as reported. Null where no usage is recorded."""
    hit_rate_from: str | None
    predicted_hit_rate: float | None
    """The hit rate's source, `reported` or `predicted`; and the prediction in either case."""
    uncached_cost_usd: float | None
    """The cost with no caching."""
    wasted_usd: float | None
    misses: int
    """The cost over a hit of the misses other than compactions, and their number."""
    requests_with_usage: int
    unpriced_requests: int
    """The calls that have usage, and those that the costs leave out."""


class Totals(Sums):
    compaction_usd: float | None
    """What compactions cost."""


class SessionSums(Sums):
    session: str
    file: str | None
    """Its id, and its first file."""


class ModelSums(Sums):
    model: str
    """Its id in the model table."""


class DaySums(Sums):
    day: str | None
    """In UTC. Null for calls with no time."""


class Waste(TypedDict):
    cause: str
    misses: int
    lost_tokens: int
    cost_usd: float | None
    """The misses of one [cause](misses.md#causes), added up."""


class Compaction(TypedDict):
    request: int
    summary_request: int | None
    """The first request on the new history, and the call that wrote the summary, if recorded."""
    by_server: bool
    """The API compacted it."""
    shared_prefix: bool | None
    """Whether the summary call could read its parent's prefix."""
    cost_usd: float | None
    """[Its cost](misses.md#money)."""


class Miss(Place):
    cause: str
    """[Why](misses.md#causes)."""
    lost_tokens: int
    cost_usd: float | None
    """What it should have read, and the price of that over a hit."""
    fix: str
    lesson: str
    kind: str
    summary: str
    """As in a diff."""
    against: int | None
    """The request that it is judged against."""
    basis: str
    evidence: str
    """[How sure the verdict is](misses.md#how-sure-a-verdict-is)."""
    remark: str | None
    suspects: list[str]
    """What else bears on it, and what an unexplained miss could be."""


class Request(TypedDict):
    request: int
    time: str | None
    session: str
    model: str
    """Its number, when it was sent, and what it belongs to."""
    thread: str
    parent: int | None
    """[Its thread, and the request that it continues](prefixes.md#the-request-before)."""
    tokens: int
    counted_by: str
    """Its size, and the source of that."""
    reported: dict[str, int] | None
    """The four usage fields."""
    predicted: dict[str, int] | None
    """The three for input. Null for an incomplete request."""
    cost_usd: float | None
    """Null if it has no price."""
    miss: Miss | None
    """Null if there is none."""
    unshared: Miss | None
    """A setup that a new conversation wrote again, which is [not counted](misses.md#causes)."""
    api_miss_reason: str | None
    error: str | None
    """The verdict of the API's cache diagnostics, and the type of the call's error, if recorded."""


class Report(Document):
    prices_date: str
    target_hit_rate: float
    """The date of the price table, and 0.85."""
    totals: Totals
    """Of all calls."""
    by_cause: list[Waste]
    """Dearest first."""
    by_session: list[SessionSums]
    by_model: list[ModelSums]
    by_day: list[DaySums]
    """The totals of each."""
    compactions: list[Compaction]
    requests: list[Request]
    """In the order they were sent."""


class Finding(Place):
    rule: str
    level: Literal["error", "warning", "note"]
    """Its [rule](rules.md), and how grave it is."""
    request: int
    """The first that has it."""
    message: str
    fix: str
    lesson: str
    """What is wrong, what to do, and the [lesson](learn.md#the-course) that explains it."""
    tokens: int | None
    cost_usd: float | None
    measured: bool
    """The stake; and whether it was lost, rather than risked by each call."""
    requests: list[int]
    """Every request that has it."""
    file: str
    line: int | None
    """Where the first of them starts."""


class Check(Document):
    passed: bool
    counts: dict[str, int]
    ignored: int
    """The verdict, the findings at each level, and how many the settings left out."""
    findings: list[Finding]
    """The gravest first, and then the dearest."""


class Change(TypedDict):
    name: str
    """Of its fix."""
    request: int
    path: str | None
    message: str
    """One thing to do, shown on one request."""
    example: dict[str, Any] | None
    """A part of a request, or the warm-up request."""


class Option(Figures):
    name: str
    title: str
    """The [fix](plan.md)."""
    saved_usd: float | None
    saved_share: float
    helps: bool
    """What it saves, in dollars and as a share, and whether that is worth doing."""
    changes: list[Change]
    """Empty if it finds nothing to change."""


class Plan(Document):
    requests: int
    replayed_requests: int
    unpriced_requests: int
    """All calls, those that could be rewritten, and those that the costs leave out."""
    recorded: Figures | None
    current: Figures
    """Of the unchanged requests: by their usage, if they have any, and by the replay."""
    options: list[Option]
    """Every fix, the greatest saving first, and those with nothing to change last."""
    best: Option
    """All that help, together. If nothing helps, its figures are those of `current`."""
    floor_usd: float | None
    over_floor: float | None
    """The [floor](plan.md#the-figures), and the best's cost as a multiple of it."""


class Row(TypedDict):
    request: int
    time: datetime | None
    file: str
    session: str
    thread: str
    parent: int | None
    model: str
    """As in a report's [Request](#request). Times are in UTC."""
    usage_from: str | None
    """`reported`, or `predicted` where no usage is recorded."""
    input_tokens: int | None
    cache_creation_input_tokens: int | None
    cache_read_input_tokens: int | None
    output_tokens: int | None
    """From that source."""
    predicted_read_tokens: int | None
    """What the rules say is read."""
    ttl: str | None
    """Of the longest prefix that it cached."""
    idle_seconds: float | None
    """The pause since the request that it continues."""
    cost_usd: float | None
    uncached_cost_usd: float | None
    """Its cost, and that with no caching."""
    miss_cause: str | None
    miss_kind: str | None
    miss_path: str | None
    miss_offset: int | None
    """Its [miss](misses.md#causes). A path stops at a tool's input or schema, whose keys are your own
    words.
    """
    lost_tokens: int
    wasted_usd: float | None
    """What the miss cost. 0 with none, and for a compaction."""
    error: str | None
    """The type of the error that it got."""
