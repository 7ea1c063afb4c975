"""The SDK's debug log, Bedrock's bodies in S3, and records between a program's other output."""

import gzip
import json
from pathlib import Path

import pytest

from ctxview.domain.request import MissingPart
from ctxview.engine.analysis import Analysis
from ctxview.features.follow import RecordingFollower
from ctxview.ingest.loader import load
from ctxview.output.json.report import report_json
from tests.support.builders import analyse_files, causes, clock, request, user
from tests.support.http_logs import lines, saved
from tests.support.traces import (
    DEBUG_LOG,
    LOGS,
    TURNS,
    debug_line,
    debug_request,
    debug_response,
    genai,
    invocation,
    printed,
    spans_of,
)

FIRST = TURNS[0]


@pytest.mark.parametrize(
    "content",
    [
        "Loading 50%\r" + DEBUG_LOG.replace("\n", "\r"),
        "Starting.\nTraceback (most recent call last):\n  File 'a.py'\n" + DEBUG_LOG,
        lines({"level": "DEBUG", "message": line} for line in ["Starting.", *DEBUG_LOG.splitlines()]),
        json.dumps({"events": [{"message": line} for line in ["Starting.", *DEBUG_LOG.splitlines()]]}),
    ],
    ids=["carriage returns", "text", "JSON logger", "CloudWatch"],
)
def test_the_sdks_debug_log(content):
    analysis = analyse_files(saved(content))
    assert causes(report_json(analysis)) == [None, None, "system_changed"] and not analysis.recording.skipped
    assert [(call.time.second, call.first_byte.second) for call in analysis.calls] == [
        (10, 11),
        (20, 21),
        (30, 31),
    ]


def test_a_debug_line_is_data_and_is_never_run():
    words = 'It\'s "é" \\n \x1b 😀 <b> f(x), True'
    line = debug_request(0, request(user(words))).replace(
        "'max_tokens': 100", "'max_tokens': open('ran', 'w')"
    )
    (call,) = load([saved(line)]).calls
    assert call.request.history.last.blocks[0].data["text"] == words and not Path("ran").exists()


def test_a_debug_line_that_was_cut_off_is_reported():
    recording = load([saved(debug_request(0, FIRST.body)[:900] + "\n" + DEBUG_LOG)])
    assert len(recording.calls) == 3
    assert [(each.line, "cut off" in each.reason) for each in recording.skipped] == [(1, True)]


def test_each_attempt_in_the_debug_log_is_a_call():
    attempts = [debug_request(n, FIRST.body, "same") for n in range(3)]
    log = (
        attempts[0]
        + debug_response(0, "529 Overloaded")
        + attempts[1]
        + debug_line(1, "Encountered httpx.TimeoutException")
        + attempts[2]
        + debug_response(3)
    )
    assert [call.failure for call in load([saved(log)]).calls] == ["http_529", "no_response", ""]


def test_the_status_of_parallel_calls_is_not_guessed():
    log = (
        debug_request(0, FIRST.body)
        + debug_request(1, FIRST.body)
        + debug_response(2, "400 Bad")
        + debug_response(3)
    )
    log += debug_request(4, FIRST.body) + debug_response(5, "400 Bad")
    assert [call.failure for call in load([saved(log)]).calls] == ["", "", "http_400"]


def test_a_response_without_its_request_is_reported_and_an_unanswered_request_is_forgotten():
    log = (
        debug_response(0)
        + debug_request(1, FIRST.body)
        + debug_request(900, FIRST.body)
        + debug_response(901, "400 Bad")
    )
    recording = load([saved(log)])
    assert [call.failure for call in recording.calls] == ["", "http_400"]
    assert [each.reason for each in recording.skipped] == ["the log has this response, but not its request"]


def test_the_date_header_turns_local_times_into_utc():
    log = debug_request(7200, FIRST.body) + debug_response(
        7204, headers="{'date': 'Tue, 03 Nov 2026 09:00:03 GMT'}"
    )
    assert load([saved(log)]).calls[0].time.isoformat() == clock(0)


def test_a_debug_log_of_openais_sdk_says_so(run):
    status, _, err = run(
        "report", saved(debug_request(0, {"model": "gpt-5", "input": "Hi"}, url="/responses"))
    )
    assert status == 2 and "only calls to gpt-5" in err


def test_a_debug_log_can_be_followed():
    path = saved(DEBUG_LOG)
    follower = RecordingFollower([path], lambda recording: Analysis.of(recording, tokenizer="estimate"))
    assert len(follower.poll().calls) == 3
    path.write_text(path.read_text() + debug_request(50, FIRST.body))
    assert len(follower.poll().calls) == 4


