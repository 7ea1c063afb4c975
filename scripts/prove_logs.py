"""Checks each reader of traces and logs against the library that really writes them.

    scripts/with-venv python scripts/prove_logs.py [--keep FOLDER] [WRITER...]

Each library sends the conversations in log_writers/ to the stand-in of `ctxview probe`, and `ctxview record`
records the calls. The library's log must give the same totals and causes as the recording. The script
installs the libraries into a temporary folder, so it needs PyPI, npm and Node.js.
"""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from libraries import folder_and_names, install_node, install_python, run
from log_writers.conversations import turns

from ctxview.claude.api.model_table import ModelTable
from ctxview.features.probe.environment import DUMMY_KEY
from ctxview.features.probe.replies import Replies
from ctxview.features.probe.stand_in import StandIn

PROGRAMS = Path(__file__).resolve().parent / "log_writers"
ENVIRONMENTS = {
    "env": [
        *("anthropic", "langchain", "langchain-anthropic", "langfuse", "langsmith", "litellm", "logfire"),
        *("openinference-instrumentation-anthropic", "openinference-instrumentation-langchain"),
        *("opentelemetry-instrumentation-anthropic", "opentelemetry-instrumentation-genai-anthropic"),
        *("opentelemetry-sdk", "opentelemetry-exporter-otlp-json-file", "pydantic-ai-slim"),
    ],
    # These versions wrote other attributes and log lines, and many apps still run them.
    "old": [
        "anthropic==0.69.0",
        "opentelemetry-instrumentation-anthropic==0.47.3",
        "opentelemetry-sdk==1.37.0",
        "wrapt<2",
    ],
}
NODE_PACKAGES = [
    *("ai", "@ai-sdk/anthropic", "zod", "@opentelemetry/api", "@opentelemetry/sdk-trace-node"),
    "@opentelemetry/otlp-transformer",
]
SPAN_FILES = ("console.log", "otlp.jsonl")
ALONE = "alone.jsonl"  # The library's spans without the SDK's own, which would supply the usage.
INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Writer(NamedTuple):
    files: tuple[str, ...] = (*SPAN_FILES, ALONE)
    without_usage: int = 0  # The number of calls whose usage the library does not log.
    has_content: bool = True
    has_tools: bool = True  # If not, a change of tools must be a miss with an unknown cause.
    miscounts_output: bool = False  # It adds the running totals of a stream, unless the SDK's span is there.
    variable: str = ""  # It turns the log on.
    environment: str = "env"


WRITERS = {
    "sdk_spans": Writer(SPAN_FILES, has_tools=False),
    "sdk_spans_without_content": Writer(SPAN_FILES, has_content=False),
    "genai": Writer(),
    "openllmetry": Writer(miscounts_output=True),
    "openllmetry_cut": Writer(SPAN_FILES),
    "old.openllmetry": Writer(("console.log",), without_usage=4, environment="old"),
    "openinference": Writer(),
    "openinference_langchain": Writer(),
    "logfire": Writer(),
    "logfire_latest": Writer(),
    "pydantic_ai": Writer(),
    "langfuse": Writer((*SPAN_FILES, ALONE, "observations.json")),
    "vercel": Writer(SPAN_FILES, environment="node"),
    "langsmith_langchain": Writer(("runs.jsonl", "queried.jsonl")),
    "langsmith_sdk": Writer(("runs.jsonl", "queried.jsonl")),
    "langchain_collector": Writer(("runs.jsonl",)),
    "litellm_chat": Writer(("console.log",), variable="LITELLM_PRINT_STANDARD_LOGGING_PAYLOAD=1"),
    "litellm_messages": Writer(("console.log",), variable="LITELLM_PRINT_STANDARD_LOGGING_PAYLOAD=1"),
    "sdk_debug": Writer(("debug.log",), variable="ANTHROPIC_LOG=debug", without_usage=16),
    "old.sdk_debug": Writer(
        ("debug.log",), variable="ANTHROPIC_LOG=debug", without_usage=16, environment="old"
    ),
}
CTXVIEW = [sys.executable, "-m", "ctxview"]


