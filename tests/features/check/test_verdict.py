"""What makes a check fail or pass: the size of a loss, users, clocks, and how much was checked."""

import json

import pytest

from tests.support.builders import (
    LONG,
    assistant,
    at,
    causes,
    chat,
    diffed,
    findings,
    levels,
    mark,
    report,
    request,
    talk,
    text,
    usage,
    user,
    write,
)

RULES = [mark(LONG)]
FAILED = {"response": {"error": {"type": "not_found_error"}}}


def for_member(number, *system, **more):
    return request(user(mark(f"Question {number}?")), system=list(system), **more)


@pytest.mark.parametrize("line", ["You help member {}.", "User id: member-{}"])
@pytest.mark.parametrize("has_ids", [True, False])
def test_a_block_for_one_user_after_the_shared_breakpoint_is_correct(line, has_ids):
    ids = ({"metadata": {"user_id": f"member-{n}"}} if has_ids else {} for n in range(3))
    bodies = [for_member(n, *RULES, text(line.format(n)), **each) for n, each in enumerate(ids)]
    rows = [at(seconds, body) for seconds, body in zip((0, 10, 20), bodies, strict=True)]
    assert (causes(report(*rows)), findings(*rows)) == ([None] * 3, [])
    assert causes(report(*rows[:2], at(700, bodies[2]))) == [None, None, "ttl_expired"]
    next_day = [*rows[:2], at(70_000, bodies[2])]
    assert (causes(report(*next_day))[-1], levels(*next_day)) == ("ttl_expired", {"idle-past-ttl": "note"})


def test_the_same_text_inside_the_shared_block_is_a_fault():
    rows = [for_member(n, mark(f"{LONG}\nYou help {name}.")) for n, name in enumerate(("Ada", "Bo"))]
    assert levels(*rows) == {"static-after-dynamic": "warning"}


@pytest.mark.parametrize(("question", "level"), [("Who?", "warning"), (LONG, "error")])
def test_a_small_loss_is_not_an_error(question, level):
    turns = ([user(mark(question))], [user(question), assistant("Bo."), user(mark("Why?"))])
    rows = [request(*each, system=[*RULES, text(f"It is 09:1{n}.")]) for n, each in enumerate(turns)]
    assert levels(*rows) == {"volatile-value": level}


def test_a_history_that_never_had_a_breakpoint_is_waste_in_every_command():
    rows = [request(*talk(n, False), system=RULES) for n in (1, 2, 3)]
    answer, (found,) = report(*rows), findings(*rows)
    assert causes(answer) == [None, "no_breakpoint", "no_breakpoint"]
    assert (found["level"], found["cost_usd"]) == ("error", answer["totals"]["wasted_usd"])
    assert diffed(*rows)["lost_tokens"] == answer["requests"][-1]["miss"]["lost_tokens"] > 3000


def test_a_breakpoint_that_would_cost_more_than_it_saves_is_not_advised():
    questions = [request(user(f"{word} " * 900), system=RULES) for word in "abcdefghij"]
    follow_up = request(*questions[-1]["messages"], assistant("Yes."), user("Sure?"), system=RULES)
    assert levels(*questions, follow_up) == {"no-breakpoint": "note"}
    assert levels(questions[-1], follow_up) == {"no-breakpoint": "error"}


@pytest.mark.parametrize(
    ("time", "seconds", "is_fault"),
    [("09:00:07", None, True), ("09:00:07", 0.4, True), ("09:00:07", 30, False), ("09:00", 30, True)],
)
def test_a_clock_is_a_fault_unless_it_is_seen_to_stand_still(time, seconds, is_fault):
    bodies = [request(*chat(n), system=[mark(f"Current time: {time}\n{LONG}")]) for n in (1, 2)]
    rows = bodies if seconds is None else [at(0, bodies[0]), at(seconds, bodies[1])]
    assert levels(*rows) == ({"volatile-value": "error"} if is_fault else {})


def test_a_clock_in_one_request_fails_with_or_without_a_breakpoint():
    system = f"Current time: 09:00:07\n{LONG}"
    assert levels(request(system=[mark(system)]))["volatile-value"] == "error"
    assert levels(request(system=system)) == {"volatile-value": "error", "no-breakpoint": "warning"}


@pytest.mark.parametrize(("starts", "level"), [((0, 0, 0, 0, 6), "note"), ((0, 0, 0, 2, 4), "warning")])
def test_a_history_that_is_cut_rarely_and_by_much_is_not_told_to_do_so(starts, level):
    turns = enumerate(starts, 1)
    rows = [request(*chat(n, said="Page {}. " + LONG)[start:], system=RULES) for n, start in turns]
    assert levels(*rows) == {"history-edited": level}


@pytest.mark.parametrize(("second_cut", "level"), [(16, "note"), (10, "warning")])
def test_a_cut_that_another_fault_hides_is_judged_too(second_cut, level):
    starts = [0] * 6 + [8] * 4 + [second_cut]
    rows = [request(*chat(n, said="Page {}. " + LONG)[cut:], system=RULES) for n, cut in enumerate(starts, 1)]
    rows[-1]["model"] = "claude-opus-4-5"
    assert levels(*rows)["history-edited"] == level


def test_a_moving_block_is_found_behind_a_sliding_window():
    rows = [
        request(*chat(n, False, "{} " + LONG)[2 * n - 6 :], user(mark("Be brief.")), system=RULES)
        for n in (3, 4)
    ]
    assert levels(*rows) == {"history-edited": "warning", "breakpoint-on-changing-block": "error"}


@pytest.mark.parametrize("last", [mark, text])
def test_a_passage_that_two_of_many_questions_share_is_no_fault(last):
    passages = [f"{n:x}z " * 900 for n in (*range(60), 59)]
    rows = [request(user(f"{n}?", each, last("Answer.")), system=RULES) for n, each in enumerate(passages)]
    assert set(levels(*rows).values()) == {"note"}
    assert "error" in levels(*rows[-2:]).values()


def test_midnight_does_not_fail_a_check():
    rows = [request(*talk(n), system=[mark(f"Today is 2026-11-0{n}.\n{LONG}")]) for n in (1, 2)]
    assert levels(*rows) == {"volatile-value": "warning"}


def test_a_check_fails_if_every_call_failed():
    body = request(system=RULES)
    assert levels(at(0, body, **FAILED), at(9, body, **FAILED)) == {"nothing-checked": "error"}
    assert levels(at(0, body, **FAILED), at(9, body, usage(written=2000))) == {}
    assert levels(*[at(0, body, **FAILED)] * 2, at(9, body)) == {"nothing-checked": "warning"}


@pytest.mark.parametrize(
    ("others", "status"),
    [
        (['{"request": {"mess'], 0),
        (['{"request": {"mess'] * 2, 1),
        ([json.dumps(request(model="gpt-4o"))] * 2, 0),
    ],
)
def test_a_check_fails_if_most_lines_are_unreadable(run, others, status):
    path = write(request(system=RULES))
    path.write_text(path.read_text() + "\n".join(others))
    found, shown, _ = run("check", path)
    assert (found, "nothing-checked" in shown) == (status, bool(status))
