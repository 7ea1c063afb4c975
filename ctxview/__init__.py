"""See what fills Claude's context window, and where the prompt cache breaks.

Only the names in `__all__` and the documented commands are public.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, TypeVar

from ctxview.model.errors import CtxviewError
from ctxview.version import __version__

if TYPE_CHECKING:
    from ctxview.api import Session, assert_cache_safe, load

__all__ = ["CtxviewError", "Session", "__version__", "assert_cache_safe", "load", "record"]

_Client = TypeVar("_Client")


def record(client: _Client, path: str | os.PathLike[str] | None = None) -> _Client:
    """A copy of an `anthropic` client, sync or async, that writes each Messages call to `path`.

    A file from an earlier run is kept, and the next free name is taken. A fault in recording is logged as a
    warning, and never raised.
    """
    from ctxview.recorder.sdk import recording_copy

    copy: _Client = recording_copy(client, path)
    return copy


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The analysis is imported on first use, to keep `--help` and `record` quick."""
        if name not in __all__:
            raise AttributeError(f"module 'ctxview' has no attribute {name!r}")
        from ctxview import api

        return getattr(api, name)
