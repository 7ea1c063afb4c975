"""The types of the JSON documents and rows. The Python API returns them too.

docs/json.md is generated from this file, and the comment of each field becomes its row there.
"""

from datetime import datetime
from typing import Any, Literal, TypedDict


class SkippedJson(TypedDict):
    file: str  # The file that holds the problem.
    line: int | None  # The line number. It is null if the problem is with the whole file.
    reason: str  # Why that part could not be read.
    count: int  # The number of lines, calls or files that this entry stands for.


class DocumentJson(TypedDict):
    schema: int  # The version of this JSON format. It is always 1.
    skipped: list[SkippedJson]  # The parts of the input that could not be read.


class LocationJson(TypedDict):
    path: str | None  # The path in the request. It is null if no single place can be named.
    offset: int | None  # The byte in the string at that path. It is null if no byte can be named.


class ItemJson(TypedDict):
    name: str  # A short name, such as a tool's name or the first words of a text.
    path: str | None  # The path in the request. It is null for what the API adds.
    tokens: int | None  # The size of the item. It is null if the size is unknown.
    groups: list[str]  # The groups that hold the item, such as `["Tool results", "Read"]`.
    size_hidden: bool  # True if the item is larger by an amount that the request does not show.


class DeferredJson(ItemJson):
    region: str  # The region in which the tool will count once it is loaded.


class RegionJson(TypedDict):
    region: str  # The [id of the region](context.md).
    tokens: int  # The size of the region in tokens.
    bytes: int  # The size of its text in UTF-8 bytes.
    scope: str | None  # [Who can share the region](prefixes.md#who-can-share-a-breakpoint).
    items: list[ItemJson]  # The items in the region, largest first.


class NarrowingJson(LocationJson):
    scope: str  # Who can still share the prefix after this place.
    what: str  # A description of the content that limits the sharing.


class BreakpointJson(TypedDict):
    path: str  # The path of the block that has the breakpoint.
    ttl: str  # The TTL of the breakpoint.
    automatic: bool  # True if a top-level `cache_control` placed the breakpoint.
    prefix_tokens: int  # The size of the whole prefix up to the breakpoint.
    cacheable: bool | None  # True if the prefix reaches the model's minimum. It is null if that is unknown.
    minimum: int | None  # The shortest prefix that the model caches. It is null if that is unknown.
    scope: str  # [Who can share the prefix](prefixes.md#who-can-share-a-breakpoint).
    same_day: bool  # True if the prefix holds today's date, so it can be shared only on that day.
    narrowed_by: list[NarrowingJson]  # Each place that limits who can share the prefix, in order.
    regions: list[str]  # The ids of the regions in the prefix.
    shared_by_sessions: int | None  # How many loaded sessions sent this prefix. It is null with one session.
    # What happened here: `read` (the cache read ends here), `covered` (it is inside a longer read),
    # `written`, `not_cached` or `refused` (the call fails). It is null for an incomplete request.
    use: str | None
    # The tokens written since the previous breakpoint or the end of the read. It is null for an incomplete
    # request.
    written_tokens: int | None


class InferredBreakpointJson(TypedDict):
    prefix_tokens: int  # The size of the whole prefix.
    written_by: str  # Who wrote the part after the previous prefix: `other_sessions` or `this_session`.
    ttl: str | None  # The TTL of that part. It is null if the usage does not give it.
    read_tokens: int  # The tokens of that part that this request read.
    written_tokens: int  # The tokens of that part that this request wrote.


class ContextJson(DocumentJson):
    request: int  # The number of the request, counted from 1.
    model: str  # The model, as the request names it.
    window: int  # The size of the context window in tokens.
    window_assumed: bool  # True if the size of the window is a guess.
    # [Where the size is from](context.md#the-window): `user`, `model`, `claude_code`, `compaction`, `usage`
    # or `assumed`.
    window_source: str
    used: int  # The size of the request in tokens.
    # The source of `used`: `reported`, `api`, [`planned`](plan.md#the-rewritten-recording), `ctok`,
    # `tiktoken` or `estimate`.
    counted_by: str
    split_by: str  # The tokenizer that divided the tokens among the blocks.
    complete: bool  # False if the file holds only part of the request.
    regions: list[RegionJson]  # The regions that have items, and also `free_space` and `autocompact_buffer`.
    deferred: list[DeferredJson]  # The deferred tools. They are not counted in `used`.
    breakpoints: list[BreakpointJson]  # The breakpoints, in the order of the prompt.
    # The cached prefixes that usage proves, if a transcript does not record its breakpoints.
    inferred_breakpoints: list[InferredBreakpointJson]
    uncached_tokens: int | None  # The tokens after the last breakpoint. It is null for an incomplete request.


