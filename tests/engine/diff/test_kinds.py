"""Each kind of change is named, and has its own fix."""

import json
import unicodedata

import pytest

import ctxview
from ctxview.domain.kinds import NOTHING_TO_FIX, Kind
from tests.support.builders import (
    LONG,
    SAMPLES,
    assistant,
    causes,
    image,
    mark,
    paired,
    request,
    result,
    talk,
    text,
    tool,
    use,
    user,
)
from tests.support.misses import CASES as REPLAYED

WEB = {"type": "web_search_20250305", "name": "web_search"}
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
A, B, C = (tool(name, f"Tool {name} does its own job.") for name in ("Ask", "Book", "Count"))
ON = [assistant("Done."), user(mark("And now?"))]


def sent(messages=None, **more):
    return request(*messages or talk(3), **{"system": [mark(LONG)], "tools": [A, B]} | more)


def system(before, after):
    return tuple(sent(system=[mark(f"{LONG}\n{words}")]) for words in (before, after))


def history(before, after):
    return tuple(sent([user("Go"), *middle, *ON]) for middle in (before, after))


def called(answer="ok", **arguments):
    return [assistant(use("t", **arguments)), user(result("t", answer))]


def document(cited):
    return {"type": "document", "source": {"type": "text", "data": "Rules"}, "citations": {"enabled": cited}}


def schema(*names):
    return tool("Ask", input_schema={"properties": {name: {"type": "string"} for name in names}})


def billing(version):
    return sent(system=f"x-anthropic-billing-header: {version}\n{LONG}")


