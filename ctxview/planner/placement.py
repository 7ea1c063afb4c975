"""The fix that moves the breakpoints: each program gets the anchors that cost it least."""

from __future__ import annotations

from msgspec.structs import replace

from ctxview.model.interning import marker_for
from ctxview.model.prompt import Prompt
from ctxview.planner.anchors import Lifetimes, marks_for
from ctxview.planner.fixes import Change, Fix
from ctxview.planner.search import Policy, Search
from ctxview.planner.traffic import Draft, Outcome, Traffic

_MOST_PROGRAMS = 8  # The dearest. The others keep their breakpoints.
_FIRST_CALLS, _DEAREST_CALLS = 24, 6  # A longer program is searched on these, and then replayed whole.
_NONE = (
    "Too little of what is written is read again. Mend what `ctxview check` finds, or take the markers off."
)


def place_breakpoints(traffic: Traffic, before: Outcome, ttls: Lifetimes | None = None) -> Outcome:
    """Without `ttls`, a program keeps its own. It is left as it is unless the whole of it gets cheaper."""
    calls, changes = list(before.draft.calls), list(before.draft.changes)
    repeated = [program for program in traffic.programs if len(program) > 1]
    repeated.sort(key=lambda program: -sum(before.scores[index] for index in program))
    for program in repeated[:_MOST_PROGRAMS]:
        chosen = _sample(traffic, before, program)
        own = ttls or _lifetimes_of(traffic.prompt(calls[program[-1]]))
        # With one TTL, or dropping a 1h breakpoint would pass for a better placement.
        policy = Search(traffic, calls, chosen, is_sample=chosen != program).best(own.history)
        is_moved = False
        for index in program:
            call, prompt = calls[index], traffic.prompt(calls[index])
            marks = marks_for(prompt, policy, own)
            is_moved |= _places(prompt) != [(mark.covers, mark.ttl) for _, mark in marks]
            request = traffic.editor.marked(call.request, [(slot, mark.ttl) for slot, mark in marks])
            calls[index] = call if request is call.request else replace(call, request=request)
        if is_moved:
            changes.append(_change(program[-1], prompt, policy, own))
    if len(changes) == len(before.draft.changes):
        return before
    return traffic.cheapest(before, traffic.replay(Draft(calls, tuple(changes))))


def _places(prompt: Prompt) -> list[tuple[int, str]]:
    return [(mark.covers, mark.ttl) for mark in prompt.breakpoints]


def _lifetimes_of(prompt: Prompt) -> Lifetimes:
    long = [mark.ttl == "1h" for mark in prompt.breakpoints] or [False]
    return Lifetimes("1h" if any(long) else "5m", "1h" if all(long) else "5m")


def _sample(traffic: Traffic, before: Outcome, program: list[int]) -> list[int]:
    """The start, and the calls that wrote the most again, each with the one that it continues."""
    if len(program) <= _FIRST_CALLS + 2 * _DEAREST_CALLS:
        return program
    turns = {index: before.analysis.replay.turn(index) for index in program[_FIRST_CALLS:]}
    lost = {index: turn.loss.tokens for index, turn in turns.items() if turn.loss}
    dearest = sorted(lost, key=lost.__getitem__, reverse=True)[:_DEAREST_CALLS]
    wanted = {*program[:_FIRST_CALLS], *dearest, *map(traffic.recorded.threads.earlier, dearest)}
    return [index for index in program if index in wanted]


def _change(index: int, prompt: Prompt, policy: Policy, ttls: Lifetimes) -> Change:
    if not policy:
        return Change(Fix.PLACE_BREAKPOINTS, index, None, _NONE)
    places = []
    for anchor in sorted(policy, key=lambda anchor: anchor.order):
        here = "".join(f" (here at {mark.path})" for _, mark in marks_for(prompt, [anchor], ttls))
        places.append(anchor.words + here)
    listed = " and ".join(filter(None, (", ".join(places[:-1]), places[-1])))
    is_mixed = any(mark.ttl != ttls.history for _, mark in marks_for(prompt, policy, ttls))
    mixed = ', with "ttl": "1h" before the messages' if is_mixed else ""
    words = f"In every request, mark {listed}, and nothing else{mixed}:"
    return Change(Fix.PLACE_BREAKPOINTS, index, None, words, marker_for(ttls.history))
