"""Claude Code's settings are priced from usage and times."""

import json
import os
from pathlib import Path

import pytest

import ctxview
from ctxview.features.plan.usage_replay import Choices, UsageReplay
from tests.support import random_sessions
from tests.support.builders import LONG, SAMPLES, analyse, at, chat, clock, request, result, usage, use, write
from tests.support.claude_code_session import Session
from tests.support.costs import OUTPUT, READ, WRITE, WRITE_1H, carry, page, with_big_file

SUMMARY = 5000 * OUTPUT


def plan(session, **options):
    return ctxview.load(session.save(), tokenizer="estimate").plan(**options)


def option(found, name):
    return next(each for each in found["options"] if each["name"] == name)


def paused(seconds, session=None, **options):
    """Four requests of about 30k tokens, with a pause before each. A long pause loses the cache."""
    session = (session or Session()).begin(**options)
    for _ in range(3):
        session.now += seconds
        session.ask().reply(grows=0, **{"read": 0 if seconds > 300 else None} | options)
    return session


def saving(session, **choices):
    return -UsageReplay(session.analysis()).effect(Choices(**choices)).usd


@pytest.mark.parametrize("seed", range(15))
def test_with_no_change_the_replay_equals_the_bill(seed):
    analysis = analyse(*random_sessions.transcript(seed))
    effect = UsageReplay(analysis).effect(Choices())
    assert (effect.usd, effect.tokens, effect.read, effect.example) == (0, 0, 0, None)
    found = ctxview.load("session.jsonl").plan()
    assert found["current"]["cost_usd"] == found["recorded"]["cost_usd"] >= found["best"]["cost_usd"] >= 0


def test_the_one_hour_ttl_turns_expiries_into_hits_and_makes_the_write_dearer():
    found = plan(paused(600))
    longer = option(found, "ttl-1h")
    assert longer["saved_usd"] == pytest.approx(30_000 * (4 * WRITE - WRITE_1H - 3 * READ))
    assert found["settings"] == longer["changes"][0]["example"] == {"promptCacheTtl": "1h"}
    assert found["replayed_requests"] == 4 and not option(found, "ttl-5m")["changes"]


@pytest.mark.parametrize("seconds", [30, 4000])
def test_it_says_when_a_setting_would_cost_more(run, seconds):
    found = plan(paused(seconds))
    assert option(found, "ttl-1h")["saved_usd"] < 0 and found["settings"] == {}
    row = next(line for line in run("plan", "s1.jsonl")[1].splitlines() if "1-hour TTL" in line)
    assert "costs" in row and "more" in row


def test_a_longer_ttl_does_not_save_a_miss_with_another_cause():
    assert saving(Session().begin().ask().miss(grows=0), main_ttl="1h") < 0


def test_the_five_minute_ttl_makes_writes_cheaper_and_pauses_expire():
    def session(seconds):
        built = paused(seconds, read=None)
        for row in built.rows:
            used = row["message"].get("usage", {})
            used["cache_creation"] = {"ephemeral_1h_input_tokens": used.get("cache_creation_input_tokens")}
        return built

    cheaper = 30_000 * (WRITE_1H - WRITE)
    assert saving(session(30), main_ttl="5m") == pytest.approx(cheaper)
    assert saving(session(600), main_ttl="5m") == pytest.approx(cheaper - 90_000 * (WRITE - READ))


def test_subagents_have_their_own_ttl():
    paused(600, Session(agent="a1", now=10)).save("s1/subagents/agent-a1.jsonl")
    found = plan(paused(30))
    assert found["settings"] == {"subagentPromptCacheTtl": "1h"} and not option(found, "ttl-1h")["helps"]


def growing(later):
    """The context jumps from 20k to 120k tokens in two steps, and then stays there."""
    return carry(carry(Session().begin(grows=20_000), 2, grows=50_000), later, grows=0)


def test_an_earlier_window_pays_for_the_summary_and_saves_the_later_reads():
    # At request 3, a history of 70k becomes 32k, of which 20k is read. The newest turn of 50k stays.
    price = 70_000 * READ + SUMMARY + 12_000 * WRITE + 20_000 * READ - 70_000 * READ
    assert saving(growing(40), window=150_000) == pytest.approx(40 * 38_000 * READ - price, rel=0.001)
    assert saving(growing(2), window=150_000) < 0 and saving(growing(40), window=200_000) == 0


