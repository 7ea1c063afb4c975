"""Converse and OpenAI-style requests give the same results as Anthropic's, with paths in their own format."""

import copy
import json
import re

import pytest

from ctxview.ingest.loader import load
from tests.support.builders import (
    LONG,
    assistant,
    context,
    mark,
    paired,
    report,
    request,
    result,
    text,
    use,
    user,
    write,
)
from tests.support.dialects import CHAT, CONVERSE, SCHEMA

MESSAGES = request(
    user("a question"),
    assistant("a moment", use("t1", path="a.txt")),
    user(result("t1", [text("a page")])),
    user(mark("a follow-up")),
    system=[text("a rule"), mark(LONG)],
    tools=[mark({"name": "Read", "description": "a tool", "input_schema": SCHEMA})],
)


def changed(body, path, change):
    body = holder = copy.deepcopy(body)
    *steps, last = (int(step) if step.isdecimal() else step for step in re.findall(r"\w+", path))
    for step in steps:
        holder = holder[step]
    holder[last] = change(holder[last])
    return body


@pytest.mark.parametrize(
    ("body", "paths"),
    [
        (CHAT, ["tools[0].function", "messages[1].content[0]", "messages[5].content"]),
        (CONVERSE, ["toolConfig.tools[0].toolSpec", "system[1]", "messages[3].content[0]"]),
    ],
)
def test_the_same_prompt_has_the_same_sizes_and_breakpoints(body, paths):
    ours, theirs = context(body), context(MESSAGES)
    sizes = [[mark["prefix_tokens"] for mark in each["breakpoints"]] for each in (ours, theirs)]
    assert (sizes[0], ours["used"]) == (sizes[1], theirs["used"])
    assert [mark["path"] for mark in ours["breakpoints"]] == paths


@pytest.mark.parametrize(
    ("body", "path", "cause"),
    [
        (CHAT, "tools[0].function.description", "tools"),
        (CHAT, "tools[0].function.parameters.properties.path.description", "tools"),
        (CHAT, "messages[0].content", "system"),
        (CHAT, "messages[1].content[0].text", "system"),
        (CHAT, "messages[3].content", "messages"),
        (CHAT, "messages[3].tool_calls[0].function.name", "messages"),
        (CHAT, "messages[4].tool_call_id", "messages"),
        (CHAT, "messages[4].content[0].text", "messages"),
        (CONVERSE, "modelId", "model"),
        (CONVERSE, "toolConfig.tools[0].toolSpec.inputSchema.json.properties.path.description", "tools"),
        (CONVERSE, "system[1].text", "system"),
        (CONVERSE, "messages[0].content[1].text", "messages"),
        (CONVERSE, "messages[1].content[1].toolUse.input.path", "messages"),
        (CONVERSE, "messages[2].content[0].toolResult.content[0].text", "messages"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_edit_is_found_at_the_path_that_the_user_sent(body, path, cause):
    found = paired(body, changed(body, path, lambda was: f"{was[0]}z{was[2:]}x"))
    assert (found["cause"], found["path"], found["offset"]) == (f"{cause}_changed", path, 1)


@pytest.mark.parametrize(
    ("body", "path", "value"),
    [
        (CHAT, "tool_choice", "required"),
        (CHAT, "reasoning", {"max_tokens": 2000}),
        (CONVERSE, "toolConfig.toolChoice", {"tool": {"name": "Read"}}),
        (CONVERSE, "additionalModelRequestFields.thinking", {"type": "enabled", "budget_tokens": 2000}),
    ],
)
def test_a_parameter_goes_by_its_own_name(body, path, value):
    found = paired(body, changed(body, path, lambda was: value))
    assert (found["cause"], found["path"]) == ("params_changed", path)


@pytest.mark.parametrize("parallel", [{}, {"parallel_tool_calls": False}])
@pytest.mark.parametrize(
    ("sent", "choice"),
    [
        ("auto", {"type": "auto"}),
        ("none", {"type": "none"}),
        ("required", {"type": "any"}),
        ("any", {"type": "any"}),
        ({"type": "required"}, {"type": "any"}),
        ({"type": "any"}, {"type": "any"}),
        ({"type": "function", "function": {"name": "Read"}}, {"type": "tool", "name": "Read"}),
    ],
)
def test_a_tool_choice_gets_anthropics_form(sent, choice, parallel):
    [call] = load([write(CHAT | {"tool_choice": sent} | parallel)]).calls
    disabled = {"disable_parallel_tool_use": True} if parallel else {}
    assert call.request.params["tool_choice"] == choice | disabled


def test_arguments_are_compared_as_the_json_that_they_spell():
    path = "messages[3].tool_calls[0].function.arguments"
    assert paired(CHAT, changed(CHAT, path, lambda was: was.replace(" ", "")))["relation"] == "identical"
    assert paired(CHAT, changed(CHAT, path, lambda was: was.replace("a.txt", "b")))["path"] == f"{path}.path"


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "claude-opus-5"])
def test_a_later_system_message_stays_where_it_is(model):
    first = CHAT | {"model": model}
    later = first | {"messages": [*CHAT["messages"], {"role": "system", "content": "a new rule"}]}
    assert paired(first, later)["relation"] == "extends"
    assert report(first, later)["totals"]["misses"] == 0


@pytest.mark.parametrize(
    ("points", "paths"),
    [
        ([{"location": "message", "role": "system"}], ["messages[0].content"]),
        ([{"index": -1}, {"index": "0"}], ["messages[0].content", "messages[5].content"]),
        ([{"index": 9}], []),
        ([{"role": "user"}, {"role": "assistant"}], [f"messages[{n}].content" for n in (1, 2, 3, 5)]),
    ],
)
def test_litellm_adds_breakpoints_at_its_injection_points(points, paths):
    roles = ("system", "user", "assistant", "user", "assistant", "user")
    messages = [{"role": role, "content": f"{LONG}{n}"} for n, role in enumerate(roles)]
    body = request(*messages, cache_control_injection_points=points)
    assert [each["path"] for each in context(body)["breakpoints"]] == paths


def test_litellm_usage_keeps_what_changes_the_price():
    extras = {"speed": "fast", "inference_geo": "us", "server_tool_use": {"web_search_requests": 10}}
    body = request(model="claude-opus-5-5")
    usages = ({"input_tokens": 900, "output_tokens": 50}, {"prompt_tokens": 900, "completion_tokens": 50})
    direct, translated = (report({"request": body, "usage": each | extras})["totals"] for each in usages)
    plain = report({"request": body, "usage": usages[1]})["totals"]
    assert direct["cost_usd"] == translated["cost_usd"] > 0.1 + plain["cost_usd"]


def test_a_cache_point_inside_a_tool_result_is_a_breakpoint():
    inner = [{"text": LONG}, {"cachePoint": {"type": "default"}}]
    content = [
        {"toolResult": {"toolUseId": "t", "content": inner}},
        {"text": "On"},
        {"cachePoint": {"ttl": "1h"}},
    ]
    body = {"modelId": "anthropic.claude-sonnet-4-6", "messages": [{"role": "user", "content": content}]}
    miss = report(body)["requests"][0]["miss"]
    assert "5m breakpoint at messages[0].content[0].toolResult" in miss["summary"]
    assert "cachePoint without a ttl" in miss["fix"]


@pytest.mark.parametrize(
    ("used", "counts"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 900, "cache_write_tokens": 70}}, (30, 70, 900)),
        ({"cache_read_input_tokens": 900, "cache_creation_input_tokens": 70}, (30, 70, 900)),
        ({"cache_read_input_tokens": 0, "cache_creation_input_tokens": 4000}, (1000, 4000, 0)),
        ({"prompt_tokens_details": None}, (1000, 0, 0)),
    ],
)
def test_an_inclusive_total_is_split(used, counts):
    row = {"request": CHAT, "response": {"usage": {"prompt_tokens": 1000, "completion_tokens": 7, **used}}}
    assert tuple(report(row)["requests"][0]["reported"].values()) == (*counts, 7)


