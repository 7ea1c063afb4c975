import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ctxview.engine.analysis import Analysis
from ctxview.features.follow import RecordingFollower
from ctxview.ingest.readers.native import NativeReader
from ctxview.output.json.report import report_json
from ctxview.ui.tui.app import CtxviewApp
from ctxview.ui.tui.screens.follow import FollowScreen
from tests.support.builders import (
    LONG,
    SAMPLES,
    analyse_files,
    assistant,
    at,
    mark,
    request,
    result,
    talk,
    text,
    usage,
    use,
    user,
    write,
)
from tests.support.driving import screen, synchronous
from tests.support.transcripts import OPENING, PARALLEL_READS, asks, new_transcript, says, sent

LIVE = Path("live.jsonl")


def call(number, rules="Rules. 안녕."):
    body = request(*talk(number), system=[mark(rules + LONG)])
    return at(10 * number, body)


def line(row):
    return json.dumps(row, ensure_ascii=False) + "\n"


def append(content, path=LIVE):
    with path.open("ab") as file:
        file.write(content.encode() if isinstance(content, str) else content)


def watching(*paths):
    return RecordingFollower(paths or [LIVE], lambda recording: Analysis.of(recording, tokenizer="estimate"))


def calls_in(watch):
    analysis = watch.poll()
    return analysis and len(analysis.calls)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_that_grows_by_odd_pieces_ends_as_if_read_at_once(encoding):
    content = (SAMPLES / "korean-support.jsonl").read_text("utf-8").replace("\n", "\r\n").encode(encoding)
    LIVE.touch()
    watch, seen = watching(), []
    ends = [1, 3, *range(5, len(content), 1777), len(content)]
    for start, end in zip([0, *ends], ends, strict=False):
        append(content[start:end])
        seen.append(watch.poll())
        assert watch.skipped == []
    assert report_json([each for each in seen if each][-1]) == report_json(analyse_files(LIVE))


def test_a_half_written_line_is_waited_for():
    append(line(call(0)) + line(call(1))[:60])
    watch = watching()
    assert (calls_in(watch), watch.skipped, calls_in(watch)) == (1, [], None)
    append(line(call(1))[60:-1])
    assert calls_in(watch) == 2
    append("\n{oops}\n" + line(call(2)))
    assert (calls_in(watch), [each.line for each in watch.skipped]) == (3, [3])


def test_only_new_lines_are_read(monkeypatch):
    taken, take = [], NativeReader.take
    monkeypatch.setattr(NativeReader, "take", lambda self, each: taken.append(each.line) or take(self, each))
    append(line(call(0)) + line(call(1)))
    watch = watching()
    watch.poll()
    append(line(call(2)))
    assert (calls_in(watch), taken) == (3, [1, 2, 3])


def test_a_file_that_is_written_anew_is_read_anew():
    write(call(0), call(1), call(2), name=LIVE)
    watch = watching()
    assert calls_in(watch) == 3
    LIVE.unlink()
    assert calls_in(watch) is None
    write(call(9, "Other rules."), name=LIVE)
    assert (calls_in(watch), watch.skipped) == (1, [])


@pytest.mark.parametrize(
    "save",
    [
        lambda rows: json.dumps(rows, indent=1).encode(),
        lambda rows: json.dumps(rows).encode(),
        lambda rows: gzip.compress("".join(map(line, rows)).encode()),
    ],
    ids=["indented", "array", "gzip"],
)
def test_other_layouts_are_followed_too(save):
    LIVE.write_bytes(save([call(0)]))
    watch = watching()
    assert calls_in(watch) == 1
    LIVE.write_bytes(save([call(0), call(1)]))
    assert (calls_in(watch), watch.skipped) == (2, [])


def test_a_folder_gains_files():
    write(call(0), name="logs/a.jsonl")
    watch = watching(Path("logs"))
    assert calls_in(watch) == 1
    write(call(1), name="logs/later/b.jsonl")
    assert calls_in(watch) == 2


def test_a_running_session_gains_usage_and_subagents():
    session = write({"type": "queue-operation", "sessionId": "s1"}, name="s1.jsonl")
    watch = watching(session)
    assert (watch.poll(), watch.skipped) == (None, [])
    append(line(PARALLEL_READS[1]), session)
    assert (watch.poll(), watch.skipped) == (None, [])
    append(line(PARALLEL_READS[2]), session)
    assert watch.update(watch.poll()).calls == [0]
    append(line(PARALLEL_READS[3]), session)
    update = watch.update(watch.poll())
    assert (update.calls, update.analysis.calls[0].usage.output_tokens) == ([], 40)
    own = {"agentId": "a1", "isSidechain": True}
    agent = write(asks("10", None, "Look", **own), name="s1/subagents/agent-a1.jsonl")
    assert watch.update(watch.poll()).skipped == []
    append(line(says("11", "10", "m9", text("Found"), **own)), agent)
    assert [each.agent for each in watch.poll().calls] == ["", "a1"]