class TextLocationJson(LocationJson):
    line: int | None  # The line in the string, counted from 1.
    column: int | None  # The column in that line, counted in characters from 1.


class TextChangeJson(TextLocationJson):
    kind: str | None  # The [kind of change](diff.md#kinds-of-change), if known. Later releases may add kinds.


class DifferenceJson(TextChangeJson):
    change: str  # What happened to the text: `edited`, `added`, `removed` or `moved`.
    earlier_path: str | None  # The path of the same text in the earlier request.


class NoteJson(TypedDict):
    text: str  # A sentence for people.
    uncertain: bool  # True if the note says that the result depends on an assumption.


class HarmlessJson(TypedDict):
    path: str | None  # The path of the difference. It is null if it concerns the whole file.
    what: str  # A description of what differs.
    assumed: bool  # True if Anthropic does not document that the difference is harmless.


class SourceJson(TypedDict):
    file: str  # The path. It is relative to the working folder if the file is inside that folder.
    line: int  # The line, counting from 1.


class DiffJson(DocumentJson, TextChangeJson):
    """The location is the first divergence. A change of structure has no offset, and a removed block has its
    path in the earlier request. If a transcript records no breakpoints, the predicted fields are null, and so
    are the lost tokens and their cost unless the usage shows a miss.
    """

    request: int  # The number of the later request. It is 2 when two files are compared.
    against: int  # The number of the earlier request. It is 1 when two files are compared.
    starts_thread: bool  # True if the later request starts a new conversation, and so has no parent.
    relation: Literal["identical", "extends", "diverges"]  # How the later request relates to the earlier one.
    # The part that changed: `model_changed`, `tools_changed`, `system_changed`, `params_changed`,
    # `messages_changed` or `compaction`. A miss that no divergence caused has one of the [other
    # causes](report.md#causes).
    cause: str | None
    summary: str | None  # A sentence for people that says what happened.
    region: str | None  # The region that holds the divergence. It is null for a parameter.
    # The [line of your project](probe.md#source-lines). It is null without `--source`, or if no line fits.
    source: SourceJson | None
    tokens: int  # The size of the later request.
    counted_by: str  # The source of `tokens`, with the same values as in a [Context](#context).
    # The tokens that are still read from the cache. This is the reported figure if the later request
    # continues the earlier one and has usage, and otherwise the predicted figure.
    shared_tokens: int | None
    shared_predicted: int | None  # The cache read that ctxview predicts.
    breakpoint: str | None  # The path of the breakpoint at which the predicted read ends.
    lost_tokens: int | None  # The [tokens that are lost](diff.md#read-and-lost).
    cost_usd: float | None  # How much more the lost tokens cost than a cache read.
    fix: str | None  # What to do about the difference.
    lesson: str | None  # The [lesson](learn.md#the-course) that explains the problem, if there is one.
    notes: list[NoteJson]  # Further facts that help to read the result.
    differences: list[DifferenceJson]  # The first 200 differences. Appended messages are not listed.
    more_differences: bool  # True if there are more than 200 differences.
    harmless: list[HarmlessJson]  # The differences that do not affect the cache.


class FiguresJson(TypedDict):
    hit_rate: float | None  # The tokens read from the cache, divided by all input tokens.
    cost_usd: float | None  # The [cost](report.md#money) in US dollars. It is null if no call has a price.


class SumsJson(FiguresJson):
    requests: int  # The number of calls. A call that is in several files counts once.
    input_tokens: int | None  # The sum of this usage field. It is null if no usage is recorded.
    cache_creation_input_tokens: int | None  # The sum of this usage field, or null.
    cache_read_input_tokens: int | None  # The sum of this usage field, or null.
    output_tokens: int | None  # The sum of this usage field, or null.
    hit_rate_from: str | None  # The source of `hit_rate`: `reported` or `predicted`.
    predicted_hit_rate: float | None  # The hit rate that ctxview predicts, even if usage is recorded.
    uncached_cost_usd: float | None  # What the calls would cost with no caching.
    wasted_usd: float | None  # How much more the misses cost than cache reads. Compactions are not included.
    misses: int  # The number of misses. Compactions are not included.
    requests_with_usage: int  # The number of calls that have usage.
    unpriced_requests: int  # The number of calls that the costs leave out, because they cannot be priced.


