"""Which request continues which."""

from ctxview.engine.diff.explain import diff_request
from tests.support.builders import (
    LONG,
    analyse,
    analyse_files,
    assistant,
    diffed,
    mark,
    request,
    result,
    talk,
    tool,
    use,
    user,
    write,
)

SETUP = {"system": [mark(LONG)], "tools": [tool("Read")]}
SUMMARY = "This session is being continued from a previous conversation. We read three pages."


def main(turns, *more, **changed):
    return request(*talk(turns, marked=not more), *more, **SETUP | changed)


def lines(*rows):
    threads = analyse(*rows).threads
    return list(zip(threads.parents, threads.names, strict=True))


def test_requests_follow_their_own_thread():
    main = {"system": "You lead.", "tools": [tool("Agent"), tool("Read")]}
    helper = {"system": "You check.", "tools": [tool("Read")]}
    analysis = analyse(
        request(user("Warm up"), system="You name things."),
        request(user("Go"), **main),
        request(user("Check"), **helper),
        request(user("Go"), assistant(use("a")), user(result("a", "x")), **main),
        request(user("Check"), assistant("yes"), user("yes"), **helper),
        request(user("Check"), assistant("yes"), user("yes"), assistant("no"), user("yes"), **helper),
    )
    assert analysis.threads.parents == [None, None, None, 1, 2, 4]
    assert analysis.threads.names == ["side 1", "main", "side 2", "main", "side 2", "side 2"]
    assert (analysis.request().index, analysis.next_miss(0)) == (3, None)


def test_an_edit_in_the_last_turn_does_not_hide_the_parent():
    analysis = analyse(
        request(user("a")),
        request(user("a"), assistant("b"), user("c\n")),
        request(user("a"), assistant("b"), user("c"), assistant("d"), user("e")),
    )
    assert (analysis.threads.parents, analysis.next_miss(0)) == ([None, 0, 1], 2)


def test_a_fork_is_not_the_parent_of_what_comes_after_it():
    suggest = main(1, assistant("Done."), user("Suggest what I might type next."))
    on_the_last_turn = request(*talk(1)[:-1], user(*talk(1)[-1]["content"], "Take notes."), **SETUP)
    assert lines(main(0), main(1), suggest, on_the_last_turn, main(2), main(3)) == [
        (None, "main"),
        (0, "main"),
        (1, "fork 1"),
        (1, "fork 2"),
        (1, "main"),
        (4, "main"),
    ]


def test_a_fork_that_holds_the_new_turn_first_is_not_its_parent():
    early = request(*talk(2)[:-1], user(*talk(2)[-1]["content"], "Take notes."), **SETUP)
    assert lines(main(1), early, main(2)) == [(None, "main"), (0, "fork 1"), (0, "main")]


def test_a_title_request_on_the_same_history_is_a_side_request():
    title = main(1, model="claude-haiku-4-5", system="Name this conversation.", tools=[])
    analysis = analyse(main(1), title, main(2), title)
    assert analysis.threads.parents[:3] == [None, 0, 0]
    assert analysis.request().index == 2
    assert (analysis[1].diagnosis.kind.id, analysis[2].diagnosis) == ("side_request", None)


def test_after_a_rewind_the_live_branch_is_the_main_one():
    again = main(1, assistant("Done."), user("No, the other way."))
    assert lines(main(1), main(2), main(3), again) == [
        (None, "main"),
        (0, "fork 1"),
        (1, "fork 1"),
        (0, "main"),
    ]


def test_a_retry_follows_the_first_try():
    assert lines(main(1), main(2), main(2), main(3)) == [
        (None, "main"),
        (0, "main"),
        (1, "main"),
        (2, "main"),
    ]


def test_a_compacted_history_follows_the_conversation_and_not_the_summary_call():
    summarise = main(3, assistant("Done."), user(mark("Write a summary of all this.")))
    rows = main(2), main(3), summarise, request(user(mark(SUMMARY)), **SETUP)
    assert lines(*rows) == [(None, "main"), (0, "main"), (1, "fork 1"), (1, "main")]
    assert (diffed(*rows)["cause"], analyse(*rows).next_miss(0)) == ("compaction", None)


