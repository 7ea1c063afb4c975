"""The course and the sandbox, by key and by mouse."""

import json
import re
from pathlib import Path

import pytest

from ctxview.domain.rules import COURSE
from ctxview.features.learn.draft import text_in
from ctxview.features.learn.loader import built_in, read_lessons
from ctxview.features.learn.progress import Progress
from ctxview.features.learn.script import words_of
from ctxview.output.text.learn_lesson import keys_in
from ctxview.ui.tui.app import CtxviewApp
from ctxview.ui.tui.learn.course import CourseScreen
from ctxview.ui.tui.learn.editor_screen import KeyBar
from ctxview.ui.tui.learn.lesson_screen import LessonScreen
from ctxview.ui.tui.messages import OpenLessons, OpenSandbox
from tests.support.builders import STORED, analyse, request, text, user
from tests.support.driving import opened, screen, synchronous

ON_A_BLOCK = {"mark": "b", "leave_out": "x", "put_back": "x", "defer": "d"}
ON_ALL = {"sort": "o", "ttl": "T", "keep_alive": "k"}


def learning(first=None, size=(80, 24)):
    return CtxviewApp(lambda: CourseScreen((), first)).run_test(size=size, notifications=True)


def lesson(id, size=(80, 24)):
    return learning(OpenLessons([built_in(id)]), size)


def keys_for(step, draft):
    verb, *words = words_of(step)

    def to(name):
        return ["home", *["down"] * draft.index_of(name)]

    if verb in ON_ALL:
        return [ON_ALL[verb]]
    if verb in ON_A_BLOCK:
        return [key for name in words for key in (*to(name), ON_A_BLOCK[verb])]
    if verb == "down":
        return [*to(words[0]), *">" * int(words[1])]
    name, old, new = words
    whole = text_in(draft.pieces[draft.index_of(name)])
    beyond = whole.index(old) + len(old) - whole.index("\n")
    moves = ["right"] * beyond + ["left"] * -beyond
    return [*to(name), "i", *moves, *["backspace"] * len(old), *new, "enter"]


async def click(pilot, words, times=1):
    """On the last place where the screen shows them."""
    await screen(pilot)
    rows = [strip.text for strip in pilot.app.screen._compositor.render_strips()]
    assert any(words in row for row in rows), "\n".join(rows)
    y = max(n for n, row in enumerate(rows) if words in row)
    await pilot.click(offset=(rows[y].index(words), y), times=times)
    return await screen(pilot)


def footer(pilot):
    return pilot.app.screen.query_one(KeyBar)._lines(200).plain


async def whole_story(pilot, *keys):
    """All of it is in view, with its figures filled in, and room is left for the blocks."""
    await pilot.press(*keys)
    shown, page = await screen(pilot), pilot.app.screen
    assert page.query_one("#story").max_scroll_y == 0 and page.view.blocks.size.height >= 4
    assert not re.search(r"(?<!\{)\{\w[^{}]*\}|`|unknown", shown)
    return shown


@pytest.mark.parametrize("id", COURSE)
@synchronous
async def test_a_lesson_is_played_to_its_end_by_keyboard_at_80x24(id):
    async with lesson(id) as pilot:
        for round in built_in(id).rounds:
            shown, page = await whole_story(pilot), pilot.app.screen
            if round.ask:
                assert all(choice in shown for choice in round.ask.choices)
                assert ("Total hit rate" in shown) == round.unlabelled and "✗" not in shown
                answer = page.editor.right_choice(round.ask)
                assert "✓ Right" in await whole_story(pilot, *["down"] * (answer + 1), "enter")
                await pilot.press("enter")
            if round.goal:
                assert "○" in await whole_story(pilot, "enter")
                named = keys_in(" ".join([round.goal.say, *round.goal.hints])) - {"↑", "↓", "End", "Enter"}
                assert named <= set(footer(pilot).split())
                for number in range(len(round.goal.hints)):
                    assert f"Hint {number + 1} of" in await whole_story(pilot, "h")
                for step in round.goal.solution:
                    await pilot.press(*keys_for(step, page.editor.draft))
                assert "Done." in await whole_story(pilot)
                await pilot.press("enter")
        assert "1 of 13 lessons done" in await screen(pilot)
    assert Progress().is_done(built_in(id))


