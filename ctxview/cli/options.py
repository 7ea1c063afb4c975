"""The options that several commands take."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, get_args

import click

from ctxview.cli.completion import files, samples
from ctxview.model.choices import TokenizerName

Command = TypeVar("Command", bound=Callable[..., object])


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


config_option = click.option(
    "--config",
    metavar="FILE",
    shell_complete=files,
    help="Settings to use instead of the nearest ctxview.yaml.",
)


def recording_options(command: Command) -> Command:
    for option in (
        config_option,
        click.option(
            "--tokenizer",
            type=click.Choice(get_args(TokenizerName)),
            default="auto",
            help="How to count. Only api sends the prompt anywhere: to count_tokens. Default: auto.",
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
    "-r", "--request", type=int, metavar="N", help="The request, from 1. Default: the main thread's last."
)


def request_options(command: Command) -> Command:
    for option in (
        click.option("--buffer", type=_Tokens(0), help="Tokens held back for compaction."),
        click.option("--window", type=_Tokens(1), help="The context window, such as 200k."),
        request_option,
    ):
        command = option(command)
    return command


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def format_option(*formats: str) -> Callable[[Command], Command]:
    return click.option(
        "--format", "form", type=click.Choice(["text", "json", *formats]), help="Default: text."
    )


def chosen_format(form: str | None, as_json: bool) -> str:
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"--json and --format {form} do not go together")
    return form or ("json" if as_json else "text")
