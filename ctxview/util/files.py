"""Expands the paths that users give, and creates new files without overwriting any."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ctxview.util.errors import CtxviewError, reason_of

_OWNER_ONLY, _EVERYONE = 0o600, 0o666


def expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  Path.expanduser raises on an unknown user.


def create(path: Path, private: bool = True) -> int:
    """Creates a file and returns its descriptor. Fails if anything has that name, even a link."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND | getattr(os, "O_BINARY", 0)
    return os.open(path, flags, _OWNER_ONLY if private else _EVERYONE)


def create_numbered(wanted: Path) -> tuple[Path, int]:
    """Creates a file as `create` does. If the name is taken, it uses the next free one, such as NAME-2."""
    path, numbers = wanted, count(2)
    while True:
        try:
            return path, create(path)
        except FileExistsError:
            path = wanted.with_stem(f"{wanted.stem}-{next(numbers)}")


@contextmanager
def creating(path: Path) -> Iterator[None]:
    """Turns a failure to create or write the file into a message for the user."""
    try:
        yield
    except FileExistsError as error:
        raise CtxviewError(f"{path}: the file exists and is never overwritten; use another name") from error
    except OSError as error:
        raise CtxviewError(f"{path}: {reason_of(error)}") from error


def require_free_name(path: Path) -> None:
    """Fails now, and not after slow work, if `save_new` could not create the file."""
    save_new(path, ())
    path.unlink()


def save_new(path: Path, parts: Iterable[bytes], private: bool = True) -> None:
    """Writes the whole file or leaves no file. A file that contains recorded text must be `private`."""
    with creating(path):
        descriptor = create(path, private)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.writelines(parts)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