def test_printed_spans_are_found_between_other_output_and_a_cut_one_is_reported():
    first, second, third = (printed([each]) for each in spans_of(genai))
    recording = load(
        [saved(f"Listening on port 80\n{first}Your answer: {{yes}}\n{second[:200]}\n{third}Bye\n")]
    )
    assert [call.reply_id for call in recording.calls] == ["msg_1", "msg_3"]
    assert ["not valid JSON" in each.reason for each in recording.skipped] == [True]


def test_a_file_that_starts_inside_a_printed_record_says_so():
    recording = load([saved(LOGS["genai, printed"][500:])])
    assert len(recording.calls) == 2
    assert [each.reason for each in recording.skipped] == ["the file starts in the middle of a record"]


def in_parts(line):
    return [line[start : start + 999] for start in range(0, len(line), 999)]


def from_kubernetes(part):
    return "2026-11-03T09:00:00Z stdout " + (f"F {part}" if part.endswith("\n") else f"P {part}\n")


WRAPPERS = {
    "after a JSON logger's line": lambda listed: '{"level": "info", "msg": "Started"}\n' + "".join(listed),
    "times": lambda listed: "".join(f"2026-11-03T09:00:00Z web/1 {line}" for line in listed),
    "Docker Compose": lambda listed: "".join(f"web-1  | {line}" for line in listed),
    "Docker": lambda listed: lines(
        {"log": part, "stream": "stdout"} for line in listed for part in in_parts(line)
    ),
    "Kubernetes": lambda listed: "".join(from_kubernetes(part) for line in listed for part in in_parts(line)),
    "CloudWatch": lambda listed: json.dumps(
        {"events": [{"message": line.rstrip()} for line in listed]}, indent=4
    ),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize(
    "name", ["genai, printed", "vercel, printed by Node", "LiteLLM, printed", "genai, OTLP", "debug"]
)
def test_a_programs_output_is_read_as_a_platform_saves_it(name, wrapper):
    output = LOGS.get(name, DEBUG_LOG).splitlines(keepends=True)
    answer = report_json(analyse_files(saved(WRAPPERS[wrapper](output))))
    assert causes(answer) == [None, None, "system_changed"] and not answer["skipped"]


def in_s3(folder):
    Path("logs", folder).mkdir(parents=True, exist_ok=True)
    for turn in TURNS:
        Path("logs", folder, f"r{turn.number}_input.json.gz").write_bytes(
            gzip.compress(json.dumps(turn.body).encode())
        )
    records = (
        invocation(turn, inputBodyS3Path=f"s3://logs/a/data/r{turn.number}_input.json.gz") for turn in TURNS
    )
    Path("logs/z.jsonl").write_text(lines(records))


@pytest.mark.parametrize(("folder", "opened"), [("a/b/data", "logs"), ("data", "logs/z.jsonl")])
def test_bedrocks_bodies_are_read_from_the_folder_and_not_as_more_calls(folder, opened):
    in_s3(folder)
    answer = report_json(analyse_files(Path(opened)))
    assert causes(answer) == [None, None, "system_changed"] and not answer["skipped"]
    assert [each["reported"] for each in answer["requests"]] == [turn.usage for turn in TURNS]


def test_a_bedrock_call_whose_body_is_damaged_keeps_its_counts():
    in_s3("data")
    Path("logs/data/r2_input.json.gz").write_bytes(gzip.compress(b"{}")[:12])
    recording = load([Path("logs")])
    assert (recording.calls[1].request.missing, recording.calls[1].usage.read) == (MissingPart.BODY, 2900)
    assert any("r2_input.json.gz: the gzip data is damaged" in str(each) for each in recording.skipped)


def test_a_bedrock_record_cannot_name_another_kind_of_file():
    Path("secret.json").write_text(json.dumps(FIRST.body))
    (call,) = load([saved(json.dumps(invocation(FIRST, inputBodyS3Path="s3://logs/secret.json")))]).calls
    assert call.request.missing is MissingPart.BODY


def test_bedrocks_metadata_gives_tags_and_other_models_are_counted():
    records = [
        invocation(FIRST) | {"requestMetadata": {"team": "desk"}},
        invocation(FIRST) | {"modelId": "us.amazon.nova-pro-v1:0"},
        invocation(FIRST, inputBodyJson={"texts": ["Hi"]}) | {"modelId": "cohere.embed-v4:0"},
    ]
    recording = load([saved(lines(records))])
    assert [call.tags for call in recording.calls] == [(("team", "desk"),)]
    assert [(each.unit, each.count) for each in recording.skipped] == [("calls", 2)]