class TotalsJson(SumsJson):
    compaction_usd: float | None  # What the compactions cost.
    # The output that the cost includes beyond `output_tokens`, where a transcript has only placeholders.
    estimated_output_tokens: int


class SessionSumsJson(SumsJson):
    session: str  # The id of the session.
    file: str | None  # The first file that holds the session.


class ModelSumsJson(SumsJson):
    model: str  # The id of the model in the model table.


class DaySumsJson(SumsJson):
    day: str | None  # The date in UTC. It is null for the calls that have no time.


class PromptSumsJson(SumsJson):
    # The first words of the system prompt, and the number of tools. It is null for calls that have neither.
    prompt: str | None


class TagSumsJson(SumsJson):
    tag: str  # The name of the tag.
    value: str  # Its value.


class ConversationSumsJson(SumsJson):
    conversation: str  # The `conversation` field of the recorded lines.


class WasteJson(TypedDict):
    cause: str  # The [cause](report.md#causes) that these misses share.
    misses: int  # The number of misses.
    lost_tokens: int  # The tokens that they should have read from the cache.
    cost_usd: float | None  # How much more those tokens cost than a cache read.


class CompactionJson(TypedDict):
    request: int  # The first request that uses the compacted history.
    summary_request: int | None  # The request that wrote the summary. It is null if that is not recorded.
    by_server: bool  # True if the API did the compaction, not the client.
    shared_prefix: bool | None  # True if the summary request could read the conversation from the cache.
    cost_usd: float | None  # [What the compaction cost](report.md#money).
    estimated_summary_usd: float | None  # The part of that cost that is an estimate of an unrecorded call.


class SiblingWriteJson(TypedDict):
    request: int  # The first request of a subagent.
    sibling_request: int  # The first request of an earlier subagent, which wrote the same text.
    tokens: int  # An estimate of the tokens that were written again.
    cost_usd: float | None  # How much more those tokens cost than a cache read.


class MissJson(LocationJson):
    cause: str  # The [cause of the miss](report.md#causes).
    lost_tokens: int  # The tokens that the request should have read from the cache.
    cost_usd: float | None  # How much more those tokens cost than a cache read.
    fix: str  # What to do about the miss.
    lesson: str  # The [lesson](learn.md#the-course) that explains the miss.
    kind: str  # The [kind of miss](diff.md#kinds-of-change). Later releases may add kinds.
    summary: str  # A sentence for people that says what happened.
    against: int | None  # The request that this one was compared with.
    basis: str  # [How certain the cause is](report.md#how-certain-a-cause-is).
    evidence: str  # What shows the miss: `request`, `usage` or `both`.
    remark: str | None  # A sentence about a second problem, if there is one.
    suspects: list[str]  # The possible causes of an unexplained miss, most likely first.
    trigger: str | None  # [What happened just before](claude-code.md#triggers), if a transcript shows it.
    surviving_tokens: int  # The tokens that the request still read from the cache.


class RequestJson(TypedDict):
    request: int  # The number of the request, counted from 1.
    time: str | None  # When the request was sent, in ISO 8601.
    session: str  # The id of its session.
    model: str  # The model, as the request names it.
    thread: str  # The name of [its thread](prefixes.md#the-parent-request).
    parent: int | None  # The request that this one continues.
    tokens: int  # The size of the request.
    counted_by: str  # The source of `tokens`, with the same values as in a [Context](#context).
    reported: dict[str, int] | None  # The four usage fields that the API reported.
    # The three input fields as predicted. It is null for an incomplete request.
    predicted: dict[str, int] | None
    cost_usd: float | None  # The cost of the call. It is null if the call cannot be priced.
    miss: MissJson | None  # The cache miss of this request, if it has one.
    unshared: MissJson | None  # It is always null. A setup that a new conversation writes again is a `miss`.
    api_miss_reason: str | None  # The result of the API's own cache diagnostics, if it is recorded.
    error: str | None  # The type of the error that the call got, if it failed.


class NotRecordedJson(TypedDict):
    content: int  # The log has the call, but not its request. Its misses cannot be found.
    breakpoints: int  # The log may leave out `cache_control`, and has no cache counts that show it.
    ttl: int  # The log does not give the TTL of the cache writes, so their price may be too low.
    tools: int  # The request had tools, but the log does not list them.
    parameters: int  # The log may leave out parameters such as `thinking`.