def test_conversations_that_run_side_by_side_stay_apart():
    def said(name, turns):
        return request(user(name), *[assistant("Anything else?"), user("yes")] * turns, **SETUP)

    rows = said("Ann", 0), said("Ann", 1), said("Bo", 0), said("Bo", 1), said("Ann", 2), said("Bo", 2)
    assert [parent for parent, _ in lines(*rows)] == [None, 0, None, 2, 1, 3]
    assert analyse(*rows).next_miss(0) is None


def test_a_fresh_conversation_with_other_tools_is_no_break():
    answer = diffed(main(1), main(2), request(user("New job"), **SETUP | {"tools": [tool("Write")]}))
    assert (answer["starts_thread"], answer["kind"], answer["lost_tokens"]) == (True, "new_thread", 0)


def test_a_second_session_is_set_against_the_first_and_shares_its_prefix():
    other = request(user("Title?"), system="You name things.")
    first = write(main(1), main(2), other, name="one.jsonl")
    second = write(*(request(*talk(n, opening="Again")[:1], **SETUP) for n in (0, 0)), name="two.jsonl")
    diff = diff_request(analyse_files(first, second)[3])
    assert (diff.left.index + 1, str(diff.kept.to.location), diff.lost) == (2, "system[0]", 0)


def test_single_questions_follow_each_other_whatever_opens_the_system_prompt():
    rows = [
        request(user(f"Question {name}"), system=[mark(f"User: {name}\n{LONG}")])
        for name in ("Zoe", "Kurt", "Lin")
    ]
    assert analyse(*rows).threads.parents == [None, 0, 1]
    files = [write(row, name=f"{number}.json") for number, row in enumerate(rows)]
    assert analyse_files(*files).next_miss(0) == 1


def test_a_sliding_window_keeps_its_parent():
    rows = [request(user("Go"), *talk(turns)[-4:], **SETUP) for turns in (2, 3, 4)]
    assert analyse(*rows).threads.parents == [None, 0, 1]


def test_a_guardrail_that_sees_each_turn_first_is_not_the_agents_parent():
    guard = {"model": "claude-haiku-4-5", "system": "Is this safe?", "tools": []}
    rows = [body for turns in range(3) for body in (main(turns, **guard), main(turns))]
    assert lines(*rows) == [
        (None, "side 1"),
        (None, "main"),
        (0, "side 1"),
        (1, "main"),
        (2, "side 1"),
        (3, "main"),
    ]


def test_two_agents_that_take_turns_on_one_history_are_one_thread():
    rows = [main(turns, system=("You plan the work.", LONG)[turns % 2]) for turns in range(4)]
    assert lines(*rows) == [(None, "main"), (0, "main"), (1, "main"), (2, "main")]


def test_a_retry_on_another_model_is_a_change_of_model():
    assert analyse(main(1), main(1, model="claude-opus-5"), main(2))[1].diagnosis.kind.id == "model"


def test_conversations_stay_apart_when_each_last_turn_is_rewritten():
    def said(name, turns):
        past = [each for n in range(turns) for each in (user(f"{name} asks {n}."), assistant(f"{name}: {n}"))]
        return request(*past, user(f"Context {turns}. {name} asks {turns}."), **SETUP)

    rows = [said(name, turns) for turns in range(3) for name in ("Ann", "Bo")]
    assert analyse(*rows).threads.parents == [None, None, 0, 1, 2, 3]


def test_a_slip_that_keeps_conversations_from_sharing_their_setup_is_named():
    def said(name, turns):
        return request(*talk(turns, opening=name), system=[mark(f"Session req_{name}0123456\n{LONG}")])

    analysis = analyse(said("Ann", 0), said("Zoe", 0), said("Ann", 1))
    diff = diff_request(analysis[1])
    assert analysis.threads.parents == [None, None, 0]
    assert (diff.diagnosis.kind.id, diff.lost > 1500, analysis.next_miss(0)) == ("id", True, 1)


def test_a_prefill_is_not_a_reply():
    def has_reply(*messages):
        return analyse(request(*messages)).calls[0].request.has_reply

    assert not has_reply(user("A")) and not has_reply(user("A"), assistant("{"))
    assert has_reply(user("A"), assistant("B"), user("C"), assistant("{"))
    assert has_reply(user("A"), assistant("I will search.", "And pause here."))