def test_converse_says_how_long_it_wrote_for():
    used = {"inputTokens": 1, "cacheWriteInputTokens": 50, "cacheDetails": [{"ttl": "1h", "inputTokens": 40}]}
    assert load([write({"request": CONVERSE, "usage": used})]).calls[0].usage.written_1h == 40


def test_the_report_says_that_a_gateway_came_after(run):
    assert ["sent to a gateway" in run("report", write(body))[1] for body in (CHAT, MESSAGES)] == [
        True,
        False,
    ]


def test_a_bedrock_body_takes_its_model_from_beside_it_or_from_the_response():
    body = {"anthropic_version": "bedrock-2023-05-31", "messages": [user("Hi")]}
    rows = (
        {"request": body, "model": "claude-haiku-4-5"},
        {"request": body, "response": {"model": "claude-opus-4-5"}},
    )
    assert [call.request.model for call in load([write(*rows)]).calls] == [
        "claude-haiku-4-5",
        "claude-opus-4-5",
    ]


@pytest.mark.parametrize(
    ("body", "opens"),
    [
        (CHAT | {"model": "openai/gpt-4o"}, False),
        ({"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]}, False),
        (CONVERSE | {"modelId": "us.amazon.nova-pro-v1:0"}, False),
        (CHAT | {"model": "team-default"}, True),
        (MESSAGES | {"model": "deepseek-chat"}, True),
    ],
)
def test_another_providers_model_is_named_unless_it_is_called_through_anthropics_api(run, body, opens):
    status, out, err = run("report", write(body), "--json")
    assert json.loads(out)["totals"]["requests"] if opens else "reads only calls to Claude" in err
    assert status == (0 if opens else 2)


@pytest.mark.parametrize(
    ("path", "field"),
    [("additionalModelRequestFields.output_config", "effort"), ("outputConfig", "textFormat")],
)
def test_converse_takes_the_output_config_from_both_places(path, field):
    body = CONVERSE | {
        "additionalModelRequestFields": {"output_config": {"effort": "low"}},
        "outputConfig": {"textFormat": {"type": "json_schema"}},
    }
    found = paired(body, changed(body, f"{path}.{field}", lambda was: "max"))
    assert (found["cause"], found["path"]) == ("params_changed", path)


@pytest.mark.parametrize(("block", "deferred"), [("toolAddition", []), ("toolRemoval", ["Far"])])
def test_a_converse_tool_addition_loads_a_deferred_tool(block, deferred):
    far = {"toolSpec": {"name": "Far", "defer_loading": True, "inputSchema": {"json": SCHEMA}}}
    change = {"role": "system", "content": [{block: {"tool": {"name": "Far"}}}]}
    body = changed(CONVERSE, "toolConfig.tools", lambda tools: [*tools, far])
    answer = context(changed(body, "messages", lambda messages: [*messages, change]))
    assert [each["name"] for each in answer["deferred"]] == deferred
