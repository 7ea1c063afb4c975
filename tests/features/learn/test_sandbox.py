"""Drafts, edits and scenes, without a screen."""

import json
from functools import reduce
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxview.engine.cache.divergence import compare
from ctxview.features.learn import edits
from ctxview.features.learn.block_specs import INSERTABLE_BLOCKS
from ctxview.features.learn.sandbox import Sandbox
from ctxview.features.learn.script import apply_step
from ctxview.util.errors import CtxviewError
from tests.support.builders import (
    SAMPLES,
    analyse,
    analyse_files,
    assistant,
    at,
    mark,
    request,
    text,
    tool,
    user,
)


def after(*steps, sandbox=None):
    sandbox = sandbox or Sandbox.new()
    sandbox.change(reduce(apply_step, steps, sandbox.state))
    return sandbox


def next_turn(sandbox):
    return sandbox.simulation.analysis[len(sandbox.state.sent)].result


def live_entries(sandbox):
    return {
        entry.name: entry.seconds_left for entry in sandbox.simulation.live_entries(len(sandbox.state.sent))
    }


def saved(sandbox):
    sandbox.save(Path("saved.json"))
    return json.loads(Path("saved.json").read_text())


@pytest.mark.parametrize(
    ("step", "kind", "is_some_read"),
    [
        ("shuffle", "tool_order", False),
        ("model claude-opus-4-6", "model", False),
        ("tool_choice any", "tool_choice", True),
        ("type catalogue season year", "history_edited", True),
        ("leave_out refund", "tool_removed", False),
        ("wait 6m", "ttl_expired", False),
    ],
)
def test_each_edit_shows_its_miss_before_it_is_sent(step, kind, is_some_read):
    turn = next_turn(after("send", "chat 1", "turn", step))
    assert (turn.waste.kind.id, turn.billed.read > 0) == (kind, is_some_read)


def test_entries_run_down_are_renewed_by_a_read_and_expire():
    assert live_entries(after()) == {}
    assert live_entries(after("send", "wait 1m")) == {"question": 230, "rules": 230}
    assert live_entries(after("send", "wait 4m", "send")) == {"question": 290, "rules": 290}
    assert live_entries(after("send", "wait 5m")) == {}
    assert live_entries(after("ttl 1h", "send", "wait 5m"))["rules"] == 3290


def test_keep_alives_go_out_through_several_waits_and_give_up_at_last():
    short = after("keep_alive on", "send", *["wait 1m"] * 9)
    assert [each.is_ping for each in short.state.sent] == [False, True, True]
    assert short.simulation.analysis.calls[1].request.params["max_tokens"] == 0
    assert next_turn(short).billed.written == 0
    long = after("keep_alive on", "send", "wait 9h")
    assert len(long.state.sent) == 61 and next_turn(long).waste.kind.id == "ttl_expired"


def test_a_clock_in_the_last_message_stays_in_the_history_as_it_was_sent():
    sandbox = after("type question order? {{time}}", "send", "chat 2", "turn")
    assert sandbox.simulation.analysis.summary.totals.misses == 0
    times = [m["content"][-1]["text"][-8:] for m in saved(sandbox)["messages"] if m["role"] == "user"]
    assert times == ["09:00:00", "09:00:10", "09:00:20", "09:00:30"]
    assert sandbox.draft.pieces[-1].name == "question_4"


def test_undo_takes_back_edits_sends_and_time():
    sandbox = Sandbox.new()
    first = sandbox.state
    for step in ("send", "wait 9m", "shuffle"):
        after(step, sandbox=sandbox)
    last = sandbox.state
    for _ in range(3):
        sandbox.undo()
    assert sandbox.state is first and len(sandbox.simulation.sent) == 1
    with pytest.raises(CtxviewError, match="nothing to undo"):
        sandbox.undo()
    for _ in range(3):
        sandbox.redo()
    assert sandbox.state is last


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("down track_parcel", "always tools, system, messages"),
        ("defer rules", "only a tool"),
        ("leave_out catalogue question", "at least one message"),
    ],
)
def test_an_edit_that_makes_no_request_is_refused(step, message):
    with pytest.raises(CtxviewError, match=message):
        after(step)


def test_a_users_text_moves_up_into_the_system_prompt():
    system = saved(after("up catalogue 2"))["system"]
    assert [block["text"][:13] for block in system] == ["The catalogue", "You answer th"]


def test_a_fifth_breakpoint_is_refused_as_by_the_api():
    turn = next_turn(after("mark find_order refund catalogue"))
    assert turn.refused and "5 breakpoints" in turn.detected_miss.summary


