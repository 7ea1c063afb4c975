"""Writes sample_sessions/. The text is made up, and the usage comes from the token estimator."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from sample_text import ACTIONS, THINGS, Writer, tokens
from sample_transcript import long_session

from ctxview.claude.api.layout import lay_out
from ctxview.claude.api.model_table import ModelTable
from ctxview.domain.blocks import text_block
from ctxview.engine.tokens.counter import TokenCounter
from ctxview.engine.tokens.tokenizers import choose_tokenizer
from ctxview.ingest.interning import Interner
from ctxview.util.json import top_level

Json = dict[str, Any]
FOLDER = Path(__file__).parent.parent / "sample_sessions"
START = datetime(2026, 11, 3, 9, 14, 2, tzinfo=UTC)
MODEL = "claude-sonnet-4-5-20250929"
# Each tool has a summary, its arguments, and the size of its description in tokens.
TOOLS = {
    "Agent": ("Hand a self-contained job to a subagent.", ["prompt", "subagent_type"], 1500),
    "Bash": ("Run a shell command in the project and return what it prints.", ["command"], 3300),
    "Edit": ("Replace one exact passage of a file.", ["file_path", "old_string", "new_string"], 1100),
    "Glob": ("List the files whose paths fit a pattern.", ["pattern"], 500),
    "Grep": ("Search the project's files with a regular expression.", ["pattern", "path"], 1000),
    "NotebookEdit": ("Change one cell of a notebook.", ["notebook_path", "new_source"], 700),
    "PlanMode": ("Agree on a plan with the user before any edit.", ["plan"], 1500),
    "Read": ("Return a file's text.", ["file_path"], 900),
    "Skill": ("Load the instructions of a listed skill.", ["skill"], 700),
    "TodoWrite": ("Keep a list of the steps that remain.", ["todos"], 2500),
    "WebFetch": ("Fetch a page and answer a question about it.", ["url", "prompt"], 800),
    "WebSearch": ("Look something up on the web.", ["query"], 700),
    "Write": ("Create a file, or replace all of one.", ["file_path", "content"], 550),
}


def marked(block: Json, ttl: str = "5m") -> Json:
    return block | {"cache_control": {"type": "ephemeral", "ttl": ttl}}


def reminder(text: str) -> Json:
    return text_block(f"<system-reminder>\n{text}\n</system-reminder>")


def tool(name: str, description: str, arguments: list[str]) -> Json:
    properties = {argument: {"type": "string"} for argument in arguments}
    schema = {"type": "object", "properties": properties, "required": arguments[:1]}
    return {"name": name, "description": description, "input_schema": schema}


def marking_last(messages: list[Json]) -> list[Json]:
    *earlier, last = messages
    return [*earlier, last | {"content": [*last["content"][:-1], marked(last["content"][-1])]}]


def call(seconds: int, request: Json) -> Json:
    return {"time": (START + timedelta(seconds=seconds)).isoformat(), "request": request}


def sizes(request: Json) -> tuple[int, int]:
    """Returns the tokens up to the end of the system prompt, and the tokens of the whole request."""
    parsed = Interner().request(top_level(json.dumps(request).encode()))
    prompt = lay_out(parsed, ModelTable()[parsed.model])
    amounts = [count.tokens for count in TokenCounter(choose_tokenizer("estimate")).prompt(prompt).in_order()]
    return round(sum(amounts[: -1 - len(prompt.tier("messages"))])), round(sum(amounts))


def coding_agent() -> Iterator[Json]:
    """Yields a session in Claude Code's layout. An edit to CLAUDE.md breaks the prefix at request 6."""
    write = Writer("coding agent")
    tools = [
        tool(name, write.guidance(f"{does}\n", size), names) for name, (does, names, size) in TOOLS.items()
    ]
    system = [
        text_block("x-anthropic-billing-header: cc_version=0.0.0; cc_entrypoint=sample;"),
        marked(text_block(write.guidance("You are a coding agent at work in a terminal.\n", 3250)), "1h"),
        marked(text_block(write.guidance("# Environment\nWorking directory: /srv/lantern\n", 150)), "1h"),
    ]
    agents = reminder(
        "Available agent types:\n"
        "- migration-checker: Reads a schema change and says whether it locks a table, for how long,"
        " and what to run first. (Tools: Read, Grep)\n"
        "- changelog-writer: Turns a finished change into two plain lines that a member would"
        " understand. (Tools: Read, Write)"
    )
    skills = reminder(
        "The following skills are available:\n\n"
        + "\n".join(
            f"- {name}: " + write.guidance(does, 156).replace("\n- ", " ")
            for name, does in {
                "release": "Tag and publish a version.",
                "seed-data": "Fill a scratch database with members and loans.",
                "triage": "Sort new bug reports by how many members they touch.",
            }.items()
        )
    )
    personal = write.guidance("Contents of ~/.claude/CLAUDE.md (personal):\n", 190)
    project = write.house_rules(
        "Contents of /srv/lantern/CLAUDE.md (project):\n\nA loan lasts {} days.\n", 712
    )
    steps = [
        ("I'll start with how fines are worked out.", "Read", "lantern/fines.py", write.code(4300)),
        ("Now the place that calls it.", "Read", "lantern/loans.py", write.code(5200)),
        ("Let me see what the tests cover.", "Bash", "pytest -v tests", write.test_log(2300)),
        (
            "Closed days are not used here.",
            "Grep",
            "closed_days",
            "lantern/branches.py:41: closed_days = set()",
        ),
        ("The branch knows its closed days.", "Read", "lantern/branches.py", write.code(3700)),
        ("I'll leave those days out of the count.", "Edit", "lantern/fines.py", write.code(600)),
        ("Running the tests again.", "Bash", "pytest -v tests", write.test_log(2750)),
    ]
    history: list[Json] = []
    cached = 0
    for number in range(1, len(steps) + 2):
        memory = (
            f"Codebase and user instructions:\n\n{personal}\n\n{project.format(14 if number < 6 else 21)}"
        )
        task = text_block("Members are fined for days when the branch was closed. Find out why, and fix it.")
        opening = {"role": "user", "content": [agents, skills, reminder(memory), task]}
        messages = marking_last([opening, *history])
        request = {
            "model": MODEL,
            "max_tokens": 32000,
            "tools": tools,
            "system": system,
            "messages": messages,
        }
        setup, total = sizes(request)
        read = setup if number == 6 else cached
        reply, name, argument, result = steps[min(number, len(steps)) - 1]
        usage = {
            "input_tokens": 3,
            "cache_creation_input_tokens": total - 3 - read,
            "cache_read_input_tokens": read,
            "output_tokens": tokens(reply) + 50,
        }
        yield call(23 * number, request) | {"usage": usage}
        cached = total - 3
        use = {
            "type": "tool_use",
            "id": f"toolu_{number}",
            "name": name,
            "input": {TOOLS[name][1][0]: argument},
        }
        answer = {"type": "tool_result", "tool_use_id": use["id"], "content": result}
        history += [
            {"role": "assistant", "content": [text_block(reply), use]},
            {"role": "user", "content": [answer]},
        ]


