"""What the commands say, and what they say beside their output."""

from __future__ import annotations

from collections.abc import Iterable

import click
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from ctxview.render.text import visible


def say(words: str) -> None:
    click.echo(f"ctxview: {visible(words)}", err=True)


def print_lines(lines: Iterable[Text]) -> None:
    """A terminal gets them wrapped between words. In a pipe each stays whole, for grep."""
    console = Console()
    if not console.is_terminal:
        console.print(Text("\n").join(lines), soft_wrap=True)
        return
    for line in lines:
        indent = len(line) - len(line.plain.lstrip(" "))
        console.print(Padding(line[indent:], (0, 0, 0, indent), expand=False) if indent else line)
