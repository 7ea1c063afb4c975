"""The built-in lessons, on the engine alone."""

from functools import reduce
from pathlib import Path

import pytest

from ctxview.domain.kinds import Kind
from ctxview.domain.rules import COURSE, Rule
from ctxview.features.learn import loader
from ctxview.features.learn.loader import built_in, read_lessons
from ctxview.features.learn.rounds import RoundInPlay
from ctxview.features.learn.script import apply_step

FOLDER = Path(loader.__file__).parent / "course"
GOALS = [(id, n) for id in COURSE for n, round in enumerate(built_in(id).rounds) if round.goal]


def played(id, number, *steps):
    play = RoundInPlay(built_in(id), built_in(id).rounds[number])
    play.change(reduce(apply_step, steps, play.state))
    return play


def unmet(play):
    return [need.label for need in play.needs() if not need.is_met]


def test_the_course_has_thirteen_lessons_each_with_a_prediction_and_a_goal():
    assert sorted(COURSE) == sorted(file.stem for file in FOLDER.iterdir())
    assert len(COURSE) == 13
    for id in COURSE:
        rounds = built_in(id).rounds
        assert built_in(id).id == id
        assert any(round.ask for round in rounds) and any(round.goal for round in rounds)
        assert all(round.goal.hints and round.goal.done for round in rounds if round.goal)


@pytest.mark.parametrize(("id", "number"), GOALS)
def test_a_goal_is_unmet_at_the_start_and_met_by_its_solution(id, number):
    assert unmet(played(id, number))
    assert unmet(played(id, number, *built_in(id).rounds[number].goal.solution)) == []


@pytest.mark.parametrize("id", COURSE)
def test_a_built_in_lesson_passes_the_checks_of_a_teams_own(id):
    Path("copy.yaml").write_text((FOLDER / f"{id}.yaml").read_text().replace(f"id: {id}\n", "id: copy\n"))
    assert read_lessons([Path("copy.yaml")])[0].rounds == built_in(id).rounds


def test_the_engine_gives_the_answers_that_the_reveals_explain():
    answers = {
        id: [
            list(round.ask.choices)[played(id, n).right_choice(round.ask)]
            for n, round in enumerate(built_in(id).rounds)
            if round.ask
        ]
        for id in COURSE
    }
    assert answers == {
        "resend": ["About 55k", "Two"],
        "prefix": ["Only the part before the rules"],
        "breakpoints": ["Nothing", "The rules"],
        "order": ["About 125%"],
        "sharing": ["The tools and the system prompt", "About 24%"],
        "messages": ["The tools"],
        "tools": ["Nothing"],
        "mcp": ["Everything that request 1 contained"],
        "models": ["About 250%"],
        "ttl": ["Three", "All six"],
        "compaction": ["Nothing", "Nothing"],
        "diagnose": ["An id in a tool changed"],
        "carry": ["Over four times as much", "Over 90%"],
    }


@pytest.mark.parametrize(
    ("id", "number", "steps"),
    [
        ("resend", 0, ["automatic on"]),
        ("prefix", 1, ["type find_order number Number"]),
        ("breakpoints", 0, ["unmark rules", "mark examples", "ttl 1h"]),
        ("breakpoints", 1, ["mark contract"]),
        ("order", 0, ["down question 2", "down clock 4", "up handbook"]),
        ("messages", 0, ["down notice 4"]),
        ("tools", 0, ["up edit"]),
        ("models", 0, ["leave_out history", "put_back job"]),
        ("models", 0, ["leave_out history", "type question it config/http.toml"]),
        ("ttl", 0, ["keep_alive on"]),
        ("ttl", 1, ["ttl 1h"]),
        ("compaction", 0, ["put_back files prompt", "down summariser 4"]),
        ("diagnose", 0, ["type refund {{id}} none", "down context 3", "keep_alive on"]),
        ("diagnose", 0, ["type refund {{id}} none", "down context 2", "ttl 1h"]),
    ],
)
def test_other_sound_solutions_pass(id, number, steps):
    assert unmet(played(id, number, *steps)) == []


@pytest.mark.parametrize(
    ("id", "number", "steps", "why"),
    [
        ("resend", 0, ["mark rules"], "The bill is at least 70% lower"),
        ("resend", 0, ["leave_out rules"], "Claude still needs all of the block rules"),
        ("resend", 0, ["mark question", "model claude-haiku-5-5"], "The model must stay claude-sonnet-4-6"),
        ("prefix", 1, ["mark catalogue question"], "The API must accept every request"),
        ("order", 0, ["type clock {{time}} 12:00:00", "down question 2"], "Claude still needs {{time}}"),
        ("mcp", 0, ["defer mcp__github__api mcp__chat__api"], "Claude can search for the deferred tools"),
        ("models", 0, ["leave_out history"], "Haiku is told the file name (config/http.toml)"),
        ("diagnose", 0, ["type refund {{id}} none", "down context 3"], "No request misses the cache"),
    ],
)
def test_a_short_cut_is_refused_with_its_reason(id, number, steps, why):
    assert why in unmet(played(id, number, *steps))


def test_every_rule_and_every_kind_of_miss_has_a_lesson():
    assert {kind for kind in Kind if not kind.lesson} == {
        Kind.NEW_QUESTION,
        Kind.NEW_THREAD,
        Kind.TURN_SCOPED,
    }
    assert {kind.lesson for kind in Kind if kind.lesson} <= {rule.lesson for rule in Rule}
    assert set(COURSE) - {rule.lesson for rule in Rule} == {"carry"}  # The Cost tab links to it.
