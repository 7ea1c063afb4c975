"""What a shell offers on Tab."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

SHELLS = ("bash", "zsh", "fish", "powershell")


def print_script(ctx: click.Context, param: click.Parameter, shell: str | None) -> None:
    if shell and not ctx.resilient_parsing:
        from click.shell_completion import shell_complete

        ctx.exit(shell_complete(ctx.command, {}, "ctxview", "_CTXVIEW_COMPLETE", f"{shell}_source"))


def files(ctx: click.Context, param: object, typed: str) -> list[CompletionItem[str]]:
    from click.shell_completion import CompletionItem

    return [CompletionItem(typed, type="file")]


def samples(ctx: click.Context, param: object, typed: str) -> list[str]:
    from ctxview.sample_names import SAMPLES

    return [name for name in SAMPLES if name.startswith(typed)]


def lessons(ctx: click.Context, param: object, typed: str) -> list[str] | list[CompletionItem[str]]:
    from ctxview.learn.syllabus import COURSE, SANDBOX

    return [name for name in (*COURSE, SANDBOX) if name.startswith(typed)] or files(ctx, param, typed)
