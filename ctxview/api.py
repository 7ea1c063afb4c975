"""What the commands give, for Python. The package exports these names."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ctxview import shapes
from ctxview.analysis import Analysis
from ctxview.copying import Copy
from ctxview.formats import load as files
from ctxview.lint.check import Check, check
from ctxview.model.calls import Recording
from ctxview.model.choices import FailOn, TokenizerName
from ctxview.model.errors import CtxviewError
from ctxview.planner.plan import plan_for
from ctxview.render.check_document import check_document
from ctxview.render.documents import context_document, diff_document
from ctxview.render.findings import finding_lines, tally
from ctxview.render.pages import side_by_side
from ctxview.render.plan_document import plan_document
from ctxview.render.report_document import report_document
from ctxview.render.rows import rows_of
from ctxview.settings import load_settings

File = str | os.PathLike[str]
Source = File | Mapping[str, Any] | Sequence[File] | Sequence[Mapping[str, Any]]
_DIFF_WIDTH = 100
_MOST_DIFFS = 3


class Session:
    """Made by `load`. Each method returns what the command of its name prints with `--json`."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    def __len__(self) -> int:
        return len(self._analysis.calls)

    def context(self, request: int | None = None) -> shapes.Context:
        """Requests are numbered from 1. The default is the last of the main thread."""
        view = self._analysis.inspect(self._analysis.index_of(request))
        return msgspec.convert(context_document(self._analysis, view), shapes.Context)

    def diff(self, request: int | None = None, *, against: int | None = None) -> shapes.Diff:
        """By default, against the request that it continues."""
        analysis = self._analysis
        earlier = None if against is None else analysis.index_of(against)
        diff = analysis.complete_diff(analysis.index_of(request), earlier)
        return msgspec.convert(diff_document(analysis, diff), shapes.Diff)

    def report(self) -> shapes.Report:
        return msgspec.convert(report_document(self._analysis.whole()), shapes.Report)

    def rows(self) -> list[shapes.Row]:
        """A row for each call, with no prompt text, as in `report --format`."""
        return list(rows_of(self._analysis.whole()))

    def check(
        self,
        *,
        baseline: Source | None = None,
        min_hit_rate: float | None = None,
        fail_on: FailOn | None = None,
    ) -> shapes.Check:
        return msgspec.convert(check_document(self._check(baseline, min_hit_rate, fail_on)), shapes.Check)

    def plan(self, *, emit: File | None = None) -> shapes.Plan:
        """`emit` is a new file for the recording with the best fixes applied."""
        plan = plan_for(self._analysis.whole())
        if emit is not None:
            Copy(plan.rewritten).save(Path(emit))
        return msgspec.convert(plan_document(plan), shapes.Plan)

    def _check(self, baseline: Source | None, min_hit_rate: float | None, fail_on: FailOn | None) -> Check:
        old = None if baseline is None else _recording([baseline])
        return check(self._analysis.whole(), old, min_hit_rate=min_hit_rate, fail_on=fail_on)


def load(*sources: Source, config: File | None = None, tokenizer: TokenizerName = "auto") -> Session:
    """Files and folders; or requests as you pass them to `messages.create`, in the order they are sent."""
    return Session(
        Analysis(_recording(sources), load_settings(None if config is None else Path(config)), tokenizer)
    )


def assert_cache_safe(
    *sources: Source,
    baseline: Source | None = None,
    min_hit_rate: float | None = None,
    fail_on: FailOn | None = None,
    config: File | None = None,
    tokenizer: TokenizerName = "auto",
) -> None:
    """Raises AssertionError where `ctxview check` would fail, with the findings and the divergence."""
    __tracebackhide__ = True  # pytest then points at the caller's line.
    result = load(*sources, config=config, tokenizer=tokenizer)._check(baseline, min_hit_rate, fail_on)
    for skipped in result.analysis.recording.skipped:
        warnings.warn(f"not checked: {skipped}", stacklevel=2)
    if result.failures:
        raise AssertionError("\n".join(line.rstrip() for line in _failure(result)))


def _failure(result: Check) -> Iterator[str]:
    yield f"The prompt cache is not safe. {tally(result).plain}"
    for number, finding in enumerate(result.failures):
        yield ""
        yield from (line.plain for line in finding_lines(result, finding))
        if number < _MOST_DIFFS and (finding.pair or finding.view == "diff"):
            diff = finding.pair.diff(1) if finding.pair else result.analysis.diff(finding.call)
            yield from (line.plain for line in (side_by_side(diff, _DIFF_WIDTH, False) if diff else ()))


def _recording(sources: Sequence[Source]) -> Recording:
    given: list[Any] = [
        each for source in sources for each in (source if isinstance(source, list | tuple) else [source])
    ]
    if given and all(isinstance(each, str | os.PathLike) for each in given):
        return files.load([Path(each) for each in given], skim=False)  # A session may outlive its files.
    if not given or not all(isinstance(each, Mapping) for each in given):
        raise CtxviewError("give one or more paths, or one or more requests as dicts")
    try:
        documents = [msgspec.json.encode(each, enc_hook=_as_sent) for each in given]
    except (TypeError, ValueError, RecursionError) as error:
        raise CtxviewError(f"a request cannot be written as JSON: {error}") from error
    return files.load_documents(documents, "requests")


def _as_sent(value: Any) -> Any:
    """A history often holds the SDK's own objects, taken from a response."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_unset=True, by_alias=True)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a {type(value).__name__}")
