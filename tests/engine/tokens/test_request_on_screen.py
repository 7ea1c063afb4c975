"""If the totals of a recording do not use ctok, the request on screen still does."""

import json
import threading

import pytest

from ctxview.engine.context.inspection import best_counter, recount
from ctxview.engine.tokens import tokenizers
from ctxview.ui.tui.screens.recording import RecordingScreen
from tests.support.builders import analyse_files, at, request, talk, usage, user, write
from tests.support.driving import opened, screen, synchronous, until


@pytest.fixture
def ctok(monkeypatch):
    """A stand-in for ctok that counts a token for each character. It waits while `gate` is closed."""

    def count(text, generation):
        count.gate.wait()
        count.texts.append(text)
        return len(text)

    count.texts, count.gate = [], threading.Event()
    count.gate.set()
    monkeypatch.setattr(tokenizers, "find_spec", lambda name: True)
    monkeypatch.setattr(tokenizers, "count_with_ctok", count)
    monkeypatch.setattr(tokenizers, "CTOK_BUDGET", 10)
    yield count
    count.gate.set()


def recording(with_usage=True):
    used = [usage(written=3000), usage(read=3000, written=40)] if with_usage else [None, None]
    bodies = [request(*talk(turns), system="Answer in one line. " * 600) for turns in (1, 2)]
    other = at(20, request(user("Another conversation"), model="claude-haiku-4-5"), usage(uncached=12))
    return write(at(0, bodies[0], used[0]), at(10, bodies[1], used[1]), other)


def answer(run, *args):
    return json.loads(run(*args, "--json")[1])


def test_context_counts_only_its_own_request_with_ctok(ctok, run):
    got = answer(run, "context", recording(), "-r", 2)
    assert (got["counted_by"], got["split_by"], got["used"]) == ("reported", "ctok", 3043)
    assert "Another conversation" not in ctok.texts


def test_a_request_without_usage_gets_its_size_from_ctok(ctok, run):
    got = answer(run, "context", recording(with_usage=False), "-r", 2)
    assert got["counted_by"] == "ctok"
    assert got["used"] > 12_000


@pytest.mark.parametrize("command", ["report", "cost", "check", "plan", "diff"])
def test_the_totals_do_not_use_ctok(ctok, run, command):
    path = recording(with_usage=False)
    assert answer(run, command, path) == answer(run, command, path, "--tokenizer", "estimate")
    assert ctok.texts == []


@pytest.mark.parametrize(("with_usage", "tokenizer"), [(True, "estimate"), (False, "ctok")])
def test_a_small_recording_waits_for_ctok_only_if_it_lacks_usage(ctok, monkeypatch, with_usage, tokenizer):
    monkeypatch.setattr(tokenizers, "CTOK_BUDGET", 1_000_000)
    assert analyse_files(recording(with_usage), tokenizer="auto").config.counter.name == tokenizer


def test_a_tokenizer_that_the_user_chose_is_kept(ctok, run):
    assert answer(run, "context", recording(), "--tokenizer", "estimate")["split_by"] == "estimate"


def test_a_large_request_waits_until_ctok_has_counted_it(ctok):
    analysis = analyse_files(recording(), tokenizer="auto")
    slow = analysis.config.slow_counter
    assert best_counter(analysis[1], max_bytes=10_000).name == "estimate"
    assert recount(analysis[0], slow, lambda: False) is None
    assert ctok.texts == []
    assert recount(analysis[0], slow, lambda: True).sizes.split_by == "ctok"
    assert best_counter(analysis[1], max_bytes=10_000) is slow


@synchronous
async def test_the_app_draws_the_estimate_first_and_then_ctok(ctok):
    ctok.gate.clear()
    async with opened(analyse_files(recording(), tokenizer="auto"), (160, 48)) as pilot:
        await until(pilot, "built-in estimator")
        await until(pilot, "hit rate")
        title = pilot.app.screen.query_one("#title").render_line(0).text
        ctok.gate.set()
        await until(pilot, "ctok.")
        assert title.strip() in await screen(pilot)
        assert "ctok." in await screen(pilot, "[")


@synchronous
async def test_ctok_starts_only_after_the_screen_is_drawn(ctok, monkeypatch):
    """Loading ctok holds the interpreter lock, so a draw that comes after its start has to wait."""
    after_draw = []
    monkeypatch.setattr(RecordingScreen, "call_after_refresh", lambda _, call: after_draw.append(call))
    async with opened(analyse_files(recording(), tokenizer="auto"), (160, 48)) as pilot:
        await until(pilot, "hit rate")
        assert "built-in estimator" in await screen(pilot)
        assert ctok.texts == []
        after_draw[-1]()
        await until(pilot, "ctok.")
