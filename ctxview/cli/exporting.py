"""`ctxview report --format`, for other programs."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from ctxview.cli.given import analyse
from ctxview.cli.telling import warn_of
from ctxview.model.errors import CtxviewError, save_new
from ctxview.render.metrics import as_prometheus
from ctxview.render.rows import as_csv, as_jsonl, as_parquet

_WRITERS = {"csv": as_csv, "jsonl": as_jsonl, "parquet": as_parquet, "prometheus": as_prometheus}


def export(form: str, output: str | None, **options: Any) -> None:
    if form == "parquet" and output is None and sys.stdout.isatty():
        raise CtxviewError("Parquet is not text: name a file with -o")
    analysis = analyse(**options).whole()
    written = _WRITERS[form](analysis)
    if output in (None, "-"):
        sys.stdout.buffer.write(written)
    else:
        save_new(Path(output), [written])
    warn_of(analysis.recording.skipped)
