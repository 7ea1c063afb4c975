"""`--source` in `check`, in `diff` and in the app."""

import json
from pathlib import Path

import pytest

from ctxview.engine.analysis import Analysis
from ctxview.ingest.loader import load
from ctxview.util.source_files import Project
from tests.support.builders import LONG, chat, mark, request, write
from tests.support.driving import opened, screen, synchronous

FILE = "shop/[b]prompt.py"  # The name must not be read as markup.


def recording(minute=14, blank_lines=1):
    Path("shop").mkdir(exist_ok=True)
    Path(FILE).write_text("\n" * blank_lines + 'system = f"It is {now} at the shop.\\n{RULES}"')
    systems = {n: mark(f"It is 09:{minute}:0{n} at the shop.\n{LONG}") for n in (1, 2)}
    return write(*(request(*chat(n), system=[system]) for n, system in systems.items()))


def test_diff_names_the_line_only_with_the_option(run):
    diff = ("diff", recording(), "-r", 2)
    assert f"It comes from {FILE}:2." in " ".join(run(*diff, "--source", "shop")[1].split())
    assert json.loads(run(*diff, "--source", "shop", "--json")[1])["source"] == {"file": FILE, "line": 2}
    assert json.loads(run(*diff, "--json")[1])["source"] is None


@pytest.mark.parametrize("command", ["check", "diff"])
def test_a_source_that_is_not_a_folder_is_an_error(run, command):
    status, out, err = run(command, recording(), "--source", FILE)
    assert (status, out) == (2, "") and "must be a folder" in err


def test_a_project_with_too_many_files_gets_a_notice_and_no_line(run, monkeypatch):
    monkeypatch.setattr("ctxview.util.source_files.MAX_FILES", 0)
    out = run("check", recording(), "--source", "shop")[1]
    assert "give --source a smaller folder" in " ".join(out.split()) and FILE not in out


def test_a_sarif_alert_keeps_its_fingerprint_when_its_line_and_value_change(run):
    def alert(*changes):
        out = run("check", recording(*changes), "--source", "shop", "--format", "sarif")[1]
        result = json.loads(out)["runs"][0]["results"][0]
        return result["locations"][0]["physicalLocation"]["region"], result["partialFingerprints"]

    (first_place, first_id), (later_place, later_id) = alert(14, 1), alert(37, 5)
    assert (first_place, later_place) == ({"startLine": 2}, {"startLine": 6}) and first_id == later_id


@synchronous
async def test_the_diff_and_advice_tabs_name_the_line():
    analysis = Analysis.of(load([recording()]), None, "estimate", project=Project(Path("shop")))
    async with opened(analysis, (160, 48)) as pilot:
        assert f"It comes from {FILE}:2." in await screen(pilot, "]", "3")
        advice = await screen(pilot, "5")
        assert f"A timestamp changed  {FILE}:2" in advice and f"\n{FILE}:2" in advice
