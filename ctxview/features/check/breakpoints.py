"""The rules about where one request has its breakpoints."""

from collections.abc import Iterator

from ctxview.claude.api.lookback import LOOKBACK, previous_end, within_lookback
from ctxview.claude.api.pricing import BilledTokens
from ctxview.domain.kinds import Kind
from ctxview.domain.rules import Rule
from ctxview.engine.replay.common_misses import DROPPED
from ctxview.engine.tokens.sizes import near_minimum
from ctxview.features.check.findings import CheckedRequest, Finding

ON_THE_SYSTEM_PROMPT = "Add a breakpoint on the last block of the system prompt."
_NO_COUNTS = (
    "The usage has no cache counts. A gateway probably dropped the breakpoints, or hides those counts."
)
_PASS_COUNTS = (
    "Log the whole usage object, or send one request to the API directly to see whether it is cached."
)
_SHORTENED = "A 1h breakpoint was billed as a 5m write, so a gateway probably dropped the ttl"
_HARMLESS = "Nothing needs fixing. A later breakpoint caches this text, and this one costs nothing."


def no_breakpoint(checked: CheckedRequest) -> Iterator[Finding]:
    prompt, end = checked.prompt, checked.prompt.length
    if prompt.breakpoints or prompt.markers or not checked.is_last or checked.call.has_unknown_breakpoints:
        return
    fix = Kind.NO_BREAKPOINT.fix
    if not checked.call.request.has_reply:
        # The last block may never be resent. But one long block can contain stable text and the question.
        end -= end > 0 and checked.sizes.prefix(end - 1) >= prompt.model.min_cached
        fix = Kind.UNMARKED_PREFIX.fix
    if (tokens := checked.sizes.prefix(end)) >= prompt.model.min_cached:
        yield checked.finding(
            Rule.NO_BREAKPOINT,
            "The request has no breakpoint, so none of it is cached.",
            fix,
            prompt.slots[end - 1].location(),
            BilledTokens(uncached=tokens),
            level="warning",
        )


def below_minimum(checked: CheckedRequest) -> Iterator[Finding]:
    """Checks only the last request of a thread, because a conversation may grow past the minimum."""
    simulated, minimum = checked.result.simulated, checked.prompt.model.minimum
    unstored = (
        [each for each in simulated.breakpoints if not each.stored] if simulated and checked.is_last else []
    )
    if not (unstored and simulated and minimum):
        return
    breakpoint = unstored[-1].breakpoint
    tokens = checked.sizes.prefix(breakpoint.covers)
    if tokens < minimum:
        caches_nothing = not simulated.stored
        is_sure = checked.call.cache_report or not near_minimum(tokens, minimum)
        outcome = "nothing is cached" if caches_nothing else "this breakpoint has no effect"
        yield Finding(
            Rule.BELOW_MINIMUM,
            (checked.view,),
            f"The prefix is below this model's minimum of {minimum:,} tokens, so {outcome}.",
            Kind.BELOW_MINIMUM.fix if caches_nothing else _HARMLESS,
            breakpoint.location,
            tokens=tokens if caches_nothing else None,
            cost_usd=checked.view.extra_cost(BilledTokens(uncached=tokens)) if caches_nothing else None,
            level="error" if caches_nothing and is_sure else "note",
            group_key=caches_nothing,
        )


def changed_by_gateway(checked: CheckedRequest) -> Iterator[Finding]:
    """Reports usage that contradicts the breakpoints, before a later request misses because of it."""
    simulated, usage = checked.result.simulated, checked.call.usage
    if simulated and simulated.stored and usage and not usage.has_cache_counts:
        location = simulated.stored[-1].breakpoint.location
        yield Finding(Rule.GATEWAY, (checked.view,), _NO_COUNTS, _PASS_COUNTS, location, group_key="counts")
    for each in reversed(simulated.breakpoints) if simulated and checked.prompt.model.minimum else ():
        if each.ignored or each.shortened:
            kind, message = (
                (Kind.MARKERS_DROPPED, DROPPED) if each.ignored else (Kind.TTL_SHORTENED, _SHORTENED)
            )
            at_risk = BilledTokens(uncached=each.tokens)
            location = each.breakpoint.location
            yield checked.finding(Rule.GATEWAY, f"{message}.", kind.fix, location, at_risk, group_key=kind)
            return


def lookback_gap(checked: CheckedRequest) -> Iterator[Finding]:
    """Checks a request whose parent is not recorded. If the parent is recorded, the replay finds the gap."""
    prompt, end = checked.prompt, previous_end(checked.prompt)
    breakpoints = prompt.breakpoints
    has_later_breakpoint = breakpoints and breakpoints[-1].covers > end
    if not (checked.is_first and end and has_later_breakpoint) or end in within_lookback(prompt):
        return
    kept = prompt.cached_within(end - 1)
    tokens = checked.sizes.prefix(end) - checked.sizes.prefix(kept)
    yield checked.finding(
        Rule.LOOKBACK_GAP,
        f"No breakpoint is within {LOOKBACK} blocks of the previous request's end, so its entry is not read.",
        Kind.LOOKBACK_EXCEEDED.fix,
        prompt.slots[end - 1].location(),
        BilledTokens.written_for(breakpoints[-1].ttl, tokens),
        level="warning",
    )


def _unmarked_setup(checked: CheckedRequest) -> int:
    """Returns the tokens of a setup that is long enough to cache but has no breakpoint, or else 0."""
    prompt, end = checked.prompt, checked.prompt.start_of("messages")
    start = prompt.start_of("system") if prompt.tier("system") else 0
    if any(start < each.covers <= end for each in prompt.breakpoints):
        return 0
    tokens = checked.sizes.prefix(end)
    return tokens if tokens >= prompt.model.min_cached else 0


def only_on_the_question(checked: CheckedRequest) -> Iterator[Finding]:
    """Reports a lone breakpoint on the question. That suits a conversation, but not separate questions."""
    breakpoints, is_alone = checked.prompt.breakpoints, checked.is_first and checked.is_last
    only_at_end = [each.covers for each in breakpoints] == [checked.prompt.length]
    if not is_alone or checked.call.request.has_reply or not only_at_end:
        return
    if tokens := _unmarked_setup(checked):
        yield checked.finding(
            Rule.BREAKPOINT_ON_CHANGING_BLOCK,
            "The only breakpoint is on the question, so a different question misses the cache.",
            ON_THE_SYSTEM_PROMPT,
            breakpoints[0].location,
            BilledTokens.written_for(breakpoints[0].ttl, tokens),
            level="note",
        )


def compaction_unmarked_system(checked: CheckedRequest) -> Iterator[Finding]:
    request = checked.call.request
    compacts = request.context_edit("compact_") or request.setting("compaction")
    if compacts and checked.is_last and (tokens := _unmarked_setup(checked)):
        yield checked.finding(
            Rule.COMPACTION_UNMARKED_SYSTEM,
            "When the server compacts this conversation, the tools and system prompt must be cached again.",
            ON_THE_SYSTEM_PROMPT,
            checked.prompt.slots[checked.prompt.start_of("messages") - 1].location(),
            BilledTokens(written_5m=tokens),
        )
