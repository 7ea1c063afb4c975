"""What the replay predicts: the tokens that each call reads, writes and leaves uncached."""

import pytest

from tests.support.builders import (
    LONG,
    analyse,
    analyse_files,
    assistant,
    at,
    causes,
    clock,
    document,
    image,
    mark,
    message,
    prefixes,
    report,
    request,
    result,
    talk,
    text,
    tool,
    usage,
    use,
    user,
    write,
)

TOOLS = [tool("Read"), mark(tool("Write", LONG))]
THOUGHT = {"type": "thinking", "thinking": "Which page?", "signature": "c2ln"}


def asked(question="Who has the saw?", ttl="5m", **more):
    return request(user(question), system=[mark(LONG, ttl=ttl)], **more)


def sent(messages=None, **more):
    return request(*messages or talk(2), **{"tools": TOOLS, "system": [mark(LONG)]} | more)


def splits(*rows):
    return [turn.predicted for turn in analyse(*rows).replay]


def reads(*rows):
    return [split.read for split in splits(*rows)]


def size(body):
    return max(prefixes(body).values())


def test_a_growing_conversation_reads_all_that_the_call_before_left():
    first, second, third = splits(*(sent(talk(n)) for n in (1, 2, 3)))
    assert (first.read, first.written) == (0, size(sent(talk(1))))
    assert second.read == first.written
    assert third.read == second.read + second.written
    assert third.read + third.written == pytest.approx(size(sent(talk(3))), abs=1)


def test_entries_are_written_only_at_breakpoints():
    shared, both = [text(LONG)], [mark(LONG)]
    assert reads(*(request(user(mark(each)), system=shared) for each in ("Saw?", "Drill?"))) == [0, 0]
    assert reads(*(request(user(mark(each)), system=both) for each in ("Saw?", "Drill?")))[1] == size(asked())


def test_what_follows_the_last_breakpoint_is_uncached():
    (split,) = splits(asked(LONG))
    assert split.written == size(asked()) and split.uncached == pytest.approx(split.written, rel=0.02)


def test_automatic_caching_follows_the_last_block():
    bodies = [request(*talk(n, marked=False), cache_control={"type": "ephemeral"}) for n in (1, 2)]
    assert splits(*bodies) == splits(*(request(*talk(n)) for n in (1, 2)))
    assert reads(*bodies)[1] > 1024


def test_entries_belong_to_a_model_and_wait_for_a_switch_back():
    rows = [asked(), asked(model="claude-sonnet-4-6"), asked(model="claude-sonnet-4-5-20250929")]
    assert reads(*rows) == [0, 0, size(asked())]


@pytest.mark.parametrize(("model", "is_cached"), [("claude-sonnet-4-5", True), ("claude-haiku-4-5", False)])
def test_each_model_has_its_minimum(model, is_cached):
    first, second = splits(asked(model=model), asked(model=model))
    assert 1024 < first.total < 4096
    assert (bool(first.written), bool(second.read)) == (is_cached, is_cached)


@pytest.mark.parametrize(("added", "cause"), [(19, None), (20, "lookback_exceeded")])
def test_the_lookback_reaches_19_blocks_back(added, cause):
    longer = request(user(LONG), assistant("Yes"), user(*map(str, range(added - 2)), mark("End")))
    answer = report(request(user(mark(LONG))), longer)
    assert causes(answer) == [None, cause]
    assert bool(answer["requests"][1]["predicted"]["cache_read_input_tokens"]) == (cause is None)


@pytest.mark.parametrize(
    ("model", "is_read"),
    [("claude-sonnet-4-5", True), ("anthropic.claude-sonnet-4-5-20250929-v1:0", False)],
)
def test_a_run_of_tool_calls_is_one_position_but_not_on_bedrock(model, is_read):
    calls, results = [use(f"t{n}") for n in range(15)], [result(f"t{n}", "ok") for n in range(15)]
    longer = request(user(LONG), assistant(*calls), user(*results[:-1], mark(results[-1])), model=model)
    assert bool(reads(request(user(mark(LONG)), model=model), longer)[1]) == is_read


