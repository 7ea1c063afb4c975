"""`ctxview [PATH...]`: the picker and the app. Without a terminal, their text forms.

Only what the first paint needs is imported before it.
"""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import Any

from ctxview.model.meter import Meter
from ctxview.sample_names import paths_of

_SWITCH_SECONDS = 0.001  # So that the screen keeps up while a thread reads or replays.


def open_app(
    paths: tuple[str, ...], samples: tuple[str, ...], follow: bool, request: int | None, **options: Any
) -> None:
    if not (sys.stdout.isatty() and sys.stdin.isatty()):
        from ctxview.cli.piped import print_instead

        print_instead(paths, samples, follow, request, **options)
    elif paths or samples:
        _run(paths_of(paths, samples), follow, request, options)
    else:
        _pick(follow, request, options)


def _pick(follow: bool, request: int | None, options: dict[str, Any]) -> None:
    from ctxview.catalog import Catalog
    from ctxview.tui.picker import Picker

    choice = Picker(Catalog()).run()
    if choice and choice.path:
        _run([choice.path], follow or choice.follow, request, options)
    elif choice:
        from ctxview.cli.learning import learn

        learn((), options["config"])


def _run(files: list[Path], follow: bool, request: int | None, options: dict[str, Any]) -> None:
    from ctxview.tui.app import CtxviewApp
    from ctxview.tui.loading import Loading

    def load() -> Any:
        from ctxview.cli.given import analyser
        from ctxview.tui.opening import main_screen

        return main_screen(files, analyser(**options), meter, follow, request)

    meter = Meter()
    sys.setswitchinterval(_SWITCH_SECONDS)
    CtxviewApp(
        partial(Loading, ", ".join(file.name or str(file) for file in files), meter, load)
    ).run_or_raise()
