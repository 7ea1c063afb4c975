"""The manual says what the product does."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.builders import ROOT, SAMPLES, text, write
from tests.support.claude_code_session import Session
from tests.support.transcripts import asks, says

README = (ROOT / "README.md").read_text("utf-8")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = [
    line for block in re.findall(r"```sh\n(.*?)```", README, re.DOTALL) for line in block.splitlines()
]
APP = """
import os, urllib.request
url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
body = open("before.json", "rb").read().replace(b"Current time", b"Run %d at" % os.getpid())
urllib.request.urlopen(url, body).read()
"""


@pytest.mark.parametrize("line", [each for each in COMMANDS if not each.startswith("scripts/test")])
def test_each_command_in_the_readme_works(line, api, monkeypatch):
    program, *args = shlex.split(line, comments=True)
    assert program in ("ctxview", "scripts/run")
    for name, dump in (("before.json", "a.json"), ("after.json", "b.json")):
        shutil.copy(SAMPLES / "timestamp" / dump, name)
    shutil.copy("before.json", "session.json")
    Path("logs").mkdir()
    shutil.copy(SAMPLES / "long-afternoon.jsonl", "logs")
    if "record" not in args:
        shutil.copy(SAMPLES / "misordered-prefix.jsonl", "calls.jsonl")
    Path("app.py").write_text(APP)
    transcript = Path(os.environ["CLAUDE_CONFIG_DIR"], "projects/shop/s.jsonl")
    write(asks("1", None, "Go"), says("2", "1", "m", text("Done")), name=transcript)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
    args = [sys.executable if each == "python" else each.replace("~", os.environ["HOME"]) for each in args]
    ran = subprocess.run([sys.executable, "-m", "ctxview", *args], capture_output=True)
    assert ran.returncode == ("exits 1" in line), ran.stderr
    if "record" in args:
        assert b"recorded 1 call" in ran.stderr
    else:
        assert ran.stdout and not re.sub(rb"ctxview: run \d of 3\s+", b"", ran.stderr)


def test_the_output_in_the_readme_is_real(run):
    command, shown = re.search(r"```text\n\$ ctxview (.*?)\n(.*?)\.\.\.\n```", README, re.DOTALL).groups()
    assert run(*command.split())[1].startswith(shown)


def test_the_reference_pages_are_up_to_date():
    ran = subprocess.run(
        [sys.executable, ROOT / "scripts/make_docs.py", "--check"], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr


def test_the_figures_on_real_sessions_can_be_measured_on_any_sessions():
    write(*Session().ask().reply(grows=50_000).ask().miss().rows, name=Path("projects/shop/s.jsonl"))
    script = ROOT / "scripts/measure_sessions.py"
    out = subprocess.check_output([sys.executable, script, "projects"], text=True)
    assert "neither a cause nor a trigger: 100%" in out and "add up to the bill: 1 of 1" in out


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere_and_the_readme_to_every_page(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in README
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), f"{file}#{anchor}"
