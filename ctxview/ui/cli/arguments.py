"""The commands and their options. A command imports its code only when it runs, so that --help is fast."""

from pathlib import Path
from typing import Any

import click

from ctxview.ui.cli.options import (
    DEFAULT,
    SHELLS,
    CheckOptions,
    InputOptions,
    OpensByDefault,
    check_options,
    chosen_format,
    config_option,
    cost_keys,
    file_output_option,
    files,
    format_option,
    json_option,
    lessons,
    output_option,
    period_options,
    print_script,
    recording_options,
    request_option,
    request_options,
    scheduler_option,
    source_option,
)
from ctxview.util.options import COST_KEYS
from ctxview.util.version import __version__

_FAILED = 1


@click.group(cls=OpensByDefault, subcommand_metavar="[COMMAND] [PATH...]")
@click.version_option(__version__, prog_name="ctxview")
@click.option(
    "--completion",
    type=click.Choice(SHELLS),
    metavar="SHELL",
    expose_value=False,
    callback=print_script,
    help=f"Print the Tab completion script for one of: {', '.join(SHELLS)}.",
)
def cli() -> None:
    """See what fills Claude's context window, and where the prompt cache breaks.

    \b
      ctxview                         choose a Claude Code session, or a sample
      ctxview calls.jsonl             open a recording, a transcript or a HAR file
      ctxview --follow calls.jsonl    watch a file, and see each miss as it happens
      ctxview a.json b.json           find the first byte where two requests differ
      ctxview cost --since 5h         see where the money went
      ctxview check requests/         fail a CI job if the requests break the cache
      ctxview probe -- python app.py  find the line of code that breaks it
      ctxview plan calls.jsonl        see what each fix would save
      ctxview learn                   learn how the cache works, in thirteen lessons

    PATH is a file, a folder, or - for standard input.
    """


@cli.command(DEFAULT)
@recording_options
@request_options
@source_option()
@click.option("-f", "--follow", is_flag=True, help="Keep reading as the file grows, and show each new miss.")
def open_app(options: InputOptions, follow: bool, request: int | None) -> int:
    """Open the app (the default command).

    Without a PATH, it lists your Claude Code sessions and the samples. Without a terminal, such as
    in a pipe, it prints the report instead.
    """
    from ctxview.ui.cli.commands.open import run_open

    return run_open(options, follow, request)


@cli.command()
@recording_options
@request_options
@json_option
def context(options: InputOptions, request: int | None, as_json: bool) -> None:
    """Show what fills one request's context, and its breakpoints."""
    from ctxview.ui.cli.commands.context import print_context

    print_context(options, request, as_json)


@cli.command()
@recording_options
@request_option
@click.option("--against", type=int, metavar="N", help="Compare with request N instead of the parent.")
@source_option()
@json_option
def diff(options: InputOptions, request: int | None, against: int | None, as_json: bool) -> int:
    """Show where two requests first differ, the cost, and the fix.

    \b
      ctxview diff a.json b.json        compare two requests, the earlier first
      ctxview diff session.jsonl -r 7   compare request 7 with its parent

    A request's parent is the request that it continues. With two files that have several requests, -r picks
    the request in each file. Use --against to pick a different one in the first file.

    The exit status is 0 if the later request repeats or extends the earlier one, and 1 if they diverge.
    """
    from ctxview.ui.cli.commands.diff import print_diff

    return _FAILED if print_diff(options, request, against, as_json) else 0


@cli.command()
@recording_options
@period_options
@scheduler_option
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="List every miss, group and request in the text report. By default, it lists five groups of similar "
    "misses, ten rows in each table, and the requests only if there are 50 or fewer.",
)
@json_option
@format_option("csv", "jsonl", "parquet", "prometheus")
@output_option("Write csv, jsonl, parquet or prometheus to this new file, or to - for standard output.")
def report(
    options: InputOptions, as_json: bool, everything: bool, form: str | None, output: str | None
) -> None:
    """Show the hit rate, the cost and the most expensive misses.

    The report also shows totals by tag, prompt, session, model and day. Without a PATH, it reads all your
    Claude Code sessions.

    The csv, jsonl and parquet formats have one row for each call, and the prometheus format has the totals.
    These four formats need a PATH, and contain no prompt text.
    """
    form = chosen_format(form, as_json)
    if form not in ("text", "json"):
        from ctxview.ui.cli.commands.report_export import export

        export(options, form, output)
    elif output is not None:
        raise click.UsageError("-o works only with --format csv, jsonl, parquet or prometheus")
    else:
        from ctxview.ui.cli.commands.report import print_report

        print_report(options.or_all_sessions(), form == "json", everything)


@cli.command()
@recording_options
@click.option(
    "--by",
    metavar="KEY",
    default="kind",
    shell_complete=cost_keys,
    help=f"Group by {', '.join(COST_KEYS)} or tag:NAME. Default: kind.",
)
@period_options
@scheduler_option
@click.option("--all", "everything", is_flag=True, help="List every group and item, not only the top rows.")
@json_option
def cost(options: InputOptions, by: str, everything: bool, as_json: bool) -> None:
    """Show where the money went, and which content was avoidable.

    \b
      ctxview cost --since 5h               what used my quota this afternoon?
      ctxview cost --by window              each five-hour quota window
      ctxview cost --by project             all Claude Code sessions, by project
      ctxview cost calls.jsonl --by tool    what each tool's calls and results cost

    An item, such as a tool result, costs its first write and every later read. Without a PATH, the command
    reads all your Claude Code sessions.
    """
    from ctxview.ui.cli.commands.cost import print_cost

    print_cost(options, by, everything, as_json)