def code_reviewer() -> Iterator[Json]:
    """Yields calls that have two system breakpoints, each followed by different code to review."""
    write = Writer("code reviewer")
    system = [
        marked(text_block(write.guidance("You review changes to Python code, one at a time.\n", 2000))),
        marked(text_block(write.house_rules("The rules that Lantern's code must keep:\n", 2000))),
    ]
    for number, thing in enumerate(THINGS[:3]):
        question = {"role": "user", "content": f"Review this change to {thing}.py:\n\n{write.code(400)}"}
        model = "claude-3-5-sonnet-20241022"
        yield call(
            40 * number, {"model": model, "max_tokens": 2048, "system": system, "messages": [question]}
        )


def mcp_heavy(deferred: bool) -> Json:
    """Returns a request with 80 tools on four servers. If they are deferred, a search loads only one."""
    write = Writer("mcp")
    servers = {"desk": THINGS[:3], "billing": THINGS[3:5], "lockers": THINGS[5:7], "workshop": THINGS[7:]}
    tools = [
        tool(
            f"mcp__{server}__{action}_{thing}",
            write.house_rules(f"{action.title()} one {thing}.", 480),
            ["id"],
        )
        for server, things in servers.items()
        for thing in things
        for action in ACTIONS
    ]
    messages: list[Json] = [{"role": "user", "content": [text_block("Renew loan 4417 for another week.")]}]
    if deferred:
        search = tool("find_tool", "Find the tools that fit a job, and load them.", ["query"])
        tools = [search, *(each | {"defer_loading": True} for each in tools)]
        use = {"type": "tool_use", "id": "toolu_1", "name": "find_tool", "input": {"query": "renew a loan"}}
        found = [{"type": "tool_reference", "tool_name": "mcp__desk__renew_loan"}]
        messages += [
            {"role": "assistant", "content": [use]},
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": found}],
            },
        ]
    return {
        "model": MODEL,
        "max_tokens": 4096,
        "cache_control": {"type": "ephemeral"},
        "tools": tools,
        "system": [marked(text_block(write.guidance("You help the staff at Lantern's front desk.\n", 1200)))],
        "messages": messages,
    }


