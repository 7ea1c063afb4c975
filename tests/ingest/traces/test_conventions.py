import json

import pytest

from ctxview.domain.request import MissingPart, messages_of
from ctxview.ingest.loader import load
from ctxview.ingest.traces.messages import message_of, tool_of
from ctxview.output.json.report import report_json
from tests.support.builders import analyse_files, at, causes, clock, image, mark, report, text, tool, use
from tests.support.http_logs import lines, saved
from tests.support.traces import (
    LOGS,
    MODEL,
    TURNS,
    genai,
    genai_messages,
    langchain_run,
    langfuse,
    litellm,
    logfire,
    observation,
    old_openllmetry,
    otlp,
    printed,
    sdk,
    span,
    spans_of,
    vercel,
)

FIRST = TURNS[0]


def calls_in(content):
    return load([saved(content)]).calls


@pytest.mark.parametrize("name", LOGS)
def test_a_log_gives_the_same_answer_as_a_recording_of_its_calls(name):
    wire = report(*(at(turn.start, turn.body, turn.usage) for turn in TURNS))
    answer = report_json(analyse_files(saved(LOGS[name])))
    assert causes(answer) == causes(wire) == [None, None, "system_changed"] and not answer["skipped"]
    for field in ("time", "reported", "parent"):
        assert [each[field] for each in answer["requests"]] == [each[field] for each in wire["requests"]]
    assert answer["totals"]["wasted_usd"] == pytest.approx(wire["totals"]["wasted_usd"], rel=0.05)


@pytest.mark.parametrize("name", [name for name in LOGS if "flat text" not in name])
def test_the_request_is_rebuilt_block_for_block(name):
    def keys(request):
        groups = (request.tools, request.system, *messages_of(request.history))
        return [[block.key for block in group.blocks] for group in groups]

    assert keys(calls_in(LOGS[name])[2].request) == keys(calls_in(json.dumps(TURNS[2].body))[0].request)


def test_otlp_may_hold_the_messages_as_values_and_not_as_json():
    structured = genai(FIRST) | {"gen_ai.input.messages": genai_messages(FIRST)}
    one, other = calls_in(otlp([span(structured), span(genai(FIRST) | {"gen_ai.response.id": "msg_2"}, 9)]))
    assert one.request.history is other.request.history and one.request.missing is None


@pytest.mark.parametrize(
    ("logged", "block"),
    [
        ({"type": "reasoning", "content": "Hm"}, {"type": "thinking", "thinking": "Hm"}),
        ({"message_content": {"type": "text", "text": "Hi"}}, text("Hi")),
        (use("t") | {"index": 0, "partial_json": "{}"}, use("t")),
        ({"type": "tool_call", "id": "t", "name": "Read", "arguments": '{"a": 1}'}, use("t", a=1)),
        (
            {"type": "blob", "mime_type": "image/png", "content": "aGk="},
            {"type": "image", "source": {"type": "base64", "data": "aGk="}},
        ),
        (
            {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}},
            {"type": "image", "source": {"type": "base64", "data": "aGk="}},
        ),
        (
            {"type": "anthropic_document"},
            {"type": "document", "source": {"type": "url", "url": "not in the log"}},
        ),
        (mark(image()), mark(image())),
    ],
)
def test_a_part_becomes_anthropics_block(logged, block):
    assert message_of({"role": "assistant", "parts": [logged]})["content"] == [block]


def test_a_converse_cache_point_marks_the_block_before_it():
    content = [{"text": "Hi"}, {"cachePoint": {"type": "default"}}]
    assert message_of({"role": "user", "content": content})["content"] == [mark("Hi")]


def test_a_converse_cache_point_keeps_its_ttl():
    content = [{"text": "Hi"}, {"cachePoint": {"type": "default", "ttl": "1h"}}]
    assert message_of({"role": "user", "content": content})["content"] == [mark("Hi", ttl="1h")]


def test_a_tool_keeps_its_marker_and_a_server_tool_stays_as_it_is():
    search = {"type": "web_search_20250305", "name": "web_search"}
    assert [tool_of(mark(tool("a"))), tool_of(search)] == [mark(tool("a")), search]


