"""`ctxview report --format`, in the formats that other programs read."""

import sys
from pathlib import Path

from ctxview.output.export.prometheus import as_prometheus
from ctxview.output.export.rows import as_csv, as_jsonl, as_parquet, require_pyarrow, rows_of
from ctxview.output.text.layout import visible
from ctxview.ui.cli.inputs import analyse_any_length, rows_in
from ctxview.ui.cli.options import InputOptions
from ctxview.ui.cli.output import print_skipped
from ctxview.ui.cli.progress_bar import progress_bar
from ctxview.util.errors import CtxviewError
from ctxview.util.files import require_free_name, save_new

_ROW_WRITERS = {"csv": as_csv, "jsonl": as_jsonl, "parquet": as_parquet}


def export(options: InputOptions, form: str, output: str | None) -> None:
    if form == "parquet":
        if output is None and sys.stdout.isatty():
            raise CtxviewError("Parquet is a binary format; use -o to write it to a file")
        require_pyarrow()
    path = None if output in (None, "-") else Path(output)
    if path:
        require_free_name(path)
    writer = _ROW_WRITERS.get(form)
    with progress_bar():
        analysis = analyse_any_length(options, rows_of if writer else None)
        written = writer(rows_in(analysis, rows_of, visible)) if writer else [as_prometheus(analysis)]
        if path:
            save_new(path, written, private=False)  # A collector may run as another user.
    if not path:
        sys.stdout.buffer.writelines(written)
    print_skipped(analysis.recording.skipped)
