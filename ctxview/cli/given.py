"""From a command's paths and options to its analysis, which is imported while the files are read."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctxview.formats.load import load
from ctxview.model.calls import Recording
from ctxview.sample_names import paths_of

if TYPE_CHECKING:
    from ctxview.analysis import Analysis
    from ctxview.settings import Settings


def settings_from(config: str | None) -> Settings:
    from ctxview.settings import load_settings

    return load_settings(Path(config) if config else None)


def analyser(
    config: str | None, tokenizer: str, window: int | None = None, buffer: int | None = None
) -> Callable[[Recording], Analysis]:
    from ctxview.analysis import Analysis
    from ctxview.model.models import table_date

    table_date()  # This reads the model table.
    return partial(
        Analysis, settings=settings_from(config), tokenizer=tokenizer, window=window, buffer=buffer
    )


def analyse(paths: tuple[str, ...], samples: tuple[str, ...], **options: Any) -> Analysis:
    prepared = cache(partial(analyser, **options))
    recording = read(paths_of(paths, samples), meanwhile=prepared)
    return prepared()(recording)


def read(files: Sequence[Path], meanwhile: Callable[[], object] | None = None) -> Recording:
    if not sys.stderr.isatty():
        return load(files, None, meanwhile)
    from ctxview.cli.progress import shown

    with shown() as meter:
        return load(files, meter, meanwhile)
