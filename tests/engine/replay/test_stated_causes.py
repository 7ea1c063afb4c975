"""The causes, triggers and fixes of Claude Code's misses."""

import json

import pytest

from ctxview.claude.claude_code.fixes import fix_for
from ctxview.claude.claude_code.mechanisms import MECHANISMS
from ctxview.domain.kinds import Cause, Kind
from tests.support.builders import causes, text
from tests.support.claude_code_session import COMMAND, THOUGHT, Session

HOOK = {"type": "hook_additional_context", "hookEvent": "PostToolUse", "content": ["Lint passed."]}
QUEUED = {"type": "queued_command", "commandMode": "task-notification", "prompt": "Built."}


def verdict(reason):
    return {"diagnostics": {"cache_miss_reason": {"type": reason}}}


def skill(session):
    return session.ask().call("Skill")


def moved(session):
    session.cwd = "/shop/web"
    return session.ask()


def upgraded(session):
    session.version = "2.1.182"
    return session.ask()


def hooked(session):
    return session.ask().call("Edit").add("attachment", attachment=HOOK)


@pytest.mark.parametrize(
    ("steps", "trigger"),
    [
        (lambda s: s.ask(), None),
        (skill, "skill"),
        (lambda s: s.ask().call("ToolSearch"), "tool_search"),
        (lambda s: s.ask().call("ToolSearch").reply().ask(), None),
        (lambda s: s.ask(COMMAND), "slash_command"),
        (
            lambda s: s.system("local_command", content="<command-name>/mcp</command-name>").ask(),
            "slash_command",
        ),
        (lambda s: s.ask("<command-name>/exit</command-name>").ask(), "restart"),
        (upgraded, "restart"),
        (lambda s: s.add("progress", data={"hookName": "SessionStart:resume"}).ask(), "restart"),
        (lambda s: s.ask().system("api_error", error={"status": 529}), "api_error"),
        (lambda s: skill(s).system("api_error", error={"status": 529}), "skill"),
        (lambda s: s.ask("<task-notification>\nBuilt.\n</task-notification>"), "task_notification"),
        (lambda s: s.ask().add("attachment", attachment=QUEUED), "task_notification"),
    ],
)
def test_a_trigger_is_given_but_is_not_taken_for_a_cause(steps, trigger):
    miss = steps(Session("2.1.181").begin()).miss().last_miss()
    assert (miss["cause"], miss["trigger"], miss["surviving_tokens"]) == ("unknown", trigger, 12_000)


@pytest.mark.parametrize(
    ("steps", "inside", "outside", "mechanism"),
    [
        (lambda s: s.ask(COMMAND), "2.0.60", "2.1.38", "thinking_off_for_command"),
        (skill, "2.1.14", "2.1.12", "thinking_off_for_skill"),
        (lambda s: skill(s).reply().ask(), "2.1.37", "2.1.38", "thinking_back_on"),
        (lambda s: s.ask(planContent="Plan").reply().ask(), "2.1.33", "2.1.39", "thinking_back_on"),
        (moved, "2.1.31", "2.1.32", "directory_changed"),
        (lambda s: hooked(s).reply().ask(), "2.1.181", "2.1.246", "hook_context_moved"),
        (
            lambda s: hooked(s).add("attachment", attachment=QUEUED).reply().ask(),
            "2.1.76",
            "2.1.39",
            "hook_context_moved",
        ),
    ],
)
def test_a_mechanism_is_named_only_in_its_versions(steps, inside, outside, mechanism):
    named, unnamed = (steps(Session(version).begin()).miss().last_miss() for version in (inside, outside))
    expected = MECHANISMS[mechanism]
    assert (named["cause"], named["summary"], named["fix"]) == (
        expected.cause,
        expected.summary,
        expected.fix,
    )
    assert unnamed["cause"] == "unknown"


@pytest.mark.parametrize(
    "session",
    [
        skill(Session().begin(text("Thinking was never on"))).miss(),
        skill(Session().begin()).miss(THOUGHT, text("Thinking is still on")),
        skill(Session().begin()).call("Skill").miss(),
        skill(Session().begin()).reply().ask("<command-name>/exit</command-name>").ask().miss(),
        hooked(Session("2.1.181").begin()).reply().ask().reply().ask().miss(),
    ],
)
def test_no_mechanism_is_named_against_the_evidence(session):
    assert session.last_miss()["cause"] == "unknown"


@pytest.mark.parametrize(("model", "cause"), [("opus-4-5", "params_changed"), ("opus-4-6", "unknown")])
def test_an_unstreamed_retry_misses_twice_if_the_model_has_a_thinking_budget(model, cause):
    session = Session("2.1.17", f"claude-{model}").begin().ask()
    session.miss(THOUGHT, text("Retried"), one_row=True).ask().miss().ask().reply()
    assert causes(session.report()) == [None, cause, cause, None]


def test_a_microcompaction_is_both_cause_and_trigger():
    miss = Session().begin().ask().system("microcompact_boundary").miss().last_miss()
    assert (miss["cause"], miss["trigger"]) == ("messages_changed", "microcompact")


def test_a_pause_outranks_a_mechanism_and_the_verdict_outranks_both():
    def after_a_pause(**reply):
        session = Session().begin()
        session.now += 600
        return session.ask(COMMAND).miss(**reply).last_miss()

    assert after_a_pause()["cause"] == after_a_pause(**verdict("unavailable"))["cause"] == "ttl_expired"
    miss = after_a_pause(**verdict("system_changed"))
    assert (miss["cause"], miss["basis"], miss["suspects"]) == ("system_changed", "documented", [])
    assert "expired" in miss["remark"]


def test_a_verdict_does_not_turn_a_compaction_into_waste():
    session = Session().begin().compact().reply(grows=20_000, read=12_000, **verdict("messages_changed"))
    assert causes(session.report()) == [None, "compaction"]


def test_only_misses_with_the_same_cause_are_grouped(run):
    session = Session("2.1.181").begin()
    for reason in ("tools_changed", "system_changed", "system_changed"):
        session.ask().miss(**verdict(reason))
    _, out, _ = run("report", session.call("Skill").miss().ask().miss().save())
    assert (out.count("tokens lost,"), out.count("And 1 more similar miss")) == (4, 1)
    assert "It came just after a skill was loaded. The first 12k tokens were still read" in out


def test_no_fix_tells_a_claude_code_user_to_edit_a_request():
    [call] = Session().begin().analysis().calls
    fixes = {fix_for(call, kind, cause) for kind in Kind for cause in (None, *Cause)}
    words = " ".join(fixes | {each.fix for each in MECHANISMS.values()})
    assert not [each for each in ("cache_control", '"ttl"', "max_tokens", "breakpoint") if each in words]


def test_a_redacted_copy_keeps_the_causes_and_triggers(run):
    path = skill(Session().begin()).miss().ask().miss().save()
    assert run("redact", path, "-o", "copy.jsonl")[0] == 0
    requests = json.loads(run("report", "copy.jsonl", "--json")[1])["requests"]
    assert [(each["miss"]["cause"], each["miss"]["trigger"]) for each in requests[2:]] == [
        ("params_changed", "skill"),
        ("params_changed", None),
    ]
