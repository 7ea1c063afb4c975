"""The commands and their options. The work is imported only when a command runs, to keep --help quick."""

from __future__ import annotations

import atexit
import gc
import io
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import click

from ctxview import __version__
from ctxview.model.errors import CtxviewError

Command = TypeVar("Command", bound=Callable[..., object])
_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


class _Tokens(click.ParamType[int]):
    name = "tokens"

    def __init__(self, least: int) -> None:
        self._least = least

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        text = str(value).lower().replace(",", "")
        try:
            tokens = round(float(text.rstrip("km")) * {"k": 1e3, "m": 1e6}.get(text[-1:], 1))
        except (ValueError, OverflowError):
            tokens = -1
        if tokens < self._least:
            self.fail(f"{value} is not a number of tokens, such as 200000, 200k or 1m", param, ctx)
        return tokens


class _OpensByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_command = bool(args) and args[0] in (*self.commands, *ctx.help_option_names, "--version")
        return super().parse_args(ctx, args if is_command else ["open", *args])


_config_option = click.option(
    "--config", metavar="FILE", help="Settings to use instead of the nearest ctxview.yaml."
)


def _recording_options(command: Command) -> Command:
    for option in (
        _config_option,
        click.option(
            "--tokenizer",
            type=click.Choice(["auto", "estimate", "tiktoken", "ctok", "api"]),
            default="auto",
            help="How to count. Only api sends the prompt anywhere: to Anthropic's count_tokens.",
        ),
        click.option("--sample", "samples", metavar="NAME", multiple=True, help="Read a built-in sample."),
        click.argument("paths", metavar="PATH...", nargs=-1),
    ):
        command = option(command)
    return command


_request_option = click.option(
    "-r", "--request", type=int, metavar="N", help="From 1. Default: the main thread's last."
)


def _request_options(command: Command) -> Command:
    for option in (
        click.option("--buffer", type=_Tokens(0), help="Tokens held back for compaction."),
        click.option("--window", type=_Tokens(1), help="The context window, such as 200k."),
        _request_option,
    ):
        command = option(command)
    return command


_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _format_option(*formats: str) -> Callable[[Command], Command]:
    return click.option(
        "--format", "form", type=click.Choice(["text", "json", *formats]), help="Default: text."
    )


def _chosen(form: str | None, as_json: bool) -> str:
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"--json and --format {form} do not go together")
    return form or ("json" if as_json else "text")


@click.group(cls=_OpensByDefault, subcommand_metavar="[COMMAND] [PATH...]")
@click.version_option(__version__, prog_name="ctxview")
def cli() -> None:
    """See what fills Claude's context window, and where the prompt cache breaks.

    \b
      ctxview                         choose a recent Claude Code session, or a sample
      ctxview session.jsonl           open a recording, a transcript, a HAR file or a cassette
      ctxview --follow session.jsonl  watch it grow, and see a miss as it happens
      ctxview a.json b.json           find the first byte where two requests differ
      ctxview check requests/         stop a cache break in a pipeline
      ctxview plan session.jsonl      see what each fix would save
      ctxview learn                   learn how the cache works, by breaking it

    PATH is a file, a folder, or - for standard input.
    """


@cli.command("open")
@_recording_options
@_request_options
@click.option("-f", "--follow", is_flag=True, help="Keep reading as the file grows, and flag each miss.")
def open_app(**options: Any) -> None:
    """Open the app (the default). In a pipe, print the report.

    With no PATH, choose from recent Claude Code sessions and the samples.
    """
    from ctxview.cli import opening

    opening.open_app(**options)


@cli.command()
@_recording_options
@_request_options
@_json_option
def context(request: int | None, as_json: bool, **options: Any) -> None:
    """Print the breakdown and the breakpoints of one request."""
    from ctxview.cli import given, inspecting

    inspecting.print_context(given.analyse(**options), request, as_json)


@cli.command()
@_recording_options
@_request_option
@click.option("--against", type=int, metavar="N", help="Compare with this request instead of the parent.")
@_json_option
def diff(request: int | None, against: int | None, as_json: bool, **options: Any) -> int:
    """Print where two requests first differ, what that costs, and the fix.

    \b
      ctxview diff a.json b.json        two requests, the earlier one first
      ctxview diff session.jsonl -r 7   a request against the one it continues

    The exit status is 1 if they diverge, and 0 if the later is the same as the earlier or extends it.
    """
    from ctxview.cli import inspecting

    return _FAILED if inspecting.print_diff(request, against, as_json, **options) else 0