TURN_SCOPED = [user("Go"), {"role": "system", "content": "Be brief.", "clear_at": "next_user_message"}]
QUOTED = "Summarise:\n" + "\n".join(["Go", *(f"Page {number}. {LONG}" for number in range(3))])
CASES = [
    ("timestamp", *system("It is 09:59:58.", "It is 10:00:03."), "timestamp"),
    ("timestamp", *system("now=1767225600", "now=1767225642"), "timestamp"),
    ("timestamp", *system("지금은 9시 14분입니다", "지금은 9시 15분입니다"), "timestamp"),
    ("timestamp", sent(tools=[tool("Ask", "At 09:14.")]), sent(tools=[tool("Ask", "At 09:15.")]), "tool Ask"),
    ("date", *system("Today: 2026-03-31", "Today: 2026-04-01"), "date"),
    ("date", *system("Monday, March 30, 2026", "Tuesday, March 31, 2026"), "date"),
    ("id", *system("5c1e07a2-83b4-4d6f-9a10-e27f4b6c3d58", "B94D2F60-1C7A-4E35-8F02-6A3DC91E7B44"), "UUID"),
    ("id", *system("run req_7Hq2xW0aPz", "run req_Lm93kQ1bTy"), "id"),
    ("counter", *system("Turn 9 of 20", "Turn 10 of 20"), "counter changed (9 to 10)"),
    ("counter", *system("1,500 tokens left", "1,320 tokens left"), "1,500 to 1,320"),
    ("whitespace", *system("Be brief.\n", "Be brief."), "whitespace"),
    ("whitespace", *system("a:\n\tb", "a:\n    b"), "whitespace"),
    ("whitespace", *system("At 09:14 sharp", "At 09:14  sharp"), "whitespace"),
    ("line_ends", *system("one\ntwo\n", "one\r\ntwo\r\n"), "line endings"),
    ("unicode_form", *system("café 망원", unicodedata.normalize("NFD", "café 망원")), "Unicode"),
    ("invisible_character", *system("10 kg", "10\xa0kg"), "U+00A0 NO-BREAK SPACE"),
    ("invisible_character", *system("\ufeffRules", "Rules"), "U+FEFF"),
    ("key_order", *history(called(a=1, b=2), called(b=2, a=1)), "keys"),
    ("key_order", *history(called('{"a": 1, "b": 2}'), called('{"b": 2, "a": 1}')), "keys"),
    ("key_order", sent(tools=[schema("a", "b")]), sent(tools=[schema("b", "a")]), "tool Ask"),
    ("list_order", *system("- pdf\n- xlsx\n- docx", "- docx\n- pdf\n- xlsx"), "lines"),
    ("list_order", *system("Use: {'read', 'grep'}.", "Use: {'grep', 'read'}."), "items"),
    ("list_order", *(sent(tools=[tool("Ask", input_schema={"enum": e})]) for e in ([1, 2], [2, 1])), "Ask"),
    ("id", *system("<Store at 0x7f3a2c1b4d90>", "<Store at 0x7f9e11aa0c10>"), "id"),
    ("timestamp", *system("Date=20261201T100000Z", "Date=20261201T100001Z"), "timestamp"),
    ("tool_removed", sent(), sent(talk(4), tools=[]), "2 tools were removed"),
    ("block_moved", *(sent([*talk(n, False), user(mark("Stay on task."))]) for n in (2, 3)), "moved forward"),
    (
        "block_moved",
        sent([user("Who?", "Be brief."), *called()]),
        sent([user("Who?"), *called(), assistant("Bo."), user("Why?", mark("Be brief."))]),
        "moved forward",
    ),
    ("sent_once", sent([*talk(2, False), user(mark("Stay on task."))]), sent(talk(3)), "not kept"),
    (
        "passage",
        *system(
            f"[17] Saws go back on shelf 4 after a week.\n[20] Drills need a deposit.\n{LONG}",
            f"[52] Ladders are lent to adults only.\n[8] Paint cannot be returned.\n{LONG}",
        ),
        "before text that stays the same",
    ),
    ("sent_once", sent([user(mark(f"{LONG}\nWho?"))]), sent([user("Who?"), *ON]), "not kept"),
    (
        "history_pruned",
        sent([user("Go"), assistant("Looking.", use("t")), user(mark(result("t", "ok")))]),
        sent([user("Go"), *called(), assistant("Looking."), user("On")]),
        "removed",
    ),
    (
        "history_edited",
        sent([user("Go"), assistant("It is")]),
        sent([user("Go"), assistant("It is red."), user("On"), assistant("It is")]),
        "was edited",
    ),
    ("unmarked_prefix", *(sent([user(q, mark(LONG))]) for q in ("Who?", "When is it due?")), "too early"),
    ("unmarked_prefix", *(sent([user(mark(q + LONG))]) for q in ("Who?", "When is it due?")), "too early"),
    ("new_question", sent(), sent([user("Hello"), *ON]), "new question"),
    ("tool_order", sent(), sent(tools=[B, A]), "different order"),
    ("tool_added", sent(), sent(tools=[A, C, B]), "added (Count)"),
    ("tool_added", sent(), sent(tools=[A, B, C]), "added (Count)"),
    ("tool_removed", sent(), sent(tools=[B]), "removed (Ask)"),
    ("tools_swapped", sent(), sent(tools=[A, C]), "Count replaced Book"),
    ("tool_edited", sent(), sent(tools=[A, tool("Book", "Other.")]), "description of the tool Book"),
    (
        "tool_edited",
        sent(tools=[schema("a")]),
        sent(tools=[schema("a", "b")]),
        "input_schema of the tool Ask",
    ),
    ("tool_edited", sent(), sent(tools=[A, B | {"name": "Reserve"}]), "name of the tool Reserve"),
    ("web_tool", sent(tools=[A, WEB]), sent(tools=[A]), "web_search"),
    ("model", sent(), sent(model="claude-opus-5"), "from sonnet-4-5 to opus-5"),
    ("speed", sent(), sent(speed="fast"), "default to fast"),
    ("citations", *(sent([user(document(on), "Go"), *ON]) for on in (False, True)), "Citations"),
    ("tool_choice", sent(), sent(tool_choice={"type": "any"}), "default to any"),
    (
        "thinking",
        *(sent(thinking={"type": "enabled", "budget_tokens": n}) for n in (1024, 2048)),
        "1024 to enabled 2048",
    ),
    ("output_config", sent(), sent(output_config={"effort": "low"}), "effort"),
    ("images", sent(), sent([*talk(3), assistant("Show me."), user(image())]), "image"),
    ("images", *history(called([image()]), called([text("(removed)")])), "image"),
    ("system_edited", *system("Be brief.", "Be kind."), "edited"),
    ("system_edited", sent(), sent(system=[text("Plan first."), mark(LONG)]), "block was added"),
    ("billing_block", billing(1), billing(2), "billing"),
    ("block_order", *(sent(system=[text(a), mark(b)]) for a, b in (("Hi", LONG), (LONG, "Hi"))), "order"),
    (
        "block_boundaries",
        sent(system=[text("Hi."), mark(LONG)]),
        sent(system=[mark(f"Hi.\n{LONG}")]),
        "split",
    ),
    ("history_edited", *history(called("It is red."), called("It is blue.")), "edited"),
    ("history_pruned", sent(), sent([user("Go"), *talk(4)[3:]]), "removed"),
    ("history_pruned", *history(called(LONG), called("[cleared]")), "tool result"),
    ("history_shortened", sent(), sent(talk(2)), "is shorter"),
    (
        "thinking_dropped",
        sent([user("Go"), assistant(THOUGHT, use("t")), user(mark(result("t", "ok")))]),
        sent([user("Go"), assistant(THOUGHT, use("t")), user(result("t", "ok")), *ON]),
        "This model drops",
    ),
    (
        "thinking_removed",
        *(
            sent([user("Go"), assistant(*thought, "Ok"), user(mark("On"))], model="claude-opus-5")
            for thought in ([THOUGHT], [])
        ),
        "not sent again",
    ),
    (
        "unmarked_prefix",
        *(sent([user(mark(q))], system=LONG) for q in ("Who?", "When is it due?")),
        "no breakpoint",
    ),
    (
        "unmarked_prefix",
        *(sent([user(mark(LONG + q))]) for q in ("Who?", "When is it due?")),
        "no breakpoint",
    ),
    (
        "side_request",
        sent(),
        sent([*talk(3), *ON], system="You write summaries.", tools=[]),
        "starts differently",
    ),
    ("side_request", sent(), request(user(QUOTED)), "quotes"),
    (
        "compaction",
        sent(),
        sent([user(mark("Summary of the conversation so far: three pages."))]),
        "compacted",
    ),
    ("compaction", sent(), sent([user("지금까지 두 쪽을 읽었습니다."), *talk(3)[-2:]]), "compacted"),
    (
        "compaction",
        sent(),
        sent([*talk(3), assistant({"type": "compaction", "content": "Read."}), user("On")]),
        "compacted",
    ),
    ("new_question", *(sent([user(mark(f"Sum up chapter {n}."))]) for n in (1, 2)), "new question"),
    ("new_question", sent(), sent([user(mark("Summarise this page."))]), "new question"),
    ("turn_scoped", sent(TURN_SCOPED), sent([*TURN_SCOPED, *ON]), "by design"),
]


