import json
import re
from pathlib import Path
from random import Random

import pytest

from ctxview.features import rewrite
from ctxview.features.redact import copy
from ctxview.ingest import samples
from ctxview.output.json.report import report_json
from ctxview.ui.cli.commands import redact
from tests.support.builders import (
    LONG,
    SAMPLES,
    analyse_files,
    assistant,
    at,
    document,
    image,
    mark,
    reminder,
    request,
    result,
    text,
    tool,
    usage,
    use,
    user,
    write,
)
from tests.support.http_logs import BEDROCK, LAYOUTS, saved
from tests.support.transcripts import PARALLEL_READS


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    monkeypatch.setattr(redact, "Random", lambda: Random(1))


@pytest.fixture
def redacted(run):
    def redacted(path):
        status, _, err = run("redact", path, "-o", "copy.jsonl", "--tokenizer", "estimate")
        assert status == 0 and "checked that the copy has the same" in err
        return Path("copy.jsonl")

    return redacted


def findings(path):
    """All that a bug report could be about."""
    analysis = analyse_files(path)
    answer = report_json(analysis)
    facts = ("time", "model", "parent", "tokens", "reported", "predicted", "cost_usd", "error")
    of_a_miss = ("cause", "path", "offset", "lost_tokens")
    calls = [
        [each[name] for name in facts] + [(each["miss"] or {}).get(name) for name in of_a_miss]
        for each in answer["requests"]
    ]
    last = document(analysis)
    marks = [(each["path"], each["ttl"]) for each in last["breakpoints"]]
    return answer["totals"], calls, marks, [(each["region"], each["bytes"]) for each in last["regions"]]


@pytest.mark.parametrize("name", samples.SAMPLES)
def test_a_copy_has_the_same_sizes_causes_and_paths(redacted, name):
    original = samples.sample_path(name)
    (*copied, copied_bytes), (*recorded, recorded_bytes) = findings(redacted(original)), findings(original)
    if name == "long-session":
        # A tool input counts as JSON, in which a quotation mark takes two bytes and its filler takes one.
        recorded_bytes = [(region, pytest.approx(size, rel=0.001)) for region, size in recorded_bytes]
    assert (copied, copied_bytes) == (recorded, recorded_bytes)


def test_a_transcript_and_an_http_log_are_copied_too(redacted):
    for original in (write(*PARALLEL_READS), saved(LAYOUTS["har"])):
        assert findings(redacted(original)) == findings(original)
        Path("copy.jsonl").unlink()


def test_paths_stay_those_of_the_original_format(redacted):
    def chat(rules):
        system = {"role": "system", "content": [mark(rules + LONG)]}
        return request(system, user("Hello"), model="anthropic/claude-sonnet-4.5")

    answer = report_json(analyse_files(redacted(write(chat("Be kind. "), chat("Be quick. ")))))
    miss = answer["requests"][1]["miss"]
    assert (miss["path"], miss["offset"]) == ("messages[0].content[0].text", 3)


def private(hour):
    """The word stands wherever a user's own text can."""
    word = "quokka"
    schema = {"type": "object", "properties": {word: {"enum": [word], "default": 73519846}}}
    own = {word: 73519846, "type": word, "id": 73519846, "value": [73519846], "name": {word: True}}
    blocks = [
        {"type": "thinking", "thinking": word, "signature": word},
        use(word, f"mcp__{word}__{word}", **{word: {f"{word} key": [word, 73519846.5]}}),
    ]
    source = {"type": "url", "url": f"https://{word}.test/"}
    body = request(
        user(
            reminder(f"Contents of /{word}/CLAUDE.md ({word}):\n## {word}\n- {word}: {word}"), image(word * 2)
        ),
        assistant(*blocks),
        user(
            result(word, [text(word)]),
            {"type": "document", "title": word, "source": source},
            result("b", own),
            result("c", [own, {"type": "json", "json": own}]),
            text("a") | {"meta": own},
        ),
        model=f"arn:aws:bedrock:eu-west-1:73519846:{word}/{BEDROCK}",
        system=[
            mark(f"User id: {word}73519846. Current time: 2031-07-19T{hour}:44:55Z, {word}. 비밀 {LONG * 3}")
        ],
        tools=[tool(word, word, input_schema=schema, input_examples=[own], output_schema=schema)],
        tool_choice={"type": "tool", "name": word},
        metadata={"user_id": word, word: 73519846},
        stop_sequences=[word],
        **{f"{word}_tenant": own},
        mcp_servers=[{"type": "url", "name": word, "url": word, "authorization_token": word}],
    )
    headers = {"anthropic-beta": word, "x-claude-code-session-id": word, "anthropic-workspace-id": word}
    return at(hour, body, headers=headers, response={"id": f"{word}{hour}", "content": [text(word)]})


