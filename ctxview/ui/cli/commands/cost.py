"""`ctxview cost`, as text or JSON."""

from ctxview.claude.claude_code.sessions import projects_folder, transcripts
from ctxview.engine.analysis import Analysis
from ctxview.ui.cli.inputs import analyse
from ctxview.ui.cli.options import InputOptions
from ctxview.ui.cli.output import page_width, print_json, print_lines, print_skipped
from ctxview.util.errors import CtxviewError
from ctxview.util.options import check_cost_key


def print_cost(options: InputOptions, key: str, everything: bool, as_json: bool) -> None:
    check_cost_key(key)
    analysis = analyse(options) if options.paths or options.samples else _all_sessions(options, key)
    analysis = analysis.with_api_counts()
    if as_json:
        from ctxview.output.json.cost import cost_json

        print_json(cost_json(analysis, key))
    else:
        from ctxview.output.text.cost_page import cost_page

        print_lines(cost_page(analysis, key, everything, page_width()))
    print_skipped(analysis.recording.skipped)


def _all_sessions(options: InputOptions, key: str) -> Analysis:
    """Old files are not even read, except for quota windows, whose limits depend on earlier calls."""
    found, folder, period = transcripts(), projects_folder(), options.period
    if not found:
        raise CtxviewError(f"there are no Claude Code sessions in {folder}; give a PATH")
    if period.since and found[0].modified < period.since.timestamp():
        raise CtxviewError(f"no Claude Code session in {folder} was active {period}")
    return analyse(options._replace(paths=(str(folder),)), None if key == "window" else period.since)
