"""`ctxview redact`."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from ctxview.analysis import Analysis
from ctxview.cli.given import analyse, settings_from
from ctxview.cli.telling import say, warn_of
from ctxview.formats.load import load
from ctxview.redact.check import unlike
from ctxview.redact.copy import Redaction
from ctxview.render.figures import counted

_MOST_LISTED = 10


def redact(output: str | None, **options: Any) -> None:
    original = analyse(**options)
    stem = original.recording.name.partition(" and ")[0].partition(".")[0].strip("-") or "session"
    redaction = Redaction(original, Random())
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "copy") if output == "-" else Path(output or f"{stem}.redacted.jsonl")
        redaction.save(path)
        differing = unlike(original, Analysis(load([path]), settings_from(options["config"]), "estimate"))
        if output == "-":
            with path.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
    warn_of(original.recording.skipped)
    say(f"wrote {counted(len(original.calls), 'request')} to {'standard output' if output == '-' else path}")
    if redaction.kept_keys:
        say(
            f"kept, as a divergence path runs through them, the keys {', '.join(sorted(redaction.kept_keys))}"
        )
    if differing:
        listed = ", ".join(str(index + 1) for index in differing[:_MOST_LISTED])
        more = " and more" if differing[_MOST_LISTED:] else ""
        say(f"the copy is judged otherwise at request {listed}{more}: its text mattered there")
    else:
        say("checked: the copy has the same threads, sizes, misses and divergence paths")
