"""`ctxview [PATH...]`. It opens the session list or a recording, or prints text if there is no terminal.

Imports are delayed, so that the first screen is drawn as early as possible.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctxview.ui.cli.options import InputOptions
from ctxview.util.progress import LoadProgress

if TYPE_CHECKING:
    from textual.screen import Screen

    from ctxview.ui.tui.app import CtxviewApp

_SWITCH_SECONDS = 0.001  # This keeps the screen responsive while a thread reads or replays.


def run_open(options: InputOptions, follow: bool, request: int | None) -> int:
    if not (sys.stdout.isatty() and sys.stdin.isatty()):
        from ctxview.ui.cli.commands.open_piped import print_instead

        print_instead(options, follow, request)
        return 0
    files = options.files() if options.has_input else []
    sys.setswitchinterval(_SWITCH_SECONDS)
    return app_for(files, follow, request, options).run_or_raise()


def app_for(files: list[Path], follow: bool, request: int | None, options: InputOptions) -> CtxviewApp:
    """Returns the app. If there are no files, it starts on the session list."""
    from ctxview.ui.tui.app import CtxviewApp

    def first() -> Screen[None]:
        if files:
            return _loading(files, follow, request, options)
        from ctxview.features.sessions import SessionList
        from ctxview.ui.tui.screens.sessions import SessionListScreen

        return SessionListScreen(
            SessionList(options.config_path),
            lambda paths, live, tab: _loading(paths, follow or live, request, options, tab),
        )

    return CtxviewApp(first, options.config_path)


def _loading(
    files: list[Path], follow: bool, request: int | None, options: InputOptions, tab: str = ""
) -> Screen[None]:
    from ctxview.ui.tui.screens.loading import LoadingScreen

    def load() -> Any:
        from ctxview.ui.cli.inputs import analyser
        from ctxview.ui.tui.screens.preview import main_screen

        return main_screen(files, analyser(options), progress, follow, request, tab)

    progress = LoadProgress()
    return LoadingScreen(", ".join(file.name or str(file) for file in files), progress, load)