class ReportJson(DocumentJson):
    prices_date: str  # The date of ctxview's price table.
    fallback_priced_models: list[str]  # The models whose prices come from the genai-prices package.
    target_hit_rate: float  # The hit rate that ctxview counts as good. It is always 0.85.
    totals: TotalsJson  # The totals of all calls.
    not_recorded: NotRecordedJson  # The number of requests for which a trace or a log lacks each part.
    by_cause: list[WasteJson]  # The misses added up by cause, most expensive first.
    by_session: list[SessionSumsJson]  # The totals of each session.
    by_model: list[ModelSumsJson]  # The totals of each model.
    by_day: list[DaySumsJson]  # The totals of each day.
    by_prompt: list[PromptSumsJson]  # The totals of each [program](report.md#groups).
    by_tag: list[TagSumsJson]  # The totals for each value of each tag. A call without the tag is left out.
    by_conversation: list[ConversationSumsJson]  # The totals of each conversation that has an id.
    compactions: list[CompactionJson]  # The compactions, in order.
    sibling_writes: list[SiblingWriteJson]  # [Text that several subagents wrote](claude-code.md#subagents).
    requests: list[RequestJson]  # Every call, in the order in which they were sent.


class CostGroupJson(TypedDict):
    name: str  # The value of the key. It is `(none)` for everything that has no value.
    cost_usd: float  # What the group cost.


class CostItemJson(TypedDict):
    name: str  # A short name, such as a tool call or the first words of a text.
    kind: str  # The [kind of item](cost.md#kinds).
    request: int  # The request in which the item first appears.
    tokens: int  # The size of the item. For a miss, it is the tokens that were lost.
    calls: int  # The number of calls that sent the item.
    cost_usd: float  # What it cost to generate the item, to write it and to read it.
    session: str  # The session of that first request.
    path: str | None  # The path of its block in that request. It is null if the item is not in a block.
    tool: str | None  # The tool that the item defines, calls or comes from.
    file: str | None  # The file that the item reads, writes or contains.
    server: str | None  # The MCP server that the item belongs to.
    skill: str | None  # The skill that the item lists or contains.


class AvoidableJson(TypedDict):
    type: str  # The [type of avoidable content](cost.md#avoidable-content). Later releases may add types.
    message: str  # A sentence for people that says what happened.
    action: str  # What to do about it.
    cost_usd: float  # What the content cost, or what an earlier compaction would have saved.
    request: int  # The request that shows the content, or at which to compact.
    session: str  # The session of that request.
    items: list[str]  # The names of the items, most expensive first.


class CostJson(DocumentJson):
    total_usd: float | None  # The bill, as in a [Report](#report). It is null if no call has a price.
    by: str  # The [key](cost.md#groups) of the groups.
    requests: int  # The number of calls.
    unpriced_requests: int  # The number of calls that the costs leave out, because they cannot be priced.
    groups: list[CostGroupJson]  # The groups, most expensive first. They add up to `total_usd`.
    avoidable: list[AvoidableJson]  # The content that was avoidable, most expensive first.
    items: list[CostItemJson]  # Every item and miss, most expensive first. They add up to `total_usd`.


class SnippetJson(TypedDict):
    framework: str  # The [library](probe.md#fixes-in-your-framework) that sent the request.
    code: str  # An example of the fix, in which the names are placeholders.


class FindingJson(LocationJson):
    rule: str  # The name of the [rule](check.md).
    level: Literal["error", "warning", "note"]  # How serious the finding is.
    request: int  # The first request that has the problem.
    message: str  # A sentence for people that says what is wrong.
    fix: str  # What to do about the problem.
    lesson: str  # The [lesson](learn.md#the-course) that explains the problem.
    tokens: int | None  # The tokens that were lost, or that are at risk.
    cost_usd: float | None  # What those tokens cost.
    measured: bool  # True if the tokens were lost in this recording, false if they are at risk in each call.
    requests: list[int]  # Every request that has the problem.
    file: str  # The file that holds the first of those requests. For `probe`, it is the script that was run.
    line: int | None  # The line on which that request starts.
    source: SourceJson | None  # The [line of your project](probe.md#source-lines), or null if no line fits.
    snippet: SnippetJson | None  # The fix as your client library writes it, if ctxview knows that.


class CheckJson(DocumentJson):
    passed: bool  # True if no finding is at a level that fails.
    counts: dict[str, int]  # The number of findings at each level.
    ignored: int  # The number of findings that the settings leave out.
    findings: list[FindingJson]  # The findings, sorted by level and then by cost, worst first.


