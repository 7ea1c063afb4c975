import json
import subprocess
import sys
import tomllib

import pytest

from ctxview.domain.usage import USAGE_FIELDS
from tests.support.builders import SAMPLES, billed, mark, regions, request, tool, user, write


def sample(run, name, *more):
    return json.loads(run("context", "--sample", name, "--json", "--tokenizer", "estimate", *more)[1])


def test_the_coding_agent_sample_is_near_the_published_example(run):
    published = {
        "system_prompt": 3400,
        "system_tools": 17_000,
        "agents": 75,
        "memory": 920,
        "skills": 454,
        "messages": 19_600,
        "free_space": 125_000,
        "autocompact_buffer": 33_000,
    }
    answer = sample(run, "coding-agent")
    assert {name: row["tokens"] for name, row in regions(answer).items()} == pytest.approx(
        published, rel=0.08
    )
    assert (answer["schema"], answer["request"], answer["window"]) == (1, 8, 200_000)
    assert [each["scope"] for each in answer["breakpoints"]] == ["all_sessions", "project", "session"]


def test_the_other_samples_show_what_they_are_for(run):
    reviewer = sample(run, "code-reviewer")
    assert reviewer["model"] == "claude-3-5-sonnet-20241022"
    assert [each["prefix_tokens"] for each in reviewer["breakpoints"]] == pytest.approx(
        [2000, 4000], rel=0.05
    )
    assert sample(run, "mcp-heavy")["used"] > 10 * sample(run, "mcp-deferred")["used"]
    assert sample(run, "korean-support")["breakpoints"][0]["scope"] == "request"


def test_context_as_text(run):
    status, out, err = run(
        "context", "--sample", "coding-agent", "-r", 1, "--window", "100k", "--buffer", "0"
    )
    assert (status, err) == (0, "")
    for expected in (
        "request 1/8",
        "/ 100k tokens",
        "Memory files",
        "[2] system[2]",
        "the working directory",
    ):
        assert expected in out


def test_report(run):
    first = {"time": "2026-05-01T12:00:00+02:00", **billed(request(), 10, cache_read_input_tokens=30)}
    answer = json.loads(run("report", write(first, request()), "--json", "--tokenizer", "estimate")[1])
    usage = {
        "input_tokens": 10,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": 30,
        "output_tokens": 1,
    }
    assert answer["totals"].items() >= {"requests": 2, **usage, "hit_rate": 0.75}.items()
    assert [
        (r["time"], r["parent"], r["tokens"], r["counted_by"], r["reported"]) for r in answer["requests"]
    ] == [
        ("2026-05-01T10:00:00+00:00", None, 40, "reported", usage),
        (None, 1, 8, "estimate", None),
    ]


def test_missing_usage_is_not_zero_usage(run):
    totals = json.loads(run("report", write(request()), "--json")[1])["totals"]
    assert [totals[name] for name in USAGE_FIELDS] == [None] * 4
    assert (totals["hit_rate"], totals["hit_rate_from"]) == (0, "predicted")


def test_outside_a_terminal_the_app_is_the_report(run):
    path = write(billed(request(), 1234), {"not": "a call"})
    status, out, err = run(path)
    assert (status, out, err) == run("report", path)
    assert "1,234" in out
    assert "skipped session.jsonl: line 2" in err


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["context"], "coding-agent"),
        (["report"], "no Claude Code sessions"),
        (["report", "--format", "csv"], "give a PATH, or --sample with"),
        (["plan"], "no Claude Code sessions"),
        (["probe", "-o", "-", "--", "true"], "give a file name"),
        (["cost", "--sample", "timestamp", "--by", "service"], "tag:service"),
        (["--sample", "nope"], "coding-agent"),
        (["context", "--sample", "mcp-heavy", "-r", "2"], "no request 2"),
        (["context", "--sample", "mcp-heavy", "--window", "big"], "examples: 200000"),
        (["report", "--bogus"], "--bogus"),
    ],
)
def test_bad_usage(run, args, cause):
    status, _, err = run(*args)
    assert (status, err.count("\n"), cause in err) == (2, 1, True)


@pytest.mark.parametrize("command", [["context"], ["report"], ["context", "--json"]])
def test_recorded_text_stays_text(run, command):
    nasty = "[/bold]\x1b]52;c;aGk=\x07\x9b\u202e"
    path = write(request(user(mark(nasty, ttl=nasty)), model=nasty, tools=[tool(nasty)]), name="\x1b[2J.json")
    status, out, _ = run(*command, path)
    assert status == 0
    assert "[/bold]" in out
    assert not set(out) & set("\x1b\x07\x9b\u202e")


@pytest.mark.parametrize(
    ("args", "unwanted"),
    [
        (["--help"], {"rich", "msgspec", "textual", "anthropic", "tiktoken", "ctok"}),
        (
            ["report", "--sample", "coding-agent", "--tokenizer", "estimate"],
            {"textual", "anthropic", "tiktoken", "ctok", "pypdf"},
        ),
    ],
)
def test_heavy_libraries_load_only_when_used(args, unwanted):
    program = f"import sys; from ctxview.ui.cli.main import main; main({args}); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "click" in loaded
    assert not loaded & unwanted


def test_reading_can_start_before_the_prices_and_the_engine_are_imported():
    program = "import sys, ctxview.ui.cli.commands.report; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "ctxview.ingest.loader" in loaded and not loaded & {"yaml", "ctxview.engine.analysis"}


def test_every_package_is_shipped():
    root = SAMPLES.parent
    listed = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(root).parts) for path in root.glob("ctxview/**/__init__.py")}
    assert set(listed) == found | {"ctxview.samples"}