@cli.command()
@recording_options
@source_option()
@check_options
def check(options: InputOptions, checks: CheckOptions) -> int:
    """Check requests for mistakes that break the prompt cache.

    \b
      ctxview check request.json                  check one request
      ctxview check calls.jsonl --format github   also check changes between calls
      ctxview check new.json --baseline old.json  see if a deploy loses the cache

    The exit status is 1 if the check finds an error. You can configure the rules under `check:` in
    ctxview.yaml.
    """
    from ctxview.ui.cli.commands.check import run_check

    return 0 if run_check(options, checks) else _FAILED


@cli.command(context_settings={"allow_interspersed_args": False})
@source_option(".")
@click.option(
    "--call-tool",
    metavar="NAME[=JSON]",
    multiple=True,
    help="Reply with a call to this tool, which your program will really run. Without JSON, the input is "
    "made from the tool's schema. May be repeated.",
)
@click.option("--reply", metavar="TEXT", help="Reply with this text, if your program needs a certain one.")
@click.option(
    "--replay",
    metavar="FILE",
    shell_complete=files,
    help="Reply with the responses in a recording. Your program will really run their tool calls.",
)
@click.option(
    "--input",
    "stdin",
    metavar="FILE",
    shell_complete=files,
    help="Give each run this file, or - for standard input, as its standard input.",
)
@click.option(
    "--runs", type=click.IntRange(2), default=3, metavar="N", help="Run the command N times. Default: 3."
)
@click.option(
    "--timeout",
    type=click.IntRange(1, 86_400),
    default=60,
    metavar="SECONDS",
    help="Stop a run that takes longer than this. Default: 60.",
)
@file_output_option("Also save the requests of all runs in this new file.")
@config_option
@check_options
@click.argument("command", nargs=-1, required=True, shell_complete=files)
def probe(
    command: tuple[str, ...], source: str, config: str | None, checks: CheckOptions, **rest: Any
) -> int:
    """Run a program offline, and find the line that breaks its cache.

    \b
      ctxview probe -- python agent.py
      ctxview probe --call-tool search --format github -- node agent.js

    The command really runs (three times by default), with all its side effects. Its calls to Claude go to a
    stand-in on this machine, so they need no API key and cost nothing. Its output goes to standard
    error.

    The exit status is 1 if the check finds an error, and 2 if the command fails, hangs or makes no call.
    """
    from ctxview.ui.cli.commands.probe import run_probe

    return 0 if run_probe(command, InputOptions(config=config, source=source), checks, **rest) else _FAILED


@cli.command()
@recording_options
@period_options
@file_output_option("Apply the best fixes to the recording, and write the result to this new file.", "--emit")
@json_option
def plan(options: InputOptions, as_json: bool, output: str | None) -> None:
    """Try each fix on a recording, and rank the fixes by money saved.

    Without a PATH, the command reads all your Claude Code sessions, and prices Claude Code's settings.
    """
    from ctxview.ui.cli.commands.plan import print_plan

    print_plan(options, as_json, output)


@cli.command(context_settings={"allow_interspersed_args": False})
@file_output_option("Write the recording to this new file. Default: ctxview-DATE-TIME.jsonl.")
@click.argument("command", nargs=-1, required=True, shell_complete=files)
def record(output: str | None, command: tuple[str, ...]) -> int:
    """Run a command, and record its calls to Claude.

    \b
      ctxview record -- claude
      ctxview record -o calls.jsonl -- python agent.py

    ctxview starts a proxy on this machine, and sets ANTHROPIC_BASE_URL so that the command uses it. Your API
    key is never written to the file. ctxview exits with the command's exit status.
    """
    from ctxview.ui.cli.commands.record import run_record

    return run_record(command, output)


@cli.command()
@recording_options
@output_option("Write to this new file, or to - for standard output. Default: NAME.redacted.jsonl.")
def redact(options: InputOptions, output: str | None) -> None:
    """Copy a recording without its text, so that you can share it.

    The copy keeps the structure, the sizes, the times, the causes of misses and the paths at which requests
    differ, so it is useful in a bug report. ctxview checks that the copy gives the same results.
    """
    from ctxview.ui.cli.commands.redact import run_redact

    run_redact(options, output)


@cli.command()
@config_option
@click.argument("names", metavar="[LESSON | sandbox | FILE...]", nargs=-1, shell_complete=lessons)
def learn(names: tuple[str, ...], config: str | None) -> int:
    """Learn how the cache works, in thirteen lessons and a sandbox.

    \b
      ctxview learn              continue the course
      ctxview learn 4            open one lesson, by its number or its name
      ctxview learn sandbox      experiment freely
      ctxview learn ours.yaml    open a lesson that your team wrote

    Without a terminal, such as in a pipe, it checks the lesson files that you name and lists the lessons.
    """
    from ctxview.ui.cli.commands.learn import run_learn

    return run_learn(names, Path(config) if config else None)
