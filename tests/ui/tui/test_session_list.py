import os
import threading
import time
from pathlib import Path

from ctxview.features import sessions
from ctxview.ingest import samples
from ctxview.ui.cli.commands.open import app_for
from ctxview.ui.cli.options import InputOptions
from tests.support.builders import SAMPLES, result, text, usage, write
from tests.support.driving import screen, synchronous, until
from tests.support.transcripts import asks, says


def session(name, project, prompt, hours, answered=True, before=()):
    rows = [*before, asks("1", None, prompt, cwd=f"/code/{project}")]
    rows += [says("2", "1", f"m-{name}", text("Done"))] * answered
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


@synchronous
async def test_sessions_are_listed_by_project_latest_first_and_then_the_samples():
    first, *_ = three()
    session("agent-1", "shop", "A subagent's task", 0)
    async with listed((100, 24)) as pilot:
        rows = [" ".join(row.split()) for row in (await screen(pilot)).splitlines()]
    assert rows[2:4] == ["/code/shop", f"1h ago Fix the cart {first.stat().st_size} bytes 2 99% $0.0056"]
    assert rows[4].startswith("2d ago Add a test") and rows[4].endswith("0 -")
    assert rows[5] == "/code/blog" and rows[8] == "Samples" and rows[9].startswith("coding-agent")


@synchronous
async def test_the_list_can_be_used_before_any_transcript_is_read(monkeypatch):
    three()
    gate = threading.Event()
    monkeypatch.setattr(sessions, "first_prompt_of", lambda path: gate.wait() and ("", ""))
    async with listed() as pilot:
        found = await until(pilot, "-code-shop")
        await pilot.press("down", "down", "enter")
        await until(pilot, "b.jsonl")
    gate.set()
    assert "1h ago" in found and "99%" not in found


@synchronous
async def test_a_session_with_no_request_can_only_be_followed():
    three()
    async with listed() as pilot:
        assert "has no requests yet" in await screen(pilot, "down", "enter")
        await pilot.press("f")
        await until(pilot, "Waiting for the first call")
        session("c", "shop", "Add a test", 0)
        assert "c.jsonl" in await until(pilot, "live")


@synchronous
async def test_a_sample_is_chosen_by_key_or_by_mouse_and_escape_leads_back():
    three()
    async with listed() as pilot:
        assert "coding-agent.jsonl" in await screen(pilot, "s", "enter")
        assert "Choose a session" in await screen(pilot, "escape", "home")
        await pilot.click(offset=(5, 10))
        assert "long-afternoon" in (shown := await screen(pilot)) and "Esc back" in shown
        assert "Choose a session" in await screen(pilot, "escape", "escape")
        assert "Lesson" not in await screen(pilot) and "by breaking it" in await screen(pilot, "l")
        assert "Choose a session" in await screen(pilot, "escape")


@synchronous
async def test_a_session_that_cannot_be_opened_leads_back_to_the_list():
    first, *_ = three()
    async with listed() as pilot:
        await screen(pilot)
        first.unlink()
        shown = await screen(pilot, "enter")
    assert "Choose a session" in shown and "directory" in shown and pilot.app.failure is None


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


def test_older_sessions_are_counted(run, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_SESSIONS", 2)
    three()
    assert "And 1 older session in" in (out := run()[1]) and "Add a test" not in out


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