@cli.command()
@_recording_options
@click.option("--all", "everything", is_flag=True, help="List every request and miss, however many.")
@_json_option
@_format_option("csv", "jsonl", "parquet", "prometheus")
@click.option("-o", "--output", metavar="FILE", help="A new file, for csv, jsonl, parquet or prometheus.")
def report(as_json: bool, everything: bool, form: str | None, output: str | None, **options: Any) -> None:
    """Replay the cache, and print the hit rate, the cost and the dearest misses.

    For a folder or several sessions, also the totals by session, model and day.

    csv, jsonl and parquet have a row for each call, and prometheus has the totals. None holds prompt text.
    """
    form = _chosen(form, as_json)
    if form not in ("text", "json"):
        from ctxview.cli import exporting

        exporting.export(form, output, **options)
    elif output is not None:
        raise click.UsageError("-o goes with --format csv, jsonl, parquet or prometheus")
    else:
        from ctxview.cli import given, reporting

        reporting.print_report(given.analyse(**options), form == "json", everything)


@cli.command()
@_recording_options
@click.option(
    "--baseline", metavar="OLD", multiple=True, help="The running deploy's requests, to find a cold start."
)
@click.option(
    "--min-hit-rate",
    type=click.FloatRange(0, 1),
    help="Fail under this. Default: 0.85, where misses are to blame.",
)
@click.option(
    "--fail-on",
    type=click.Choice(["error", "warning", "note", "never"]),
    help="The least level that fails. Default: error.",
)
@_json_option
@_format_option("github", "sarif")
def check(as_json: bool, form: str | None, **options: Any) -> int:
    """Lint requests for what breaks the prompt cache.

    \b
      ctxview check request.json                    what one request shows
      ctxview check calls.jsonl --format github     and what changes between calls
      ctxview check new.json --baseline old.json    whether this deploy starts cold

    The exit status is 1 if it finds an error. Rules are set under `check:` in ctxview.yaml.
    """
    from ctxview.cli import advising

    return 0 if advising.print_check(_chosen(form, as_json), **options) else _FAILED


@cli.command()
@_recording_options
@click.option(
    "--emit", metavar="FILE", help="Write the recording with the best fixes applied, to a new file."
)
@_json_option
def plan(**options: Any) -> None:
    """Replay a recording with each fix applied, and rank them by money saved."""
    from ctxview.cli import advising

    advising.print_plan(**options)


@cli.command(context_settings={"allow_interspersed_args": False})
@click.option("-o", "--output", metavar="FILE", help="A new file. Default: ctxview-DATE-TIME.jsonl.")
@click.argument("command", nargs=-1, required=True)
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
@_recording_options
@click.option("-o", "--output", metavar="FILE", help="A new file, or -. Default: NAME.redacted.jsonl.")
def redact(output: str | None, **options: Any) -> None:
    """Write a copy with no recorded text, to attach to a bug report.

    It keeps the structure, sizes, times, causes and divergence paths, and is checked for that.
    """
    from ctxview.cli import redacting

    redacting.redact(output, **options)


@cli.command()
@_config_option
@click.argument("names", metavar="[LESSON | sandbox | FILE...]", nargs=-1)
def learn(names: tuple[str, ...], config: str | None) -> None:
    """Learn the prefix model by breaking it: twelve short lessons, and a sandbox.

    \b
      ctxview learn              the course, from where you left it
      ctxview learn 4            one lesson, by its number or its name
      ctxview learn sandbox      free play
      ctxview learn ours.yaml    your team's own lesson

    In a pipe it checks any lesson files, and lists the lessons.
    """
    from ctxview.cli import learning

    learning.learn(names, config)


def main(args: list[str] | None = None) -> int:
    if args is None:  # The process is ours, and nearly all that it makes lives until it ends.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A pipe on Windows cannot carry the glyphs.
    try:
        status = cli.main(
            args, prog_name="ctxview", standalone_mode=False, help_option_names=["-h", "--help"]
        )
    except click.Abort:
        return _INTERRUPTED
    except (click.ClickException, CtxviewError) as error:
        from ctxview.cli.telling import say

        say(error.format_message() if isinstance(error, click.ClickException) else str(error))
        return _BAD_INPUT
    return int(status or 0)
