"""`ctxview learn`. It opens the course or, without a terminal, checks lesson files and lists the lessons."""

import sys
from functools import partial
from pathlib import Path

from ctxview.domain.rules import COURSE, SANDBOX
from ctxview.features.learn.lessons import Lesson
from ctxview.features.learn.loader import built_in, read_lessons
from ctxview.features.learn.progress import Progress
from ctxview.output.text.learn_lesson import course_row
from ctxview.settings import load_settings
from ctxview.ui.cli.output import print_error, print_lines
from ctxview.util.errors import CtxviewError, unknown_name_error


def run_learn(names: tuple[str, ...], config: Path | None) -> int:
    known = {str(number): id for number, id in enumerate(COURSE, 1)} | {id: id for id in (*COURSE, SANDBOX)}
    chosen, files = [known[name] for name in names if name in known], [n for n in names if n not in known]
    if chosen[1:]:
        raise CtxviewError("name only one lesson; the course continues from there")
    for name in files:
        if name.isalnum() and not Path(name).exists():
            raise unknown_name_error("lesson or file", name, [*COURSE, SANDBOX])
    custom = read_lessons([Path(name) for name in files])
    if sys.stdout.isatty() and sys.stdin.isatty():
        load_settings(config)  # Report a mistake in the settings before the app starts.
        return _run(custom, next(iter(chosen), None), config)
    progress = Progress()
    if progress.problem:
        print_error(progress.problem)
    rows = [course_row(lesson, progress) for lesson in (*custom, *map(built_in, COURSE))]
    for row in rows:
        row.rstrip()
    print_lines(rows)
    return 0


def _run(custom: list[Lesson], chosen: str | None, config: Path | None) -> int:
    from ctxview.ui.tui.app import CtxviewApp
    from ctxview.ui.tui.learn.course import CourseScreen
    from ctxview.ui.tui.messages import OpenLessons, OpenSandbox

    lessons = [built_in(id) for id in COURSE[COURSE.index(chosen) :]] if chosen in COURSE else custom
    opens_lesson = chosen or len(custom) == 1
    first = OpenSandbox() if chosen == SANDBOX else OpenLessons(lessons) if opens_lesson else None
    return CtxviewApp(partial(CourseScreen, custom, first), config).run_or_raise()
