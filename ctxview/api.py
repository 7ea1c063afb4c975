"""The Python API, which gives the same results as the commands. The package exports these names."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from ctxview.claude.api.model_table import ModelTable
from ctxview.domain.calls import Recording
from ctxview.engine.analysis import Analysis
from ctxview.engine.diff.explain import diff_request, required_diff
from ctxview.features.check.between_runs import OtherRuns
from ctxview.features.check.runner import CheckResult, check
from ctxview.features.plan.planner import plan_for
from ctxview.features.probe.in_process import Probe as Probe
from ctxview.features.probe.in_process import probing
from ctxview.features.probe.replies import Replies, recorded_replies
from ctxview.features.rewrite import RecordingCopy
from ctxview.ingest import loader as files
from ctxview.output.export.rows import rows_of
from ctxview.output.json.check import check_json
from ctxview.output.json.context import context_json
from ctxview.output.json.cost import cost_json
from ctxview.output.json.diff import diff_json
from ctxview.output.json.plan import plan_json
from ctxview.output.json.report import report_json
from ctxview.output.json.schema import (
    CheckJson,
    ContextJson,
    CostJson,
    DiffJson,
    PlanJson,
    ReportJson,
    RowJson,
)
from ctxview.output.text.check import finding_lines, verdict_line
from ctxview.output.text.diff_page import side_by_side
from ctxview.settings import load_settings
from ctxview.util.errors import CtxviewError
from ctxview.util.json import request_json
from ctxview.util.options import FailOn, TokenizerName, check_cost_key
from ctxview.util.period import Period, When
from ctxview.util.source_files import Project

_PathArgument = str | os.PathLike[str]
_Source = _PathArgument | Mapping[str, Any] | Sequence[_PathArgument] | Sequence[Mapping[str, Any]]
_DIFF_WIDTH = 100
_MAX_DIFFS = 3


class Session:
    """An analysed recording, which `load` creates. `len(session)` is the number of requests.

    Each method except `rows` returns what the command of the same name prints with `--json`. Requests are
    numbered from 1, and the default request is the last one in the main thread. `since` and `until` are
    datetimes, or texts as for `--since`, and limit the calls that are counted.
    """

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    def __len__(self) -> int:
        return len(self._analysis.calls)

    @cached_property
    def _with_api_counts(self) -> Analysis:
        return self._analysis.with_api_counts()

    def context(self, request: int | None = None) -> ContextJson:
        """Returns what fills the context window in one request, and where its breakpoints are."""
        return context_json(self._analysis.request(request))

    def diff(self, request: int | None = None, *, against: int | None = None) -> DiffJson:
        """Compares `request` with request `against`, or by default with the request that it continues."""
        return diff_json(self._analysis, required_diff(self._analysis, request, against))

    def report(self, *, since: When = None, until: When = None) -> ReportJson:
        """Returns the hit rate, the cost and the cache misses."""
        return report_json(self._during(since, until))

    def cost(self, by: str = "kind", *, since: When = None, until: When = None) -> CostJson:
        """Returns the cost of each item, the groups for the key `by`, and the content that was avoidable."""
        check_cost_key(by)
        return cost_json(self._during(since, until), by)

    def rows(self, *, since: When = None, until: When = None) -> list[RowJson]:
        """Returns one row for each call, as `ctxview report --format jsonl` does. No row has prompt text."""
        return list(rows_of(self._during(since, until)))

    def check(
        self,
        *,
        baseline: _Source | None = None,
        min_hit_rate: float | None = None,
        fail_on: FailOn | None = None,
    ) -> CheckJson:
        """Returns the problems that break the cache. The arguments are those of `assert_cache_safe`."""
        return check_json(self._check(baseline, min_hit_rate, fail_on))

    def plan(self, *, emit: _PathArgument | None = None, since: When = None, until: When = None) -> PlanJson:
        """Returns what each fix would save. `emit` names a new file for the recording with the best fixes."""
        plan = plan_for(self._during(since, until))
        if emit is not None:
            RecordingCopy(plan.rewrite()).save(Path(emit))
        return plan_json(plan)

    def _during(self, since: When, until: When) -> Analysis:
        return self._with_api_counts.during(Period.of(since, until))

    def _check(
        self, baseline: _Source | None, min_hit_rate: float | None, fail_on: FailOn | None
    ) -> CheckResult:
        old = None if baseline is None else _recording([baseline])
        return check(self._with_api_counts, old, min_hit_rate=min_hit_rate, fail_on=fail_on)


def load(
    *sources: _Source, config: _PathArgument | None = None, tokenizer: TokenizerName = "auto"
) -> Session:
    """Reads and analyses a recording. Raises `CtxviewError` if the input cannot be used.

    `sources` are paths of files and folders, or dicts of `messages.create` arguments in the order that they
    are sent. `config` is a settings file to use instead of the nearest ctxview.yaml. `tokenizer` chooses how
    to count tokens. Only "api" sends your prompts anywhere (to the count_tokens endpoint).
    """
    config_path = None if config is None else Path(config)
    return Session(Analysis.of(_recording(sources), load_settings(config_path), tokenizer))


def assert_cache_safe(
    *sources: _Source,
    baseline: _Source | None = None,
    min_hit_rate: float | None = None,
    fail_on: FailOn | None = None,
    config: _PathArgument | None = None,
    tokenizer: TokenizerName = "auto",
) -> None:
    """Raises `AssertionError` if `ctxview check` would fail. The message shows the findings and the diffs.

    `baseline` is the requests of the version that runs now, and is used to find a cold start. `min_hit_rate`
    is the lowest hit rate that passes, from 0 to 1. `fail_on` is the lowest level of finding that fails, by
    default "error". The other arguments are those of `load`.
    """
    __tracebackhide__ = True  # This makes pytest show the caller's line.
    result = load(*sources, config=config, tokenizer=tokenizer)._check(baseline, min_hit_rate, fail_on)
    for skipped in result.analysis.recording.skipped:
        warnings.warn(f"not checked: {skipped}", stacklevel=2)
    _require_pass(result)


@contextmanager
def probe(
    *,
    source: _PathArgument | None = ".",
    call_tools: Sequence[str] | Mapping[str, dict[str, Any] | None] = (),
    reply: str | None = None,
    replay: _PathArgument | None = None,
    fail_on: FailOn | None = None,
    config: _PathArgument | None = None,
) -> Iterator[Probe]:
    """Sends the calls in a `with` block to an offline stand-in, and then asserts that their prefix is stable.

        with ctxview.probe() as probe:
            for _ in probe.runs():
                build_agent().run("Where is my parcel?")

    Create the client inside the block. One that exists already still calls the real API, with its real key.

    The stand-in calls each tool in `call_tools` once in a conversation, and the tool really runs. A dict
    gives each tool's input. `reply` is the text to reply with, and `replay` is a recording whose responses
    are used. `source` is the project's folder. `fail_on` and `config` are as for `assert_cache_safe`.

    Raises `AssertionError` if `ctxview probe` would fail, and `CtxviewError` if no call was made.
    """
    from ctxview.features.probe.runs import recording_of  # These load an HTTP server, which is slow.
    from ctxview.features.probe.stand_in import StandIn

    __tracebackhide__ = True
    settings = load_settings(None if config is None else Path(config))
    project = None if source is None else Project(Path(source))
    names = [call_tools] if isinstance(call_tools, str) else call_tools
    tools = names if isinstance(names, Mapping) else dict.fromkeys(names)
    replies = Replies(reply, tools, recorded_replies(Path(replay)) if replay else [])
    with probing(StandIn(replies, ModelTable(settings.models))) as (running, runs):
        yield running
    first, *others = map(recording_of, runs)
    analysis = Analysis.of(first, settings, project=project)
    _require_pass(check(analysis, None, OtherRuns(others, in_new_processes=False), fail_on=fail_on))


def _require_pass(result: CheckResult) -> None:
    __tracebackhide__ = True
    if result.failures:
        raise AssertionError("\n".join(line.rstrip() for line in _failure_lines(result)))


def _failure_lines(result: CheckResult) -> Iterator[str]:
    yield f"The prompt cache is not safe. {verdict_line(result).plain}"
    for number, finding in enumerate(result.failures):
        yield ""
        yield from (line.plain for line in finding_lines(finding, with_file=not result.runs))
        if number < _MAX_DIFFS and (finding.pair or finding.is_at_divergence):
            diff = diff_request(finding.pair[1] if finding.pair else finding.first)
            yield from (line.plain for line in (side_by_side(diff, _DIFF_WIDTH, False) if diff else ()))


def _recording(sources: Sequence[_Source]) -> Recording:
    items: list[Any] = [
        each for source in sources for each in (source if isinstance(source, list | tuple) else [source])
    ]
    if items and all(isinstance(each, str | os.PathLike) for each in items):
        return files.load([Path(each) for each in items], skim=False)  # The caller may delete the files.
    if not items or not all(isinstance(each, Mapping) for each in items):
        raise CtxviewError("pass either one or more paths, or one or more requests as dicts")
    try:
        documents = list(map(request_json, items))
    except (TypeError, ValueError, RecursionError) as error:
        raise CtxviewError(f"a request cannot be written as JSON: {error}") from error
    return files.load_documents(documents, "requests")