def korean_support() -> Iterator[Json]:
    """Yields calls with a timestamp after Korean text, so that byte and character offsets differ."""
    rules = Writer("korean").korean("당신은 공구 대여소 '랜턴'의 상담원입니다.\n", 1800)
    turns = [
        "전동 드릴을 어제까지 반납했어야 하는데 깜빡했어요.",
        "괜찮습니다. 어느 지점에서 빌리셨나요?",
        "망원 지점이요. 연체료는 얼마인가요?",
        "하루치만 붙습니다. 오늘 창구로 가져오시면 됩니다.",
        "일주일만 더 쓸 수는 없을까요?",
    ]
    messages = [
        {"role": ("user", "assistant")[n % 2], "content": [text_block(t)]} for n, t in enumerate(turns)
    ]
    for number in range(3):
        now = START + timedelta(seconds=37 * number)
        system = [
            marked(text_block(f"{rules}\n\n현재 시각: {now:%Y-%m-%d %H:%M:%S}\n세 문장 안으로 답하세요."))
        ]
        history = marking_last(messages[: 2 * number + 1])
        yield call(37 * number, {"model": MODEL, "max_tokens": 1024, "system": system, "messages": history})


def help_desk(ordered: bool) -> Iterator[Json]:
    """Yields one chat. The time comes with each question if `ordered`, and otherwise before the rules."""
    write = Writer("help desk")
    tools = [
        tool(f"{action}_{thing}", write.house_rules(f"{action.title()} one {thing}.", 110), ["id"])
        for action, thing in zip(ACTIONS[:3], THINGS, strict=False)
    ]
    rules = write.house_rules("You answer Lantern's members. These are the rules of the house:\n", 3000)
    history: list[Json] = []
    for number in range(20):
        now = f"Current time: {START + timedelta(seconds=41 * number):%Y-%m-%d %H:%M:%S}"
        action, thing = ACTIONS[number % len(ACTIONS)], THINGS[number % len(THINGS)]
        question = text_block(f"Can you {action} my {thing}?")
        history.append({"role": "user", "content": [text_block(now), question] if ordered else [question]})
        request = {
            "model": "claude-opus-5-5",
            "max_tokens": 1024,
            "tools": [*tools[:-1], marked(tools[-1])],
            "system": [marked(text_block(rules if ordered else f"{now}\n\n{rules}"))],
            "messages": marking_last(history),
        }
        yield call(41 * number, request)
        reply = f"Yes. I will {action} the {thing} today, and send you a note when that is done."
        history.append({"role": "assistant", "content": [text_block(reply)]})


def long_afternoon() -> Iterator[Json]:
    """Yields a session that waits for a slow subagent and for its user, compacts, and switches model."""
    write = Writer("long afternoon")
    tools = [tool(name, write.guidance(f"{TOOLS[name][0]}\n", 200), ["input"]) for name in list(TOOLS)[:5]]
    lead = [marked(text_block(write.guidance("You lead the work on Lantern's fines.\n", 1200)))]
    subagent = [marked(text_block(write.house_rules("You run tests, and report what fails.\n", 1100)))]
    clock, model, cached = 0, "claude-opus-5-5", 0

    def send(pause: int, system: list[Json], history: list[Json], reads: str) -> Json:
        nonlocal clock, cached
        clock += pause
        parts = {"tools": tools if system is lead else tools[1:2], "system": system}
        request = {"model": model, "max_tokens": 8192, **parts, "messages": marking_last(history)}
        setup, total = sizes(request)
        read = {"all": cached, "setup": setup, "nothing": 0}[reads]
        cached = total - 3
        usage = {"input_tokens": 3, "cache_creation_input_tokens": cached - read}
        return call(clock, request) | {
            "usage": usage | {"cache_read_input_tokens": read, "output_tokens": 140}
        }

    def work(system: list[Json], history: list[Json], *steps: tuple[int, str]) -> Iterator[Json]:
        for pause, reads in steps:
            use = {
                "type": "tool_use",
                "id": f"toolu_{clock}",
                "name": "Bash",
                "input": {"input": "make next"},
            }
            printed = write.code(650) if system is lead else write.test_log(450)
            answer = {"type": "tool_result", "tool_use_id": use["id"], "content": printed}
            history += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]
            yield send(pause, system, history, reads)

    def message(role: str, words: str) -> Json:
        return {"role": role, "content": [text_block(words)]}

    hit = (25, "all")
    main = [message("user", "Stop fining members for closed days.")]
    tests = [message("user", "Run every test.")]
    yield send(0, lead, main, "nothing")
    yield from work(lead, main, hit, hit, (48, "all"))
    yield send(15, subagent, tests, "nothing")
    yield from work(subagent, tests, (190, "all"), (205, "all"))
    yield from work(lead, main, (50, "nothing"), hit, (262, "all"), (1520, "nothing"), hit, hit)
    asked = [message("assistant", "The fix is in."), message("user", "Summarise this conversation.")]
    yield send(20, lead, main + asked, "all")
    main = [message("user", write.guidance("Summary of the conversation so far:\n", 400))]
    yield send(30, lead, main, "setup")
    yield from work(lead, main, hit, hit)
    model = "claude-sonnet-5-5"
    yield from work(lead, main, (70, "nothing"), hit, hit)


