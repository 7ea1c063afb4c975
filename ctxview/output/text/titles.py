"""Short names for sessions and threads, and the title line above a request."""

from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

from rich.text import Text

from ctxview.claude.api.model_table import table_id
from ctxview.engine.analysis import Analysis, CallView, Totalled
from ctxview.engine.report.totals import Totals
from ctxview.engine.threads.thread_names import MAIN
from ctxview.output.text import costs
from ctxview.output.text.layout import cell, short_model, visible
from ctxview.output.text.palette import BAD, GOOD
from ctxview.util.format import counted, excerpt

_SHORT_ID_LENGTH, _SHORTEST_NAME, _FEATURE_LENGTH = 8, 12, 24
NO_PROMPT = "(no recorded prompt)"


class DisplayNames:
    def __init__(self, analysis: Totalled) -> None:
        self._files = analysis.recording.files
        self.has_several_sessions = len(self._files) > 1
        self._paths = {session: Path(file).absolute() for session, file in self._files.items()}
        folders = (path.parent.parts for path in self._paths.values())
        shared = takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))
        self._shared_folders = sum(1 for _ in shared)

    def session(self, session: str) -> str:
        """Returns the file's path without the shared folders. A session id replaces the file name."""
        path = self._paths[session]
        name = path.name if session == self._files[session] else session[:_SHORT_ID_LENGTH]
        return visible(str(Path(*path.parts[self._shared_folders : -1], name)))

    def thread(self, name: str, session: str) -> str:
        """Returns the thread's name. With several sessions, a main thread is named after its session."""
        if name == MAIN and self.has_several_sessions:
            return Path(self.session(session)).stem
        return visible(name)


def feature_of(analysis: Analysis, indexes: Iterable[int]) -> str:
    """Returns the short name of the feature that has all these calls, or else an empty string."""
    names = {analysis.feature_names[index] for index in indexes}
    return excerpt(names.pop(), _FEATURE_LENGTH) if len(names) == 1 else ""


def page_heading(analysis: Totalled) -> Text:
    """Returns the first line of a command's output, which says what its totals cover."""
    sessions = len(analysis.summary.by_session)
    extent = counted(analysis.summary.totals.requests, "request") + (
        f" in {sessions:,} sessions" if sessions > 1 else ""
    )
    return Text(f"{visible(analysis.recording.name)}: {extent} {analysis.period}".rstrip(), "bold")


def title(view: CallView, totals: Totals | None, width: int, follows: bool = False) -> Text:
    """Returns the title line. To keep the figures whole, it shortens the file name, then drops the model."""
    analysis, thread = view.analysis, view.thread
    if thread != MAIN and not view.call.client.builds_requests:
        thread = view.call.conversation or thread  # Each user's conversation is a side thread.
    request = Text.assemble(
        (f"  request {view.number}/{len(analysis.calls)}", "bold"),
        "" if thread == MAIN else f" ({visible(excerpt(thread, 14))})",
    )
    model, figures = f"  {short_model(table_id(view.call.request.model))}", Text()
    if totals and totals.hit_rate is not None and (totals.with_usage or totals.requests > 2):
        figures += Text("  hit rate ") + costs.hit_rate(totals)
    if totals and totals.misses:
        cost = "" if totals.wasted.usd is None else f" {costs.usd(totals.wasted)}"
        figures.append(f"  {costs.misses(totals)}{cost}", BAD)
    name = Text.assemble(("● live " * follows, GOOD), (visible(analysis.recording.name), "bold"))
    facts = request + model + figures
    if figures and min(name.cell_len, _SHORTEST_NAME) + facts.cell_len > width:
        facts = request + figures
    return cell(name, min(name.cell_len, max(width - facts.cell_len, _SHORTEST_NAME))) + facts
