"""`ctxview check`. `ctxview probe` prints its result with the same code."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ctxview.domain.calls import Recording
from ctxview.engine.analysis import Analysis
from ctxview.features.check.runner import check
from ctxview.ingest.loader import load
from ctxview.output.export.annotations import github_lines, sarif_document
from ctxview.output.json.check import check_json
from ctxview.output.text.check import check_page
from ctxview.ui.cli.inputs import analyse
from ctxview.ui.cli.options import CheckOptions, InputOptions
from ctxview.ui.cli.output import print_json, print_lines, print_skipped
from ctxview.ui.cli.progress_bar import progress_bar
from ctxview.util.version import __version__

if TYPE_CHECKING:
    from ctxview.features.check.between_runs import OtherRuns


def run_check(options: InputOptions, check_options: CheckOptions) -> bool:
    return print_check(analyse(options).with_api_counts(), check_options, read_baseline(check_options))


def read_baseline(options: CheckOptions) -> Recording | None:
    with progress_bar():
        return load([Path(each) for each in options.baseline]) if options.baseline else None


def print_check(
    analysis: Analysis, options: CheckOptions, baseline: Recording | None, runs: OtherRuns | None = None
) -> bool:
    """Prints the findings, and returns whether the check passed."""
    with progress_bar():
        result = check(analysis, baseline, runs, min_hit_rate=options.min_hit_rate, fail_on=options.fail_on)
    if options.form == "text":
        print_lines(check_page(result))
    elif options.form == "github":
        click.echo("\n".join(github_lines(result)))
    else:
        print_json(sarif_document(result, __version__) if options.form == "sarif" else check_json(result))
    print_skipped([*analysis.recording.skipped, *(baseline.skipped if baseline else ())])
    return not result.failures
