"""`ctxview redact`."""

import shutil
import sys
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from ctxview.engine.analysis import Analysis
from ctxview.features.redact.copy import RedactedCopy, calls_that_differ
from ctxview.ingest.loader import load
from ctxview.ui.cli.inputs import analyse
from ctxview.ui.cli.options import InputOptions
from ctxview.ui.cli.output import print_error, print_skipped
from ctxview.util.format import counted

_MAX_LISTED = 10


def run_redact(options: InputOptions, output: str | None) -> None:
    original = analyse(options)
    first = options.files()[0]
    stem = (first.name or first.resolve().name).partition(".")[0].strip("-") or "session"
    redaction = RedactedCopy(original, Random())
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "copy") if output == "-" else Path(output or f"{stem}.redacted.jsonl")
        redaction.save(path)
        copy = Analysis.of(load([path]), original.config.settings, "estimate")
        differing = calls_that_differ(original, copy)
        if output == "-":
            with path.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
    print_skipped(original.recording.skipped)
    destination = "standard output" if output == "-" else path
    print_error(f"wrote {counted(len(original.calls), 'request')} to {destination}")
    if redaction.kept_keys:
        keys = ", ".join(sorted(redaction.kept_keys))
        print_error(f"these JSON keys were not redacted, because requests differ inside them: {keys}")
    if differing:
        listed = ", ".join(str(index + 1) for index in differing[:_MAX_LISTED])
        more = " and more" if differing[_MAX_LISTED:] else ""
        subject = f"requests {listed}{more} give" if differing[1:] else f"request {listed} gives"
        print_error(
            f"{subject} a different result after redaction, because the analysis depended on the text"
        )
    else:
        print_error("checked that the copy has the same threads, sizes, misses and divergence paths")
