"""Drives the app by key and mouse, and reads what is on the screen."""

import asyncio
import functools
import html
import re

import pytest

from ctxview.ui.tui.app import CtxviewApp
from ctxview.ui.tui.screens.recording import RecordingScreen
from tests.support.builders import SAMPLES, analyse_files


def synchronous(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


def opened(analysis="coding-agent", size=(80, 24)):
    if isinstance(analysis, str):
        analysis = analyse_files(next(SAMPLES.glob(f"{analysis}*")))
    return CtxviewApp(lambda: RecordingScreen(analysis)).run_test(size=size, notifications=True)


async def screen(pilot, *keys):
    """The screen's text after the keys, a line for each row."""
    for key in (*keys, None):
        await pilot.pause()
        while pilot.app.workers:
            await pilot.pause(0.01)
        await pilot.pause()
        if key:
            await pilot.press(key)
    rows = {}
    for row, words in re.findall(r'<text [^>]*-line-(\d+)\)">([^<]*)</text>', pilot.app.export_screenshot()):
        rows[row] = rows.get(row, "") + html.unescape(words).replace("\xa0", " ").rstrip("\n")
    return "\n".join(rows.values())


async def until(pilot, words):
    """Unlike `screen`, it does not wait for the work to end."""
    for _ in range(1000):
        if words in (shown := pilot.app.export_screenshot().replace("&#160;", " ")):
            return shown
        await pilot.pause(0.02)
    pytest.fail(f"{words} was never shown")
