"""The main screen for a recording that is still growing."""

from dataclasses import dataclass
from threading import Thread

from textual.message import Message

from ctxview.engine.analysis import Analysis
from ctxview.features.follow import FollowUpdate, RecordingFollower
from ctxview.output.text import diff_summary
from ctxview.output.text.follow import miss_alert
from ctxview.ui.tui.messages import Failed
from ctxview.ui.tui.screens.recording import RecordingScreen
from ctxview.util.errors import CtxviewError

_MAX_ALERTS = 3
_ALERT_SECONDS = 12


class FollowScreen(RecordingScreen):
    FOLLOWS = True

    @dataclass
    class Grown(Message):
        update: FollowUpdate

    def __init__(self, follower: RecordingFollower, analysis: Analysis, index: int | None = None) -> None:
        super().__init__(analysis, len(analysis.calls) - 1 if index is None else index)
        self._follower = follower

    def on_mount(self) -> None:
        Thread(target=self._follow, daemon=True).start()  # Unlike a worker, it does not delay the exit.

    def on_unmount(self) -> None:
        self._follower.stop()

    def _follow(self) -> None:
        try:
            self._follower.update(self.analysis)  # The calls that were already there cause no alerts.
            for analysis in self._follower:
                self.post_message(self.Grown(self._follower.update(analysis)))
        except CtxviewError as error:
            self.post_message(Failed(error))

    def on_follow_screen_grown(self, event: Grown) -> None:
        """Shows the new calls. The cursor moves to the newest one only if it was on the last request."""
        update, last = event.update, len(event.update.analysis.calls) - 1
        was_last = self.index == len(self.analysis.calls) - 1
        index = last if was_last else update.moved.get(self.index, last)
        if update.moved.get(self.index) != self.index:
            self.inspection = None
        self.grow(update.analysis, update.moved, index)
        self.replayed(update.analysis, update.analysis.summary)
        for missed in update.misses[-_MAX_ALERTS:]:
            if miss := update.analysis[missed].result.waste:
                words, title = diff_summary.miss_line(miss).plain, miss_alert(update.analysis[missed], miss)
                self.notify(words, title=title, severity="error", timeout=_ALERT_SECONDS, markup=False)
        self.show_skipped(update.skipped)