@pytest.mark.parametrize(("kind", "before", "after", "words"), CASES, ids=[case[0] for case in CASES])
def test_the_kind_is_named(kind, before, after, words):
    answer = paired(before, after)
    assert (answer["relation"], answer["kind"]) == ("diverges", kind)
    assert words in answer["summary"]
    assert answer["differences"]


def test_every_kind_is_covered_and_has_its_own_fix():
    assert {case[0] for case in CASES + REPLAYED} | {"new_thread", "api_verdict"} == {
        kind.id for kind in Kind
    }
    fixes = [kind.fix for kind in Kind if kind.fix != NOTHING_TO_FIX]
    assert len(set(fixes)) == len(Kind) - 3


def test_the_fix_for_a_clock_depends_on_where_it_stands():
    in_system = paired(*system("It is 09:14.", "It is 09:15."))
    in_history = paired(*history(called("It is 09:14."), called("It is 09:15.")))
    in_last_turn = paired(*(sent([user(mark(f"It is 09:1{n}. {LONG}"))]) for n in (4, 5)))
    assert [(each["kind"], each["fix"]) for each in (in_system, in_history, in_last_turn)] == [
        ("timestamp", kind.fix) for kind in (Kind.TIMESTAMP, Kind.HISTORY_EDITED, Kind.UNMARKED_PREFIX)
    ]


