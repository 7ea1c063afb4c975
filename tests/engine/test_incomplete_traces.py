"""What ctxview says, and does not say, about the parts of a request that a trace leaves out."""

import json

import pytest

from ctxview.domain.request import MissingPart
from ctxview.output.json.report import report_json
from tests.support.builders import LONG, analyse_files, causes, document, regions, usage, user
from tests.support.http_logs import lines, saved
from tests.support.traces import (
    TURNS,
    Turn,
    genai,
    langfuse,
    litellm,
    logfire,
    old_openllmetry,
    printed,
    sdk,
    span,
    spans_of,
    vercel,
)

STEADY = [
    *TURNS[:2],
    TURNS[2]._replace(system=TURNS[0].system),
]  # The third call misses for no visible cause.
COMMANDS = (["report"], ["context"], ["check"], ["cost"], ["plan"], ["diff"])


def log_of(attributes_of, turns=TURNS, without=()):
    spans = (span(attributes_of(turn), turn.start) for turn in turns)
    return saved(printed(each | {"attributes": _without(each["attributes"], without)} for each in spans))


def _without(attributes, words):
    return {name: value for name, value in attributes.items() if not any(word in name for word in words)}


def cut_at(length, attributes_of):
    return lambda turn: {
        name: value[:length] if isinstance(value, str) else value
        for name, value in attributes_of(turn).items()
    }


def everything_said(run, path):
    return " ".join(" ".join(part for command in COMMANDS for part in run(*command, path)[1:]).split())


@pytest.mark.parametrize("attributes_of", [genai, langfuse])
def test_breakpoints_are_placed_from_the_usage(run, attributes_of):
    path = log_of(attributes_of)
    assert all(view.prompt.breakpoints[-1].covers == len(view.prompt.slots) for view in analyse_files(path))
    said = everything_said(run, path)
    assert "ctxview put them where the usage shows them" in said and "placed from the usage" in said
    assert "no breakpoint" not in said and "no-breakpoint" not in said


@pytest.mark.parametrize(
    "path_of",
    [
        pytest.param(lambda: log_of(genai, STEADY, ["usage"]), id="no usage"),
        pytest.param(lambda: log_of(genai, STEADY, ["cache"]), id="no cache counts"),
        pytest.param(lambda: log_of(sdk), id="no content"),
        pytest.param(lambda: log_of(cut_at(4000, genai)), id="cut"),
    ],
)
def test_no_breakpoint_is_not_reported_if_the_log_cannot_show_one(run, path_of):
    said = everything_said(run, path_of())
    assert "may leave out breakpoints" in said and "no breakpoint" not in said and "no-breakpoint" not in said
    assert "so it may hide misses" in said and "no misses" not in said


@pytest.mark.parametrize(("number", "ttl"), [(2, "5m"), (120, "1h")])
def test_a_history_that_is_read_after_a_long_pause_shows_the_ttl(run, number, ttl):
    turns = [
        TURNS[1]._replace(number=1, usage=usage(0, 3850)),
        STEADY[2]._replace(number=number, usage=usage(3850, 20)),
    ]
    path = log_of(genai, turns)
    assert {each.ttl for view in analyse_files(path) for each in view.prompt.breakpoints} == {ttl}
    assert "The log does not give the TTL of 2 requests" in run("report", path)[1]


def test_the_writes_of_each_ttl_show_a_breakpoint_each():
    split = {
        "anthropic.usage.cache_creation.ephemeral_1h_input_tokens": 2900,
        "anthropic.usage.cache_creation.ephemeral_5m_input_tokens": 950,
    }
    (view,) = analyse_files(
        log_of(lambda turn: genai(turn) | split, [TURNS[1]._replace(usage=usage(0, 3850))])
    )
    assert [(each.covers, each.ttl) for each in view.prompt.breakpoints] == [(2, "1h"), (5, "5m")]


def test_usage_that_shows_no_caching_does_show_a_missing_breakpoint():
    uncached = [turn._replace(usage=usage(uncached=turn.counts[0])) for turn in STEADY]
    assert causes(report_json(analyse_files(log_of(genai, uncached)))) == [
        None,
        "no_breakpoint",
        "no_breakpoint",
    ]


@pytest.mark.parametrize(("number", "is_missing"), [(2, True), (100, False)])
def test_a_breakpoint_inside_a_write_is_missing_only_if_the_entry_would_have_lived(run, number, is_missing):
    asked = [Turn(n, LONG, [user(f"Question {n}. " * 200)], usage(0, 3700)) for n in (1, number)]
    assert ("has no breakpoint" in run("report", log_of(genai, asked))[1]) == is_missing


