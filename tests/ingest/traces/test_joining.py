import json

import pytest

from ctxview.ingest.loader import load
from tests.support.builders import at, write
from tests.support.http_logs import lines, saved
from tests.support.traces import TURNS, genai, langfuse, logfire, otlp, printed, sdk, span, spans_of

FIRST = TURNS[0]
SDK = "anthropic.messages.create"


def without(attributes, *words):
    return {name: value for name, value in attributes.items() if not any(word in name for word in words)}


def calls_of(*spans):
    return load([saved(printed(spans))]).calls


@pytest.mark.parametrize(
    "spans",
    [
        pytest.param([span(sdk(FIRST), 1, name=SDK), span(without(genai(FIRST), "usage"))], id="response id"),
        pytest.param([span(sdk(FIRST), 1, name=SDK), span(langfuse(FIRST))], id="usage"),
        pytest.param(
            [span(sdk(FIRST), 1, name=SDK, parent="a"), span(without(langfuse(FIRST), "usage"), id="a")],
            id="parent",
        ),
        pytest.param([span(genai(FIRST))] * 2, id="exported twice"),
        pytest.param(
            [span(without(logfire(FIRST), "response")), span(logfire(FIRST), 90, 90, name="stream")],
            id="a stream in Logfire",
        ),
    ],
)
def test_two_spans_of_one_call_are_one_call(spans):
    (call,) = calls_of(*spans)
    assert call.request.missing is None and call.usage.counts() == FIRST.usage and call.time.second == 0


def test_the_sdks_span_corrects_the_output_and_adds_the_thinking():
    doubled = genai(FIRST) | {"gen_ai.usage.output_tokens": 40}
    (call,) = calls_of(span(sdk(FIRST) | {"anthropic.thinking.type": "adaptive"}, 1, name=SDK), span(doubled))
    assert call.usage.output_tokens == 20 and call.request.setting("thinking") == {"type": "adaptive"}


@pytest.mark.parametrize("ids", [("msg_a", "msg_b"), ("msg_a", "msg_a"), ("", "")])
def test_equal_calls_at_the_same_time_stay_apart(ids):
    spans = [
        span(attributes(FIRST) | {"gen_ai.response.id": reply}, name=name, id=f"{name}{number}")
        for name, attributes in ((SDK, sdk), ("chat", genai))
        for number, reply in enumerate(ids)
    ]
    assert [call.request.missing for call in calls_of(*spans)] == [None, None]


def test_a_mocks_constant_id_does_not_join_calls_at_different_times():
    assert len(calls_of(span(genai(FIRST)), span(sdk(FIRST), 60, name=SDK))) == 2


def test_a_failure_in_two_spans_is_one_call_and_a_failed_attempt_is_its_own():
    failed = [
        span(without(each(FIRST), "usage", "response"), name=each.__name__, failed=True)
        for each in (sdk, genai)
    ]
    assert [call.failure for call in calls_of(*failed)] == ["error"]
    attempts = [failed[0] | {"parent_id": "0xa"}, span(sdk(FIRST), 1, name="sdk", parent="a")]
    assert sorted(call.failure for call in calls_of(*attempts, span(genai(FIRST), id="a"))) == ["", "error"]


def test_a_span_that_adds_up_several_calls_is_not_a_call():
    agent = span(
        sdk(FIRST) | {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 9999}, 9, 40
    )
    assert len(calls_of(agent, *spans_of(genai))) == 3


def test_the_spans_of_a_call_may_be_in_different_files(tmp_path):
    (tmp_path / "spans.jsonl").write_text(otlp(spans_of(genai)))
    (tmp_path / "spans.jsonl.1").write_text(lines(spans_of(sdk, SDK)))
    assert [call.request.missing for call in load([tmp_path]).calls] == [None] * 3


@pytest.mark.parametrize("attributes_of", [genai, langfuse], ids=["by id", "by time"])
def test_a_call_that_is_also_in_a_recording_counts_once(attributes_of):
    wire = write(at(FIRST.start, FIRST.body, response={"id": FIRST.id, "usage": FIRST.usage}))
    calls = load([saved(json.dumps(spans_of(attributes_of))), wire]).calls
    assert [bool(call.omissions) for call in calls] == [False, True, True]
