"""The rules about where one request has its breakpoints."""

from __future__ import annotations

from collections.abc import Iterator

from ctxview.cache.cost import Split
from ctxview.cache.lookback import LOOKBACK, previous_end, within_reach
from ctxview.diff.kinds import FIXES, Kind
from ctxview.lint.findings import Finding, over_a_hit, written
from ctxview.lint.subject import Subject
from ctxview.rulebook import Rule
from ctxview.tokens.sizes import near_minimum

_ON_THE_SYSTEM_PROMPT = "Add a breakpoint on the last block of the system prompt."


def no_breakpoint(subject: Subject) -> Iterator[Finding]:
    prompt, end = subject.prompt, len(subject.prompt.slots)
    if prompt.breakpoints or prompt.markers or not subject.is_last:
        return
    fix = FIXES[Kind.NO_BREAKPOINT]
    if not subject.has_reply:  # The last block may never come again, but one long block can hold both parts.
        end -= end > 0 and subject.ruler.prefix(end - 1) >= prompt.model.shortest_cached
        fix = FIXES[Kind.UNMARKED_PREFIX]
    if (tokens := subject.ruler.prefix(end)) >= prompt.model.shortest_cached:
        yield Finding(
            Rule.NO_BREAKPOINT,
            (subject.index,),
            "The request sets no breakpoint, so none of it is cached.",
            fix,
            prompt.slots[end - 1].path(),
            tokens=tokens,
            cost_usd=over_a_hit(subject.analysis, subject.index, Split(uncached=tokens)),
            level="warning",
        )


def below_minimum(subject: Subject) -> Iterator[Finding]:
    """A conversation may grow past the minimum, so its last request decides."""
    served, minimum = subject.turn.served, subject.prompt.model.minimum
    unstored = [mark for mark in served.marks if not mark.stored] if served and subject.is_last else []
    if not (unstored and served and minimum):
        return
    mark = unstored[-1].breakpoint
    tokens = subject.ruler.prefix(mark.covers)
    if tokens < minimum:
        is_all = not served.stored
        is_sure = subject.call.cache_report or not near_minimum(tokens, minimum)
        outcome = "nothing is cached" if is_all else "that breakpoint does nothing"
        yield Finding(
            Rule.BELOW_MINIMUM,
            (subject.index,),
            f"The prefix is under this model's minimum of {minimum:,} tokens, so {outcome}.",
            FIXES[Kind.BELOW_MINIMUM] if is_all else "Move that breakpoint further on, or take it off.",
            mark.path,
            tokens=tokens,
            cost_usd=over_a_hit(subject.analysis, subject.index, Split(uncached=tokens)) if is_all else None,
            level="error" if is_all and is_sure else "note",
            likeness=is_all,
        )


def lookback_gap(subject: Subject) -> Iterator[Finding]:
    """For a request whose parent is not recorded. Where it is, the replay knows."""
    prompt, end = subject.prompt, previous_end(subject.prompt)
    marks = prompt.breakpoints
    if not (subject.is_first and end and marks and marks[-1].covers > end) or end in within_reach(prompt):
        return
    kept = prompt.marked_within(end - 1)
    tokens = subject.ruler.prefix(end) - subject.ruler.prefix(kept)
    yield Finding(
        Rule.LOOKBACK_GAP,
        (subject.index,),
        f"No breakpoint is within {LOOKBACK} blocks of the end of the turn before, so its entry is lost.",
        FIXES[Kind.LOOKBACK_EXCEEDED],
        prompt.slots[end - 1].path(),
        tokens=tokens,
        cost_usd=over_a_hit(subject.analysis, subject.index, written(tokens, marks[-1].ttl)),
        level="warning",
    )


def _unmarked_setup(subject: Subject) -> int:
    """The tokens of a setup that could be cached apart from the messages, and is not."""
    prompt, end = subject.prompt, subject.prompt.start_of("messages")
    start = prompt.start_of("system") if prompt.tier("system") else 0
    if any(start < mark.covers <= end for mark in prompt.breakpoints):
        return 0
    tokens = subject.ruler.prefix(end)
    return tokens if tokens >= prompt.model.shortest_cached else 0


def only_on_the_question(subject: Subject) -> Iterator[Finding]:
    """Right for the start of a conversation, and useless for one question after another."""
    marks, is_alone = subject.prompt.breakpoints, subject.is_first and subject.is_last
    if not is_alone or subject.has_reply or [mark.covers for mark in marks] != [len(subject.prompt.slots)]:
        return
    if tokens := _unmarked_setup(subject):
        yield Finding(
            Rule.BREAKPOINT_ON_CHANGING_BLOCK,
            (subject.index,),
            "The only breakpoint is on the question, so a call with another question reads nothing.",
            _ON_THE_SYSTEM_PROMPT,
            marks[0].path,
            tokens=tokens,
            cost_usd=over_a_hit(subject.analysis, subject.index, written(tokens, marks[0].ttl)),
            level="note",
        )


def compaction_unmarked_system(subject: Subject) -> Iterator[Finding]:
    request = subject.call.request
    compacts = request.context_edit("compact_") or request.setting("compaction")
    if compacts and subject.is_last and (tokens := _unmarked_setup(subject)):
        yield Finding(
            Rule.COMPACTION_UNMARKED_SYSTEM,
            (subject.index,),
            "When the server compacts this conversation, the tools and system prompt are written again.",
            _ON_THE_SYSTEM_PROMPT,
            subject.prompt.slots[subject.prompt.start_of("messages") - 1].path(),
            tokens=tokens,
            cost_usd=over_a_hit(subject.analysis, subject.index, Split(written_5m=tokens)),
        )