def test_input_that_is_ever_smaller_than_the_cached_tokens_never_includes_them():
    def exclusive(turn):
        return sdk(turn) | {"gen_ai.usage.input_tokens": 5000 if turn.number == 1 else 3}

    assert [call.usage.input_tokens for call in calls_in(printed(spans_of(exclusive)))] == [5000, 3, 3]


def test_a_library_that_never_gives_cache_counts_does_not_report_zeros():
    def plain(turn):
        return {name: value for name, value in sdk(turn).items() if "cache" not in name}

    assert [call.usage.has_cache_counts for call in calls_in(printed(spans_of(plain)))] == [False] * 3


def test_ids_and_tags_come_from_the_span_and_from_those_it_is_part_of():
    outer = {"session.id": "s1", "user.id": "u1", "tag.tags": ["feature:lend"], "code.filepath": "main.py"}
    inner = genai(FIRST) | {"code.filepath": "desk.py", "code.lineno": 12}
    (call,) = calls_in(otlp([span(inner, parent="b"), span({}, id="b", parent="a"), span(outer, id="a")]))
    assert (call.conversation, call.user) == ("s1", "u1")
    assert dict(call.tags) == {"feature": "lend", "code": "desk.py:12", "service": "desk"}


def test_a_finding_says_where_the_call_was_made(run):
    spans = spans_of(lambda turn: logfire(turn) | {"code.filepath": "desk.py", "code.lineno": 12})
    assert "The call was made at desk.py:12." in run("check", saved(printed(spans)))[1]


@pytest.mark.parametrize(
    "record",
    [
        span(vercel(FIRST) | {"ai.telemetry.metadata.sessionId": "s1", "ai.telemetry.metadata.userId": "u1"}),
        span(langfuse(FIRST) | {"session.id": "s1", "langfuse.trace.metadata.user_id": '"u1"'}),
        span(
            old_openllmetry(FIRST)
            | {
                f"traceloop.association.properties.{name}": value
                for name, value in (("chat_id", "s1"), ("user_id", "u1"))
            }
        ),
        langchain_run(FIRST)
        | {"extra": langchain_run(FIRST)["extra"] | {"metadata": {"thread_id": "s1", "user_id": "u1"}}},
        litellm(FIRST, session_id="s1", end_user="u1"),
        {
            "id": "trace1",
            "timestamp": clock(0),
            "bookmarked": False,
            "sessionId": "s1",
            "userId": "u1",
            "observations": [observation(FIRST)],
        },
    ],
)
def test_each_source_has_its_own_place_for_the_ids(record):
    (call,) = calls_in(lines([record]))
    assert (call.conversation, call.user) == ("s1", "u1")


def test_neither_a_project_nor_the_id_of_one_call_is_a_conversation():
    assert [call.conversation for call in calls_in(LOGS["LangSmith, from LangChain"])] == [""] * 3
    logged = [litellm(turn, trace_id=name) for turn, name in zip(TURNS, "aab", strict=True)]
    assert [call.conversation for call in calls_in(lines(logged))] == ["a", "a", ""]


def test_a_failed_call_is_listed_with_its_error():
    asked = {
        name: value for name, value in genai(FIRST).items() if "usage" not in name and "response" not in name
    }
    spans = [
        span(asked | {"http.response.status_code": 529}, failed=True),
        span(asked | {"error.type": "APITimeoutError"}, 9, failed=True),
    ]
    assert [call.failure for call in calls_in(otlp(spans))] == ["http_529", "APITimeoutError"]
    zeros = {"usage": {"prompt_tokens": 0, "completion_tokens": 0}}
    (call,) = calls_in(
        lines(
            [
                litellm(
                    FIRST,
                    status="failure",
                    response=zeros,
                    error_information={"error_class": "RateLimitError"},
                )
            ]
        )
    )
    assert (call.failure, call.usage) == ("RateLimitError", None)


def test_calls_to_other_providers_are_counted(run):
    others = [
        span(genai(FIRST) | {"gen_ai.request.model": "gpt-5"}, 1),
        span(
            genai(FIRST)
            | {"gen_ai.request.model": "my-deployment", "gen_ai.provider.name": "azure.ai.openai"},
            2,
        ),
    ]
    answer = json.loads(run("report", "--json", saved(printed([*others, *spans_of(genai)])))[1])
    (skipped,) = answer["skipped"]
    assert answer["totals"]["requests"] == 3 and skipped["count"] == 2
    status, _, err = run("report", saved(printed(others)))
    assert status == 2 and "2 calls to another provider's model (gpt-5, my-deployment)" in err