def test_a_transcript_that_grows_row_by_row_gives_whole_requests():
    shape, blob = new_transcript()[2:4]
    rows = [shape, blob, asks("1", None, "Read both")]
    for n in range(4):
        added = [assistant(use(f"t{n - 1}")), user(result(f"t{n - 1}", "Page"))] if n else [OPENING]
        rows += [
            sent(f"r{n}", added, ["system", 0], base=f"r{n - 1}", keep=max(2 * n - 1, 0)),
            says(f"{2 * n + 2}", f"{2 * n + 1}", f"m{n}", use(f"t{n}"), requestRef=f"r{n}"),
            asks(f"{2 * n + 3}", f"{2 * n + 2}", [result(f"t{n}", "Page")]),
        ]
    LIVE.touch()
    watch, counts = watching(), []
    for row in rows:
        append(line(row))
        calls = (analysis := watch.poll()) and analysis.calls
        counts.append(len(calls or ()))
    assert [(each.request.message_count, each.request.missing) for each in calls] == [
        (n, None) for n in (1, 3, 5, 7)
    ]
    assert counts[3:9] == [0, 1, 1, 1, 2, 2]  # A request is held back until its reply begins.


def test_each_miss_is_news_once_though_a_slow_call_comes_in_before_it():
    write(call(0), call(1), name=LIVE)
    watch = watching()
    assert watch.update(watch.poll()).misses == []
    append(line(call(2, "Changed.")))
    assert watch.update(watch.poll()).misses == [2]
    append(line(at(5, request(model="claude-haiku-4-5"), usage())))
    update = watch.update(watch.poll())
    assert (update.calls, update.misses, update.moved) == ([1], [], {0: 0, 1: 2, 2: 3})


def test_a_pipe_is_told_line_by_line_as_it_comes():
    command = [sys.executable, "-c", "from ctxview.ui.cli.main import main; raise SystemExit(main())"]
    command += ["--follow", "-", "--tokenizer", "estimate"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, encoding="utf-8", bufsize=1, env=os.environ, **pipes) as process:
        process.stdin.write(line(call(1)))
        assert process.stdout.readline().split()[:3] == ["1", "09:00:10", "main"]
        process.stdin.write(line(call(2, "Changed.")))
        assert process.stdout.readline().split()[0] == "2"
        shown = process.stdout.readline()
        assert shown.startswith("Miss at request 2: system changed, ~") and shown.endswith("learn messages\n")
    assert process.returncode == 0


def test_a_pipe_in_another_layout_is_refused(run, monkeypatch):
    LIVE.write_text(json.dumps([call(0)], indent=1))
    with LIVE.open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        status, _, err = run("--follow", "-")
    assert status == 2 and "only JSON Lines can be followed" in err


def test_a_missing_file_is_not_waited_for(run):
    assert run("--follow", "nowhere.jsonl")[::2] == (2, "ctxview: nowhere.jsonl: no such file or directory\n")


def following(*rows):
    write(*rows, name=LIVE)
    watch = watching()
    return CtxviewApp(lambda: FollowScreen(watch, watch.poll())).run_test(size=(100, 30), notifications=True)


async def shown(pilot, words):
    for _ in range(200):
        if words in (found := await screen(pilot)):
            return found
        await pilot.pause(0.05)
    raise AssertionError(found)


@synchronous
async def test_the_app_moves_on_with_the_recording_and_flags_a_miss():
    async with following(call(0), call(1)) as pilot:
        assert "● live live.jsonl  request 2/2" in await screen(pilot)
        append(line(call(2, "Changed.")))
        found = await shown(pilot, "Miss at request 3: system changed")
        assert "request 3/3" in found
        assert "system[0].text" in await screen(pilot, "enter")


@pytest.mark.parametrize("tab", "1234")
@synchronous
async def test_a_cursor_that_was_moved_stays_on_its_request(tab):
    async with following(call(0), call(1), call(2)) as pilot:
        assert "request 2/3" in await screen(pilot, tab, "left_square_bracket")
        append(line(call(3)) + line(at(5, request(model="claude-haiku-4-5"), usage())))
        await shown(pilot, "request 3/5")
        assert "request 5/5" in await screen(pilot, "right_curly_bracket")


@synchronous
async def test_markup_and_escapes_are_text_in_an_alarm():
    nasty = "[/b]\x1b[2J"
    async with following(call(0)) as pilot:
        append(line(at(9, call(1)["request"] | {"model": nasty})))
        append(line(call(2) | {"response": {"error": {"type": nasty}}}))
        found = await shown(pilot, "request 3/3")
        assert "[/b]␛[2J" in found.partition("Miss at request 2")[2] and "\x1b" not in found
