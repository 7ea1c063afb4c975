"""The app opens at once, and reads the recording behind its first screen."""

import gzip
import json
from functools import partial
from pathlib import Path
from threading import Event

import pytest

from ctxview.engine.analysis import Analysis
from ctxview.ingest import loader
from ctxview.ui.tui.app import CtxviewApp
from ctxview.ui.tui.screens import preview
from ctxview.ui.tui.screens.loading import LoadingScreen
from ctxview.util.progress import LoadProgress
from tests.support.builders import LONG, at, chat, request, write
from tests.support.driving import screen, synchronous, until

CALLS = [at(10 * n, request(*chat(n + 1), system=LONG)) for n in range(20)]


@pytest.fixture
def gate(monkeypatch):
    """The whole recording is read only once it is set. Until then, a third of it seems to be."""
    gate = Event()

    def held(files, progress):
        progress.finished, progress.total = 100_000_000, 300_000_000
        gate.wait()
        return loader.load(files, progress)

    monkeypatch.setattr(preview, "load", held)
    yield gate
    gate.set()


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(loader, "MIN_BYTES_FOR_PREVIEW", 0)
    monkeypatch.setattr(loader, "_PREVIEW", 5 * len(json.dumps(CALLS[5])))


def app_on(path, request=None, follow=False):
    progress, analyse = LoadProgress(), partial(Analysis.of, tokenizer="estimate")
    main = partial(preview.main_screen, [Path(path)], analyse, progress, follow, request)
    return CtxviewApp(partial(LoadingScreen, str(path), progress, main))


@synchronous
async def test_a_bar_shows_until_the_recording_is_read(gate):
    async with app_on(write(*CALLS)).run_test() as pilot:
        assert "session.jsonl" in await until(pilot, "Reading 100 of 300 MB")
        gate.set()
        assert "Reading" not in await until(pilot, "request 20/20")


@pytest.mark.parametrize(("keys", "asked", "ends_on"), [("", None, 20), ("", 12, 12), ("[[", None, 3)])
@synchronous
async def test_the_start_of_a_large_one_can_be_used_meanwhile(gate, large, keys, asked, ends_on):
    async with app_on(write(*CALLS), asked).run_test() as pilot:
        await until(pilot, "request 5/5")
        await pilot.press("3", *keys)
        assert "Only the start is shown" in await until(pilot, f"request {5 - len(keys)}/5")
        gate.set()
        shown = await screen(pilot)
    assert f"request {ends_on}/20" in shown
    assert f"request {ends_on - 1}" in shown  # The diff's other side.
    assert "Reading" not in shown


@synchronous
async def test_the_headline_of_the_start_goes_when_the_rest_arrives(gate, large, monkeypatch):
    async with app_on(write(*CALLS)).run_test() as pilot:
        await until(pilot, "No request misses")
        monkeypatch.setattr(preview.PreviewScreen, "_show_headline", lambda *args: None)
        gate.set()
        assert "No request misses" not in await until(pilot, "request 20/20")


@synchronous
async def test_it_quits_without_waiting_for_the_rest(gate, large):
    app = app_on(write(*CALLS))
    async with app.run_test() as pilot:
        await until(pilot, "request 5/5")
        await pilot.press("q")
    assert (app.return_code, gate.is_set()) == (0, False)


@pytest.mark.parametrize(
    ("name", "asked", "shown"), [("gone", None, "no such file"), ("session.jsonl", 99, "no request 99")]
)
@pytest.mark.parametrize("previewed", [False, True])
def test_a_failure_ends_the_app_with_its_reason(request, previewed, name, asked, shown):
    if previewed:
        request.getfixturevalue("large")
    write(*CALLS)
    app = app_on(name, asked)
    app.run(headless=True)
    assert shown in str(app.failure)


@synchronous
async def test_following_an_empty_file_says_what_it_waits_for():
    async with app_on(write(), follow=True).run_test() as pilot:
        await until(pilot, "Waiting for the first call.")
        write(*CALLS[:2])
        assert "live" in await until(pilot, "request 2/2")


def test_a_gzipped_log_counts_as_larger_than_its_file(large, monkeypatch):
    content = gzip.compress(write(*CALLS).read_bytes())
    monkeypatch.setattr(loader, "MIN_BYTES_FOR_PREVIEW", 5 * len(content))
    Path("packed.gz").write_bytes(content)
    assert loader.load_preview([Path("packed.gz")])


def test_only_json_lines_have_a_start_to_show(large):
    Path("packed.gz").write_bytes(gzip.compress(write(*CALLS).read_bytes()))
    Path("whole.json").write_text(json.dumps(CALLS, indent=1))
    assert len(loader.load_preview([Path("packed.gz")]).calls) == 5
    assert loader.load_preview([Path("whole.json")]) is None


@pytest.mark.parametrize(("key", "waiting"), [("5", "Checking…"), ("7", "Adding up the items…")])
@synchronous
async def test_the_advice_and_the_cost_wait_for_the_whole_recording(gate, large, key, waiting):
    async with app_on(write(*CALLS)).run_test() as pilot:
        await until(pilot, "No request misses")
        await pilot.press(key)
        await pilot.pause(0.5)
        assert waiting in await until(pilot, "request 5/5")
        gate.set()
        assert "in 20 requests" in await screen(pilot)
