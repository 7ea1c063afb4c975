"""Checks every speed goal. Most goals are a ratio of two times, shown as `a / b`. See docs/speed.md.

    scripts/benchmark [current] [follow] [report] [traces] [peers] [folder] [cost] [start] [keys] [shapes]

The script needs Linux or macOS, and about 2 GB in the temporary folder. It exits 1 if a goal is missed.
The goal for `cost` is set on real sessions. To check it, name a folder of them in CTXVIEW_SESSIONS.
"""

from __future__ import annotations

import compileall
import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import inputs
import peers
from terminal import Terminal
from timing import CTXVIEW, Command, in_turns, json_loop

import ctxview
from ctxview.engine.analysis import Analysis
from ctxview.features.follow import RecordingFollower

ROUNDS = 9
SAMPLE = ("--sample", "coding-agent")
EMPTY_APP = """
from textual.app import App
from textual.widgets import Footer
class Empty(App):
    BINDINGS = [("q", "quit", "quit")]
    def compose(self): yield Footer()
Empty().run()
"""
UP, DOWN = "\x1b[A", "\x1b[B"
ONE_CORE = ("taskset", "-c", str(min(os.sched_getaffinity(0)))) if shutil.which("taskset") else ()
SHAPES = {
    "10,000 unrelated conversations": (inputs.unrelated, 10_000),
    "2,000 tools": (inputs.many_tools, 2000),
    "10,000 blocks": (inputs.many_blocks, 10_000),
    "a 20 MB block": (inputs.one_block, 20),
    "a clock in 1,000 requests": (inputs.clocked, 1000),
}


# The input and its size, the command, and the limits for its time (in loops) and its memory (in MB).
CURRENT = [
    ("current transcript", inputs.current_transcript, 100, "report", 3, 200),
    ("1M window", inputs.large_window, 100, "report", 3, 200),
    ("1M window", inputs.large_window, 100, "plan", 15, 300),
    ("chat service", inputs.chat, 12_000, "report", 3, 100),
    ("chat service", inputs.chat, 12_000, "check", 5, 100),
    ("chat service", inputs.chat, 12_000, "plan", 15, 300),
    ("a prompt for each user", inputs.chat_per_user, 12_000, "report", 6, 150),
]
NEW_LINES = 60


class Figure(NamedTuple):
    what: str
    value: float
    limit: float | None = None
    note: str = ""
    unit: str = "x"

    @property
    def is_missed(self) -> bool:
        return self.limit is not None and self.value > self.limit

    def __str__(self) -> str:
        goal = "" if self.limit is None else f"{'OVER' if self.is_missed else 'within'} {self.limit:g}"
        value = f"{self.value:.{2 if self.unit == 'x' else 0}f}"
        return f"  {self.what:<66}{value:>7}{self.unit:<4}{goal:<12}{self.note}"


@cache
def input_file(home: Path, write: Callable[[Path, int], Path], size: int) -> Path:
    return write(home / f"{write.__name__}-{size}.jsonl", size)


def home_with(transcript: Path, home: Path) -> Path:
    """Returns a home folder that has only this transcript, where Claude Code would keep it."""
    folder = home / transcript.stem / ".claude/projects/p"
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / transcript.name).exists():
        (folder / transcript.name).hardlink_to(transcript)
    return home / transcript.stem


def as_json(command: str, path: Path) -> Command:
    return [CTXVIEW, command, path, "--json", *(("--fail-on", "never") if command == "check" else ())]


