"""`ctxview plan`."""

from pathlib import Path

from ctxview.features.plan.planner import plan_for
from ctxview.features.rewrite import RecordingCopy
from ctxview.output.json.plan import plan_json
from ctxview.output.text.plan import plan_page
from ctxview.ui.cli.inputs import analyse
from ctxview.ui.cli.options import InputOptions
from ctxview.ui.cli.output import print_error, print_json, print_lines, print_skipped
from ctxview.ui.cli.progress_bar import progress_bar
from ctxview.util.errors import CtxviewError
from ctxview.util.format import counted

_ONLY_A_TTL = "; of Claude Code's settings, it reflects only a TTL in complete requests"


def print_plan(options: InputOptions, as_json: bool, emit: str | None) -> None:
    if emit == "-":
        raise CtxviewError("--emit needs a file name, because the plan itself goes to standard output")
    with progress_bar():
        plan = plan_for(analyse(options).with_api_counts())
        rewritten = None if emit is None else plan.rewrite()
    if rewritten:
        RecordingCopy(rewritten).save(Path(str(emit)))
    if as_json:
        print_json(plan_json(plan))
    else:
        print_lines(plan_page(plan))
    print_skipped(plan.recorded.recording.skipped)
    if rewritten:
        partly = _ONLY_A_TTL if plan.from_usage else ""
        print_error(f"wrote {counted(len(rewritten.calls), 'request')} to {emit}{partly}")