def write_logs(name: str, writer: Writer, installed: Path, folder: Path) -> str:
    """Runs the library in the folder, and returns its error output if it fails."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(PROGRAMS, folder)
    (folder / "turns.json").write_text(json.dumps([each._asdict() for each in turns()]))
    python = [
        installed / writer.environment / "bin/python",
        "write_log.py",
        name.rpartition(".")[2],
        *writer.files,
    ]
    program = ["node", "write_log.mjs"] if writer.environment == "node" else python
    with StandIn(Replies(tools={"lend": None}), ModelTable()) as stand_in, stand_in.serving():
        variables = {"ANTHROPIC_BASE_URL": stand_in.url, "ANTHROPIC_API_KEY": DUMMY_KEY}
        variables.update([writer.variable.split("=")] if writer.variable else [])
        done = run([*CTXVIEW, "record", "-o", "wire.jsonl", "--", *program], folder, variables)
    (folder / "console.log").write_text(done.stdout)
    (folder / "debug.log").write_text(done.stderr)
    if ALONE in writer.files and not done.returncode:
        spans = (folder / "otlp.jsonl").read_text().splitlines(keepends=True)
        (folder / ALONE).write_text(
            "".join(each for each in spans if '"anthropic.messages.create"' not in each)
        )
    return done.stderr[-2000:] if done.returncode else ""


def report_of(file: Path) -> dict:
    done = run([*CTXVIEW, "report", "--json", file], file.parent)
    return json.loads(done.stdout) if done.stdout else {"error": done.stderr}


def causes_in(report: dict) -> dict[int, str]:
    return {
        number: each["miss"]["cause"] for number, each in enumerate(report["requests"], 1) if each["miss"]
    }


def usages_in(report: dict, counts: tuple[str, ...]) -> list[list[int] | None]:
    return [each["reported"] and [each["reported"][name] for name in counts] for each in report["requests"]]


def differences(writer: Writer, file: str, wire: dict, log: dict) -> Iterator[str]:
    if "error" in log:
        yield log["error"]
        return
    yield from (f"skipped: {each['reason']}" for each in log["skipped"][:3])
    counts = INPUT_COUNTS if writer.miscounts_output and file == ALONE else (*INPUT_COUNTS, "output_tokens")
    has_all_usage = not writer.without_usage and "output_tokens" in counts
    for name in ("requests", *counts, "cost_usd") if has_all_usage else ("requests",):
        if log["totals"][name] != wire["totals"][name]:
            yield f"{name} is {log['totals'][name]}, not {wire['totals'][name]}"
    ours, theirs = (usages_in(report, counts) for report in (log, wire))
    differing = [usage for usage, true in zip(ours, theirs, strict=False) if usage != true]
    if differing != [None] * writer.without_usage:
        yield f"the usage is {ours}, not {theirs}"
    expected = causes_in(wire)
    if not {"system_changed", "tools_changed"} <= {*expected.values()}:
        yield f"the recording lacks a planted miss: {expected}"
    if not writer.has_tools:
        expected = {
            number: "unknown" if cause == "tools_changed" else cause for number, cause in expected.items()
        }
    if causes_in(log) != (expected if writer.has_content else {}):
        yield f"the causes are {causes_in(log)}, not {expected}"


def main() -> int:
    failures = 0
    with folder_and_names(__doc__, "WRITER") as (installed, names):
        for environment, packages in ENVIRONMENTS.items():
            install_python(installed / environment, ["--prerelease", "if-necessary", *packages])
        install_node(installed, NODE_PACKAGES)
        for name in names or WRITERS:
            writer, folder = WRITERS[name], installed / "logs" / name
            error = write_logs(name, writer, installed, folder)
            for file in writer.files:
                reports = report_of(folder / "wire.jsonl"), report_of(folder / file)
                problem = error or "; ".join(differences(writer, file, *reports))
                print(f"{name:<26} {file:<14} {'FAILED' if problem else 'ok'} {problem}", flush=True)
                failures += bool(problem)
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
