import os
import re
import shutil
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ctxview.features import sessions
from ctxview.ingest import samples
from ctxview.ui.cli.commands.open import app_for
from ctxview.ui.cli.options import InputOptions
from tests.support.builders import SAMPLES, result, text, usage, write
from tests.support.claude_code_session import Session
from tests.support.driving import screen, synchronous, until
from tests.support.transcripts import asks, says


def session(name, project, prompt, hours, answered=True, before=()):
    when = (datetime.now(UTC) - timedelta(hours=hours)).isoformat()
    rows = [*before, asks("1", None, prompt, cwd=f"/code/{project}", timestamp=when)]
    rows += [says("2", "1", f"m-{name}", text("Done"), timestamp=when)] * answered
    path = write(*rows, name=Path(os.environ["CLAUDE_CONFIG_DIR"], f"projects/-code-{project}/{name}.jsonl"))
    os.utime(path, (time.time() - 3600 * hours,) * 2)
    return path


def three():
    return [
        session("a", "shop", "Fix the\ncart", 1.5),
        session("b", "blog", "Write a post", 2.5),
        session("c", "shop", "Add a test", 50, answered=False),
    ]


def listed(size=(80, 24)):
    app = app_for([], False, None, InputOptions(tokenizer="estimate"))
    return app.run_test(size=size, notifications=True)


def rows_in(shown):
    return [" ".join(row.split()) for row in shown.splitlines()]


def titles(shown):
    return re.findall("Fix the cart|Write a post|Add a test|Big job", shown)


def expensive():
    """Its file is the newest, but its replies are the oldest."""
    rows = Session(name="big").ask("Big job").reply(grows=90_000).ask().miss().rows
    return write(*rows, name=Path(os.environ["CLAUDE_CONFIG_DIR"], "projects/-shop/big.jsonl"))


@synchronous
async def test_sessions_are_listed_latest_first_with_a_total_and_then_the_samples():
    three()
    session("agent-1", "shop", "A subagent's task", 0)
    async with listed((100, 24)) as pilot:
        rows = rows_in(await screen(pilot))
    assert rows[0].startswith("ctxview 3 sessions cost $0.0")
    assert rows[2] == "1h ago /code/shop Fix the cart 2 99% $0.0056"
    assert rows[3].startswith("2h ago /code/blog") and rows[4] == "2d ago /code/shop Add a test -"
    assert rows[6] == "Samples" and rows[7].startswith("coding-agent")


@synchronous
async def test_o_sorts_by_cost_waste_and_project():
    three(), expensive()
    async with listed() as pilot:
        assert titles(await screen(pilot)) == ["Fix the cart", "Write a post", "Add a test", "Big job"]
        for column in ("cost▾", "wasted▾"):
            assert column in (shown := await screen(pilot, "o")) and titles(shown)[0] == "Big job"
        assert titles(await screen(pilot, "o"))[0] == "Write a post"
        assert "b.jsonl" in await screen(pilot, "enter")


@synchronous
async def test_a_filter_limits_the_list_the_total_and_the_cost_tab():
    three(), expensive()
    async with listed() as pilot:
        await screen(pilot)
        shown = await screen(pilot, "slash", *"blog")
        assert (
            titles(shown) == ["Write a post"] and "1 of 4 sessions cost" in shown and "wasted $" not in shown
        )
        assert "b.jsonl" in (shown := await screen(pilot, "enter", "c")) and "by kind" in shown
        assert "No session matches" in await screen(pilot, "escape", "slash", *"zz")
        assert len(titles(await screen(pilot, "escape"))) == 4
        assert "projects" in (shown := await screen(pilot, "c")) and "Misses" in shown


def test_a_call_that_a_resumed_session_repeats_counts_once_in_the_total(run):
    path = expensive()
    alone = run()[1].splitlines()[0]
    shutil.copy(path, path.with_name("resumed.jsonl"))
    assert "wasted $0.45" in alone and run()[1].splitlines()[0] == alone.replace("1 session", "2 sessions")


def test_the_users_own_title_wins_over_a_generated_one_and_the_latest_over_an_earlier(run):
    generated = [{"type": "ai-title", "aiTitle": name} for name in ("Draft", "Cart bug")]
    session("a", "shop", "First prompt", 1, before=generated)
    session(
        "b", "shop", "Other prompt", 2, before=[{"type": "custom-title", "customTitle": "Mine"}, *generated]
    )
    out = run()[1]
    assert (
        out.count("Cart bug") == out.count("Mine") == 1
        and "Draft" not in out
        and "prompt" not in out.partition("Samples")[0]
    )


@synchronous
async def test_the_list_can_be_used_before_any_transcript_is_read(monkeypatch):
    three()
    gate = threading.Event()
    monkeypatch.setattr(sessions, "first_prompt_of", lambda path: gate.wait() and ("", ""))
    async with listed() as pilot:
        found = await until(pilot, "-code-shop")
        await pilot.press("down", "enter")
        await until(pilot, "b.jsonl")
    gate.set()
    assert "1h ago" in found and "99%" not in found


