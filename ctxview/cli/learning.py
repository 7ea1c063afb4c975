"""`ctxview learn`: the course in a terminal. In a pipe, its list, once any lesson files are checked."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path

from ctxview.cli.given import settings_from
from ctxview.cli.telling import print_lines, say
from ctxview.learn.lessons import Lesson
from ctxview.learn.progress import Progress
from ctxview.learn.reading import built_in, read_lessons
from ctxview.learn.syllabus import COURSE, SANDBOX
from ctxview.model.errors import CtxviewError, unknown
from ctxview.render.lesson import course_row


def learn(names: tuple[str, ...], config: str | None) -> int:
    known = {str(number): id for number, id in enumerate(COURSE, 1)} | {id: id for id in (*COURSE, SANDBOX)}
    chosen, files = [known[name] for name in names if name in known], [n for n in names if n not in known]
    if chosen[1:]:
        raise CtxviewError("name one lesson; each leads on to the next")
    for name in files:
        if name.isalnum() and not Path(name).exists():
            raise unknown("lesson or file", name, [*COURSE, SANDBOX])
    own = read_lessons([Path(name) for name in files])
    if sys.stdout.isatty() and sys.stdin.isatty():
        settings_from(config)  # So that a mistake in them is told at once.
        return _run(own, next(iter(chosen), None), Path(config) if config else None)
    progress = Progress()
    if progress.problem:
        say(progress.problem)
    rows = [course_row(lesson, progress) for lesson in (*own, *map(built_in, COURSE))]
    for row in rows:
        row.rstrip()
    print_lines(rows)
    return 0


def _run(own: list[Lesson], chosen: str | None, config: Path | None) -> int:
    from ctxview.tui.app import CtxviewApp
    from ctxview.tui.course import CourseScreen
    from ctxview.tui.going import ToLessons, ToSandbox

    lessons = [built_in(id) for id in COURSE[COURSE.index(chosen) :]] if chosen in COURSE else own
    first = ToSandbox() if chosen == SANDBOX else ToLessons(lessons) if chosen or len(own) == 1 else None
    return CtxviewApp(partial(CourseScreen, own, first), config).run_or_raise()