@pytest.mark.parametrize(
    ("ttl", "times", "hits"),
    [
        ("5m", (0, 300, 601), [False, True, False]),
        ("5m", (0, 240, 480, 720), [False, True, True, True]),
        ("1h", (0, 3000, 6000, 9601), [False, True, True, False]),
    ],
)
def test_an_entry_lives_for_its_ttl_from_its_last_use(ttl, times, hits):
    assert list(map(bool, reads(*(at(time, asked(ttl=ttl)) for time in times)))) == hits


def test_a_read_renews_the_shorter_entries_under_it():
    rows = [
        at(240 * n, sent(talk(n + 1), system=LONG, tools=[tool("Read"), tool("Write", LONG)])) for n in (1, 2)
    ]
    other = sent([user(mark("Something else"))], system=LONG)
    assert reads(at(0, sent(talk(1), system=LONG)), *rows, at(720, other))[-1] == prefixes(other)["tools[1]"]


def test_with_mixed_ttls_the_hour_is_written_first_and_outlives_the_rest():
    def body(turns):
        return request(*talk(turns), system=[mark(LONG, ttl="1h")])

    first, late = splits(at(0, body(1)), at(900, body(2)))
    assert (first.written_1h, first.written) == (size(asked()), size(body(1)))
    assert (late.read, late.written_1h) == (first.written_1h, 0)


def test_parallel_requests_each_pay_the_write():
    rows = [at(time, asked(f"Question {time}")) for time in (0, 0.1, 0.2, 10)]
    assert reads(*rows) == [0, 0, 0, size(asked())]


@pytest.mark.parametrize(("first_byte", "is_read"), [(4, True), (6, False)])
def test_an_entry_can_be_read_once_its_response_has_begun(first_byte, is_read):
    assert bool(reads(at(0, asked(), first_byte=clock(first_byte)), at(5, asked("Drill?")))[1]) == is_read


def test_a_request_that_holds_the_reply_cannot_have_raced_it():
    assert reads(at(0, sent(talk(1))), at(0, sent(talk(2))))[1] == size(sent(talk(1)))


@pytest.mark.parametrize(
    ("change", "kept", "cause"),
    [
        ({"model": "claude-sonnet-4-6"}, None, "model_changed"),
        ({"tools": [tool("Find"), TOOLS[1]]}, None, "tools_changed"),
        ({"system": [mark(f"{LONG} Be brief.")]}, "tools[1]", "system_changed"),
        ({"tool_choice": {"type": "none"}}, "system[0]", "params_changed"),
        ({"thinking": {"type": "enabled", "budget_tokens": 2000}}, "system[0]", "params_changed"),
        (
            {"messages": [*talk(2, marked=False), assistant("And?"), user(mark(image()))]},
            "system[0]",
            "params_changed",
        ),
        ({"messages": talk(3, opening="Go on")}, "system[0]", "messages_changed"),
    ],
)
def test_a_change_loses_its_tier_and_those_after_it(change, kept, cause):
    answer = report(sent(), sent(talk(3)) | change)
    assert causes(answer) == [None, cause]
    read = answer["requests"][1]["predicted"]["cache_read_input_tokens"]
    # The server's instructions for thinking are counted first, wherever they really stand.
    assert read == pytest.approx(prefixes(sent()).get(kept, 0), abs=40 if "thinking" in change else 0)


def test_sampling_parameters_are_not_in_the_key():
    assert reads(sent(), sent(temperature=0.2, max_tokens=9, metadata={"user_id": "7"}))[1] == size(sent())


