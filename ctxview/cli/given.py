"""From a command's paths and options to its analysis."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from ctxview.analysis import Analysis
from ctxview.formats.load import load
from ctxview.model.calls import Recording
from ctxview.sample_names import no_such_sample, sample_path
from ctxview.settings import Settings, load_settings


def paths_of(paths: tuple[str, ...], samples: tuple[str, ...]) -> list[Path]:
    if not (paths or samples):
        raise no_such_sample()
    return [*map(Path, paths), *map(sample_path, samples)]


def settings_from(config: str | None) -> Settings:
    return load_settings(Path(config) if config else None)


def analyse(
    paths: tuple[str, ...],
    samples: tuple[str, ...],
    config: str | None,
    tokenizer: str,
    window: int | None = None,
    buffer: int | None = None,
) -> Analysis:
    files, settings = paths_of(paths, samples), settings_from(config)
    return Analysis(read(files), settings, tokenizer, window, buffer)


def read(files: Sequence[Path]) -> Recording:
    if not sys.stderr.isatty():
        return load(files)
    from ctxview.cli.progress import shown

    with shown() as meter:
        return load(files, meter)