def test_later_differences_are_listed_with_their_own_kind():
    before, after = system("Turn 1\n\n\nAt 09:14", "Turn 2\n\n\nAt 09:15")
    found = paired(before, after | {"tools": [B, A], "tool_choice": {"type": "any"}})["differences"]
    start = len(LONG) + 1
    assert [(each["change"], each["offset"], each["kind"]) for each in found] == [
        ("moved", None, None),
        ("edited", start + 5, "counter"),
        ("edited", start + 16, "timestamp"),
        ("edited", None, None),
    ]


def test_a_reorder_is_one_move():
    tools = [tool(f"t{number}", f"Job {number}.") for number in range(30)]
    found = paired(sent(tools=tools), sent(tools=[tools[-1], *tools[:-1]]))["differences"]
    assert [(each["change"], each["earlier_path"], each["path"]) for each in found] == [
        ("moved", "tools[29]", "tools[0]")
    ]


@pytest.mark.parametrize(
    ("after", "path", "words", "assumed"),
    [
        (sent([*talk(3, marked=False), *ON]), "messages[8].content[0]", "moved here from messages[6]", False),
        (sent(system=[mark(LONG, ttl="1h")]), "system[0]", "from 5m to 1h", True),
        (sent([{"role": "user", "content": "Go"}, *talk(3)[1:]]), "messages[0].content", "a string", False),
        (sent(tools=[dict(reversed(A.items())), B]), "tools[0]", "written differently", True),
        (sent(max_tokens=5), "max_tokens", "100 to 5", False),
        (sent(metadata={"user_id": "u"}), "metadata", "user_id", True),
        (sent(tool_choice={"type": "auto"}), "tool_choice", "the same setting", True),
        (sent(model="claude-sonnet-4-5-20250929"), "model", "both names", False),
        (sent(tools=[A, B, C | {"defer_loading": True}]), "tools", "deferred", False),
        (sent(system=[text("x-anthropic-billing-header: 1"), mark(LONG)]), "system[0]", "billing", False),
    ],
)
def test_a_harmless_difference_is_listed_apart(after, path, words, assumed):
    answer = paired(sent(), after)
    assert (answer["cause"], answer["lost_tokens"], answer["differences"]) == (None, 0, [])
    [found] = answer["harmless"]
    assert (found["path"], words in found["what"], found["assumed"]) == (path, True, assumed)


def test_the_spelling_of_a_dump_is_harmless(run, tmp_path):
    body = request(user("café"))
    (tmp_path / "a.json").write_text(json.dumps(body))
    (tmp_path / "b.json").write_text(json.dumps(body, indent=2, ensure_ascii=False), encoding="utf-8")
    status, out, _ = run("diff", "a.json", "b.json")
    assert (status, "No difference" in out, "indented" in out, "escapes" in out) == (0, True, True, True)


@pytest.mark.parametrize("sample", ["code-reviewer", "long-afternoon", "misordered-prefix"])
def test_no_verdict_depends_on_the_words_of_a_fix(monkeypatch, sample):
    def verdicts():
        session = ctxview.load(SAMPLES / f"{sample}.jsonl", tokenizer="estimate")
        found = [(each["rule"], each["level"], each["requests"]) for each in session.check()["findings"]]
        return found, causes(session.report())

    before = verdicts()
    for kind in Kind:
        monkeypatch.setattr(kind, "fix", f"Other words for {kind.id}.")
    assert verdicts() == before
