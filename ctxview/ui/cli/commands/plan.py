"""`ctxview plan`."""

from pathlib import Path

from ctxview.features.plan.planner import plan_for
from ctxview.features.rewrite import RecordingCopy
from ctxview.output.json.plan import plan_json
from ctxview.output.text.plan import plan_page
from ctxview.ui.cli.inputs import analyse
from ctxview.ui.cli.options import InputOptions
from ctxview.ui.cli.output import page_width, print_error, print_json, print_lines, print_skipped
from ctxview.ui.cli.progress_bar import progress_bar
from ctxview.util.format import counted

_ONLY_A_TTL = ". Claude Code's settings are not applied in that file, except for the TTL of complete requests"


def print_plan(options: InputOptions, as_json: bool, emit: str | None) -> None:
    with progress_bar():
        plan = plan_for(analyse(options.or_all_sessions()).with_api_counts())
        rewritten = None if emit is None else plan.rewrite()
    if rewritten:
        RecordingCopy(rewritten).save(Path(str(emit)))
    if as_json:
        print_json(plan_json(plan))
    else:
        print_lines(plan_page(plan, page_width()))
    print_skipped(plan.recorded.recording.skipped)
    if rewritten:
        partly = _ONLY_A_TTL if plan.from_usage else ""
        print_error(f"wrote {counted(len(rewritten.calls), 'request')} to {emit}{partly}")
