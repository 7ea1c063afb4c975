"""Lets `ctxview PATH` stand for `ctxview open PATH`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

from ctxview.cli.completion import files
from ctxview.model.errors import unknown

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

DEFAULT = "open"


class OpensByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        first = args[0] if args else ""
        own = [name for param in self.get_params(ctx) for name in param.opts]
        if first in self.commands or first.partition("=")[0] in own or (ctx.resilient_parsing and not args):
            return super().parse_args(ctx, args)
        if first.isalpha() and not (os.path.lexists(first) or ctx.resilient_parsing):
            raise unknown("command or file", first, list(self.commands))
        return super().parse_args(ctx, [DEFAULT, *args])

    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order that they are defined."""
        return list(self.commands)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem[str]]:
        """Bash can offer words or files, but not both."""
        words = super().shell_complete(ctx, incomplete)
        options = self.commands[DEFAULT].shell_complete(click.Context(self.commands[DEFAULT]), incomplete)
        return list({each.value: each for each in words + options}.values()) or files(ctx, None, incomplete)
