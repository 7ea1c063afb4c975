"""`ctxview cost`, as text or JSON."""

from ctxview.engine.analysis import Analysis
from ctxview.features.costs import Costs
from ctxview.ui.cli.inputs import analyse_any_length
from ctxview.ui.cli.options import InputOptions
from ctxview.ui.cli.output import page_width, print_json, print_lines, print_skipped
from ctxview.ui.cli.progress_bar import progress_bar
from ctxview.util.options import check_cost_key


def print_cost(options: InputOptions, key: str, everything: bool, as_json: bool) -> None:
    check_cost_key(key)
    # Old sessions are not even read, except for quota windows, whose limits depend on earlier calls.
    changed_since = None if options.has_input or key == "window" else options.period.since
    with progress_bar():
        analysis = analyse_any_length(options.or_all_sessions(), cost_key=key, changed_since=changed_since)
        costs = Costs.of(analysis, key) if isinstance(analysis, Analysis) else analysis.costs()
    if as_json:
        from ctxview.output.json.cost import streamed_cost_json

        print_json(streamed_cost_json(analysis, costs))
    else:
        from ctxview.output.text.cost_page import cost_page

        print_lines(cost_page(analysis, costs, everything, page_width()))
    print_skipped(analysis.recording.skipped)
