"""`ctxview [PATH...]`: the picker and the app. Without a terminal, their text forms.

Only what the first paint needs is imported before it.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctxview.model.meter import Meter
from ctxview.sample_names import paths_of

if TYPE_CHECKING:
    from textual.screen import Screen

    from ctxview.tui.app import CtxviewApp

_SWITCH_SECONDS = 0.001  # So that the screen keeps up while a thread reads or replays.


def open_app(
    paths: tuple[str, ...], samples: tuple[str, ...], follow: bool, request: int | None, **options: Any
) -> int:
    if not (sys.stdout.isatty() and sys.stdin.isatty()):
        from ctxview.cli.piped import print_instead

        print_instead(paths, samples, follow, request, **options)
        return 0
    files = paths_of(paths, samples) if paths or samples else []
    sys.setswitchinterval(_SWITCH_SECONDS)
    return app_for(files, follow, request, options).run_or_raise()


def app_for(files: list[Path], follow: bool, request: int | None, options: dict[str, Any]) -> CtxviewApp:
    """With no file, it opens on the list of sessions."""
    from ctxview.tui.app import CtxviewApp

    config = Path(options["config"]) if options["config"] else None

    def first() -> Screen[None]:
        if files:
            return _loading(files, follow, request, options)
        from ctxview.catalog import Catalog
        from ctxview.tui.picker import Picker

        return Picker(Catalog(config), lambda path, live: _loading([path], follow or live, request, options))

    return CtxviewApp(first, config)


def _loading(files: list[Path], follow: bool, request: int | None, options: dict[str, Any]) -> Screen[None]:
    from ctxview.tui.loading import Loading

    def load() -> Any:
        from ctxview.cli.given import analyser
        from ctxview.tui.opening import main_screen

        return main_screen(files, analyser(**options), meter, follow, request)

    meter = Meter()
    return Loading(", ".join(file.name or str(file) for file in files), meter, load)
