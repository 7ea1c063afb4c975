"""The commands and their options. The work is imported only when a command runs, to keep --help quick."""

from __future__ import annotations

from typing import Any, get_args

import click

from ctxview.cli.completion import SHELLS, files, lessons, print_script
from ctxview.cli.group import DEFAULT, OpensByDefault
from ctxview.cli.options import (
    chosen_format,
    config_option,
    format_option,
    json_option,
    recording_options,
    request_option,
    request_options,
)
from ctxview.model.choices import FailOn
from ctxview.version import __version__

_FAILED = 1


@click.group(cls=OpensByDefault, subcommand_metavar="[COMMAND] [PATH...]")
@click.version_option(__version__, prog_name="ctxview")
@click.option(
    "--completion",
    type=click.Choice(SHELLS),
    metavar="SHELL",
    expose_value=False,
    callback=print_script,
    help=f"Print the script for Tab completion: {', '.join(SHELLS)}.",
)
def cli() -> None:
    """See what fills Claude's context window, and where the prompt cache breaks.

    \b
      ctxview                       choose a Claude Code session, or a sample
      ctxview calls.jsonl           open a recording, a transcript or a HAR file
      ctxview --follow calls.jsonl  watch it grow, and see a miss as it happens
      ctxview a.json b.json         find the first byte where two requests differ
      ctxview check requests/       stop a cache break in a pipeline
      ctxview plan calls.jsonl      see what each fix would save
      ctxview learn                 learn how the cache works, by breaking it

    PATH is a file, a folder, or - for standard input.
    """


@cli.command(DEFAULT)
@recording_options
@request_options
@click.option("-f", "--follow", is_flag=True, help="Keep reading as the file grows, and flag each miss.")
def open_app(**options: Any) -> int:
    """Open the app (the default). In a pipe, print the report.

    With no PATH, choose from recent Claude Code sessions and the samples.
    """
    from ctxview.cli import opening

    return opening.open_app(**options)


@cli.command()
@recording_options
@request_options
@json_option
def context(request: int | None, as_json: bool, **options: Any) -> None:
    """Print the breakdown and the breakpoints of one request."""
    from ctxview.cli import given, inspecting

    inspecting.print_context(given.analyse(**options), request, as_json)


@cli.command()
@recording_options
@request_option
@click.option("--against", type=int, metavar="N", help="Compare with this request instead of the parent.")
@json_option
def diff(request: int | None, against: int | None, as_json: bool, **options: Any) -> int:
    """Print where two requests first differ, the cost, and the fix.

    \b
      ctxview diff a.json b.json        two requests, the earlier one first
      ctxview diff session.jsonl -r 7   a request against the one it continues

    From each of two files with several requests it takes -r, or the last of the main thread.
    --against is then the request in the first.

    The exit status is 1 if they diverge, and 0 if the later is the same as the earlier or extends it.
    """
    from ctxview.cli import inspecting

    return _FAILED if inspecting.print_diff(request, against, as_json, **options) else 0


@cli.command()
@recording_options
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="List every request and miss. Without it: five kinds of miss, and up to 50 requests.",
)
@json_option
@format_option("csv", "jsonl", "parquet", "prometheus")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    shell_complete=files,
    help="A new file, or -, for csv, jsonl, parquet or prometheus.",
)
def report(as_json: bool, everything: bool, form: str | None, output: str | None, **options: Any) -> None:
    """Print the hit rate, the cost and the dearest misses.

    For a folder or several sessions, also the totals by session, model and day.

    csv, jsonl and parquet have a row for each call, and prometheus has the totals. None holds prompt text.
    """
    form = chosen_format(form, as_json)
    if form not in ("text", "json"):
        from ctxview.cli import exporting

        exporting.export(form, output, **options)
    elif output is not None:
        raise click.UsageError("-o goes with --format csv, jsonl, parquet or prometheus")
    else:
        from ctxview.cli import given, reporting

        reporting.print_report(given.analyse(**options), form == "json", everything)


@cli.command()
@recording_options
@click.option(
    "--baseline",
    metavar="OLD",
    multiple=True,
    shell_complete=files,
    help="The running deploy's requests, to find a cold start. May be repeated.",
)
@click.option(
    "--min-hit-rate",
    type=click.FloatRange(0, 1),
    help="Fail under this. Default: 0.85, where misses are to blame.",
)
@click.option(
    "--fail-on",
    type=click.Choice(get_args(FailOn)),
    help="The least level that fails. Default: error.",
)
@json_option
@format_option("github", "sarif")
def check(as_json: bool, form: str | None, **options: Any) -> int:
    """Lint requests for what breaks the prompt cache.

    \b
      ctxview check request.json                  what one request shows
      ctxview check calls.jsonl --format github   and what changes between calls
      ctxview check new.json --baseline old.json  whether this deploy starts cold

    The exit status is 1 if it finds an error. Rules are set under `check:` in ctxview.yaml.
    """
    from ctxview.cli import advising

    return 0 if advising.print_check(chosen_format(form, as_json), **options) else _FAILED


@cli.command()
@recording_options
@click.option(
    "--emit",
    metavar="FILE",
    shell_complete=files,
    help="Write the recording with the best fixes applied, to a new file.",
)
@json_option
def plan(**options: Any) -> None:
    """Replay with each fix applied, and rank them by money saved."""
    from ctxview.cli import advising

    advising.print_plan(**options)


@cli.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    shell_complete=files,
    help="A new file. Default: ctxview-DATE-TIME.jsonl.",
)
@click.argument("command", nargs=-1, required=True, shell_complete=files)
def record(output: str | None, command: tuple[str, ...]) -> int:
    """Run a command, and record its calls to Claude.

    \b
      ctxview record -- claude
      ctxview record -o calls.jsonl -- python agent.py

    The command gets an ANTHROPIC_BASE_URL that leads through a proxy on this machine. Keys are never written.
    The exit status is the command's.
    """
    from ctxview.cli import recording

    return recording.record(command, output)


@cli.command()
@recording_options
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    shell_complete=files,
    help="A new file, or -. Default: NAME.redacted.jsonl.",
)
def redact(output: str | None, **options: Any) -> None:
    """Write a copy with no recorded text, for a bug report.

    It keeps the structure, sizes, times, causes and divergence paths, and is checked for that.
    """
    from ctxview.cli import redacting

    redacting.redact(output, **options)


@cli.command()
@config_option
@click.argument("names", metavar="[LESSON | sandbox | FILE...]", nargs=-1, shell_complete=lessons)
def learn(names: tuple[str, ...], config: str | None) -> int:
    """Learn the cache by breaking it: twelve lessons and a sandbox.

    \b
      ctxview learn              the course, from where you left it
      ctxview learn 4            one lesson, by its number or its name
      ctxview learn sandbox      free play
      ctxview learn ours.yaml    your team's own lesson

    In a pipe it checks any lesson files, and lists the lessons.
    """
    from ctxview.cli import learning

    return learning.learn(names, config)