@synchronous
async def test_the_course_goes_on_where_it_was_left_and_leads_to_the_next_lesson():
    Progress().note(built_in("resend"), 1)
    async with learning() as pilot:
        assert "1 of 2 parts" in await screen(pilot)
        assert "part 2 of 2" in await screen(pilot, "enter")
        assert "✗ The answer: Two" in await screen(pilot, "down", "enter")
        assert "Lesson 2 of 13" in await screen(pilot, "enter")
        assert "1 of 13 lessons done" in await screen(pilot, "escape")


@synchronous
async def test_nothing_gives_the_answer_away_or_edits_before_it():
    async with lesson("prefix") as pilot:
        before = await screen(pilot)
        assert await screen(pilot, "enter", "3", "e", "b", "x", "h", "n") == before


@synchronous
async def test_a_lesson_opens_the_real_screens_and_the_sandbox_and_comes_back():
    async with lesson("diagnose") as pilot:
        assert "tools[1].description" in await screen(pilot, "3")
        assert "Wasted" in await screen(pilot, "4")
        assert "What is the first problem" in await screen(pilot, "escape")
        assert "Sandbox" in await screen(pilot, "down", "enter", "e")
        assert "The answer" in await screen(pilot, "escape")


@synchronous
async def test_a_lesson_is_played_by_mouse():
    async with learning() as pilot:
        await click(pilot, "Static content first")
        assert "✓ Right" in await click(pilot, "About 125%")
        await click(pilot, "continue")
        for block, times in (("{{question}}", 2), ("Current time", 5)):
            await click(pilot, block)
            for _ in range(times):
                shown = await click(pilot, "> move down")
        assert "Done." in shown
        assert "Editing rules" in await click(pilot, "You answer", times=2)
        await click(pilot, "Enter done")
        await click(pilot, ". more")
        assert "[1] 1h" in await click(pilot, "every breakpoint")
        assert "Request 5 of 6" in await click(pilot, " 5  ")


@synchronous
async def test_the_sandbox_responds_to_each_action():
    async with learning(OpenSandbox()) as pilot:
        assert "No request has been sent yet" in await screen(pilot)
        shown = await screen(pilot, "s", "w")
        assert "3m 50s left" in shown and "█ read" in shown and "Total hit rate ~0%" in shown
        assert "Total hit rate ~49%" in await screen(pilot, "s")
        assert "different order" in await screen(pilot, "O")
        assert "✗" not in await screen(pilot, "u")
        assert "tool_choice any" in await screen(pilot, "c")
        assert "model changed" in await screen(pilot, "u", "m", "down", "enter")
        assert "A tool was added" in await screen(pilot, "u", "a", "enter")
        shown = await screen(pilot, "u", "W")
        assert "TTL expired" in shown and "empty" in shown
        assert "as it was sent" in await screen(pilot, "[", "x")
        assert all(not piece.left_out for piece in pilot.app.screen.editor.draft.pieces)
        await screen(pilot, "]", "end", "{", "B", "u")
        assert [p.name for p in pilot.app.screen.editor.draft.pieces if p.ttl] == ["rules", "catalogue"]


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
@synchronous
async def test_typing_shows_at_once_and_is_one_step_to_undo(size):
    async with learning(OpenSandbox(), size) as pilot:
        shown = await screen(pilot, "s", "i", "q", "u")
        assert "number.qu" in shown and "was edited" in shown
        assert "✗" not in await screen(pilot, "enter", "u")