def test_no_recorded_text_is_in_the_copy(redacted):
    original = write(private(10), private(11), name="quokka.jsonl")
    written = redacted(original).read_text()
    assert re.findall("quok|okka|7351984|2031-07|비밀|Lend each|write down", written) == []
    kinds = [
        report_json(analyse_files(each))["requests"][1]["miss"]["kind"]
        for each in (original, Path("copy.jsonl"))
    ]
    assert kinds == ["timestamp", "timestamp"]


def test_no_name_of_an_error_or_of_a_converse_block_is_in_the_copy(redacted):
    blocks = [{"text": "Hi"}, {"quokka": {"a": 1}}, {"toolResult": {"content": [{"quokka": 1}]}}]
    body = {"modelId": BEDROCK, "messages": [{"role": "user", "content": blocks}]}
    body["additionalModelRequestFields"] = {"quokka": 1}
    failures = ("quokka_budget", "overloaded_error", "http_503")
    copied = redacted(write(*(at(0, body, response={"error": {"type": each}}) for each in failures)))
    own, *known = (call.failure for call in analyse_files(copied).calls)
    assert "quokka" not in copied.read_text() and own and known == ["overloaded_error", "http_503"]


@pytest.mark.parametrize(
    "model",
    [
        *("Claude-Sonnet-4-5", "sonnet-4-5", "team/claude-sonnet-4-5", "anthropic:claude-opus-5-5"),
        *("anthropic/claude-4.5-sonnet:thinking", "anthropic.claude-3-haiku-20240307-v1:0:200k"),
    ],
)
def test_a_model_keeps_its_price_however_it_is_spelled(redacted, model):
    ours, theirs = (findings(each)[0] for each in (write(request(model=model)), redacted("session.jsonl")))
    assert ours == theirs and ours["cost_usd"]


def test_the_filler_depends_on_chance_and_not_on_the_text():
    def written(words, seed):
        analysis = analyse_files(write(request(user(words))))
        (line,) = copy.RedactedCopy(analysis, Random(seed)).lines()
        return json.loads(line)["request"]

    assert written("one two three", 1) == written("seventeen six", 1) != written("one two three", 2)


def test_a_key_on_a_divergence_path_is_kept_and_said_so(run):
    def asked(city):
        return request(user("Go"), assistant(use("t", city=city, note="a")), user(mark(result("t", LONG))))

    _, out, err = run("redact", write(asked("Oslo"), asked("Rome")), "-o", "-")
    assert "inside them: city\n" in err and '"city"' in out and not re.search("note|Oslo", out)


def test_a_large_copy_refers_back_and_is_the_same(redacted, monkeypatch):
    original = SAMPLES / "long-afternoon.jsonl"
    monkeypatch.setattr(rewrite, "_FULL_LINES_BYTES", 0)
    assert findings(redacted(original)) == findings(original)
    assert Path("copy.jsonl").stat().st_size < original.stat().st_size / 2


def test_a_copy_that_gives_a_different_result_is_reported(run, monkeypatch):
    monkeypatch.setattr(copy.RedactedCopy, "_relate", lambda self, index: None)
    assert "request 2 gives a different result" in run("redact", "--sample", "timestamp")[2]


def test_a_copy_is_named_after_the_file_and_never_overwritten(run):
    original = write(at(0, request(), usage()), name="logs/day.jsonl")
    assert run("redact", original)[0] == 0
    before = Path("day.redacted.jsonl").read_bytes()
    status, _, err = run("redact", original)
    assert (status, "never overwritten" in err, Path("day.redacted.jsonl").read_bytes()) == (2, True, before)


def test_only_the_booleans_that_the_api_defines_are_kept(redacted):
    def asked(answer):
        record = use("t", hiv=answer, enabled=answer, flags=[answer])
        found = {"type": "search_result", "title": answer, "insured": answer}
        messages = user(LONG), assistant(record), user(mark(result("t", [found]) | {"is_error": True}))
        return request(*messages, tools=[tool("a", strict=True)], metadata={"minor": answer}, stream=True)

    path = write(asked(True), asked(False))
    copy = redacted(path)
    assert set(re.findall(r'"(\w+)":\[?(?:true|false)', copy.read_text())) == {"is_error", "strict", "stream"}
    miss = report_json(analyse_files(copy))["requests"][1]["miss"]
    assert (miss["path"], miss["offset"]) == ("messages[1].content[0].input.hiv", None)
