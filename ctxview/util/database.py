"""Temporary SQLite databases, for data that is too large for memory."""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ctxview.util.errors import CtxviewError

_CHECK_SIGNALS_EVERY = 200_000  # Steps of SQLite's virtual machine.


class TemporaryDatabase:
    """SQLite removes the file's name at once, so no other user can open it and a crash leaves nothing."""

    def __init__(self, tables: str) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)  # Any thread may be the one to free it.
        self._db.set_progress_handler(lambda: 0, _CHECK_SIGNALS_EVERY)  # This lets Ctrl-C stop a long query.
        weakref.finalize(self, self._db.close)
        self.run(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -32000; {tables}")

    def run(self, script: str) -> None:
        with _explained_errors():
            self._db.executescript(script)

    def write(self, statement: str, rows: Iterable[Any]) -> None:
        with _explained_errors():
            self._db.executemany(statement, rows)

    def rows(self, query: str, *values: object) -> Iterator[Any]:
        with _explained_errors():
            yield from self._db.execute(query, values)

    def row(self, query: str, *values: object) -> Any:
        (row,) = self.rows(query, *values)
        return row


@contextmanager
def _explained_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt from None
        raise CtxviewError(
            f"this log needs a temporary file, which cannot be written ({error}); "
            "set TMPDIR to a folder with more free space"
        ) from error