@synchronous
async def test_typing_keeps_what_it_cannot_show_and_the_result_is_saved():
    recorded = "[b]one[/b]\x1b[2J\r\ntwo\t\u2028{{time}}"
    async with opened(analyse(request(user(text(recorded))))) as pilot:
        shown = await screen(pilot, "e", "i", "!")
        assert "[b]one[/b]␛[2J␍!" in shown
        assert "Saved" in await screen(pilot, "enter", "S", "enter")
        assert "never overwritten" in await screen(pilot, "S", "enter")
        assert "directory" in await screen(pilot, "S", *"~nobody-here/x", "enter")
    (block,) = json.loads(Path("request.json").read_text())["messages"][0]["content"]
    assert block["text"] == recorded.replace("\r", "\r!")


@synchronous
async def test_a_request_without_recorded_text_stays_out_of_the_sandbox():
    async with opened(analyse({"model": "claude-sonnet-4-6", "messages": []})) as pilot:
        await pilot.press("e")
        assert ["none of this request" in each.message for each in pilot.app._notifications] == [True]


@synchronous
async def test_a_recorded_request_opens_in_the_sandbox_on_its_miss():
    async with opened() as pilot:
        shown = await screen(pilot, "n", "e")
        assert "request 6 of coding-agent" in shown and "A number changed" in shown
        assert "differs" in next(row for row in shown.splitlines() if "▸" in row)
        assert "request 6/8" in await screen(pilot, "escape")


@pytest.mark.parametrize(
    ("sample", "keys", "id"),
    [
        ("timestamp", [], "order"),
        ("long-afternoon", ["4", "n"], "ttl"),
        ("mcp-heavy", ["5"], "mcp"),
        ("naive-compaction", [], "compaction"),
    ],
)
@synchronous
async def test_a_miss_or_a_finding_leads_to_its_lesson_by_key_and_by_click(sample, keys, id):
    async with opened(sample) as pilot:
        shown = await screen(pilot, *keys)
        while "(l)" not in shown:
            shown, before = await screen(pilot, "down"), shown
            assert shown != before
        assert f"Lesson {COURSE.index(id) + 1} (l)" in shown
        await screen(pilot, "l")
        assert pilot.app.screen.lesson.id == id
        await screen(pilot, "escape")
        await click(pilot, "(l)")
        assert pilot.app.screen.lesson.id == id


@synchronous
async def test_with_no_miss_the_key_opens_the_course():
    async with opened("harmless") as pilot:
        assert "Sandbox: try your own edits" in await screen(pilot, "l")
        await screen(pilot, "enter")
        assert isinstance(pilot.app.screen, LessonScreen)


@synchronous
async def test_a_teams_words_stay_text():
    stored = (STORED / "lesson-1.yaml").read_text()
    odd = stored.replace("Keep the clock", "Keep [b]it").replace("Nearly all:", '"[red]\\e[2J":')
    Path("ours.yaml").write_text(odd.replace("Our prompt", "Our [i]prompt"))
    async with learning(OpenLessons(read_lessons([Path("ours.yaml")]))) as pilot:
        shown = await screen(pilot)
        assert "Keep [b]it" in shown and "Our [i]prompt of ~5" in shown and "[red]␛[2J" in shown


ANSWER = ("down", "enter")
TO_THE_TASK = (*ANSWER, "enter")


@synchronous
async def test_the_first_lesson_labels_its_figures_and_names_blocks_as_its_rows_do():
    async with lesson("resend") as pilot:
        shown = await screen(pilot, *ANSWER)
        assert "no breakpoint, wasted $0.01" in shown and 'The prefix up to "message_8"' in shown
        titles, _, _, last = [strip.text for strip in pilot.app.screen._compositor.render_strips()][-6:-2]
        assert "idle/TTL" in titles and titles.index("cost") + len("cost") == last.index(" ✗")
        shown = await screen(pilot, "enter", "down", "b")
        assert re.search(r"Cache before request 10: .* \+8 more", shown)


