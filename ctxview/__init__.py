"""See what fills Claude's context window, and where the prompt cache breaks.

Only the names in `__all__` and the documented commands are public.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, TypeVar

from ctxview.util.errors import CtxviewError
from ctxview.util.version import __version__

if TYPE_CHECKING:
    from ctxview.api import Probe, Session, assert_cache_safe, load, probe

__all__ = ["CtxviewError", "Probe", "Session", "__version__", "assert_cache_safe", "load", "probe", "record"]

_Client = TypeVar("_Client")


def record(client: _Client, path: str | os.PathLike[str] | None = None) -> _Client:
    """Returns a copy of an `anthropic` client, sync or async, that writes each Messages call to `path`.

    The default is ctxview-DATE-TIME.jsonl. If the file exists from an earlier run, the next free name is
    used. An error while recording is never raised: it becomes a warning on the `ctxview` logger. Anything
    that cannot be wrapped is returned unchanged, with a warning that says how to record it.
    """
    from ctxview.features.record.clients import warn_if_unsupported

    if warn_if_unsupported(client):
        return client
    from ctxview.features.record.sdk import recording_copy

    copy: _Client = recording_copy(client, path)
    return copy


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports the analysis on first use, so that `--help` and `record` start quickly."""
        if name not in __all__:
            raise AttributeError(f"module 'ctxview' has no attribute {name!r}")
        from ctxview import api

        return getattr(api, name)
