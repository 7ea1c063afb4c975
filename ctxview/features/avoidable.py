"""Finds content that cost money and was avoidable, and says what to do about it.

No dollar is in two findings, and misses are in none.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from ctxview.claude.api.ttl import DEFAULT_TTL
from ctxview.claude.claude_code.profile import CLAUDE_CODE
from ctxview.claude.claude_code.settings import COMPACT_WINDOW, SHELL_OUTPUT, SHELL_TOOLS
from ctxview.domain.kinds import Cause
from ctxview.engine.analysis import Analysis
from ctxview.engine.cost.compaction import CompactedRequest, compacted_requests, summary_cost
from ctxview.engine.cost.items import ItemKind
from ctxview.engine.cost.ledger import ItemCost
from ctxview.util.format import amount, counted, first_few, shorten_middle

AvoidableType = Literal["large_item", "reread_file", "unused_server", "unused_skills", "late_compaction"]

_LARGE_TOKENS = 10_000
_REREAD_TOKENS = 200  # A shorter result is usually a confirmation, and not a file's text.
_MIN_CALLS = 5  # With fewer calls, it is too early to say that something is unused or was carried for long.
_MIN_SHARE = 0.001  # Of the bill.
_LATE_FROM_TOKENS, _LATE_PAYS_BACK = 100_000, 3  # A compaction must save this many times its own cost.
_NAME_LENGTH = 50
# Each action is a pair: for Claude Code, and for the user's own app.
_SKILL = (
    "Move its reference text to files that are read on demand, or run it in a subagent with `context: fork`.",
    "Move its reference text to files that the model reads on demand.",
)
_CLEAR = "Return less from the tool, or clear old results with the clear_tool_uses context edit."
_RESULT = ("Ask for only the part that is needed, or let a subagent read it and report back.", _CLEAR)
_SHELL = (f"Filter the output, or set a lower {SHELL_OUTPUT} in settings.json.", _CLEAR)
_MCP = ("Ask for less, or set a lower MAX_MCP_OUTPUT_TOKENS.", _CLEAR)
_REREAD = (
    "Say in CLAUDE.md that a file should be read again only after it has changed.",
    "If the file has not changed, let the tool say so instead of returning it again.",
)
_SERVER = (
    "Turn it off with /mcp where you do not need it, or list it under deniedMcpServers in settings.json.",
    "Leave its tools out, or send them with defer_loading.",
)
_SKILLS = (
    'Set each one that you do not need to "off" under skillOverrides in settings.json.',
    "Leave them out of the list.",
)
_COMPACT = (
    f"Run /compact or /clear between tasks, or lower {COMPACT_WINDOW}. A summary loses detail.",
    "Compact long conversations, for example with the compact context edit. A summary loses detail.",
)


class Avoidable(NamedTuple):
    type: AvoidableType
    usd: float  # What the items cost. For a late compaction, what an earlier one would have saved.
    request: int  # An index into the calls.
    session: str
    message: str
    action: str
    items: list[ItemCost]  # Most expensive first.


class UsedNames(NamedTuple):
    """The MCP servers and skills that were used. A use outside the period counts too."""

    servers: set[str]
    skills: set[str]

    @classmethod
    def of(cls, analysis: Analysis) -> "UsedNames":
        content = [node.item for node in analysis.ledger.contents.nodes if not node.item.is_listing]
        return cls({item.server for item in content}, {item.skill for item in content})


def avoidable_in(analysis: Analysis) -> list[Avoidable]:
    """Returns the findings, most expensive first."""
    content = avoidable_content(filter(may_be_avoidable, analysis.ledger.items), UsedNames.of(analysis))
    return worth_listing([*content, *late_compactions(analysis, content)], analysis.summary.totals.cost.usd)


def worth_listing(found: list[Avoidable], bill: float | None) -> list[Avoidable]:
    return sorted((each for each in found if each.usd > _MIN_SHARE * (bill or 0)), key=lambda each: -each.usd)


def may_be_avoidable(each: ItemCost) -> bool:
    return each.item.is_listing or each.item.is_reread or each.tokens >= _LARGE_TOKENS


def avoidable_content(items: Iterable[ItemCost], used: UsedNames) -> list[Avoidable]:
    """Takes the items that may be avoidable, most expensive first."""
    finder = _ContentFinder(list(items), used)
    return [*finder.reread_files(), *finder.large_items(), *finder.unused_servers(), *finder.unused_skills()]


def _is_reread(each: ItemCost) -> bool:
    return each.item.is_reread and each.tokens >= _REREAD_TOKENS


class _ContentFinder:
    def __init__(self, items: list[ItemCost], used: UsedNames) -> None:
        self._items, self._used = items, used
        self._listed = [each for each in items if each.item.is_listing]

    def _found(
        self, type: AvoidableType, items: list[ItemCost], message: str, actions: tuple[str, str]
    ) -> Avoidable:
        first, usd = items[0], sum(each.usd for each in items)
        action = actions[not first.is_from_claude_code]
        return Avoidable(type, usd, first.item.request, first.session, message, action, items)

    def reread_files(self) -> Iterator[Avoidable]:
        files: dict[str, list[ItemCost]] = defaultdict(list)
        for each in filter(_is_reread, self._items):
            files[each.item.file].append(each)
        for file, items in files.items():
            times = "" if len(items) == 1 else f" {len(items):,} times"
            message = f"{shorten_middle(file, _NAME_LENGTH)} was read again{times}, and had not changed."
            yield self._found("reread_file", items, message, _REREAD)

    def large_items(self) -> Iterator[Avoidable]:
        for each in self._items:
            item = each.item
            if each.tokens < _LARGE_TOKENS or each.calls < _MIN_CALLS or item.is_listing or _is_reread(each):
                continue
            name = shorten_middle(item.name, _NAME_LENGTH)
            facts = f"has {amount(each.tokens)} tokens, and was sent {each.calls:,} times."
            if item.kind is ItemKind.SKILL:
                yield self._found("large_item", [each], f"The skill {name} {facts}", _SKILL)
            elif item.kind is ItemKind.TOOL_RESULT:
                actions = _SHELL if item.tool in SHELL_TOOLS else _MCP if item.server else _RESULT
                yield self._found("large_item", [each], f"The result of {name} {facts}", actions)

    def unused_servers(self) -> Iterator[Avoidable]:
        used, servers = self._used.servers, defaultdict[str, list[ItemCost]](list)
        for each in self._listed:
            if each.item.server and each.item.server not in used:
                servers[each.item.server].append(each)
        for server, items in servers.items():
            # Items that arrived in the same request were sent in the same calls, so those calls count once.
            calls_by_arrival = {each.item.request: each.calls for each in items}
            if sum(calls_by_arrival.values()) >= _MIN_CALLS:
                name = shorten_middle(server, _NAME_LENGTH)
                yield self._found("unused_server", items, f"The MCP server {name} was never used.", _SERVER)

    def unused_skills(self) -> Iterator[Avoidable]:
        # A plugin's skill is listed as PLUGIN:NAME, and is loaded from a folder called NAME.
        used = {skill.rpartition(":")[2] for skill in self._used.skills}
        listed = (each for each in self._listed if each.item.skill and each.calls >= _MIN_CALLS)
        if items := [each for each in listed if each.item.skill.rpartition(":")[2] not in used]:
            names = list(dict.fromkeys(each.item.skill for each in items))
            which = counted(len(names), "skill was", "skills were")
            message = f"{which} listed and never used: {first_few(names, 3)}."
            yield self._found("unused_skills", items, message, _SKILLS)


def late_compactions(analysis: Analysis, content: list[Avoidable]) -> Iterator[Avoidable]:
    """A compaction gets no credit for removing the items that are in the findings about `content`."""
    if all((result.tokens or 0) < _LATE_FROM_TOKENS for result in analysis.replay.results()):
        return
    contents, stretches = analysis.ledger.contents, dict[int, list[list[int]]]()
    named = {each.item for found in content for each in found.items}
    for view in analysis:
        is_in_period = analysis.config.period.includes(view.call.time)
        if is_in_period and view.index in contents.requests and view.result.bill:
            of_thread, miss = stretches.setdefault(view.thread_id, [[]]), view.result.miss
            if miss and miss.cause is Cause.COMPACTION:
                of_thread.append([])
            of_thread[-1].append(view.index)
    sizes = contents.tokens_by_request(lambda item: item not in named)
    compacted = compacted_requests(analysis)
    for thread, of_thread in stretches.items():
        for indexes in filter(None, of_thread):
            if found := _best_compaction(analysis, indexes, sizes, compacted[thread]):
                yield found


def _best_compaction(
    analysis: Analysis, indexes: list[int], sizes: dict[int, float], compacted: CompactedRequest
) -> Avoidable | None:
    """Returns the one compaction that would have saved the most in these calls, if it saves enough."""
    peak = max(analysis[index].result.tokens or 0 for index in indexes)
    if peak < _LATE_FROM_TOKENS:
        return None
    best, later_reads, smallest = (0.0, 0, 0), 0.0, math.inf
    for later, index in enumerate(reversed(indexes), 1):
        view, smallest = analysis[index], min(smallest, sizes[index])
        if not (rates := view.rates) or smallest <= compacted.tokens:
            break
        later_reads += rates.per_token[0]
        rewrite = compacted.billed(view.result.ttl or DEFAULT_TTL)
        price = summary_cost(rates, view.result.tokens or 0) + rates.extra_cost(rewrite, rewrite.written)
        if (saving := (smallest - compacted.tokens) * later_reads - price) >= _LATE_PAYS_BACK * price:
            best = max(best, (saving, index, later))
    usd, index, later = best
    if not usd:
        return None
    size = amount(analysis[index].result.tokens or 0, exact=True)
    message = (
        f"Compacting at {size} tokens would have saved money. "
        f"The conversation went on for {counted(later, 'request')}, up to {amount(peak, exact=True)}."
    )
    call = analysis.calls[index]
    action = _COMPACT[call.client is not CLAUDE_CODE]
    return Avoidable("late_compaction", usd, index, call.session, message, action, [])
