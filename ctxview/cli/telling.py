"""What the commands say, and what they say beside their output. JSON is printed without importing Rich."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from ctxview.model.calls import Skipped
from ctxview.model.values import Json
from ctxview.render.as_json import json_parts

if TYPE_CHECKING:
    from rich.text import Text

WIDEST_TABLE = 200
_MOST_WARNINGS = 10


def say(words: str) -> None:
    from ctxview.render.text import visible

    click.echo(f"ctxview: {visible(words)}", err=True)


def warn_of(skipped: Sequence[Skipped]) -> None:
    for problem in skipped[:_MOST_WARNINGS]:
        say(f"skipped {problem}")
    if len(skipped) > _MOST_WARNINGS:
        say(f"skipped {len(skipped) - _MOST_WARNINGS:,} more; --json lists them all")


def print_json(document: Json) -> None:
    for part in json_parts(document):
        click.echo(part, nl=False)
    click.echo(b"")


def print_lines(lines: Iterable[Text]) -> None:
    """A terminal gets them wrapped between words. In a pipe each stays whole, for grep."""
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
