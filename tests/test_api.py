"""`ctxview.load` and `ctxview.assert_cache_safe`."""

import json
import subprocess
import sys

import pytest
from anthropic.types import TextBlock

import ctxview
from tests.support.builders import LONG, SAMPLES, mark, request, talk, user, write


def asking(question, rules=LONG):
    return request(user(question), system=[mark(rules)])


@pytest.mark.parametrize("command", ["context", "diff", "report", "check", "plan"])
@pytest.mark.parametrize("sample", ["long-afternoon.jsonl", "timestamp", "harmless"])
def test_a_method_returns_what_its_command_prints(run, sample, command):
    printed = json.loads(run(command, SAMPLES / sample, "--json", "--tokenizer", "estimate")[1])
    assert getattr(ctxview.load(SAMPLES / sample, tokenizer="estimate"), command)() == printed


def test_requests_can_be_chosen_and_listed():
    session = ctxview.load(str(SAMPLES / "coding-agent.jsonl"), tokenizer="estimate")
    assert session.context(2)["request"] == 2 and session.diff(6, against=1)["against"] == 1
    assert [row["request"] for row in session.rows() if row["miss_cause"]] == [6] and len(session) == 8


def test_dicts_may_hold_the_sdks_objects_and_are_left_as_they_are():
    reply = {"role": "assistant", "content": [TextBlock(type="text", text="Yes.")]}
    bodies = [request(user(mark(LONG))), request(user(LONG), reply, user(mark("More")))]
    assert ctxview.load(bodies).diff()["relation"] == ctxview.load(*bodies).diff()["relation"] == "extends"
    assert bodies[0] == request(user(mark(LONG)))


@pytest.mark.parametrize(
    ("sources", "said"),
    [
        ((), "one or more paths"),
        (("a.json", request()), "one or more paths"),
        (("gone.json",), "no such file"),
        (({"model": "m"},), "request 1"),
        ((request(), {"messages": 3}), "request 2: messages"),
        ((request(system=object()),), "cannot be written as JSON"),
    ],
)
def test_bad_input_is_an_error_and_never_a_pass(sources, said):
    with pytest.raises(ctxview.CtxviewError, match=said):
        ctxview.assert_cache_safe(*sources)


def test_the_assertion_passes_on_a_stable_prefix_and_prints_a_divergence():
    ctxview.assert_cache_safe(asking("Who?"), asking("When?"))
    with pytest.raises(AssertionError) as failure:
        ctxview.assert_cache_safe(
            *(request(*talk(n), system=[mark(f"At 09:00:0{n}. {LONG}")]) for n in (1, 2))
        )
    said = str(failure.value)
    assert "error volatile-value: request 2, system[0].text, byte 10" in said
    assert any("At 09:00:01" in line and "At 09:00:02" in line for line in said.splitlines()) and "^" in said


def test_the_assertion_shows_a_cold_start_beside_the_baseline():
    old, new = (asking("Who?", f"Lend for {days} days. {LONG}") for days in (14, 21))
    ctxview.assert_cache_safe(new, baseline=old)
    with pytest.raises(AssertionError, match=r"(?s)cold-start.*the baseline.*14 days.*21 days"):
        ctxview.assert_cache_safe(new, baseline=old, fail_on="warning")


def test_the_assertion_warns_of_what_it_could_not_read():
    path = write(asking("Who?"))
    path.write_text(path.read_text() + "{broken\n")
    with pytest.warns(UserWarning, match="line 2"):
        ctxview.assert_cache_safe(path)


def test_the_exports_are_there_and_load_on_first_use():
    assert all(hasattr(ctxview, name) for name in ctxview.__all__) and not hasattr(ctxview, "other")
    code = "import ctxview, sys; print('ctxview.engine.analysis' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
