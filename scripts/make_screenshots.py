"""Writes the screenshots in docs/images by running the app on the samples."""

import asyncio
import os
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from ctxview.engine.analysis import Analysis
from ctxview.ingest.loader import load
from ctxview.ingest.samples import sample_path
from ctxview.ui.tui.app import CtxviewApp
from ctxview.ui.tui.export import as_svg
from ctxview.ui.tui.screens.recording import RecordingScreen

IMAGES = Path(__file__).absolute().parent.parent / "docs/images"
# Each screenshot has a sample, the keys to press, and a terminal size.
SHOTS = {
    "diff": ("timestamp", "", (118, 20)),
    "context": ("coding-agent", "down right down", (118, 28)),
    "breakpoints": ("coding-agent", "2 down", (118, 20)),
    "timeline": ("long-afternoon", "w", (118, 34)),
    "cost": ("long-session", "w", (118, 30)),
    "lesson": ("timestamp", "l", (118, 19)),
}


async def take(sample: str, keys: str, size: tuple[int, int]) -> str:
    analysis = Analysis.of(load([sample_path(sample)]), tokenizer="estimate")
    app = CtxviewApp(lambda: RecordingScreen(analysis))
    async with app.run_test(size=size) as pilot:
        for key in (*keys.split(), None):
            await pilot.pause(0.5)
            await app.workers.wait_for_complete()
            await pilot.press(*filter(None, [key]))
        return as_svg(app)


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    IMAGES.mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch, chdir(scratch):
        os.environ |= {"HOME": scratch, "XDG_STATE_HOME": scratch}  # Start with no lesson progress.
        for name, shot in SHOTS.items():
            (IMAGES / f"{name}.svg").write_text(asyncio.run(take(*shot)), "utf-8")
