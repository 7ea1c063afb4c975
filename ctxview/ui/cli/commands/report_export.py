"""`ctxview report --format`, in the formats that other programs read."""

import sys
from pathlib import Path

from ctxview.output.export.prometheus import as_prometheus
from ctxview.output.export.rows import as_csv, as_jsonl, as_parquet
from ctxview.ui.cli.inputs import analyse
from ctxview.ui.cli.options import InputOptions
from ctxview.ui.cli.output import print_skipped
from ctxview.util.errors import CtxviewError
from ctxview.util.files import save_new

_WRITERS = {"csv": as_csv, "jsonl": as_jsonl, "parquet": as_parquet, "prometheus": as_prometheus}


def export(options: InputOptions, form: str, output: str | None) -> None:
    if form == "parquet" and output is None and sys.stdout.isatty():
        raise CtxviewError("Parquet is a binary format; use -o to write it to a file")
    analysis = analyse(options).with_api_counts()
    written = _WRITERS[form](analysis)
    if output in (None, "-"):
        sys.stdout.buffer.write(written)
    else:
        save_new(Path(output), [written], private=False)  # A collector may run as another user.
    print_skipped(analysis.recording.skipped)
