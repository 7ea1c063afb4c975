"""Small programs that call the API, for the probe to run."""

import json
import os
import urllib.request
from pathlib import Path

from tests.support.builders import LONG

PRELUDE = f"""\
import datetime, json, os, sys, urllib.request
RULES, MARK = {LONG[: len(LONG) // 150]!r} * 150, dict(cache_control=dict(type="ephemeral"))
def ask(text, messages=(dict(role="user", content="Hello"),), path="/v1/messages", **more):
    body = dict(model="claude-sonnet-4-5", max_tokens=9, messages=messages, **more)
    body["system"] = [dict(type="text", text=text, **MARK)]
    url = os.environ["ANTHROPIC_BASE_URL"] + path
    return json.load(urllib.request.urlopen(url, json.dumps(body).encode()))
"""
FIRST_LINE = PRELUDE.count("\n") + 1


def program(code, name="app.py"):
    Path(name).write_text(PRELUDE + code, "utf-8")
    return name


def send(body, path="/v1/messages", **headers):
    """Calls the base URL in this process's environment, and returns the response."""
    request = urllib.request.Request(
        os.environ["ANTHROPIC_BASE_URL"] + path, json.dumps(body).encode(), headers
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)