class ChangeJson(TypedDict):
    name: str  # The name of the fix that this step belongs to.
    request: int  # The request that serves as the example.
    path: str | None  # The place in that request to change.
    message: str  # What to do.
    example: dict[str, Any] | None  # A part of a request, a whole warm-up request, or a setting.
    assumes: str | None  # What the price of this step assumes, besides the recording.
    # The [program](report.md#groups) that the step is for. It is null if that has no name.
    prompt: str | None
    tags: dict[str, list[str]]  # The values of each tag in that program, if it has at most three.
    conversations: list[str]  # The ids of that program's conversations, if it has at most three.


class OptionJson(FiguresJson):
    name: str  # The name of the [fix](plan.md).
    title: str  # A short description of the fix.
    saved_usd: float | None  # What the fix saves, in US dollars.
    saved_usd_per_month: float | None  # The saving in 30 days. It is null with less than a day of traffic.
    saved_share: float  # What the fix saves, as a share of the current cost.
    helps: bool  # True if the saving is large enough to be worth the change.
    changes: list[ChangeJson]  # The steps to take. The list is empty if the fix finds nothing to change.


class RemainingJson(TypedDict):
    kind: str  # The [kind of miss](diff.md#kinds-of-change).
    misses: int  # The number of misses.
    cost_usd: float | None  # How much more they cost than cache reads.
    summary: str  # What happened in the most expensive one.
    advice: str  # What can still be done.


class FeatureSavingJson(TypedDict):
    name: str | None  # The name of the [feature](report.md#groups). It is null for calls that have no prompt.
    cost_usd: float | None  # What its calls cost in `current`.
    saved_usd: float | None  # What `best` saves in its calls.
    saved_usd_per_month: float | None  # That saving in 30 days. It is null if `days` is null.


class PlanJson(DocumentJson):
    requests: int  # The number of calls.
    replayed_requests: int  # The number of calls that were replayed, from their requests or their usage.
    unpriced_requests: int  # The number of calls that the costs leave out.
    recorded: FiguresJson | None  # The figures from the recorded usage. It is null if there is no usage.
    current: FiguresJson  # The figures from replaying the unchanged requests.
    options: list[OptionJson]  # Every fix, largest saving first. Fixes with nothing to change come last.
    best: OptionJson  # All helpful fixes together. If none helps, it has the figures of `current`.
    # What `best` saves in each feature, largest saving first. It is empty unless there are several.
    features: list[FeatureSavingJson]
    days: float | None  # The [days of traffic](plan.md#the-figures). It is null with less than a day.
    settings: dict[str, Any]  # What `best` adds to Claude Code's `settings.json`.
    remaining: list[RemainingJson]  # The misses of your own code that `best` does not remove.
    floor_usd: float | None  # The [lowest possible cost](plan.md#the-figures).
    over_floor: float | None  # The cost of `best`, divided by `floor_usd`.


class RowJson(TypedDict):
    request: int  # The number of the request, counted from 1.
    time: datetime | None  # When the request was sent, in UTC.
    file: str  # The file that holds the call.
    session: str  # The id of its session.
    thread: str  # The name of its thread.
    parent: int | None  # The request that this one continues.
    model: str  # The model, as the request names it.
    usage_from: str | None  # The source of the token counts: `reported`, or `predicted` if there is no usage.
    input_tokens: int | None  # The input tokens that were not cached.
    cache_creation_input_tokens: int | None  # The tokens written to the cache.
    cache_read_input_tokens: int | None  # The tokens read from the cache.
    output_tokens: int | None  # The output tokens. They are never predicted.
    predicted_read_tokens: int | None  # The cache read that ctxview predicts.
    ttl: str | None  # The TTL of the longest prefix that the call cached.
    idle_seconds: float | None  # The time since the request that this one continues.
    cost_usd: float | None  # The cost of the call.
    uncached_cost_usd: float | None  # What the call would cost with no caching.
    miss_cause: str | None  # The [cause](report.md#causes) of its miss, if it has one.
    miss_kind: str | None  # The [kind](diff.md#kinds-of-change) of that miss.
    # The path of the miss. It stops at a tool's input or schema, because the keys below that may be private.
    miss_path: str | None
    miss_offset: int | None  # The byte in the string at that path.
    lost_tokens: int  # The tokens that the miss lost. It is 0 with no miss, and for a compaction.
    wasted_usd: float | None  # What the miss cost. It is 0 with no miss, and for a compaction.
    error: str | None  # The type of the error that the call got, if it failed.
