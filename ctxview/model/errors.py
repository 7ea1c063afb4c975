"""The one family of errors that reaches the user, as a single line."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class CtxviewError(Exception):
    """Something the user can put right. The message says what, and where."""


class Malformed(CtxviewError):
    """A document is not what its format requires. The reader adds the file and the line."""


def unknown(noun: str, name: str, known: list[str]) -> CtxviewError:
    from difflib import get_close_matches

    hint = "".join(f"; did you mean {each}?" for each in get_close_matches(name, known, 1))
    return CtxviewError(f"there is no {noun} named {name}{hint}")


def reason_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


@contextmanager
def creating(path: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError as error:
        raise CtxviewError(f"{path}: it exists, and is never overwritten; give another name") from error
    except OSError as error:
        raise CtxviewError(f"{path}: {reason_of(error)}") from error


def save_new(path: Path, parts: Iterable[bytes]) -> None:
    with creating(path), path.open("xb") as file:
        file.writelines(parts)