def test_an_alias_counts_as_claude_if_claude_answered():
    alias = {
        "gen_ai.request.model": "smart",
        "gen_ai.provider.name": "openai",
        "gen_ai.response.model": "claude-opus-4-5",
    }
    assert calls_in(printed([span(genai(FIRST) | alias)]))[0].served_by == "claude-opus-4-5"


def test_an_answer_from_litellms_own_cache_is_not_a_call():
    recording = load([saved(lines([litellm(FIRST), litellm(TURNS[1], cache_hit=True)]))])
    assert len(recording.calls) == 1
    assert [each.reason for each in recording.skipped] == ["1 call that LiteLLM answered from its own cache"]


def test_the_keys_in_a_librarys_options_are_dropped():
    options = {"api_key": "SECRET", "extra_headers": {"x-api-key": "SECRET"}, "max_tokens": 9}
    assert calls_in(lines([litellm(FIRST, model_parameters=options)]))[0].request.params == {"max_tokens": 9}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (printed([span({"http.route": "/"})]), "none of the spans in this file is a call to a model"),
        ('{"resourceLogs": []}', "these are OpenTelemetry logs"),
        ("PAR1\0\0", "a Parquet file; save its rows as JSON Lines"),
        (
            "[log_1a2b3c] sending request {\n  body: [Object]\n}",
            "TypeScript SDK's debug log leaves out the messages",
        ),
    ],
)
def test_a_file_without_calls_says_what_it_is(run, content, message):
    status, _, err = run("report", saved(content))
    assert status == 2 and message in err


def test_langsmiths_newer_api_and_a_chain_that_only_looks_like_a_call():
    details = {"raw": {"cache_read": 5, "cache_write": 7}}
    outer = langchain_run(FIRST) | {
        "run_type": "LLM",
        "outputs": None,
        "prompt_tokens": 20,
        "prompt_token_details": details,
    }
    inner = outer | {"id": "inner", "parent_run_ids": ["chain", outer["id"]]}
    chain = outer | {"id": "chain", "run_type": "CHAIN", "inputs": {"prompts": ["Hi"]}, "thread_id": "t"}
    (call,) = calls_in(json.dumps({"items": [chain, outer | {"parent_run_ids": ["chain"]}, inner]}))
    assert (call.usage.uncached, call.usage.read, call.usage.written, call.conversation) == (8, 5, 7, "t")


def test_a_call_in_an_unknown_convention_is_counted_but_a_sum_of_known_calls_is_not():
    unknown = {"my.model": "claude-sonnet-4-5", "my.output_tokens": 5}
    spans = [span(unknown, id="a"), span(genai(FIRST), parent="a"), span(unknown, id="b")]
    (skipped,) = load([saved(otlp(spans))]).skipped
    assert skipped.reason.startswith("1 span with a Claude model and usage, in an unknown convention")


def test_a_call_with_messages_that_cannot_be_read_keeps_its_usage():
    recording = load(
        [saved(printed([span(genai(FIRST) | {"gen_ai.input.messages": '[{"role": "narrator"}]'})]))]
    )
    assert recording.calls[0].usage.counts() == FIRST.usage
    assert recording.skipped[0].reason.endswith("unknown role narrator; the call is kept without its content")


def test_a_span_that_lost_its_first_attributes_names_the_limit():
    long = TURNS[2]._replace(messages=TURNS[2].messages * 20)
    kept = dict(list(old_openllmetry(long).items())[-126:]) | {
        "gen_ai.completion.0.role": "assistant",
        "gen_ai.response.model": MODEL,
    }
    recording = load([saved(otlp([span(kept)]))])
    assert (
        recording.calls[0].request.missing is MissingPart.MESSAGES
        and recording.calls[0].request.message_count > 9
    )
    assert ["OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in each.reason for each in recording.skipped] == [True]


def test_a_stray_line_is_reported_and_the_collectors_metrics_are_not():
    recording = load([saved(LOGS["genai, OTLP"] + lines([{"resourceMetrics": []}, {"a": 1}]))])
    assert [(each.reason, each.is_unreadable) for each in recording.skipped] == [
        ("1 line that is not a span", False)
    ]