@pytest.mark.parametrize("sample", sorted(path.name for path in SAMPLES.iterdir() if path.name[0] != "_"))
def test_a_recorded_request_is_saved_as_the_same_prompt(sample):
    analysis = analyse_files(SAMPLES / sample)
    index = len(analysis.calls) - 1
    Sandbox.on(analysis[index]).save(Path("saved.json"))
    original, copy = analysis[index].prompt, analyse_files(Path("saved.json"))[0].prompt
    assert [slot.key for slot in copy.slots] == [slot.key for slot in original.slots]
    assert original.request.missing or compare(original, copy).relation == "identical"
    assert (copy.breakpoints, copy.request.params) == (original.breakpoints, original.request.params)


def test_an_untouched_request_keeps_its_spelling_and_its_braces_but_no_key():
    body = request(
        {"role": "user", "content": "Fill in {{time}}."},
        {"role": "user", "content": [text("Twice.")]},
        {"role": "system", "content": [], "output_config": {"effort": "low"}},
        assistant("Done."),
        system="Be brief.",
        tools=[mark(tool("b"), ttl="1h"), tool("a")],
    )
    server = {"type": "url", "name": "docs", "url": "https://docs.example/mcp"}
    recorded = body | {"mcp_servers": [server | {"authorization_token": "sesame"}]}
    assert saved(Sandbox.on(analyse(recorded)[0])) == body | {"mcp_servers": [server]}


@pytest.mark.parametrize(
    "body",
    [
        {
            "modelId": "anthropic.claude-sonnet-4-5-20250929-v1:0",
            "system": [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}],
            "messages": [{"role": "user", "content": [{"text": "Hello"}]}],
            "inferenceConfig": {"maxTokens": 50},
            "guardrailConfig": {"guardrailIdentifier": "g"},
        },
        {
            "model": "claude-sonnet-4-5",
            "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}],
            "tools": [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}],
        },
    ],
)
def test_another_dialect_is_saved_in_anthropics(body):
    analysis = analyse(body)
    Sandbox.on(analysis[0]).save(Path("saved.json"))
    copy = analyse_files(Path("saved.json"))[0].prompt
    assert copy.request.dialect is None and compare(analysis[0].prompt, copy).relation == "identical"


def test_a_recorded_miss_shows_and_can_be_mended():
    def body(hour):
        return request(user(mark(text("Go."))), system=f"It is {hour}:00. " + "Follow the rules. " * 900)

    sandbox = Sandbox.on(analyse(at(0, body(10)), at(100, body(11)))[1])
    assert next_turn(sandbox).waste.kind.id == "timestamp" and live_entries(sandbox) == {"text 2": 200}
    assert next_turn(after("type 'text 1' 11:00 10:00", sandbox=sandbox)).billed.written == 0


def test_saving_never_overwrites():
    Path("saved.json").write_text("mine")
    with pytest.raises(CtxviewError, match="never overwritten"):
        saved(Sandbox.new())
    assert Path("saved.json").read_text() == "mine"


@given(st.data())
def test_any_play_gives_a_request_that_reads_back_with_the_same_figures(data):
    sandbox = Sandbox.new()
    plain = [
        "send",
        "turn",
        "wait 3m",
        "sort",
        "shuffle",
        "ttl 1h",
        "automatic on",
        "keep_alive on",
        "burst 2",
    ]
    for _ in range(data.draw(st.integers(1, 8))):
        name = data.draw(st.sampled_from([piece.name for piece in sandbox.draft.pieces]))
        verbs = ("up", "down", "mark", "unmark", "leave_out", "put_back", "defer")
        supplies = [
            spec.renamed(edits.unused_name(sandbox.draft, spec.name)) for spec in INSERTABLE_BLOCKS.values()
        ]
        step = data.draw(st.sampled_from([*plain, *(f"{verb} {name}" for verb in verbs), *supplies]))
        before = sandbox.state
        try:
            after(step, sandbox=sandbox)
        except CtxviewError:
            assert sandbox.state is before
    simulation, start = sandbox.simulation, sandbox.simulation.sent[0].time
    again = analyse(
        *(at((each.time - start).total_seconds(), each.draft.body().json) for each in simulation.sent)
    )
    assert [turn.billed for turn in again.replay] == [turn.billed for turn in simulation.analysis.replay]
    assert simulation.piece_results(len(simulation.sent) - 1).keys() == {
        piece.name for piece in sandbox.draft.in_use
    }
