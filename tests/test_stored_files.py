"""What a released version stored must open, whole, in every later version.

The files in tests/stored are in version 1 of each format. Never edit them: add a file for a new version.
"""

import json
import shutil

import pytest

import ctxview
from ctxview.features.learn.loader import built_in
from ctxview.features.learn.progress import Progress
from tests.support.builders import STORED


@pytest.fixture
def session():
    """The expected figures for this recording and these settings are those of the release that wrote it."""
    return ctxview.load(STORED / "recording-1.jsonl", config=STORED / "settings-1.yaml", tokenizer="estimate")


def test_a_recording(session):
    report = session.report()
    totals, requests = report["totals"], report["requests"]
    assert report["skipped"] == []
    # The second call was refused as overloaded, and the third is its streamed retry.
    assert [each["cost_usd"] for each in requests[:4]] == [0.01851, 0, 0.00162, 0.01881]
    assert [each["miss"] and each["miss"]["cause"] for each in requests[:4]] == [
        *[None] * 3,
        "system_changed",
    ]
    assert (totals["cache_read_input_tokens"], totals["output_tokens"]) == (3000, 120)
    assert totals["wasted_usd"] == pytest.approx(0.015333)


def test_the_regions_in_settings(session):
    regions = {each["region"]: (each["bytes"], each["scope"]) for each in session.context(4)["regions"]}
    assert [regions[name] for name in ("Examples", "Shelves", "Search", "memory")] == [
        (47, "all_sessions"),
        (24, "session"),
        (108, "all_sessions"),
        (26, "project"),
    ]


def test_the_models_in_settings(session):
    assert session.context(5)["window"] == 400_000
    assert session.report()["requests"][4]["cost_usd"] == pytest.approx((1000 * 4 + 30 * 20) / 1e6)


def test_the_check_in_settings(session):
    found = [(each["rule"], each["level"]) for each in session.check()["findings"]]
    assert found == [("volatile-value", "error"), ("no-breakpoint", "warning"), ("low-hit-rate", "note")]


def test_a_redacted_copy():
    report = ctxview.load(STORED / "redacted-1.jsonl", tokenizer="estimate").report()
    miss = report["requests"][1]["miss"]
    assert (miss["cause"], miss["path"], miss["offset"]) == ("system_changed", "system[0].text", 3)
    assert [each["tokens"] for each in report["requests"]] == [899, 907, 915] and report["skipped"] == []


def test_a_rewritten_recording():
    report = ctxview.load(STORED / "rewritten-1.jsonl").report()
    assert [each["tokens"] for each in report["requests"]] == [3000] * 4 and not report["skipped"]
    # A write, three reads, and 40 tokens of output.
    assert report["totals"]["cost_usd"] == pytest.approx((3000 * (3.75 + 3 * 0.3) + 40 * 15) / 1e6, rel=0.02)


def test_a_lesson_file(run):
    status, out, _ = run("learn", STORED / "lesson-1.yaml")
    assert (status, "Keep the clock out of the prompt" in out.splitlines()[0]) == (0, True)


def test_lesson_progress_is_read_and_kept_whole():
    path = Progress().path
    path.parent.mkdir(parents=True)
    shutil.copy(STORED / "progress-1.json", path)
    progress = Progress()
    assert progress.is_done(built_in("resend")) and progress.rounds_done(built_in("prefix")) == 1
    progress.note(built_in("ttl"), 1)
    assert json.loads(path.read_text())["rounds_done"] == {"resend": 2, "prefix": 1, "our-clock": 1, "ttl": 1}
