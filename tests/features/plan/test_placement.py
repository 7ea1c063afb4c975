"""The search for breakpoints, against trying every placement through the whole replay."""

from itertools import combinations
from random import Random

import pytest
from msgspec.structs import replace

from ctxview.features.plan.anchors import LAST, PREVIOUS, SETUP, Anchor, Ttls, breakpoints_for
from ctxview.features.plan.fixes import placement
from ctxview.features.plan.fixes.placement import BreakpointMover
from ctxview.features.plan.scenario import Scenario, Variant
from tests.support.builders import LONG, analyse, assistant, at, request, text, user


def block(name):
    return text(f"{name}. {LONG[: 3000 * (1 + Random(name).randrange(3))]}")


def layered(dice):
    """Single questions after two system blocks and two documents, each drawn from a few."""
    choices = [1, *(dice.choice([1, 2, 3]) for _ in range(3)), 100]
    for number in range(5):
        parts = [block(f"Part {n}, kind {dice.randrange(kinds)}") for n, kinds in enumerate(choices)]
        yield at(
            60 * number + 400 * (number > dice.randrange(9)), request(user(*parts[2:]), system=parts[:2])
        )


def conversation(dice):
    """With turns that can be too long for the lookback, and a reminder that is sent only once."""
    history, reminds = [], dice.random() < 0.5
    for number in range(4):
        said = [block(f"Turn {number}"), *map(str, range(dice.choice([0, 0, 21])))]
        last = user(*said, *[f"Reminder {number}"] * reminds)
        yield at(60 * number, request(*history, last, system=LONG))
        history += [user(*said), assistant("Yes.")]


EVERY_ANCHOR = {
    layered: [Anchor("system"), SETUP, *(Anchor("opening", n) for n in range(3))],
    conversation: [SETUP, Anchor("opening"), PREVIOUS, Anchor("previous", 1), LAST, Anchor("last", 1)],
}


def cost(scenario, anchors):
    calls = []
    for call in scenario.current.variant.calls:
        marks = [(slot, mark.ttl) for slot, mark in breakpoints_for(scenario.prompt(call), anchors, Ttls())]
        calls.append(replace(call, request=scenario.editor.marked(call.request, marks)))
    return scenario.replay(Variant(calls)).score


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("shape", EVERY_ANCHOR)
def test_no_placement_is_cheaper(shape, seed, monkeypatch):
    scenario = Scenario(analyse(*shape(Random(seed))))
    calls = scenario.current.variant.calls
    assert len(scenario.programs) == 1
    required = placement.PlacementSearch(scenario, calls, scenario.programs[0], is_sample=False).required
    assert len(required) == (shape is conversation)
    placements = (each for n in range(5) for each in combinations(EVERY_ANCHOR[shape], n))
    least = min(cost(scenario, each) for each in placements if required <= set(each))
    assert least < scenario.current.score
    for budget in (10**9, 0):
        monkeypatch.setattr(placement, "_EXHAUSTIVE", budget)
        assert BreakpointMover(scenario, scenario.current).moved().score <= least * (1 + 1e-6)


def test_a_long_program_is_searched_on_a_sample_that_holds_its_late_miss():
    history, rows = [], []
    for number in range(60):
        history += [user(f"{number}. {LONG[:2000]}", *"abcdefghijklmnopqrstuvw" * (number == 50))]
        rows.append(request(*history, system=LONG, cache_control={"type": "ephemeral"}))
        history += [assistant("Yes.")]
    scenario = Scenario(analyse(*rows))
    assert scenario.current.analysis.summary.totals.misses == 1
    assert BreakpointMover(scenario, scenario.current).moved().analysis.summary.totals.misses == 0
