"""Replays Claude Code's calls from their usage and times, under other settings.

Each call starts from what it was billed, and only what a setting affects is changed. So with no change, the
replay equals the bill. The model is assumed to do the same work under every setting.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from msgspec import Struct

from ctxview.claude.api.pricing import USUAL_RATES, BilledTokens, Rates
from ctxview.claude.api.ttl import DEFAULT_TTL, lifetime, outlasts
from ctxview.claude.claude_code.profile import CLAUDE_CODE, SUMMARY_AGENT
from ctxview.claude.claude_code.settings import FAILED_SHELL_OUTPUT, SHELL_PREVIEW, SUMMARY_TOKENS
from ctxview.domain.calls import Call
from ctxview.domain.kinds import Cause
from ctxview.engine.analysis import Analysis
from ctxview.engine.cost.compaction import CompactedRequest, compacted_requests, summary_cost
from ctxview.engine.cost.items import CostItem


class Choices(NamedTuple):
    """The user's settings and habits. None means as recorded."""

    main_ttl: str | None = None
    subagent_ttl: str | None = None
    window: int | None = None
    pause_tokens: int | None = None  # Before a long pause, the user compacts a conversation of this size.
    shell_limit: int | None = None

    def ttl_for(self, call: Call) -> str | None:
        return self.subagent_ttl if call.agent else self.main_ttl


class Effect(Struct):
    """How the replay differs from the bill."""

    usd: float = 0.0
    score: float = 0.0  # It also covers the calls that have no price, at the usual rates.
    read: int = 0
    tokens: int = 0
    compactions: int = 0
    example: int | None = None  # The index of the first call that is billed differently.
    missed: float = 0.0  # The score of the misses that remain. This is a total, and not a difference.


class BilledCall(Struct, frozen=True, gc=False):
    """What the recording says about one call."""

    index: int
    parent: int | None
    call: Call
    billed: BilledTokens
    ttl: str
    idle: float
    cause: Cause | None
    lost: int
    thread: int
    may_compact: bool
    as_hit: int  # The tokens that it would have read without its miss.
    rates: Rates | None


class _State(Struct, frozen=True, gc=False):
    """A conversation after one call of the replay."""

    step: BilledCall
    tokens: int
    cut: int  # The tokens that the limit on shell output keeps out of this request.
    dropped: int  # The tokens that other compactions keep out. Negative if a recorded one did not happen.
    first_read: int  # What the conversation's first call read. Other sessions keep that part in the cache.


class UsageReplay:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._selected = analysis, set(analysis.selected)
        self._steps = _steps(analysis)
        self.steps = [step for step in self._steps if step.index in self._selected]
        # A failed call costs nothing under any setting, so it counts as replayed too.
        failed = (view for view in analysis.selected_views() if view.result.refused and view.call.failure)
        self.replayed = len(self.steps) + sum(view.call.client is CLAUDE_CODE for view in failed)
        self._compacted = compacted_requests(analysis) if self._steps else {}
        # The size at which each thread compacted by itself.
        self._limits = {step.thread: step.call.compacted_at for step in self._steps if step.call.compacted_at}
        self._cuts: dict[int | None, dict[int, float]] = {None: {}}

    def effect(self, choices: Choices) -> Effect:
        effect, states, cuts = Effect(), dict[int | None, _State](), self._cut_by(choices.shell_limit)
        for step in self._steps:
            # The calls outside the period still shape the conversation, but their cost is left out.
            counted = effect if step.index in self._selected else Effect()
            before, cut = states.get(step.parent), round(cuts.get(step.index, 0))
            states[step.index] = self._play(step, before, cut, choices, counted)
        return effect

    def _play(
        self, step: BilledCall, before: _State | None, cut: int, choices: Choices, effect: Effect
    ) -> _State:
        recorded, ttl = step.billed, choices.ttl_for(step.call)
        uncompacted = max(recorded.total - cut, 0)
        tokens, hit, read = uncompacted, step.as_hit, recorded.read
        if before and step.cause is not Cause.COMPACTION:
            tokens = max(tokens - before.dropped, 0)
            hit = max(hit - min(before.cut, cut) - before.dropped, 0)
            read = _read(step, before, hit, ttl)
        elif before and before.dropped and before.step.call.compacted_at:
            # The conversation is shorter now, so the recorded automatic compaction is not due.
            tokens = hit = read = before.tokens
            self._add_summary(before.step, before.step.billed.total, True, effect, -1)
        elif before:
            before = None
        if before and self._compacts(step, before, tokens, choices):
            compacted, is_pause = self._compacted[step.thread], _is_before_pause(step, before, choices)
            is_expired = outlasts(step.idle, ttl or before.step.ttl)
            self._add_summary(step, before.tokens, is_pause or not is_expired, effect, 1)
            tokens = compacted.tokens + max(tokens - before.tokens, 0)
            hit = read = min(compacted.read, read)
        billed = _billed(step, tokens, min(read, tokens), ttl)
        self._add_call(step, billed, min(hit, tokens) - billed.read, effect)
        first_read = before.first_read if before else recorded.read
        return _State(step, tokens, cut, uncompacted - tokens, first_read)

    def _compacts(self, step: BilledCall, before: _State, tokens: int, choices: Choices) -> bool:
        if not (choices.window or choices.pause_tokens or before.dropped):
            return False
        # A compaction before the period would save money in it, and cost nothing.
        is_allowed = step.may_compact and step.index in self._selected
        if not is_allowed or not _is_worth_compacting(before.tokens, self._compacted[step.thread]):
            return False
        limit = choices.window - CLAUDE_CODE.compaction_buffer if choices.window else math.inf
        if before.dropped:  # The recorded compactions are no longer at the right times.
            limit = min(limit, self._limits.get(step.thread, math.inf))
        return tokens >= limit or _is_before_pause(step, before, choices)

    def _rates(self, step: BilledCall, tokens: int) -> tuple[Rates, bool]:
        rates = step.rates if tokens == step.billed.total else self._analysis.replay.rates(step.call, tokens)
        return rates or USUAL_RATES, rates is not None

    def _add_summary(self, step: BilledCall, tokens: int, is_warm: bool, effect: Effect, times: int) -> None:
        rates, is_priced = self._rates(step, tokens)
        cost = times * summary_cost(rates, tokens, is_warm)
        effect.score += cost
        effect.usd += cost * is_priced
        effect.compactions += times

    def _add_call(self, step: BilledCall, billed: BilledTokens, lost: int, effect: Effect) -> None:
        if lost > 0:
            effect.missed += self._rates(step, billed.total)[0].extra_cost(billed, lost)
        if billed == step.billed:
            return
        output = usage.billed_output if (usage := step.call.billed_usage) else 0
        old, new = step.rates or USUAL_RATES, self._rates(step, billed.total)[0]
        change = new.cost(billed, output) - old.cost(step.billed, output)
        effect.score += change
        effect.usd += change * (step.rates is not None)
        effect.read += billed.read - step.billed.read
        effect.tokens += billed.total - step.billed.total
        effect.example = step.index if effect.example is None else effect.example

    def cut_shares(self, limit: int) -> dict[CostItem, float]:
        """Returns the shell outputs that are longer than the limit, each with the share of it that is cut."""
        items = (node.item for node in self._analysis.ledger.contents.nodes if node.item.length > limit)
        of_error = min(limit, FAILED_SHELL_OUTPUT)
        return {item: 1 - (of_error if item.is_error else SHELL_PREVIEW) / item.length for item in items}

    def _cut_by(self, limit: int | None) -> dict[int, float]:
        if limit and limit not in self._cuts:
            shares = self.cut_shares(limit)
            contents = self._analysis.ledger.contents
            self._cuts[limit] = contents.tokens_by_request(lambda item: shares.get(item, 0)) if shares else {}
        return self._cuts[limit]