def test_a_recorded_compaction_that_is_no_longer_due_is_left_out():
    session = carry(Session().begin(grows=20_000), 29, grows=5000).ask()
    carry(session.compact(trigger="auto", preTokens=167_000).reply(grows=32_000, read=20_000), 2)
    assert UsageReplay(session.analysis()).effect(Choices(window=150_000)).compactions == 0


def test_the_plan_prefers_a_milder_window_that_saves_nearly_as_much():
    session = carry(carry(Session().begin(grows=20_000), 20, grows=20_000), 200, grows=0)
    (change,) = option(plan(session), "compact-window")["changes"]
    assert change["example"] == {"autoCompactWindow": 400_000}
    assert "100k saves" in change["message"] and "loses detail" in change["assumes"]


def test_compacting_before_a_long_pause_avoids_writing_the_old_history_again():
    session = growing(0)
    session.now += 4000
    session.ask().reply(grows=0, read=0)
    price = 120_000 * READ + SUMMARY
    assert saving(session, pause_tokens=100_000) == pytest.approx(88_000 * WRITE - price, rel=0.001)
    assert saving(session, pause_tokens=200_000) == saving(growing(3), pause_tokens=100_000) == 0


def test_a_pause_before_the_period_is_not_compacted():
    session = growing(0)
    session.now += 4000
    since = clock(session.ask().reply(grows=0, read=0).now + 1)
    assert not option(plan(carry(session, 5), since=since), "compact-before-pause")["helps"]
    assert option(plan(session), "compact-before-pause")["helps"]


def test_a_setting_that_helps_only_alone_is_given_as_an_alternative(run):
    chosen, alternatives = run("plan", "--sample", "long-session")[1].split("Alternatives")
    assert "autoCompactWindow" not in chosen and "Set autoCompactWindow to 150000" in alternatives


def test_long_shell_output_is_replaced_by_a_preview():
    session, kept = with_big_file(later=9, tokens=5000, tool="Bash", command="make"), 2250 / len(page(5000))
    assert saving(session, shell_limit=8000) == pytest.approx(
        5000 * (1 - kept) * (WRITE + 9 * READ), rel=0.02
    )
    assert saving(with_big_file(later=9, tokens=5000), shell_limit=8000) == 0
    assert saving(with_big_file(later=9, tokens=1500, tool="Bash", command="make"), shell_limit=8000) == 0


def test_the_output_of_a_failed_command_is_cut_at_the_limit():
    session = Session().begin(use("t", "Bash")).ask([result("t", page(5000)) | {"is_error": True}])
    cut = 5000 * (1 - 8000 / len(page(5000)))
    assert saving(session.reply(grows=5050), shell_limit=8000) == pytest.approx(cut * WRITE, rel=0.03)


def test_the_page_prints_the_lines_and_the_assumptions_and_edits_nothing(run):
    settings = Path(os.environ["CLAUDE_CONFIG_DIR"], "settings.json")
    write({"model": "opus"}, name=settings)
    out = run("plan", "--sample", "long-session")[1]
    lines = "".join(line for line in out.splitlines() if line.startswith('  "'))
    assert json.loads(f"{{{lines}}}") == ctxview.load(SAMPLES / "long-session.jsonl").plan()["settings"] != {}
    assert "summary of 5k tokens" in out and "loses detail" in out
    assert json.loads(settings.read_text()) == {"model": "opus"}


def test_a_transcript_and_an_apps_requests_are_planned_together():
    app = write(*(at(n, request(*chat(n + 1), system=f"Time: 09:14:0{n}\n{LONG}")) for n in range(4)))
    apart = [ctxview.load(path).plan() for path in (app, paused(600).save())]
    both = ctxview.load(app, "s1.jsonl").plan()
    assert both["best"]["saved_usd"] == pytest.approx(
        sum(each["best"]["saved_usd"] for each in apart), abs=1e-6
    )
    assert both["replayed_requests"] == 8 and all(each["best"]["helps"] for each in apart)


def test_a_ttl_is_written_into_complete_requests_of_claude_code():
    headers = {"x-claude-code-session-id": "s"}
    rows = [
        at(600 * n, request(*chat(n + 1), system=LONG), usage(written=50_000), headers=headers)
        for n in range(4)
    ]
    found = ctxview.load(write(*rows)).plan(emit="fixed.jsonl")
    assert found["settings"] == {"promptCacheTtl": "1h"} and '"ttl":"1h"' in Path("fixed.jsonl").read_text()
    assert ctxview.load("fixed.jsonl").report()["totals"]["cost_usd"] == pytest.approx(
        found["best"]["cost_usd"], rel=0.02
    )
