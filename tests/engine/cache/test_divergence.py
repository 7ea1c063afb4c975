import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import (
    LONG,
    analyse,
    assistant,
    image,
    mark,
    request,
    result,
    text,
    tool,
    use,
    user,
)

THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "s"}


def compared(before, after):
    return analyse(before, after)[1].comparison


def turn(call, answer="x"):
    return request(user("Go"), assistant(call), user(result("a", answer)))


def billing(version):
    return text(f"x-anthropic-billing-header: {version}")


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [
        (request(), request(model="claude-opus-5", system="b"), ("model_changed", "model", 7)),
        (
            request(system="a", tools=[tool("ab"), tool("ac")]),
            request(system="b", tools=[tool("ac"), tool("ab")]),
            ("tools_changed", "tools[0].name", 1),
        ),
        (
            request(tools=[tool("a")]),
            request(tools=[tool("a"), tool("b")]),
            ("tools_changed", "tools[1]", None),
        ),
        (
            request(tools=[tool("a"), tool("b")]),
            request(tools=[tool("a")]),
            ("tools_changed", "tools[1]", None),
        ),
        (request(system="시각 1"), request(system=[text("시각 2")]), ("system_changed", "system[0].text", 7)),
        (request(system=[text("가")]), request(system="각"), ("system_changed", "system", 2)),
        (
            request(system=[text("a"), billing(1)]),
            request(system=[text("a"), billing(2)]),
            ("system_changed", "system[1].text", 28),
        ),
        (request(), request(user("b"), tool_choice={"type": "any"}), ("params_changed", "tool_choice", None)),
        (request(), request(thinking={"type": "adaptive"}), ("params_changed", "thinking", None)),
        (
            request(user("note\n")),
            request(user("note")),
            ("messages_changed", "messages[0].content[0].text", 4),
        ),
        (
            request(user("a", "note"), assistant("b"), user("c")),
            request(user("a"), assistant("b"), user("c")),
            ("messages_changed", "messages[0].content[1]", None),
        ),
        (
            request(user("a"), assistant("b"), user("c")),
            request(user("a", "note"), assistant("b"), user("c")),
            ("messages_changed", "messages[0].content[1]", None),
        ),
        (
            request(model="claude-3-5-sonnet-20240620"),
            request(model="claude-3-5-sonnet-20241022"),
            ("model_changed", "model", 22),
        ),
        (request(), request(anthropic_version="vertex-2023-10-16"), ("model_changed", "model", None)),
        (
            request(system=[billing(1)], model="us.anthropic.claude-opus-5"),
            request(system=[billing(2)], model="us.anthropic.claude-opus-5"),
            ("system_changed", "system[0].text", 28),
        ),
        (
            request(user("a")),
            request(user("a"), assistant("b"), user(image())),
            ("params_changed", "messages[2].content[0]", None),
        ),
        (
            request(tools=[tool("a")], system="s"),
            request(tools=[{"type": "web_search_20250305", "name": "web_search"}, tool("a")], system="s"),
            ("tools_changed", "tools[0]", None),
        ),
        (
            turn(use("a", x=None)),
            turn(use("a")),
            ("messages_changed", "messages[1].content[0].input.x", None),
        ),
        (request(user("a")), request(assistant("a")), ("messages_changed", "messages[0].content[0]", None)),
        (
            turn(use("a", x=1, y=2)),
            turn(use("a", y=2, x=1)),
            ("messages_changed", "messages[1].content[0].input", None),
        ),
        (
            turn(use("a", x=1)),
            turn(use("a", x=True)),
            ("messages_changed", "messages[1].content[0].input.x", None),
        ),
        (
            turn(use("a"), [text("abc")]),
            turn(use("a"), "abd"),
            ("messages_changed", "messages[2].content[0].content", 2),
        ),
        (
            request(user("Go"), assistant(THOUGHT, use("a")), user(result("a", "x"))),
            request(
                user("Go"), assistant(THOUGHT, use("a")), user(result("a", "x")), assistant("Ok"), user("On")
            ),
            ("messages_changed", "messages[1].content[0]", None),
        ),
    ],
)
def test_the_first_divergence_in_the_caches_order(before, after, found):
    divergence = compared(before, after).divergence
    assert (divergence.cause, str(divergence.edit.field), divergence.edit.offset) == found


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (request(user(mark("a"), "b")), request(user("a", mark("b")))),
        (request(user("a")), request({"content": "a", "role": "user"})),
        (request(user("a")), request(user({"text": "a", "citations": None, "type": "text"}))),
        (request(user("a", "b")), request(user("a"), user("b"))),
        (request(system=[billing(1), text("a")]), request(system=[billing(2), text("a")])),
        (request(), request(metadata={"user_id": "u"}, max_tokens=5, model="claude-sonnet-4-5-20250929")),
        (request(), request(tool_choice={"type": "auto"}, output_config={"effort": "high"})),
        (request(tools=[tool("a")]), request(tools=[tool("b", defer_loading=True), tool("a")])),
        (turn(use("a"), "x"), turn(use("a"), [text("x")])),
    ],
)
def test_what_the_cache_does_not_see(before, after):
    assert compared(before, after).relation == "identical"


@given(st.sampled_from(["", LONG]), st.text(), st.text())
def test_the_offset_is_the_first_differing_utf8_byte(shared, one, other):
    before, after = f"{shared}.{one}".encode(), f"{shared}.{other}".encode()
    divergence = compared(request(system=before.decode()), request(system=after.decode())).divergence
    if one == other:
        assert divergence is None
    else:
        offset = divergence.edit.offset
        assert before[:offset] == after[:offset]
        assert before[offset : offset + 1] != after[offset : offset + 1]


def test_a_new_question_after_the_last_breakpoint_is_no_break():
    analysis = analyse(*(request(user(question), system=[mark(LONG)]) for question in "ab"))
    assert analysis[1].comparison.past_breakpoints
    assert analysis.next_miss(0) is None
