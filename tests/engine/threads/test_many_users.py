"""Users who ask the same question are separate conversations."""

import pytest

from tests.support.builders import LONG, assistant, at, mark, report, request, result, usage, use, user

RULES = [mark(LONG)]


def parents(*rows):
    return [each["parent"] for each in report(*rows)["requests"]]


def turn(number, call_id="t", **more):
    history = [
        user("Hi"),
        assistant(use(call_id)),
        user(result(call_id, "ok")),
        assistant("Done."),
        user("Bye"),
    ]
    return request(*history[: 2 * number - 1], system=RULES, **more)


@pytest.mark.parametrize(
    "labelled",
    [
        lambda body, who: body | {"metadata": {"user_id": who}},
        lambda body, who: body | {"metadata": {"conversation_id": who, "user_id": "team"}},
        lambda body, who: {"request": body, "conversation": who},
    ],
)
def test_ids_separate_identical_conversations(labelled):
    users = [f"user-{n}" for n in range(12)]  # These are more than the latest few candidates.
    rows = [labelled(turn(number), who) for number in (1, 2, 3) for who in users]
    assert parents(*rows) == [None] * 12 + list(range(1, 25))


def test_tool_call_ids_separate_conversations_without_any_other_id():
    replies = [{"request": turn(1), "usage": usage(), "response": assistant(use(each))} for each in "ab"]
    assert parents(*replies, turn(2, "a"), turn(2, "b"), turn(3, "a"), turn(3, "b")) == [
        None,
        None,
        1,
        2,
        3,
        4,
    ]


def test_the_tokens_that_were_read_show_the_parent():
    first = [at(n, turn(1), usage(written=tokens)) for n, tokens in enumerate((1900, 2000))]
    assert parents(*first, at(9, turn(2), usage(read=1900)))[-1] == 1


def test_an_id_that_changes_with_every_call_does_not_split_a_conversation():
    assert parents(*(turn(n, metadata={"user_id": f"request-{n}"}) for n in (1, 2, 3))) == [None, 1, 2]


def test_a_window_that_keeps_only_the_last_question_still_has_a_parent():
    def window(who, n):
        return request(user(f"{who} {n}?"), assistant(f"{who} {n}."), user(f"{who} {n + 1}?"), system=RULES)

    assert parents(*(window(who, n) for n in (1, 2) for who in ("Ada", "Bo")))[2:] == [1, 2]
