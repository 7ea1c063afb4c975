"""`--tokenizer api`, through the real SDK, against a mock on loopback."""

import json
from pathlib import Path

import pytest

import ctxview
from tests.support.builders import LONG, billed, mark, regions, request, tool, user, write

BODY = request(user("A secret question"), system="Be brief.", tools=[tool("a")], metadata={"user_id": "u1"})


@pytest.fixture
def asked(api, monkeypatch):
    found = []

    def count_tokens(out, body):
        found.append((out.path, body))
        tokens = 700 * ("tools" in body) + 300 * ("system" in body) + (58 if "secret" in str(body) else 8)
        if body["model"] == "retired":
            out.send_json({"error": {"message": "no such model"}}, 404)
        else:
            out.send_json({"input_tokens": tokens})

    api.answer = count_tokens
    monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "mock-key")
    return found


def test_the_answers_fix_the_total_and_each_tier(asked, run):
    answer = json.loads(run("context", write(BODY), "--tokenizer", "api", "--json")[1])
    sizes = [regions(answer)[name]["tokens"] for name in ("system_tools", "system_prompt", "messages")]
    assert (answer["counted_by"], answer["used"], sizes) == ("api", 1058, [700, 300, 58])
    assert {path for path, _ in asked} == {"/v1/messages/count_tokens"}
    assert {name for _, body in asked for name in body} == {"model", "messages", "system", "tools"}


def test_answers_are_cached_without_the_prompt_or_the_key(asked, run):
    first = run("context", write(BODY), "--tokenizer", "api", "--json")
    assert run("context", write(BODY), "--tokenizer", "api", "--json") == first
    assert len(asked) == 3
    assert sorted(path.read_text() for path in Path("home").rglob("*") if path.is_file()) == [
        "1008",
        "1058",
        "708",
    ]


def test_nothing_is_sent_unless_asked_for_and_needed(asked, run):
    assert run("context", write(BODY))[0] == 0
    assert run("report", write(billed(BODY, 900)), "--tokenizer", "api")[0] == 0
    assert asked == []


def test_a_refusal_is_one_line(asked, run):
    status, _, err = run("context", write(request(model="retired")), "--tokenizer", "api")
    assert (status, err.count("\n"), "no such model" in err) == (2, 1, True)


def test_a_missing_key_is_named(asked, run, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    status, _, err = run("context", write(BODY), "--tokenizer", "api")
    assert (status, "ANTHROPIC_API_KEY" in err, asked) == (2, True, [])


def test_a_sessions_answers_do_not_depend_on_the_order_of_its_calls(asked):
    bodies = [
        request(user("A secret question"), system=[mark(LONG)]),
        request(user("Why?"), system=[mark(LONG)]),
    ]
    fresh, used = (ctxview.load(bodies, tokenizer="api") for _ in range(2))
    used.context()
    assert used.report() == fresh.report()
    assert [each["tokens"] for each in used.report()["requests"]] == [358, 308]
    assert [sum(each["predicted"].values()) for each in used.report()["requests"]] == [358, 308]