def test_tools_that_are_not_listed_take_the_rest_of_the_usage_and_are_the_first_suspect(run):
    larger = [
        turn._replace(usage=usage(read and read + 5000, written + (0 if read else 5000)))
        for turn in STEADY
        for _, _, read, written in [turn.counts]
    ]
    listed = regions(document(analyse_files(log_of(genai)), 0))
    path = log_of(genai, larger, ["tool.definitions"])
    analysis = analyse_files(path)
    sizes = regions(document(analysis, 0))
    assert sizes["system_prompt"]["tokens"] == pytest.approx(listed["system_prompt"]["tokens"], rel=0.1)
    assert sizes["system_tools"]["tokens"] > 5000
    assert report_json(analysis)["not_recorded"] == {
        "content": 0,
        "breakpoints": 0,
        "ttl": 3,
        "tools": 3,
        "parameters": 3,
    }
    said = everything_said(run, path)
    assert "does not list the tools of 3 requests" in said and "1 tool)" not in said
    assert "Possible cause: the tools changed, and this log does not list them" in said


def test_a_chat_without_tools_is_not_given_any():
    analysis = analyse_files(log_of(genai, [TURNS[0]._replace(usage=usage(0, 2400))], ["tool.definitions"]))
    assert not analysis.calls[0].request.tools.blocks


def test_a_log_without_content_gives_the_cost_and_does_not_claim_that_nothing_missed(run):
    path = log_of(sdk)
    answer = report_json(analyse_files(path))
    assert answer["totals"]["cache_read_input_tokens"] == 2900 and answer["not_recorded"]["content"] == 3
    said = everything_said(run, path)
    assert (
        "Wasted an unknown amount" in said and "warning nothing-checked" in said and "no misses" not in said
    )


@pytest.mark.parametrize("attributes_of", [genai, logfire, langfuse, vercel])
def test_a_change_before_the_cut_is_still_found(run, attributes_of):
    path = log_of(cut_at(4000, attributes_of))
    analysis = analyse_files(path)
    assert {call.request.missing for call in analysis.calls} == {MissingPart.CUT}
    assert causes(report_json(analysis)) == [None, None, "system_changed"]
    assert "there may be an earlier difference" in run("diff", path, "-r", "3")[1]


def test_without_the_messages_only_the_logged_setup_counts_as_lost():
    miss = report_json(analyse_files(log_of(cut_at(4000, langfuse))))["requests"][2]["miss"]
    assert 1000 < miss["lost_tokens"] < 1500


def test_the_cut_itself_is_never_named_as_a_change():
    # The history comes first in the body, so each call's system prompt is cut at another place.
    analysis = analyse_files(log_of(cut_at(4000, logfire), STEADY))
    assert causes(report_json(analysis)) == [None, None, "unknown"]


def test_a_value_that_is_cut_at_any_place_keeps_its_call():
    short = TURNS[2]._replace(system="Lend.", messages=[*TURNS[2].messages[:2], user("Thanks")])
    for attributes_of in (genai, langfuse, logfire):
        whole = attributes_of(short)
        name = next(name for name in whole if name.endswith(("input.messages", "input", "request_data")))
        spans = [
            span(whole | {name: whole[name][:length]}, 9 * length) for length in range(40, len(whole[name]))
        ]
        analysis = analyse_files(saved(lines(spans)))
        assert len(analysis.calls) == len(spans) and not analysis.recording.skipped
        assert all(call.request.missing and call.usage for call in analysis.calls)


@pytest.mark.parametrize(
    ("record", "missing"),
    [
        (span(genai(TURNS[2]) | {"anthropic.content.truncated": True}), MissingPart.MESSAGES),
        (span(_without(old_openllmetry(TURNS[2]), ["prompt.0", "prompt.1"])), MissingPart.MESSAGES),
        (span(logfire(TURNS[2]._replace(system="[Scrubbed due to 'session']"))), MissingPart.CUT),
        (litellm(TURNS[2], messages=[{"role": "user", "content": "redacted-by-litellm"}]), MissingPart.BODY),
        (litellm(TURNS[2], messages="[{'role': 'sys...truncated by litellm"), MissingPart.BODY),
    ],
)
def test_content_that_a_library_dropped_or_hid_is_marked(record, missing):
    (call,) = analyse_files(saved(json.dumps(record))).calls
    assert call.request.missing is missing and call.usage.counts() == TURNS[2].usage


def test_a_redacted_copy_keeps_what_the_trace_lacks_and_hides_its_user(run):
    path = saved(printed(spans_of(lambda turn: _without(genai(turn), ["tool.def"]) | {"user.id": "maria"})))
    original = report_json(analyse_files(path))
    copy = saved(run("redact", path, "-o", "-")[1])
    answer = report_json(analyse_files(copy))
    assert (answer["not_recorded"], causes(answer)) == (original["not_recorded"], causes(original))
    assert "maria" not in copy.read_text() and analyse_files(copy).calls[0].user