def pairs() -> Iterator[tuple[str, Json, Json]]:
    """Yields each pair's name and its two requests. The pairs are ways to continue one conversation."""
    write = Writer("pairs")
    tools = [tool(name, write.guidance(f"{does}\n", 260), names) for name, (does, names, _) in TOOLS.items()]
    tools = [each for each in tools if each["name"] in ("Bash", "Edit", "Glob", "Grep", "Read", "Write")]
    rules = write.guidance("You are a coding agent at work on Lantern.\n", 1900)
    turns = [
        {"role": "user", "content": [text_block("Members are fined for days when we were closed. Why?")]}
    ]
    for number, file in enumerate(("fines", "loans", "branches"), 1):
        use = {
            "type": "tool_use",
            "id": f"toolu_{number}",
            "name": "Read",
            "input": {"file_path": f"{file}.py"},
        }
        answer = {"type": "tool_result", "tool_use_id": use["id"], "content": write.code(2400)}
        turns += [
            {"role": "assistant", "content": [text_block(f"I'll read {file}.py."), use]},
            {"role": "user", "content": [answer]},
        ]
    reply = {"role": "assistant", "content": [text_block("The fine counts every day, open or not.")]}

    def sent(question: str | None = None, system: str = rules, tools: list[Json] = tools) -> Json:
        more = [reply, {"role": "user", "content": [text_block(question)]}] if question else []
        return {
            "model": MODEL,
            "max_tokens": 4096,
            "tools": [*tools[:-1], marked(tools[-1])],
            "system": [marked(text_block(system))],
            "messages": marking_last([*turns, *more]),
        }

    def stamped(time: str, trace: str) -> str:
        return rules.replace("\n", f"\nCurrent time: 2026-11-03 {time}\n", 1) + f"\n\nTrace id: {trace}\n"

    fix = "Fix it, please."
    summarise = "Summarise this conversation, so that work can go on from the summary."
    yield (
        "timestamp",
        sent(system=stamped("09:14:02", "5c1e07a2-83b4-4d6f-9a10-e27f4b6c3d58")),
        sent(fix, stamped("09:14:39", "b94d2f60-1c7a-4e35-8f02-6a3dc91e7b44")),
    )
    yield "shuffled-tools", sent(), sent(fix, tools=[tools[index] for index in (0, 1, 4, 2, 3, 5)])
    read_only = [each for each in tools if each["name"] not in ("Edit", "Write")]
    leave = tool("ExitPlanMode", "Show the plan, and ask whether to carry it out.", ["plan"])
    yield "plan-mode", sent(), sent("Plan the fix before you edit anything.", tools=[*read_only, leave])
    naive = {
        name: value for name, value in sent(summarise, "You write summaries.").items() if name != "tools"
    }
    yield "naive-compaction", sent(), naive
    yield "forked-compaction", sent(), sent(summarise)
    harmless = sent(fix) | {"max_tokens": 8192, "metadata": {"user_id": "member-4417"}}
    harmless["messages"][0] = {"role": "user", "content": turns[0]["content"][0]["text"]}
    yield "harmless", sent(), harmless


def write_json(path: Path, request: Json) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(request, indent=1) + "\n", encoding="utf-8")


def main() -> None:
    sessions = {
        "coding-agent": coding_agent(),
        "code-reviewer": code_reviewer(),
        "korean-support": korean_support(),
        "misordered-prefix": help_desk(ordered=False),
        "ordered-prefix": help_desk(ordered=True),
        "long-afternoon": long_afternoon(),
        "long-session": long_session(),
    }
    for name, calls in sessions.items():
        lines = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in calls)
        (FOLDER / f"{name}.jsonl").write_text(lines, encoding="utf-8")
    for name, deferred in {"mcp-heavy": False, "mcp-deferred": True}.items():
        write_json(FOLDER / f"{name}.json", mcp_heavy(deferred))
    for name, earlier, later in pairs():
        write_json(FOLDER / name / "a.json", earlier)
        write_json(FOLDER / name / "b.json", later)


if __name__ == "__main__":
    main()
