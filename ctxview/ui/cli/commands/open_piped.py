"""What `ctxview [PATH...]` prints without a terminal: the report, followed calls, or the session list."""

from collections import deque
from itertools import chain

from rich.console import Console

from ctxview.features.follow import RecordingFollower
from ctxview.features.sessions import SessionList
from ctxview.output.text.follow import update_lines
from ctxview.output.text.sessions import sessions_page
from ctxview.ui.cli.commands.report import print_report
from ctxview.ui.cli.inputs import analyser
from ctxview.ui.cli.options import InputOptions
from ctxview.ui.cli.output import print_error, print_skipped

_LIST_WIDTH = 100


def print_instead(options: InputOptions, follow: bool, request: int | None) -> None:
    if follow:
        _print_updates(RecordingFollower(options.files(), analyser(options)))
    elif options.has_input:
        print_report(options, as_json=False, request=request)
    else:
        _print_session_list(SessionList(options.config_path))


def _print_updates(follower: RecordingFollower) -> None:
    def wait() -> None:
        print_skipped(follower.skipped)
        print_error("waiting for the first call; press Ctrl-C to stop")

    console = Console()
    for update in map(follower.update, chain([follower.first(wait)], follower)):
        for line in update_lines(update):
            console.print(line, soft_wrap=True)
        print_skipped(update.skipped)


def _print_session_list(session_list: SessionList) -> None:
    console = Console()
    deque(session_list.fill(), maxlen=0)
    for line in sessions_page(session_list, _LIST_WIDTH):
        line.rstrip()
        console.print(line, soft_wrap=True)
