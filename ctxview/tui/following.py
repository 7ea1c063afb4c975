"""The main screen on a recording that is still growing."""

from __future__ import annotations

from dataclasses import dataclass
from threading import Thread

from textual.message import Message

from ctxview.analysis import Analysis
from ctxview.model.errors import CtxviewError
from ctxview.render import verdict
from ctxview.render.news import alarm
from ctxview.tui.going import Failed
from ctxview.tui.inspector import Inspector
from ctxview.watch import News, Watch

_MOST_ALARMS = 3
_ALARM_SECONDS = 12


class Following(Inspector):
    FOLLOWS = True

    @dataclass
    class Grown(Message):
        news: News

    def __init__(self, watch: Watch, analysis: Analysis, index: int | None = None) -> None:
        super().__init__(analysis, len(analysis.calls) - 1 if index is None else index)
        self._watch = watch

    def on_mount(self) -> None:
        Thread(target=self._follow, daemon=True).start()  # Unlike a worker, it is not waited for at exit.

    def on_unmount(self) -> None:
        self._watch.stop()

    def _follow(self) -> None:
        try:
            self._watch.news(self.analysis)  # What was there at the start is no news.
            for analysis in self._watch:
                self.post_message(self.Grown(self._watch.news(analysis)))
        except CtxviewError as error:
            self.post_message(Failed(error))

    def on_following_grown(self, event: Grown) -> None:
        """On the last request the cursor moves on with the recording. Elsewhere it stays where it is."""
        news, last = event.news, len(event.news.analysis.calls) - 1
        was_last = self.index == len(self.analysis.calls) - 1
        index = last if was_last else news.moved.get(self.index, last)
        if news.moved.get(self.index) != self.index:
            self.view = None
        self.grow(news.analysis, news.moved, index)
        self.replayed(news.analysis, news.analysis.summary)
        for missed in news.misses[-_MOST_ALARMS:]:
            if miss := news.analysis.replay.turn(missed).waste:
                words, title = verdict.headline(miss).plain, alarm(missed, miss)
                self.notify(
                    words,
                    title=title,
                    severity="error",
                    timeout=_ALARM_SECONDS,
                    markup=False,
                )
        self.warn_of(news.skipped)
