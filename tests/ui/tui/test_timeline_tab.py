import re
from threading import Event

import pytest

from ctxview.output.text.palette import FAINT, GOOD
from ctxview.output.text.timeline import Lanes, TimelineLayout
from ctxview.output.text.timeline_chart import ContextChart
from tests.support.builders import LONG, analyse, at, mark, request, talk, usage, user
from tests.support.driving import opened, screen, synchronous


def line_of(shown, number):
    return re.search(rf"^ *▸? *{number} .*$", shown, re.M)[0]


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
@synchronous
async def test_n_goes_to_a_miss_and_enter_to_its_diff(size):
    async with opened("long-afternoon", size) as pilot:
        shown = await screen(pilot, "4", "n")
        assert "Hit rate 68%" in shown and "TTL expired $0.074, model changed $0.014" in shown
        assert re.search(r"7m 40s>5m.*▒.*✗ TTL expired \$0\.030", line_of(shown, 8))
        assert re.search(r"│● ?side 1.*█", line_of(shown, 7))
        assert re.search(r"reported +0 █ read +7\.2k", shown) and re.search(
            r"predicted +0 █ read +~7\.2k", shown
        )
        diff = await screen(pilot, "n", "enter")
        assert "request 11/20" in diff and "a pause of 25m 20s" in diff and "request 10" in diff


@synchronous
async def test_a_compaction_says_whether_its_summary_shared_the_prefix():
    async with opened("long-afternoon", (160, 48)) as pilot:
        shown = await screen(pilot, "4", *["up"] * 5)
        assert "◆ compaction" in line_of(shown, 15)
        assert "request 14, which shared the conversation's prefix" in shown


@synchronous
async def test_a_click_on_the_chart_or_a_row_selects_that_request():
    async with opened("long-afternoon", (160, 48)) as pilot:
        await screen(pilot, "4")
        await pilot.click("ChartView", offset=(8, 1))
        assert "request 1/20" in await screen(pilot)
        await pilot.click("TimelineRows", offset=(20, 4))
        assert "request 5/20" in await screen(pilot)


@synchronous
async def test_the_breakpoints_tab_shows_what_was_read_and_written():
    async with opened("misordered-prefix") as pilot:
        marks = re.findall(r"^ *\[\d\] \w.*$", await screen(pilot, "2"), re.M)
        assert "read" in marks[0] and "written" not in marks[0] and "written" in marks[-1]


@synchronous
async def test_a_warm_first_request_is_no_miss():
    async with opened(analyse(at(0, request(*talk(1)), usage(read=2000)))) as pilot:
        assert "No miss. The cache was already warm" in await screen(pilot, "4")


@synchronous
async def test_recorded_text_stays_text():
    nasty = "[/bold]\x1b[2J"
    rows = [at(9 * n, request(*talk(n), model=model)) for n, model in ((1, "claude-opus-5"), (2, nasty))]
    async with opened(analyse(*rows), (160, 48)) as pilot:
        shown = await screen(pilot, "4")
        assert "model changed" in shown and "[/bold]" in shown and "\x1b" not in shown


@synchronous
async def test_the_app_can_be_used_while_the_replay_runs(monkeypatch):
    analysis, may_go_on = analyse(*(request(*talk(n)) for n in (1, 2, 3))), Event()
    send = analysis.replay._send
    monkeypatch.setattr(
        analysis.replay, "_send", lambda index, sent: (index < 1 or may_go_on.wait(30)) and send(index, sent)
    )
    async with opened(analysis) as pilot:
        await pilot.press("4", "{")
        await pilot.pause(0.3)
        assert pilot.app.screen.index == 0 and "Replaying" in pilot.app.export_screenshot()
        may_go_on.set()
        assert "Hit rate" in await screen(pilot)


@synchronous
async def test_a_step_draws_only_the_rows_in_view(monkeypatch):
    analysis = analyse(*(request(user(f"Question {n}"), system=[mark(LONG)]) for n in range(300)))
    async with opened(analysis) as pilot:
        await screen(pilot, "4")
        drawn, row = set(), TimelineLayout.row
        monkeypatch.setattr(TimelineLayout, "row", lambda rows, index: drawn.add(index) or row(rows, index))
        assert "request 299/300" in await screen(pilot, "up")
        assert 298 in drawn and len(drawn) < 24


def test_a_narrow_chart_marks_a_miss_without_painting_its_whole_stretch_red():
    times = [9 * n + (400 if n >= 137 else 0) for n in range(200)]
    turns = list(
        analyse(*(at(time, request(user(f"At {time}"), system=[mark(LONG)])) for time in times)).replay
    )
    chart = ContextChart(turns, 27, 4)
    base = chart.base(0).plain
    assert base.count("✗") == 1 and chart.request_at(base.index("✗")) == 137
    assert {span.style for span in chart.rows[-1].spans} == {FAINT, GOOD}


def test_a_lane_is_used_again_once_its_thread_has_ended():
    lanes = Lanes([0, 1, 1, 0, 2, 0])
    assert [lanes.at(index).plain for index in range(6)] == ["● ", "│●", "│●", "● ", "│●", "● "]
