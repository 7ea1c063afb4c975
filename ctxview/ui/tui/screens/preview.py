"""Opens the main screen. For a large recording, it shows the start while the rest is being read."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from textual.app import ComposeResult

from ctxview.domain.calls import Recording
from ctxview.engine.analysis import Analysis
from ctxview.features.follow import RecordingFollower
from ctxview.ingest.loader import load, load_preview
from ctxview.ingest.merging import moved_calls
from ctxview.ui.tui.messages import Failed
from ctxview.ui.tui.screens.base import in_background
from ctxview.ui.tui.screens.follow import FollowScreen
from ctxview.ui.tui.screens.loading import LoadBar
from ctxview.ui.tui.screens.recording import RecordingScreen
from ctxview.ui.tui.tabs.base import RequestTab
from ctxview.util.errors import CtxviewError
from ctxview.util.progress import LoadProgress


class PreviewScreen(RecordingScreen):
    def __init__(
        self, start: Analysis, progress: LoadProgress, load: Callable[[], tuple[Analysis, int]]
    ) -> None:
        """`load` returns the analysis of the whole recording, and the index of the request to select."""
        super().__init__(start)
        self._bar, self._load = LoadBar(progress, "Only the start is shown so far"), load

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self._bar

    def on_mount(self) -> None:
        self._set_preview(True)
        self.call_after_refresh(self.run_worker, self._load_whole)

    def _set_preview(self, is_preview: bool) -> None:
        for tab in self.query(RequestTab):
            tab.is_preview = is_preview

    def is_busy(self) -> bool:
        return self._bar.is_attached or super().is_busy()

    async def _load_whole(self) -> None:
        start, opened_on = self.analysis, self.analysis.request().index
        try:
            whole, index = await in_background(self._load)
        except CtxviewError as error:
            self.post_message(Failed(error))
            return
        moved = moved_calls(start.calls, whole.calls)
        await self._bar.remove()
        self._set_preview(False)
        self.inspection = None
        self.clear_headline()  # It describes only the start, and the new one takes a while.
        self.grow(whole, moved, index if self.index == opened_on else moved.get(self.index, index))
        self.replay()
        self.show_skipped(whole.recording.skipped)


def main_screen(
    files: list[Path],
    analyse: Callable[[Recording], Analysis],
    progress: LoadProgress,
    follow: bool,
    request: int | None,
    tab: str = "",
) -> Callable[[], RecordingScreen]:
    def whole() -> tuple[Analysis, int]:
        analysis = analyse(load(files, progress))
        return analysis, analysis.request(request).index

    def wait() -> None:
        skipped = "".join(f" Skipped {each}" for each in follower.skipped[:1])
        progress.waiting_message = f"Waiting for the first call.{skipped}"

    if follow:
        follower = RecordingFollower(files, analyse)
        first = follower.first(wait)
        index = None if request is None else first.request(request).index
        return partial(FollowScreen, follower, first, index)
    if not tab and (start := load_preview(files)):  # The Cost and Advice tabs need the whole recording.
        return partial(PreviewScreen, analyse(start), progress, whole)
    return partial(RecordingScreen, *whole(), tab)
