"""Writes the screenshots and the animated tour in docs/images by running the app on the samples."""

import asyncio
import os
import re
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
    "advice": ("long-session", "5", (118, 24)),
    "lesson": ("timestamp", "l", (118, 19)),
}
# Each frame of the tour has a sample, the keys to press, and a caption.
TOUR = (
    ("coding-agent", "", "What fills my context?"),
    ("coding-agent", "down right down", "Each region opens down to its text"),
    ("coding-agent", "w", "Why did the cache miss? Press w"),
    ("long-session", "4 n", "Every request and every miss: press 4"),
    ("long-session", "w", "Where did the money go? Press 7"),
    ("long-session", "5", "What should I change? Press 5"),
    ("timestamp", "l", "Learn why: press l"),
)
TOUR_SIZE, SECONDS_PER_FRAME = (110, 27), 3.5


async def take(sample: str, keys: str, size: tuple[int, int], caption: str | None = None) -> str:
    analysis = Analysis.of(load([sample_path(sample)]), tokenizer="estimate")
    app = CtxviewApp(lambda: RecordingScreen(analysis))
    async with app.run_test(size=size) as pilot:
        for key in (*keys.split(), None):
            await pilot.pause(0.5)
            await app.workers.wait_for_complete()
            await pilot.press(*filter(None, [key]))
        return as_svg(app, caption)


def animated(frames: list[str]) -> str:
    """Returns one SVG that shows the frames in turn. Without animations, it shows the first frame."""
    view_box, seconds = re.search(r'viewBox="[^"]+"', frames[0])[0], SECONDS_PER_FRAME * len(frames)
    share = f"{100 / len(frames):.2f}%"
    style = f"""<style>
.frame {{ visibility: hidden; animation: turn {seconds}s step-end infinite; }}
@keyframes turn {{ 0% {{ visibility: visible; }} {share} {{ visibility: hidden; }} }}
@media (prefers-reduced-motion) {{ .frame {{ animation: none; }} }}
</style>
"""
    first, *later = frames
    groups = (
        f'<g class="frame" style="animation-delay: {SECONDS_PER_FRAME * number}s">\n{frame}</g>\n'
        for number, frame in enumerate(later, 1)
    )
    return f'<svg {view_box} xmlns="http://www.w3.org/2000/svg">\n{style}{first}{"".join(groups)}</svg>\n'


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    IMAGES.mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch, chdir(scratch):
        os.environ |= {"HOME": scratch, "XDG_STATE_HOME": scratch}  # Start with no lesson progress.
        for name, shot in SHOTS.items():
            (IMAGES / f"{name}.svg").write_text(asyncio.run(take(*shot)), "utf-8")
        frames = [asyncio.run(take(sample, keys, TOUR_SIZE, caption)) for sample, keys, caption in TOUR]
        (IMAGES / "tour.svg").write_text(animated(frames), "utf-8")