@synchronous
async def test_a_session_with_no_request_can_only_be_followed():
    three()
    async with listed() as pilot:
        assert "has no requests yet" in await screen(pilot, "down", "down", "enter")
        await pilot.press("f")
        await until(pilot, "Waiting for the first call")
        session("c", "shop", "Add a test", 0)
        assert "c.jsonl" in await until(pilot, "live")


@synchronous
async def test_a_sample_is_chosen_by_key_or_by_mouse_and_escape_leads_back():
    three()
    async with listed() as pilot:
        assert "coding-agent.jsonl" in await screen(pilot, "s", "enter")
        assert "3 sessions cost" in await screen(pilot, "escape", "home")
        await pilot.click(offset=(5, 9))
        assert "long-afternoon" in (shown := await screen(pilot)) and "Esc back" in shown
        assert "3 sessions cost" in await screen(pilot, "escape", "escape")
        assert "Lesson" not in await screen(pilot) and "by breaking it" in await screen(pilot, "l")
        assert "3 sessions cost" in await screen(pilot, "escape")


@synchronous
async def test_a_session_that_cannot_be_opened_leads_back_to_the_list():
    first, *_ = three()
    async with listed() as pilot:
        await screen(pilot)
        first.unlink()
        shown = await screen(pilot, "enter")
    assert "3 sessions cost" in shown and "directory" in shown and pilot.app.failure is None


def test_the_list_has_what_each_session_cost_and_wasted_at_the_users_prices(run):
    def answer(uuid, parent, model):
        row = says(uuid, parent, f"m{uuid}", text("Done"), output=0, model=model)
        row["message"]["usage"] = usage(written=100_000, uncached=0)
        return row

    rows = [
        asks("1", None, "Go"),
        answer("2", "1", "claude-sonnet-4-5"),
        asks("3", "2", "On"),
        answer("4", "3", "own"),
    ]
    write(*rows, name=Path(os.environ["CLAUDE_CONFIG_DIR"], "projects/p/s.jsonl"))
    Path("ctxview.yaml").write_text(
        "models: {own: {prices: {input: 8, write_5m: 10, write_1h: 16, read: 1, output: 1}}}"
    )
    row = next(line for line in run()[1].splitlines() if " Go " in line)
    assert row.split()[-4:] == ["2", "0%", "$1.38", "$0.90"]


@synchronous
async def test_with_no_session_it_says_how_to_record():
    async with listed() as pilot:
        found = await screen(pilot)
    assert "No Claude Code sessions are in ~/.claude/projects" in found and "ctxview record" in found


def test_the_first_prompt_is_what_the_user_typed(run):
    before = [
        asks("7", None, "Caveat: local commands follow.", isMeta=True),
        asks("8", None, "<command-name>/clear</command-name>"),
        asks("9", None, [result("t", "Output")]),
    ]
    typed = [text("<ide_opened_file>a.py</ide_opened_file>"), text("<b> is not bold")]
    path = session("a", "shop", typed, 1, before=before)
    session("b", "shop", "<command-name>/review</command-name>", 2)
    status, out, _ = run()
    assert status == 0 and "<b> is not bold" in out and "/review" in out and str(path) in out
    assert "/clear" not in out and "Caveat" not in out


def test_the_config_folder_outranks_the_home_folder(run, monkeypatch):
    session("a", "shop", "At home", 1)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(Path("elsewhere").absolute()))
    session("b", "shop", "Elsewhere", 1)
    assert "Elsewhere" in (out := run()[1]) and "At home" not in out
    monkeypatch.delenv("CLAUDE_CONFIG_DIR")
    assert "At home" in run()[1]


def test_every_session_is_listed(run):
    for number in range(60):
        session(f"s{number}", "shop", f"Task {number}.", number)
    assert "60 sessions cost" in (out := run()[1]) and "Task 59." in out


def test_every_sample_is_listed():
    assert set(samples.SAMPLES) == {each.stem for each in SAMPLES.iterdir() if not each.name.startswith("_")}


@synchronous
async def test_markup_and_escapes_are_text(run):
    nasty = "[red]\x1b[2J"
    session("a", nasty, f"[/b]{nasty}", 1)
    async with listed() as pilot:
        found = await screen(pilot)
    for listing in (found, run()[1]):
        assert "/code/[red]␛[2J" in listing and "[/b][red]␛[2J" in listing and "\x1b" not in listing


@synchronous
async def test_a_opens_the_advice_for_all_sessions():
    three(), expensive()
    async with listed() as pilot:
        assert re.search(r"Check .* in 4 requests", await screen(pilot, "a"))
