import json
import unicodedata

import pytest
from rich.cells import cell_len

from tests.support.builders import LONG, SAMPLES, chat, mark, request, talk, tool, user, write


def answer(run, *args):
    status, out, _ = run("diff", *args, "--json", "--tokenizer", "estimate")
    return status, json.loads(out)


def page(run, before, after):
    files = (
        write(request(system=words), name=name) for words, name in ((before, "a.json"), (after, "b.json"))
    )
    return run("diff", *files)[1]


@pytest.mark.parametrize(
    ("sample", "relation", "cause", "kind", "path"),
    [
        ("timestamp", "diverges", "system_changed", "timestamp", "system[0].text"),
        ("shuffled-tools", "diverges", "tools_changed", "tool_order", "tools[2].name"),
        ("plan-mode", "diverges", "tools_changed", "tools_swapped", "tools[1].name"),
        ("naive-compaction", "diverges", "tools_changed", "side_request", "tools[0]"),
        ("forked-compaction", "extends", None, None, None),
        ("harmless", "extends", None, None, None),
    ],
)
def test_the_sample_pairs(run, sample, relation, cause, kind, path):
    status, found = answer(run, "--sample", sample)
    assert [found[name] for name in ("schema", "relation", "cause", "kind", "path")] == [
        1,
        relation,
        cause,
        kind,
        path,
    ]
    assert status == bool(found["lost_tokens"]) == bool(found["fix"]) == (relation == "diverges")
    assert answer(run, SAMPLES / sample / "a.json", SAMPLES / sample / "b.json") == (status, found)


def test_the_answer_is_the_first_two_lines(run):
    status, out, err = run("diff", "--sample", "timestamp", "--tokenizer", "estimate")
    assert (status, err) == (1, "")
    assert out.splitlines()[:2] == [
        "A timestamp changed: system[0].text, byte 74 (line 2, column 32), in ■ System prompt.",
        "~2.5k tokens were read from the cache (up to tools[5]). "
        "~9.5k tokens were lost, costing $0.033 more than a cache hit. "
        "Move the time to the last message, and do not edit that message later.",
    ]


def test_a_request_of_a_session_against_its_parent_or_any_other(run):
    def asked(*args):
        status, found = answer(run, "--sample", "coding-agent", *args)
        return status, found["request"], found["against"], found["region"]

    assert asked() == (0, 8, 7, None)
    assert asked("-r", 6) == (1, 6, 5, "memory")
    assert asked("--against", 2) == (1, 8, 2, "memory")


def test_two_files_are_compared_in_the_order_given(run):
    early, late = (
        write({"time": f"2026-01-01T09:0{n}:00Z", "request": request(*talk(n))}, name=f"{n}.json")
        for n in (1, 2)
    )
    assert answer(run, early, late)[1]["relation"] == "extends"
    assert answer(run, early, early)[1]["relation"] == "identical"
    status, found = answer(run, late, early)
    assert (status, found["kind"]) == (1, "history_shortened")
    assert "1.json was sent first" in found["notes"][-1]["text"]


def test_two_sessions_give_a_request_each(run):
    old, new = (
        write(*(request(*talk(n)) for n in (1, 2, 3)), name=f"{name}/s.jsonl") for name in ("old", "new")
    )
    assert "the same prompt as in old/s.jsonl, request 3" in run("diff", old, new)[1].replace("\\", "/")
    assert answer(run, old, new, "-r", 2, "--against", 1)[1]["relation"] == "extends"


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["one.json"], "one.json: there is only one request"),
        (["--sample", "coding-agent", "-r", 1], "request 1 has no earlier request"),
        (["--sample", "coding-agent", "--against", 9], "no request 9"),
        (["one.json", "one.json", "one.json"], "two paths, but you gave 3"),
        (["one.json", "gone.json"], "gone.json: no such file"),
        (["one.json", "thread.json"], "Cannot compare thread.json. This request is incomplete"),
    ],
)
def test_what_cannot_be_compared_is_bad_input(run, args, cause):
    write(request(), name="one.json")
    write(request(thread={"type": "continue", "previous_message_id": "m"}), name="thread.json")
    status, out, err = run("diff", *args)
    assert (status, out, err.count("\n"), cause in err) == (2, "", 1, True)


