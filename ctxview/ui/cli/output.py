"""Prints the output and the warnings of the commands. JSON is printed without importing Rich."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import click

from ctxview.domain.calls import Skipped
from ctxview.output.json.encode import json_parts

if TYPE_CHECKING:
    from rich.text import Text

WIDEST_TABLE = 200
_MAX_WARNINGS = 10


def print_error(message: str) -> None:
    from ctxview.output.text.layout import visible

    click.echo(f"ctxview: {visible(message)}", err=True)


def print_skipped(skipped: Sequence[Skipped]) -> None:
    for problem in skipped[:_MAX_WARNINGS]:
        print_error(f"skipped {problem}")
    if len(skipped) > _MAX_WARNINGS:
        print_error(f"skipped {len(skipped) - _MAX_WARNINGS:,} more; `ctxview report --json` lists them all")


def print_json(document: Mapping[str, object]) -> None:
    for part in json_parts(document):
        click.echo(part, nl=False)
    click.echo(b"")


def page_width() -> int:
    from rich.console import Console

    console = Console()
    return console.width if console.is_terminal else WIDEST_TABLE


def print_lines(lines: Iterable[Text]) -> None:
    """Prints lines. A terminal gets them wrapped between words. In a pipe they stay whole, for grep."""
    from rich.console import Console
    from rich.padding import Padding
    from rich.text import Text

    console = Console()
    if not console.is_terminal:
        console.print(Text("\n").join(lines), soft_wrap=True)
        return
    for line in lines:
        indent = len(line) - len(line.plain.lstrip(" "))
        console.print(Padding(line[indent:], (0, 0, 0, indent), expand=False) if indent else line)
