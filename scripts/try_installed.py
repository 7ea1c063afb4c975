"""Runs an installed ctxview as a new user would, with no network and an empty home folder."""

import asyncio
import contextlib
import io
import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

APP = """import datetime, json, os, urllib.request
rules = f"Current time: {datetime.datetime.now()}. " + "Lend each tool for a week. " * 600
body = {"model": "claude-sonnet-4-5", "max_tokens": 9, "messages": [{"role": "user", "content": "Hello"}]}
body["system"] = [{"type": "text", "text": rules, "cache_control": {"type": "ephemeral"}}]
urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(body).encode()).read()
"""


def refuse_the_network(event: str, arguments: tuple[object, ...]) -> None:
    # On Windows, asyncio connects a pair of sockets over loopback.
    is_loopback = event == "socket.connect" and arguments[1][0] == "127.0.0.1"
    if event in ("socket.connect", "socket.getaddrinfo") and not is_loopback:
        os.write(2, f"ctxview tried to use the network: {arguments}\n".encode())
        os._exit(1)  # An exception could be caught and hidden.


def printed(*args: str, status: int = 0) -> str:
    from ctxview.ui.cli.main import main

    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main(list(args)) == status, args
    return out.getvalue()


async def drive_the_app() -> None:
    from ctxview.ui.cli.commands.open import app_for
    from ctxview.ui.cli.options import InputOptions
    from ctxview.ui.tui.export import as_markdown

    app = app_for([], False, None, InputOptions())
    steps = {"": "Samples", "enter": "1 miss wasted", "w": "A loan lasts", "l": "Lesson 6 of 13"}
    async with app.run_test() as pilot:
        for key, words in steps.items():
            await pilot.press(*key.split())
            for _ in range(600):
                await pilot.pause(0.1)
                if words in as_markdown(app):
                    break
            else:
                sys.exit(f"The app did not show {words!r}:\n{as_markdown(app)}")


def main() -> None:
    import ctxview
    from ctxview.ingest.samples import SAMPLES, sample_path

    assert Path(ctxview.__file__).is_relative_to(sys.prefix), "this is not the installed ctxview"
    for name in SAMPLES:
        assert "Hit rate" in printed("report", "--sample", name)
    assert ctxview.load(sample_path("misordered-prefix")).plan()["best"]["helps"]
    assert len(printed("learn").splitlines()) == 13
    printed("redact", "--sample", "timestamp", "-o", "copy.jsonl")
    assert json.loads(Path("copy.jsonl").read_bytes().splitlines()[0])["redacted"]
    assert "The skill catalogue-api" in printed("cost", "--sample", "long-session")
    Path("app.py").write_text(APP)
    assert "app.py:2  error volatile-value" in printed("probe", "--", sys.executable, "app.py", status=1)
    asyncio.run(drive_the_app())


if __name__ == "__main__":
    sys.addaudithook(refuse_the_network)
    with TemporaryDirectory() as home, contextlib.chdir(home):
        os.environ.update(dict.fromkeys(("HOME", "USERPROFILE", "CLAUDE_CONFIG_DIR", "XDG_STATE_HOME"), home))
        main()