def test_wide_characters_keep_the_panes_and_the_caret_in_line(run):
    rows = page(run, "망원 지점 😀\n대여 기간 7일\nend", "망원 지점 😀\n대여 기간 9일\nend").splitlines()
    assert len({cell_len(row.split("│")[0]) for row in rows if "│" in row}) == 1
    changed = next(number for number, row in enumerate(rows) if "7일" in row)
    columns = [cell_len(rows[changed].split(digit)[0]) for digit in "79"]
    assert [column for column, char in enumerate(rows[changed + 1]) if char == "^"] == columns


@pytest.mark.parametrize(
    ("after", "shown", "bytes_shown"),
    [
        ("ne\u200bt 10 kg", "ne◌t", "6e 65[e2]80 8b"),
        ("net 10\xa0kg", "10␣kg", "30[c2]a0"),
        ("net 10 kg  ", "kg··", "67[20]20"),
        ("net 10 kg\r\n", "kg␍↵", "67[0d]0a"),
        (unicodedata.normalize("NFD", "nét 10 kg"), "ne◌t", "65[cc]81"),
    ],
)
def test_invisible_characters_are_shown_and_given_in_hex(run, after, shown, bytes_shown):
    out = page(run, "net 10 kg", after)
    assert shown in out and bytes_shown in out


def test_a_megabyte_on_one_line_is_folded_around_its_differences(run):
    line = LONG * 125
    out = page(run, f"{line}cat {line}dog", f"{line}hen {line}fox")
    assert "hen" in out and "fox" in out and "1,012,4" in out
    assert len(out) < 4000


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_recorded_text_stays_text(run, flags):
    nasty = "[/bold]\x1b]52;c;aGk=\x07\x9b\u202e"
    first = request(user(mark(LONG + nasty, ttl=nasty)), tools=[tool(nasty)], metadata={nasty: nasty})
    second = request(user(mark(LONG + nasty * 2)), tools=[tool(nasty * 2, nasty)], **{nasty: 1})
    status, out, _ = run("diff", write(first, name="\x1b[2J.json"), write(second), *flags)
    assert (status, "[/bold]" in out) == (1, True)
    assert not set(out) & set("\x1b\x07\x9b\u202e")


@pytest.mark.parametrize(
    ("system", "marked", "reason", "fix", "lesson"),
    [
        (LONG, False, "has no breakpoint.", "Put a breakpoint on the last block", "resend"),
        ("Be brief.", True, "is below this model's minimum", "Put more stable text", "breakpoints"),
        ("Be brief.", False, "has no breakpoint and is below", "Put more stable text", "breakpoints"),
    ],
    ids=["unmarked", "short", "both"],
)
def test_two_dumps_that_cache_nothing_are_told_so_first(run, system, marked, reason, fix, lesson):
    files = [write(request(*chat(n, marked), system=system), name=f"{n}.json") for n in (1, 2)]
    status, out, _ = run("diff", *files)
    assert (
        status == 0
        and out.startswith(f"Nothing was cached, because 1.json {reason}")
        and "None were lost" not in out
    )
    answer = json.loads(run("diff", *files, "--json")[1])
    assert answer["fix"].startswith(fix) and answer["fix"] in out and answer["lesson"] == lesson


def test_two_sound_dumps_say_where_else_to_look(run):
    files = [write(request(*chat(n), system=LONG), name=f"{n}.json") for n in (1, 2)]
    assert "Check for an expired TTL" in run("diff", *files)[1]
    assert "Check for an expired TTL" not in run("diff", "--sample", "timestamp")[1]
