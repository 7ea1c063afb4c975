"""`ctxview check` and `ctxview plan`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ctxview.cli.given import analyse, read
from ctxview.cli.telling import print_json, print_lines, say, warn_of
from ctxview.copying import Copy
from ctxview.lint.check import check
from ctxview.model.errors import CtxviewError
from ctxview.planner.plan import plan_for
from ctxview.render.check_document import check_document, github_lines, sarif_document
from ctxview.render.figures import counted
from ctxview.render.findings import check_page
from ctxview.render.plan import plan_page
from ctxview.render.plan_document import plan_document
from ctxview.version import __version__


def print_check(
    form: str, baseline: tuple[str, ...], min_hit_rate: float | None, fail_on: str | None, **options: Any
) -> bool:
    """Whether it passed."""
    analysis = analyse(**options).whole()
    old = read([Path(each) for each in baseline]) if baseline else None
    result = check(analysis, old, min_hit_rate=min_hit_rate, fail_on=fail_on)
    if form == "text":
        print_lines(check_page(result))
    elif form == "github":
        click.echo("\n".join(github_lines(result)))
    else:
        document = sarif_document(result, __version__) if form == "sarif" else check_document(result)
        print_json(document)
    warn_of([*analysis.recording.skipped, *(old.skipped if old else ())])
    return not result.failures


def print_plan(as_json: bool, emit: str | None, **options: Any) -> None:
    if emit == "-":
        raise CtxviewError("--emit needs a file, as the plan itself goes to standard output")
    plan = plan_for(analyse(**options).whole())
    if emit is not None:
        Copy(plan.rewritten).save(Path(emit))
    if as_json:
        print_json(plan_document(plan))
    else:
        print_lines(plan_page(plan))
    warn_of(plan.recorded.recording.skipped)
    if emit is not None:
        say(f"wrote {counted(len(plan.rewritten.calls), 'request')} to {emit}")