def _steps(analysis: Analysis) -> list[BilledCall]:
    steps, threads = list[BilledCall](), analysis.threads
    answered: dict[int | None, int | None] = {}  # For a failed call, its nearest ancestor that has usage.
    for index, (call, result) in enumerate(zip(analysis.calls, analysis.replay.results(), strict=True)):
        parent = answered.get(threads.parents[index], threads.parents[index])
        billed = result.billed_as_sent
        if not billed:
            answered[index] = parent
        elif call.client is CLAUDE_CODE:
            lost = result.waste.tokens if result.waste else 0
            is_side = index in threads.forks or call.agent.startswith(SUMMARY_AGENT)
            billed_call = BilledCall(
                index=index,
                parent=parent,
                call=call,
                billed=billed,
                ttl=result.ttl or DEFAULT_TTL,
                idle=result.idle or 0,
                cause=Cause.COMPACTION if call.after_compaction else result.miss and result.miss.cause,
                lost=lost,
                thread=threads.ids[index],
                may_compact=not is_side,
                as_hit=billed.with_more_read(lost).read,
                rates=analysis.replay.rates(call, billed.total),
            )
            steps.append(billed_call)
    return steps


def _is_worth_compacting(tokens: int, compacted: CompactedRequest) -> bool:
    return tokens > compacted.tokens + SUMMARY_TOKENS


def _is_before_pause(step: BilledCall, before: _State, choices: Choices) -> bool:
    is_large = before.tokens >= (choices.pause_tokens or math.inf)
    return is_large and not step.call.agent and outlasts(step.idle, "1h")


def _read(step: BilledCall, before: _State, hit: int, ttl: str | None) -> int:
    """Returns what the call reads, if a full hit is `hit` tokens. Only an expiry depends on the TTL."""
    as_recorded = min(step.billed.read, hit) if step.lost else hit
    if ttl is None or lifetime(ttl) == lifetime(before.step.ttl):
        return as_recorded
    if not outlasts(step.idle, ttl):
        return hit if step.cause is Cause.TTL_EXPIRED else as_recorded
    return as_recorded if outlasts(step.idle, before.step.ttl) else min(as_recorded, before.first_read)


def _billed(step: BilledCall, tokens: int, read: int, ttl: str | None) -> BilledTokens:
    recorded = step.billed
    if ttl is None and read == recorded.read and tokens == recorded.total:
        return recorded
    uncached = min(recorded.uncached, tokens - read)
    written = tokens - read - uncached
    if ttl or not recorded.written:
        for_1h = written * ((ttl or step.ttl) == "1h")
    else:
        for_1h = round(written * recorded.written_1h / recorded.written)
    return BilledTokens(read, for_1h, written - for_1h, uncached)