@pytest.mark.parametrize(
    ("model", "cause"), [("claude-sonnet-4-5", "messages_changed"), ("claude-sonnet-4-6", None)]
)
def test_a_new_question_drops_the_thinking_of_older_models(model, cause):
    turn, page = [user("Go"), assistant(THOUGHT, use("t"))], result("t", LONG)
    during = sent([*turn, user(mark(page))], model=model)
    after = sent([*turn, user(page), assistant("Done"), user(mark("Next"))], model=model)
    answer = report(during, after)
    read = answer["requests"][1]["predicted"]["cache_read_input_tokens"]
    assert read == (prefixes(during)["system[0]"] if cause else size(during))
    assert causes(answer) == [None, cause]


def test_another_deferred_tool_keeps_the_cache():
    before, after = (
        [*TOOLS, *(tool(f"Far{n}", LONG, defer_loading=True) for n in range(count))] for count in (1, 2)
    )
    assert reads(sent(tools=before), sent(tools=after))[1] == size(sent(tools=before))


def test_a_system_message_is_ordinary_history():
    history, model = talk(2, marked=False), "claude-opus-4-8"
    shown = sent([*history, message("system", mark("Plan first."))], model=model)
    later = sent(
        [*history, message("system", "Plan first."), assistant("Yes"), user(mark("Go"))], model=model
    )
    assert reads(sent(model=model), shown, later) == [0, size(sent(model=model)), size(shown)]


@pytest.mark.parametrize("is_marked", [True, False])
def test_after_the_servers_compaction_only_a_marked_setup_is_read(is_marked):
    setup = {"system": [mark(LONG) if is_marked else text(LONG)], "model": "claude-sonnet-4-6"}
    summary = assistant({"type": "compaction", "content": "Two pages were read."}, "Done")
    answer = report(
        request(*talk(2), **setup), request(*talk(2, marked=False), summary, user(mark("Next")), **setup)
    )
    assert causes(answer) == [None, "compaction"]
    read = answer["requests"][1]["predicted"]["cache_read_input_tokens"]
    assert read == (size(asked(model="claude-sonnet-4-6")) if is_marked else 0)


@pytest.mark.parametrize(("found", "is_read"), [(LONG, True), ("Nothing.", False)])
def test_the_server_caches_after_its_own_tools_if_that_is_long_enough(found, is_read):
    search = {"type": "server_tool_use", "id": "s", "name": "web_fetch", "input": {}}
    page = {"type": "web_fetch_tool_result", "tool_use_id": "s", "content": {"text": found}}
    later = request(user("Look it up"), assistant(search, page, "Found"), user(mark("Thanks")))
    assert bool(reads(request(user(mark("Look it up"))), later)[1]) == is_read


def test_files_share_one_cache_in_time_order():
    late, early = write(at(60, asked("Drill?")), name="a.jsonl"), write(at(0, asked()), name="b.jsonl")
    analysis = analyse_files(late, early)
    assert [turn.predicted.read for turn in analysis.replay] == [0, size(asked())]
    assert analysis.calls[0].session == "b.jsonl"


def test_the_prediction_uses_the_reported_size_but_not_the_reported_split():
    hit, miss = (splits(at(0, asked(), each))[0] for each in (usage(read=5000), usage(written=5000)))
    assert hit == miss and (hit.read, hit.total) == (0, 5003)


def test_an_entry_that_the_api_read_is_there_from_then_on():
    rows = [at(0, asked(), usage(read=5000)), at(60, asked("Drill?"), usage(read=5000))]
    assert reads(*rows) == [0, 5000]
    assert causes(report(*rows)) == [None, None]


def test_each_breakpoint_says_whether_it_was_read_or_written():
    analysis = analyse(sent(talk(1)), sent(talk(2)), sent(talk(2), system=[mark(f"{LONG} Be brief.")]))
    listed = [document(analysis, index)["breakpoints"] for index in range(3)]
    assert [[each["use"] for each in one] for one in listed] == [
        ["written", "written", "written"],
        ["covered", "covered", "written"],
        ["read", "written", "written"],
    ]
    written = [sum(each["written_tokens"] for each in one) for one in listed]
    assert written == [turn.predicted.written for turn in analysis.replay]
    assert document(analyse(request(user(mark("Short")))))["breakpoints"][0]["use"] == "not_cached"
