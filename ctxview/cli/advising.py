"""`ctxview check` and `ctxview plan`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

from ctxview import __version__
from ctxview.cli.actions import analyse, warn_of
from ctxview.cli.telling import print_lines, say
from ctxview.copying import Copy
from ctxview.formats.load import load
from ctxview.lint.check import check
from ctxview.model.errors import CtxviewError
from ctxview.planner.plan import plan_for
from ctxview.render.check_document import check_document, github_lines, sarif_document
from ctxview.render.findings import check_page
from ctxview.render.plan import plan_page
from ctxview.render.plan_document import plan_document
from ctxview.render.text import counted


def print_check(
    form: str, baseline: tuple[str, ...], min_hit_rate: float | None, fail_on: str | None, **options: Any
) -> bool:
    """Whether it passed."""
    analysis = analyse(**options).whole()
    old = load([Path(each) for each in baseline]) if baseline else None
    result = check(analysis, old, min_hit_rate=min_hit_rate, fail_on=fail_on)
    if form == "text":
        print_lines(check_page(result))
    elif form == "github":
        click.echo("\n".join(github_lines(result)))
    else:
        document = sarif_document(result, __version__) if form == "sarif" else check_document(result)
        click.echo(json.dumps(document, indent=2))
    warn_of([*analysis.recording.skipped, *(old.skipped if old else ())])
    return not result.failures


def print_plan(as_json: bool, emit: str | None, **options: Any) -> None:
    if emit == "-":
        raise CtxviewError("--emit needs a file, as the plan itself goes to standard output")
    plan = plan_for(analyse(**options).whole())
    if emit is not None:
        Copy(plan.rewritten).save(Path(emit))
    if as_json:
        click.echo(json.dumps(plan_document(plan), indent=2))
    else:
        print_lines(plan_page(plan))
    warn_of(plan.recorded.recording.skipped)
    if emit is not None:
        say(f"wrote {counted(len(plan.rewritten.calls), 'request')} to {emit}")
