"""Takes the pictures in docs/images from the app itself, on the samples."""

import asyncio
import os
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from ctxview.analysis import Analysis
from ctxview.formats.load import load
from ctxview.sample_names import sample_path
from ctxview.tui.app import CtxviewApp
from ctxview.tui.inspector import Inspector
from ctxview.tui.snapshot import as_svg

IMAGES = Path(__file__).absolute().parent.parent / "docs/images"
# Each with its sample, its keys and its size.
SHOTS = {
    "diff": ("timestamp", "", (118, 20)),
    "context": ("coding-agent", "down right down", (118, 28)),
    "breakpoints": ("coding-agent", "2 down", (118, 20)),
    "timeline": ("long-afternoon", "w", (118, 34)),
    "lesson": ("timestamp", "l", (118, 19)),
}


async def take(sample: str, keys: str, size: tuple[int, int]) -> str:
    analysis = Analysis(load([sample_path(sample)]), tokenizer="estimate")
    app = CtxviewApp(lambda: Inspector(analysis))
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
        os.environ |= {"HOME": scratch, "XDG_STATE_HOME": scratch}  # No lesson is done yet.
        for name, shot in SHOTS.items():
            (IMAGES / f"{name}.svg").write_text(asyncio.run(take(*shot)), "utf-8")
