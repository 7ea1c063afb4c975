"""What the commands say beside their output."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from ctxview.model.errors import CtxviewError, reason_of
from ctxview.render.text import visible


def say(words: str) -> None:
    click.echo(f"ctxview: {visible(words)}", err=True)


@contextmanager
def creating(path: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError as error:
        raise CtxviewError(f"{path}: it exists, and is never overwritten; give another name") from error
    except OSError as error:
        raise CtxviewError(f"{path}: {reason_of(error)}") from error
