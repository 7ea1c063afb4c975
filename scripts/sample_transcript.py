"""Builds the sample `long-session`, a made-up transcript in the format that Claude Code writes."""

import json
import random
import uuid
from datetime import UTC, datetime, timedelta
from typing import Any

from sample_text import ACTIONS, THINGS, Writer, tokens

Json = dict[str, Any]
FOLDER = "/srv/library"
SETUP, SHARED, COMPACTS_AT = 24_000, 16_500, 167_000  # Tokens.
SKILLS = ("catalogue-api", "release-notes", "slide-decks", "spreadsheets", "translations")


class Transcript:
    def __init__(self) -> None:
        self.rows: list[Json] = []
        self.random, self.writer = random.Random("long-session"), Writer("long-session")
        self.session, self._now = self._id(), datetime(2026, 11, 4, 9, 2, 11, tzinfo=UTC)
        self._parent: str | None = None
        self._size, self._cached = SETUP, SHARED

    def _id(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def add(self, kind: str, seconds: float = 1, **fields: Any) -> None:
        self._now += timedelta(seconds=seconds)
        head = {"parentUuid": self._parent, "type": kind, "uuid": self._id(), "sessionId": self.session}
        where = {
            "timestamp": self._now.isoformat().replace("+00:00", "Z"),
            "cwd": FOLDER,
            "version": "2.1.250",
        }
        self.rows.append(head | where | fields)
        self._parent = self.rows[-1]["uuid"]

    def say(self, text: str, after: float = 40, **fields: Any) -> None:
        if after > 3600:
            self._cached = 0
        self._size += tokens(text) + 4
        self.add("user", after, message={"role": "user", "content": text}, **fields)

    def attach(self, size: int, **attachment: Any) -> None:
        self._size += size
        self.add("attachment", 0, attachment=attachment)

    def reply(self, block: Json, thinking: int = 0) -> None:
        is_call = block["type"] == "tool_use"
        output = thinking + (45 + tokens(json.dumps(block["input"])) if is_call else tokens(block["text"]))
        written = self._size - self._cached - 3
        usage = {
            "input_tokens": 3,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": self._cached,
            "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": written},
            "output_tokens": output,
        }
        message = {"id": f"msg_{self._id()[-12:]}", "role": "assistant", "model": "claude-opus-4-6"}
        message |= {"stop_reason": "tool_use" if is_call else "end_turn", "usage": usage}
        hidden = [{"type": "thinking", "thinking": "", "signature": self._id()}] * bool(thinking)
        for each in (*hidden, block):
            self.add("assistant", 2 + output / 120, message=message | {"content": [each]})
        self._cached, self._size = self._size - 3, self._size + output

    def use(self, name: str, answer: str, thinking: int = 0, **arguments: str) -> None:
        if self._size >= COMPACTS_AT:
            self._compact()
        call = f"toolu_{self._id()[-12:]}"
        self.reply({"type": "tool_use", "id": call, "name": name, "input": arguments}, thinking)
        self._size += tokens(answer) + 20
        result = {"type": "tool_result", "tool_use_id": call, "content": answer}
        self.add("user", self.random.uniform(0.1, 6), message={"role": "user", "content": [result]})

    def _compact(self) -> None:
        metadata, before, self._parent = {"trigger": "auto", "preTokens": self._size}, self._parent, None
        self.add("system", 50, subtype="compact_boundary", compactMetadata=metadata, logicalParentUuid=before)
        self._size, self._cached = SETUP, SHARED
        opening = "This session is being continued from a previous conversation. So far:"
        self.say(self.writer.house_rules(opening, 3500), 0, isCompactSummary=True)

    def work_on(self, thing: str, edits: int) -> None:
        """Reads a file, then edits it and runs its tests a few times."""
        pick, path = self.random.randint, f"{FOLDER}/src/{thing}.py"
        self.use("Read", self.writer.code(pick(900, 2200)), pick(0, 700), file_path=path)
        for _ in range(edits):
            change = {"old_string": self.writer.code(60), "new_string": self.writer.code(pick(100, 300))}
            self.use("Edit", "The file has been updated.", pick(200, 1100), file_path=path, **change)
            self.use("Bash", self.writer.test_log(pick(80, 500)), command=f"pytest tests/test_{thing}.py")

    def finish(self, opening: str) -> None:
        self.reply({"type": "text", "text": self.writer.guidance(opening, 160)})


def _begin(chat: Transcript) -> None:
    writer = chat.writer
    memory = writer.house_rules("# The library's lending service", 1800)
    chat.attach(1830, type="instructions", files=[{"path": f"{FOLDER}/CLAUDE.md", "content": memory}])
    listed = (
        f"- {name}: {writer.guidance('Use it for this topic.', 110).replace(chr(10) + '-', '')}"
        for name in SKILLS
    )
    chat.attach(tokens(listing := "\n".join(listed)) + 20, type="skill_listing", content=listing)
    names = [
        f"mcp__{server}__{action}_{thing}"
        for server in ("loans", "calendar")
        for action in ACTIONS
        for thing in THINGS[:4]
    ]
    chat.attach(tokens("\n".join(names)) + 20, type="deferred_tools_delta", addedLines=names)
    chat.attach(930, type="mcp_instructions_delta", addedBlocks=[writer.guidance("## calendar", 900)])
    chat.say("Move the lending service to version 2 of the catalogue API.", 0)


def long_session() -> list[Json]:
    chat = Transcript()
    writer, (first, second, third, fourth, *later) = chat.writer, THINGS
    _begin(chat)
    rules = {"file_path": f"{FOLDER}/src/rules.py"}
    chat.use("Read", rules_text := writer.code(3000), 400, **rules)
    chat.work_on(first, 3)
    chat.use("Skill", "Launching skill: catalogue-api", 300, skill="catalogue-api")
    chapters = "\n\n".join(writer.guidance(f"## {action.title()}", 5000) for action in ACTIONS)
    chat.say(
        f"Base directory for this skill: {FOLDER}/.claude/skills/catalogue-api\n\n{chapters}", 0, isMeta=True
    )
    for thing in (second, third):
        chat.work_on(thing, 5)
    chat.finish("The first three modules use the new API. What is left:")
    chat.say("Good. Check which loans the change affects.", 420)
    overdue = "\n".join(writer.house_rules("Overdue:", 3000) for _ in range(4))
    chat.use("mcp__loans__audit_loan", overdue, 250, state="overdue")
    chat.use("Read", rules_text, 500, **rules)
    chat.work_on(fourth, 5)
    chat.finish("No open loan is affected. I kept these rules:")
    chat.say("I am back from lunch. Do the remaining modules, and run all the tests.", 4500)
    for thing in later[:4]:
        chat.work_on(thing, 5)
        chat.use("Bash", writer.test_log(4200), command="pytest -v")
    chat.finish("All the modules use version 2, and the tests pass. Before you release:")
    return [
        *chat.rows,
        {"type": "ai-title", "aiTitle": "Move to the new catalogue API", "sessionId": chat.session},
    ]