@synchronous
async def test_the_footer_has_the_keys_of_the_task_and_the_other_keys_still_work():
    async with lesson("resend") as pilot:
        await screen(pilot, *TO_THE_TASK)
        assert "b breakpoint" in footer(pilot) and "TTL" not in footer(pilot)
        assert "[1] 1h" in await screen(pilot, "b", "T")
    Progress().note(built_in("sharing"), 1)
    async with lesson("sharing") as pilot:
        assert "1 context" in await screen(pilot)


@synchronous
async def test_a_row_that_cannot_be_selected_says_why_until_the_next_edit_or_step():
    async with lesson("resend") as pilot:
        assert "cannot select them" not in await screen(pilot, *TO_THE_TASK, "down")
        assert "cannot select them" in await screen(pilot, "down")
        assert "cannot select them" not in await screen(pilot, "b")
        assert "already last" in await screen(pilot, ">")
        shown = await screen(pilot, "enter")
        assert "part 2 of 2" in shown and "already last" not in shown


@synchronous
async def test_keep_alive_shows_true_pauses_and_does_not_raise_the_bill_without_caching():
    async with lesson("ttl", (80, 70)) as pilot:
        without_caching = re.search(r"\(\S+ without caching", await screen(pilot, *TO_THE_TASK))[0]
        shown = await screen(pilot, "k")
        assert "Done." in shown and "k keep-alive" in shown and "for keep-alive)" in shown
        assert without_caching in shown and ">5m" not in shown


@synchronous
async def test_an_entry_that_the_request_cannot_read_says_why():
    async with lesson("models") as pilot:
        assert "up to task, only for opus-4-6" in await screen(pilot, *ANSWER)
        assert re.search(r"what Opus costs  now 2\d\d%", await screen(pilot, "enter"))
        assert "only for" not in await screen(pilot, "]")
    Progress().note(built_in("ttl"), 1)
    async with lesson("ttl") as pilot:
        assert "up to rules, not ready yet" in await screen(pilot, *ANSWER)
        assert "up to rules, 5m left" in await screen(pilot, "enter", "k")


@synchronous
async def test_the_rows_show_a_loaded_deferred_tool_and_the_tokens_that_the_api_adds():
    Progress().note(built_in("mcp"), 1)
    async with lesson("mcp", (80, 40)) as pilot:
        shown = await screen(pilot)
        assert "API itself" not in shown and not set("▲●") & set(shown)
        shown = await screen(pilot, *ANSWER)
        assert re.search(r"deferred +mcp__github__open_pr", shown)
        assert re.search(r"API itself adds ~\d+ tokens at the start and ~7 tokens at the end", shown)


@synchronous
async def test_leaving_an_unfinished_lesson_keeps_the_cursor_on_it():
    async with learning() as pilot:
        assert "Lesson 3 of 13" in await screen(pilot, "down", "down", "enter")
        assert "Lesson 3 of 13" in await screen(pilot, "escape", "enter")
    async with lesson("order") as pilot:
        assert "Lesson 4 of 13" in await screen(pilot, "escape", "enter")


@synchronous
async def test_the_sandbox_marks_its_preview_and_lists_the_facts_of_each_model():
    async with learning(OpenSandbox()) as pilot:
        shown = await screen(pilot, "s")
        assert "Request 1 was sent" in shown and "Preview of request 2" in shown and "W wait 10m" in shown
        assert re.search(r"sonnet-4-6 +\$3 per million tokens, minimum 1,024", await screen(pilot, "m"))


@synchronous
async def test_the_share_of_the_tools_is_the_same_in_the_answer_and_on_the_context_screen():
    Progress().note(built_in("sharing"), 1)
    async with lesson("sharing") as pilot:
        share = re.search(r"(\d+%) of the window", await screen(pilot, "1"))[1]
        assert f"The answer: About {share}" in await screen(pilot, "escape", *ANSWER)
