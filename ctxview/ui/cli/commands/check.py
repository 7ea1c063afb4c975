"""`ctxview check`."""

from pathlib import Path

import click

from ctxview.features.check.runner import check
from ctxview.output.export.annotations import github_lines, sarif_document
from ctxview.output.json.check import check_json
from ctxview.output.text.check import check_page
from ctxview.ui.cli.inputs import analyse, read
from ctxview.ui.cli.options import InputOptions
from ctxview.ui.cli.output import print_json, print_lines, print_skipped
from ctxview.util.version import __version__


def print_check(
    options: InputOptions,
    form: str,
    baseline: tuple[str, ...],
    min_hit_rate: float | None,
    fail_on: str | None,
) -> bool:
    """Prints the findings, and returns whether the check passed."""
    analysis = analyse(options).with_api_counts()
    old = read([Path(each) for each in baseline]) if baseline else None
    result = check(analysis, old, min_hit_rate=min_hit_rate, fail_on=fail_on)
    if form == "text":
        print_lines(check_page(result))
    elif form == "github":
        click.echo("\n".join(github_lines(result)))
    else:
        print_json(sarif_document(result, __version__) if form == "sarif" else check_json(result))
    print_skipped([*analysis.recording.skipped, *(old.skipped if old else ())])
    return not result.failures
