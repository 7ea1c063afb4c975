"""The options that several commands take, Tab completion, and the default command."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, get_args

import click

from ctxview.util.errors import unknown_name_error
from ctxview.util.options import COST_KEYS, FailOn, TokenizerName

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from ctxview.util.period import Period

SHELLS = ("bash", "zsh", "fish", "powershell")
DEFAULT = "open"
Command = TypeVar("Command", bound=Callable[..., object])


def print_script(ctx: click.Context, param: click.Parameter, shell: str | None) -> None:
    if shell and not ctx.resilient_parsing:
        from click.shell_completion import shell_complete

        ctx.exit(shell_complete(ctx.command, {}, "ctxview", "_CTXVIEW_COMPLETE", f"{shell}_source"))


def files(ctx: click.Context, param: object, typed: str) -> list[CompletionItem[str]]:
    from click.shell_completion import CompletionItem

    return [CompletionItem(typed, type="file")]


def samples(ctx: click.Context, param: object, typed: str) -> list[str]:
    from ctxview.ingest.samples import SAMPLES

    return [name for name in SAMPLES if name.startswith(typed)]


def cost_keys(ctx: click.Context, param: object, typed: str) -> list[str]:
    return [key for key in COST_KEYS if key.startswith(typed)]


def lessons(ctx: click.Context, param: object, typed: str) -> list[str] | list[CompletionItem[str]]:
    from ctxview.domain.rules import COURSE, SANDBOX

    return [name for name in (*COURSE, SANDBOX) if name.startswith(typed)] or files(ctx, param, typed)


class OpensByDefault(click.Group):
    """A group that runs the `open` command if the first argument is not the name of a command."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        first = args[0] if args else ""
        flags = [name for param in self.get_params(ctx) for name in param.opts]
        if first in self.commands or first.partition("=")[0] in flags or (ctx.resilient_parsing and not args):
            return super().parse_args(ctx, args)
        if first.isalpha() and not (os.path.lexists(first) or ctx.resilient_parsing):
            raise unknown_name_error("command or file", first, list(self.commands))
        return super().parse_args(ctx, [DEFAULT, *args])

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Returns the commands in the order that they are defined, instead of alphabetically."""
        return list(self.commands)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem[str]]:
        """Returns commands and options, or files if none match. Bash cannot offer both words and files."""
        words = super().shell_complete(ctx, incomplete)
        options = self.commands[DEFAULT].shell_complete(click.Context(self.commands[DEFAULT]), incomplete)
        return list({each.value: each for each in words + options}.values()) or files(ctx, None, incomplete)


class InputOptions(NamedTuple):
    """What to read, and how to analyse it."""

    paths: tuple[str, ...] = ()
    samples: tuple[str, ...] = ()
    config: str | None = None
    tokenizer: str = "auto"
    window: int | None = None
    buffer: int | None = None
    since: str | None = None
    until: str | None = None
    source: str | None = None
    scheduler: str | None = None

    @property
    def config_path(self) -> Path | None:
        return Path(self.config) if self.config else None

    @property
    def period(self) -> Period:
        from ctxview.util.period import Period

        return Period.of(self.since, self.until)

    @property
    def has_input(self) -> bool:
        return bool(self.paths or self.samples)

    def or_all_sessions(self) -> InputOptions:
        """Returns options that read all Claude Code sessions, if the user named no input."""
        if self.has_input:
            return self
        from ctxview.claude.claude_code.sessions import active_folder

        return self._replace(paths=(str(active_folder(self.period)),))

    def files(self) -> list[Path]:
        from ctxview.ingest.samples import paths_of

        return paths_of(self.paths, self.samples)


class CheckOptions(NamedTuple):
    form: str
    baseline: tuple[str, ...]
    min_hit_rate: float | None
    fail_on: FailOn | None


class _Tokens(click.ParamType[int]):
    name = "tokens"

    def __init__(self, minimum: int) -> None:
        self._minimum = minimum

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        text = str(value).lower().replace(",", "")
        try:
            tokens = round(float(text.rstrip("km")) * {"k": 1e3, "m": 1e6}.get(text[-1:], 1))
        except (ValueError, OverflowError):
            tokens = -1
        if tokens < self._minimum:
            self.fail(f"{value} is not a valid number of tokens (examples: 200000, 200k, 1m)", param, ctx)
        return tokens


config_option = click.option(
    "--config",
    metavar="FILE",
    shell_complete=files,
    help="Read the settings from FILE instead of the nearest ctxview.yaml.",
)


def recording_options(run: Callable[..., object]) -> Callable[..., object]:
    """Adds the options that name the input. The command gets them first, as one `InputOptions`."""

    @wraps(run)
    def with_options(**values: Any) -> object:
        fields = {name: values.pop(name) for name in InputOptions._fields if name in values}
        return run(InputOptions(**fields), **values)

    command: Callable[..., object] = with_options
    for option in (
        config_option,
        click.option(
            "--tokenizer",
            type=click.Choice(get_args(TokenizerName)),
            default="auto",
            help="How to count tokens. Only api sends your prompts anywhere (to the count_tokens endpoint). "
            "Default: auto.",
        ),
        click.option(
            "--sample",
            "samples",
            metavar="NAME",
            multiple=True,
            shell_complete=samples,
            help="Read a built-in sample. May be repeated.",
        ),
        click.argument("paths", metavar="PATH...", nargs=-1, shell_complete=files),
    ):
        command = option(command)
    return command


request_option = click.option(
    "-r",
    "--request",
    type=int,
    metavar="N",
    help="Show request N, counting from 1. Default: the last request of the main thread.",
)


def request_options(command: Command) -> Command:
    for option in (
        click.option("--buffer", type=_Tokens(0), help="The number of tokens reserved for compaction."),
        click.option("--window", type=_Tokens(1), help="The size of the context window, such as 200k."),
        request_option,
    ):
        command = option(command)
    return command


def period_options(command: Command) -> Command:
    since = "Count only the calls from this time on: a span such as 5h or 7d, or an ISO time or date (UTC)."
    for name, about in (
        ("--until", "Count only the calls before this time, or up to this date."),
        ("--since", since),
    ):
        command = click.option(name, metavar="WHEN", help=about)(command)
    return command


scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Spread the work over the Dask cluster at ADDRESS. The recorded text is sent to its workers.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def format_option(*formats: str) -> Callable[[Command], Command]:
    choices = click.Choice(["text", "json", *formats])
    return click.option("--format", "form", type=choices, help="The output format. Default: text.")


def output_option(help: str) -> Callable[[Command], Command]:
    return click.option("-o", "--output", metavar="FILE", shell_complete=files, help=help)


def file_output_option(help: str, *other_names: str) -> Callable[[Command], Command]:
    """Returns `-o` for a command that needs its standard output for something else."""

    def refuse_dash(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
        if name == "-":
            raise click.BadParameter("give a file name, because standard output is already in use")
        return name

    names = ("-o", "--output", *other_names, "output")
    return click.option(*names, metavar="FILE", shell_complete=files, callback=refuse_dash, help=help)


def source_option(default: str | None = None) -> Callable[[Command], Command]:
    about = "Find the lines that cause the problems in the project in DIR."
    return click.option(
        "--source",
        metavar="DIR",
        default=default,
        shell_complete=files,
        help=f"{about} Default: the working folder." if default else about,
    )


def check_options(run: Callable[..., object]) -> Callable[..., object]:
    """Adds the options of `check` and `probe`. The command gets them as one argument, named `checks`."""

    @wraps(run)
    def with_options(*args: Any, as_json: bool, form: str | None, **values: Any) -> object:
        fields = {name: values.pop(name) for name in CheckOptions._fields if name in values}
        return run(*args, checks=CheckOptions(chosen_format(form, as_json), **fields), **values)

    command: Callable[..., object] = with_options
    for option in (
        format_option("github", "sarif"),
        json_option,
        click.option(
            "--fail-on",
            type=click.Choice(get_args(FailOn)),
            help="Fail at this level or above. Default: error.",
        ),
        click.option(
            "--min-hit-rate",
            type=click.FloatRange(0, 1),
            help="Fail if the hit rate is lower than this, such as 0.9. Without this option, a rate below "
            "0.85 fails only if misses are the main reason.",
        ),
        click.option(
            "--baseline",
            metavar="OLD",
            multiple=True,
            shell_complete=files,
            help="Requests from the deployed version, to see if the new one can read its cache. "
            "May be repeated.",
        ),
    ):
        command = option(command)
    return command


def chosen_format(form: str | None, as_json: bool) -> str:
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"--json and --format {form} cannot be used together")
    return form or ("json" if as_json else "text")