def current(home: Path) -> Iterator[Figure]:
    for name, write, size, command, most, megabytes in CURRENT:
        path, tenth = input_file(home, write, size), input_file(home, write, size // 10)
        commands = {
            "whole": as_json(command, path),
            "tenth": as_json(command, tenth),
            "loop": json_loop(path),
        }
        commands |= {"one core": [*ONE_CORE, *commands["whole"]]} if ONE_CORE else {}
        runs, what = in_turns(commands, home, 3), f"{command}, {name}"
        whole, loop = runs["whole"], runs["loop"]
        took = f"{whole.median():.2f} s for {path.stat().st_size / 1e6:.0f} MB"
        yield Figure(f"{what} / json.loads loop", whole.over(loop), most, took)
        yield Figure(f"{what} / a tenth of the size", whole.over(runs["tenth"]), 11)
        yield Figure(f"{what}, memory", whole.median("megabytes"), megabytes, unit=" MB")
        if alone := runs.get("one core"):
            yield Figure(
                f"{what}, on one core / json.loads loop", alone.over(loop), note=f"{alone.median():.2f} s"
            )


def follow(home: Path) -> Iterator[Figure]:
    def seconds_per_call(path: Path) -> float:
        lines, live, seconds = path.read_bytes().splitlines(keepends=True), home / "live.jsonl", []
        live.write_bytes(b"".join(lines[:-NEW_LINES]))
        follower = RecordingFollower([live], Analysis.of)
        follower.update(follower.first(lambda: None))
        for line in lines[-NEW_LINES:]:
            with live.open("ab") as file:
                file.write(line)
            began = time.perf_counter()
            if analysis := follower.poll():
                follower.update(analysis)
                seconds.append(time.perf_counter() - began)
        return statistics.median(seconds)

    for name, write, size in (
        ("chat service", inputs.chat, 12_000),
        ("current transcript", inputs.current_transcript, 100),
    ):
        whole, tenth = (seconds_per_call(input_file(home, write, each)) for each in (size, size // 10))
        yield Figure(
            f"a new call, {name} / at a tenth of the length", whole / tenth, 3, f"{1000 * whole:.0f} ms"
        )


def report(home: Path) -> Iterator[Figure]:
    for name, write, size in (("API log", inputs.wire_log, 300), ("transcript", inputs.transcript, 100)):
        path, tenth = input_file(home, write, size), input_file(home, write, size // 10)
        commands = {"json": as_json("report", path), "text": [CTXVIEW, "report", path]}
        runs = in_turns(commands | {"loop": json_loop(path), "tenth": as_json("report", tenth)}, home, ROUNDS)
        for form in commands:
            took = f"{runs[form].median():.2f} s"
            ratio = runs[form].over(runs["loop"])
            yield Figure(f"{size} MB {name} as {form} / json.loads loop", ratio, 1, took)
        yield Figure(f"{size} MB {name} / one a tenth of the size", runs["json"].over(runs["tenth"]), 11)
        yield Figure(f"{size} MB {name}, memory", runs["json"].median("megabytes"), 150, unit=" MB")
    path = input_file(home, inputs.transcript, 100)
    with_evictions = input_file(home, inputs.transcript_with_evictions, 100)
    commands = {"with 2% unexplained misses": as_json("report", with_evictions)}
    commands |= {"on one core": [*ONE_CORE, *as_json("report", path)]} if ONE_CORE else {}
    runs = in_turns(commands | {"loop": json_loop(path)}, home, 5)
    for name in commands:
        took = f"{runs[name].median():.2f} s, {runs[name].median('megabytes'):.0f} MB"
        yield Figure(f"100 MB transcript {name} / json.loads loop", runs[name].over(runs["loop"]), note=took)


def traces(home: Path) -> Iterator[Figure]:
    spans, recording = (input_file(home, write, 3000) for write in (inputs.chat_spans, inputs.chat))
    for command in ("report", "plan"):
        runs = in_turns({"spans": as_json(command, spans), "recording": as_json(command, recording)}, home, 5)
        took = f"{runs['spans'].median():.2f} s for {spans.stat().st_size / 1e6:.0f} MB"
        ratio = runs["spans"].over(runs["recording"])
        yield Figure(f"{command}, 3,000 spans / the same calls as a recording", ratio, note=took)


def against_peers(home: Path) -> Iterator[Figure]:
    peers.install(folder := home / "peers")
    log, on_transcript = input_file(home, inputs.wire_log, 300), peers.on_transcript(folder)
    for what, path, others, rounds, limit in (
        ("current transcript", input_file(home, inputs.current_transcript, 100), on_transcript, 5, None),
        ("1M window", input_file(home, inputs.large_window, 100), on_transcript, 5, None),
        ("older transcript", input_file(home, inputs.transcript, 100), on_transcript, ROUNDS, 1),
        ("API log", log, peers.on_wire_log(folder, log), 1, 1),
    ):
        installed = {name: command for name, command in others.items() if Path(command[0]).exists()}
        for name in others.keys() - installed.keys():
            print(f"  {name} could not be installed")
        runs = in_turns({"ctxview": as_json("report", path), **installed}, home_with(path, home), rounds)
        for name in installed:
            most = 2 if limit and name == "ccusage" else limit
            took = f"{name} takes {runs[name].median():.2f} s"
            yield Figure(f"report, {what} / {name}", runs["ctxview"].over(runs[name]), most, took)


def folder(home: Path) -> Iterator[Figure]:
    path = inputs.folder(home / "sessions", 2000)
    others = {"json.loads loop": json_loop(*path.rglob("*.jsonl"))}
    if ONE_CORE and (os.cpu_count() or 1) > 1:
        others["the same on one core"] = [*ONE_CORE, *as_json("report", path)]
    runs = in_turns({"report": as_json("report", path), **others}, home, ROUNDS)
    took = f"{runs['report'].median():.2f} s, {runs['report'].median('megabytes'):.0f} MB"
    for name in others:
        yield Figure(f"2,000 transcripts / {name}", runs["report"].over(runs[name]), 1, took)


def cost(home: Path) -> Iterator[Figure]:
    real = os.environ.get("CTXVIEW_SESSIONS")
    path = Path(real).absolute() if real else inputs.folder(home / "fewer-sessions", 450)
    size = sum(each.stat().st_size for each in path.rglob("*.jsonl")) / 1e6
    for form, options in {"text": (), "JSON": ("--json",)}.items():
        runs = in_turns({name: [CTXVIEW, name, path, *options] for name in ("cost", "report")}, home, ROUNDS)
        what = f"cost / report, as {form}, {size:.0f} MB of {'real' if real else 'generated'} sessions"
        took = f"{runs['cost'].median():.2f} s, {runs['cost'].median('megabytes'):.0f} MB"
        yield Figure(what, runs["cost"].over(runs["report"]), 3 if real else None, took)


def start(home: Path) -> Iterator[Figure]:
    bare = [sys.executable, "-c", "import argparse, json"]
    runs = in_turns({"help": [CTXVIEW, "--help"], "bare": bare}, home, ROUNDS)
    yield Figure("--help / a script that imports argparse and json", runs["help"].over(runs["bare"]), 5)

    def paint_and_quit(command: Command) -> tuple[float, float]:
        with Terminal(command, home) as terminal:
            return terminal.until("quit"), terminal.quit()

    log, home = (
        input_file(home, inputs.wire_log, 300),
        home_with(input_file(home, inputs.transcript, 100), home),
    )
    for name, arguments in {"a sample": SAMPLE, "300 MB": [log], "the list of sessions": []}.items():
        commands = ([CTXVIEW, *arguments], [sys.executable, "-c", EMPTY_APP])
        rounds = [[paint_and_quit(command) for command in commands] for _ in range(ROUNDS)]
        ratio = statistics.median(ours[0] / empty[0] for ours, empty in rounds)
        yield Figure(f"first paint, {name} / an empty Textual app", ratio, 1.5)

    def usable(*arguments: str | Path) -> tuple[float, float]:
        with Terminal([CTXVIEW, *arguments], home) as terminal:
            return terminal.until("Shares of the"), terminal.quit()

    rounds = [[usable(log), usable(*SAMPLE)] for _ in range(5)]
    for part, what in enumerate(("first breakdown", "quitting while it loads")):
        ratio = statistics.median(large[part] / small[part] for large, small in rounds)
        took = f"{statistics.median(large[part] for large, _ in rounds):.2f} s"
        yield Figure(f"{what}, 300 MB / a sample", ratio, 2, took)


def keys(home: Path) -> Iterator[Figure]:
    # Each move has the keys that prepare it, and the keys that are timed.
    moves = {
        "stepping in Context": ("", "[[[]]]" * 2),
        "stepping in Breakpoints": ("2", "[[[]]]" * 2),
        "stepping in Diff": ("3", "[[[]]]" * 2),
        "stepping in Timeline": ("4", "[[[]]]" * 2),
        "switching tabs": ("", "1234" * 3),
        "scrolling a diff": ("3n\r\r\r", [DOWN, UP] * 6),
    }

    def timed(*arguments: str | Path) -> dict[str, float]:
        with Terminal([CTXVIEW, *arguments], home) as terminal:
            terminal.until("Shares of the")
            terminal.settle()
            medians = {}
            for name, (leading, pressed) in moves.items():
                terminal.type(leading)
                medians[name] = statistics.mean(sorted(map(terminal.press, pressed))[1:-1])
            return medians

    sample = timed(*SAMPLE)
    for name, path in {
        "10,000 requests": input_file(home, inputs.long_session, 10_000),
        "a 300 MB API log": input_file(home, inputs.wire_log, 300),
        "a 150 MB transcript": input_file(home, inputs.transcript, 150),
    }.items():
        for move, seconds in timed(path).items():
            yield Figure(f"{move}, {name} / a sample", seconds / sample[move], 2, f"{1000 * seconds:.0f} ms")


def shapes(home: Path) -> Iterator[Figure]:
    for name, (write, size) in SHAPES.items():
        for command in ("report", "check", "plan"):
            commands = {str(n): as_json(command, input_file(home, write, n)) for n in (size, size // 10)}
            whole, tenth = in_turns(commands, home, 3).values()
            took = f"{whole.median():.1f} s"
            yield Figure(f"{command}, {name} / a tenth of the size", whole.over(tenth), 11, took)


PARTS = {
    "current": current,
    "follow": follow,
    "report": report,
    "traces": traces,
    "peers": against_peers,
    "folder": folder,
    "cost": cost,
    "start": start,
    "keys": keys,
    "shapes": shapes,
}


def main(names: list[str]) -> int:
    if not PARTS.keys() >= set(names):
        sys.exit(__doc__)
    compileall.compile_dir(Path(ctxview.__file__).parent, quiet=1)  # pip does not compile a checkout.
    is_missed = False
    with TemporaryDirectory() as scratch:
        for name in names or PARTS:
            print(name, flush=True)
            for figure in PARTS[name](Path(scratch)):
                print(str(figure).rstrip(), flush=True)
                is_missed |= figure.is_missed
    return is_missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
