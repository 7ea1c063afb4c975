"""Temporary SQLite databases, for data that is too large for memory."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from ctxview.util.errors import CtxviewError

_CHECK_SIGNALS_EVERY = 200_000  # Steps of SQLite's virtual machine.


def temporary_database(tables: str) -> sqlite3.Connection:
    """SQLite removes the file's name at once, so no other user can open it and a crash leaves nothing."""
    database = sqlite3.connect("")
    database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -32000; {tables}")
    database.set_progress_handler(lambda: 0, _CHECK_SIGNALS_EVERY)  # This lets Ctrl-C stop a long query.
    return database


@contextmanager
def database_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt from None
        raise CtxviewError(
            f"this log needs a temporary file, which cannot be written ({error}); "
            "set TMPDIR to a folder with more free space"
        ) from error
