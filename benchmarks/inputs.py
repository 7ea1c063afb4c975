"""Made-up recordings of any size. The same arguments always give the same bytes."""

from __future__ import annotations

import gzip
import hashlib
import json
import random
import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from heapq import heappop, heappush
from itertools import count, islice
from pathlib import Path
from typing import Any

import msgspec

Json = dict[str, Any]
MODEL = "claude-sonnet-4-5"
START = datetime(2026, 5, 4, 8, tzinfo=UTC)
BREAKPOINT = {"cache_control": {"type": "ephemeral"}}
COMPACT_AT = 160_000  # Tokens.
SETUP_TOKENS = 18_000
_WORDS = (
    "orchard graft bud scion root row frost bloom picker crate cider press barrel yield blight prune "
    "ladder season harvest pear quince apple the of a to in is and for with each every before after"
)


def dumps(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def tokens(value: Any) -> int:
    return len(dumps(value)) // 4


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def usage(read: int, written: int, output: int) -> Json:
    return {
        "input_tokens": 4,
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": read,
        "output_tokens": output,
        "cache_creation": {"ephemeral_5m_input_tokens": written, "ephemeral_1h_input_tokens": 0},
        "service_tier": "standard",
    }


class Writer:
    def __init__(self, seed: int = 0) -> None:
        self.random = random.Random(seed)
        self._pauses = count()
        words = _WORDS.split()
        shapes = ("{} {} {} {} {} {} {}.", '    {}_{} = {}("{}", {}) # {} {}', "{} {} → {}: {} {} {} {}")
        self._lines = [
            self.random.choice(shapes).format(*self.random.choices(words, k=7)) for _ in range(5000)
        ]

    def lines(self, number: int) -> str:
        return "\n".join(self.random.choices(self._lines, k=number))

    def id(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128)))

    def tools(self, number: int) -> list[Json]:
        schema = {"type": "object", "properties": {"path": {"type": "string"}}}
        return [
            {"name": f"tool_{n}", "description": self.lines(12), "input_schema": schema}
            for n in range(number)
        ]

    def turn(self, typical_lines: int = 70) -> tuple[list[Json], list[Json]]:
        """Returns a reply and the next user message: text one time in ten, and otherwise tool results."""
        if self.random.random() < 0.1:
            return [text(self.lines(10))], [text(self.lines(3))]
        content, results = [text(self.lines(3))], []
        for _ in range(self.random.choice((1, 1, 1, 2, 3))):
            name, size = f"toolu_{self.id()[:23]}", 1 + int(self.random.expovariate(1 / typical_lines))
            content.append(
                {"type": "tool_use", "id": name, "name": "tool_1", "input": {"path": self.lines(1)}}
            )
            results.append({"type": "tool_result", "tool_use_id": name, "content": self.lines(size)})
        return content, results

    def pause(self) -> timedelta:
        """Returns a pause. Every hundredth is long, so small and large recordings miss at the same rate."""
        return timedelta(seconds=900 if next(self._pauses) % 100 == 50 else self.random.uniform(4, 40))


def transcript_rows(writer: Writer, evictions: float = 0) -> Iterator[Json]:
    """Yields the rows of an endless Claude Code session, with long pauses and compactions."""
    session, parent, now = writer.id(), None, START + timedelta(hours=writer.random.uniform(0, 2000))

    def row(kind: str, **fields: Any) -> Json:
        nonlocal parent
        head = {"parentUuid": parent, "isSidechain": False, "cwd": "/srv/orchard", "sessionId": session}
        parent, time = writer.id(), now.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return head | {"version": "2.1.40", "type": kind, **fields, "uuid": parent, "timestamp": time}

    while True:
        yield row("user", message={"role": "user", "content": writer.lines(30)})
        cached, size = SETUP_TOKENS, SETUP_TOKENS + 400
        while size < COMPACT_AT:
            content, answers = writer.turn(100)
            reply = {"model": MODEL, "id": f"msg_{writer.id()}", "type": "message", "role": "assistant"}
            billed, request = usage(cached, size - cached, tokens(content)), f"req_{writer.id()}"
            for block in content:
                yield row(
                    "assistant", message=reply | {"content": [block], "usage": billed}, requestId=request
                )
            now += (pause := writer.pause())
            is_kept = pause.seconds < 300 and not (evictions and writer.random.random() < evictions)
            cached, size = size * is_kept, size + tokens([content, answers])
            for block in answers:
                copy = {"toolUseResult": {"stdout": block["content"]}} if "content" in block else {}
                yield row("user", message={"role": "user", "content": [block]}, **copy)
        parent = None
        yield row("system", subtype="compact_boundary", content="Conversation compacted")


def agent_calls(writer: Writer, compact_at: int = COMPACT_AT, clock: bool = False) -> Iterator[Json]:
    """Yields an agent's calls without end. The system prompt changes rarely, or always with `clock`."""
    tools, rules, now = writer.tools(60), writer.lines(300), START
    cached, note = 0, ""
    while True:
        messages = [{"role": "user", "content": [text(f"Summary of the work so far: {writer.lines(30)}")]}]
        stable = tokens([tools, rules])
        size, cached = stable + tokens(messages), min(cached, stable)
        while size < compact_at:
            if clock or writer.random.random() < 0.01:
                note, cached = f"It is now {now:%Y-%m-%d %H:%M:%S}.", min(cached, stable)
            *earlier, last = messages
            marked = last | {"content": [*last["content"][:-1], last["content"][-1] | BREAKPOINT]}
            system = [text(rules) | BREAKPOINT, text(f"Be brief. {note}")]
            request = {"model": MODEL, "max_tokens": 4096, "tools": tools, "system": system}
            content, answers = writer.turn()
            billed = usage(cached, size - cached, tokens(content))
            yield {
                "time": now.isoformat(),
                "request": request | {"messages": [*earlier, marked]},
                "usage": billed,
            }
            messages += [{"role": "assistant", "content": content}, {"role": "user", "content": answers}]
            now += (pause := writer.pause())
            cached, size = size * (pause.seconds < 300), size + tokens([content, answers])


def _digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def current_transcript_rows(writer: Writer, compact_at: int = COMPACT_AT) -> Iterator[Json]:
    """Yields a session as current Claude Code writes it, with an `api-request` row before each reply."""
    setup = {"system": [text("You are a coding agent."), text(writer.lines(300))], "tools": writer.tools(20)}
    shape, session, parent, now = _digest(setup), writer.id(), None, START

    def own_row(kind: str, **fields: Any) -> Json:
        time = now.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return {"type": kind, **fields, "sessionId": session, "version": "2.1.358", "timestamp": time}

    def row(kind: str, **fields: Any) -> Json:
        nonlocal parent
        head, parent = {"parentUuid": parent, "isSidechain": False, "cwd": "/srv/orchard"}, writer.id()
        return head | own_row(kind, **fields, uuid=parent)

    yield own_row("api-request-shape", shapeHash=shape, shape=setup)
    cached = 0
    while True:
        added = [{"role": "user", "content": [text(f"Summary of the work so far: {writer.lines(30)}")]}]
        yield row("user", message=added[0])
        link, kept, cached, size = {}, 0, min(cached, tokens(setup)), tokens([setup, added])
        while size < compact_at:
            name, last = (
                writer.id(),
                ["messages", kept + len(added) - 1, "content", len(added[-1]["content"]) - 1],
            )
            markers = [{"path": path, "value": {"type": "ephemeral"}} for path in (["system", 1], last)]
            history = {**link, "keep": kept, "tail": list(map(_digest, added)), "cacheControl": markers}
            params = {"model": "claude-opus-4-6", "max_tokens": 32_000}
            yield own_row("api-request", id=name, shapeHash=shape, params=params, **history)
            content, answers = writer.turn(45)
            reply = {
                "model": params["model"],
                "id": f"msg_{name}",
                "role": "assistant",
                "stop_reason": "tool_use",
            }
            reply["usage"] = usage(cached, size - cached, tokens(content))
            yield from (row("assistant", message=reply | {"content": [b]}, requestRef=name) for b in content)
            now += (pause := writer.pause())
            for block in answers:
                copy = {"toolUseResult": {"stdout": block["content"]}} if "content" in block else {}
                yield row("user", message={"role": "user", "content": [block]}, **copy)
            link, kept = {"base": name}, kept + len(added)
            added = [{"role": "assistant", "content": content}, {"role": "user", "content": answers}]
            cached, size = size * (pause.seconds < 300), size + tokens([content, answers])
        parent = None
        yield row("system", subtype="compact_boundary", content="Conversation compacted")


def chat_calls(writer: Writer, calls_per_day: int, per_user: bool = False) -> Iterator[Json]:
    """Yields the calls of a chat service in order, without end. A conversation has one to seven calls."""
    random, tools, rules = writer.random, writer.tools(4), writer.lines(220)
    setup, order = tokens([tools, rules]), count()
    waiting: list[tuple[float, int, int, str, list[Json], int]] = []
    for start in count(0, 4 * 86_400 / calls_per_day):
        system = f"The customer's number is {random.randrange(10**8)}.\n{rules}" if per_user else rules
        is_warm = start > 0 and not per_user
        heappush(waiting, (start, next(order), random.randint(1, 7), system, [], setup if is_warm else 0))
        while waiting and waiting[0][0] <= start:
            now, _, left, system, messages, cached = heappop(waiting)
            question, answer = text(writer.lines(3)), text(writer.lines(10))
            size = setup + tokens([*messages, question])
            request = {
                "model": MODEL,
                "max_tokens": 1024,
                "tools": tools,
                "system": [text(system) | BREAKPOINT],
            }
            yield {
                "time": (START + timedelta(seconds=now)).isoformat(timespec="milliseconds"),
                "request": request | {"messages": [*messages, _user(question)]},
                "usage": usage(cached, size - cached, tokens(answer)),
            }
            messages = [
                *messages,
                {"role": "user", "content": [question]},
                {"role": "assistant", "content": [answer]},
            ]
            pause = random.uniform(10, 90) if random.random() < 0.93 else random.uniform(320, 7200)
            shared = 0 if per_user else setup
            cached = size if pause < 300 else shared
            if left > 1:
                heappush(waiting, (now + pause, next(order), left - 1, system, messages, cached))


def save(path: Path, documents: Iterable[Json], max_bytes: float = float("inf")) -> Path:
    with path.open("wb") as file:
        for document in documents:
            file.write(dumps(document).encode() + b"\n")
            if file.tell() >= max_bytes:
                break
    return path


def transcript(path: Path, megabytes: int) -> Path:
    return save(path, transcript_rows(Writer()), megabytes * 1e6)


def transcript_with_evictions(path: Path, megabytes: int) -> Path:
    """Writes a transcript in which 2% of calls miss without a pause, so nearly all text is compared."""
    return save(path, transcript_rows(Writer(), evictions=0.02), megabytes * 1e6)


def current_transcript(path: Path, megabytes: int) -> Path:
    return save(path, current_transcript_rows(Writer()), megabytes * 1e6)


def large_window(path: Path, megabytes: int) -> Path:
    """Writes a current transcript that is compacted near 1M tokens."""
    return save(path, current_transcript_rows(Writer(), 950_000), megabytes * 1e6)


def chat(path: Path, calls: int) -> Path:
    return save(path, islice(chat_calls(Writer(), 12_000), calls))


def chat_per_user(path: Path, calls: int) -> Path:
    return save(path, islice(chat_calls(Writer(), 12_000, per_user=True), calls))


def chat_spans(path: Path, calls: int) -> Path:
    """Writes the calls of the chat service as OpenTelemetry spans with their content."""

    def parts(blocks: list[Json]) -> list[Json]:
        return [{"type": "text", "content": block["text"]} for block in blocks]

    def span(number: int, call: Json) -> Json:
        request, billed = call["request"], call["usage"]
        read, written = billed["cache_read_input_tokens"], billed["cache_creation_input_tokens"]
        messages = [{"role": each["role"], "parts": parts(each["content"])} for each in request["messages"]]
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": MODEL,
            "gen_ai.usage.input_tokens": billed["input_tokens"] + read + written,
            "gen_ai.usage.output_tokens": billed["output_tokens"],
            "gen_ai.usage.cache_read.input_tokens": read,
            "gen_ai.usage.cache_write.input_tokens": written,
            "gen_ai.tool.definitions": dumps(request["tools"]),
            "gen_ai.system_instructions": dumps(parts(request["system"])),
            "gen_ai.input.messages": dumps(messages),
        }
        ids = {"trace_id": f"0x{number:032x}", "span_id": f"0x{number:016x}"}
        return {"name": "chat", "context": ids, "start_time": call["time"], "attributes": attributes}

    return save(path, map(span, range(1, calls + 1), chat_calls(Writer(), 12_000)))


def chat_days(path: Path, days: int, calls_per_day: int = 100_000) -> Path:
    """Writes a gzipped log for each day, with the names that logrotate gives."""
    path.mkdir()
    calls = chat_calls(Writer(), calls_per_day)
    for age in range(days, 0, -1):
        with gzip.open(path / f"calls.jsonl.{age}.gz", "wb", compresslevel=1) as file:
            file.writelines(msgspec.json.encode(call) + b"\n" for call in islice(calls, calls_per_day))
    return path


def wire_log(path: Path, megabytes: int) -> Path:
    return save(path, agent_calls(Writer()), megabytes * 1e6)


def folder(path: Path, files: int) -> Path:
    """Writes transcripts of 150 KB on average, in twenty projects."""
    writer = Writer()
    for number in range(files):
        project = path / f"project-{number % 20}"
        project.mkdir(parents=True, exist_ok=True)
        size = 10_000 + writer.random.expovariate(1 / 140_000)
        save(project / f"{writer.id()}.jsonl", transcript_rows(writer), size)
    return path


def long_session(path: Path, requests: int) -> Path:
    return save(path, islice(agent_calls(Writer(), compact_at=30_000), requests))


def clocked(path: Path, requests: int) -> Path:
    return save(path, islice(agent_calls(Writer(), compact_at=40_000, clock=True), requests))


def _timed(requests: Iterable[Json]) -> Iterator[Json]:
    for seconds, request in zip(count(0, 20), requests):
        body = {"model": MODEL, "max_tokens": 1024, **request}
        yield {"time": (START + timedelta(seconds=seconds)).isoformat(), "request": body}


def _user(*blocks: Json) -> Json:
    return {"role": "user", "content": [*blocks[:-1], blocks[-1] | BREAKPOINT]}


def unrelated(path: Path, conversations: int) -> Path:
    writer = Writer()
    requests = (
        {"system": [text(writer.lines(120)) | BREAKPOINT], "messages": [_user(text(writer.lines(2)))]}
        for _ in range(conversations)
    )
    return save(path, _timed(requests))


def many_tools(path: Path, tools: int) -> Path:
    """Writes four requests: the same tools twice, then shuffled, then with every tenth tool edited."""
    writer = Writer()
    listed = writer.tools(tools)
    edited = [
        tool | {"description": writer.lines(12)} if n % 10 == 9 else tool for n, tool in enumerate(listed)
    ]
    lists = (listed, listed, writer.random.sample(listed, tools), edited)
    messages = [_user(text("Go."))]
    return save(path, _timed({"model": "claude-sonnet-4-6", "tools": t, "messages": messages} for t in lists))


def many_blocks(path: Path, blocks: int) -> Path:
    """Writes four requests: the same blocks twice, then with one edited, then with every tenth removed."""
    writer = Writer()
    listed = [text(f"{n}: {writer.lines(1)}") for n in range(blocks)]
    edited = [*listed[: blocks // 2], text("Something else."), *listed[blocks // 2 + 1 :]]
    lists = (listed, listed, edited, [block for n, block in enumerate(edited) if n % 10 != 5])
    return save(path, _timed({"model": "claude-sonnet-4-6", "messages": [_user(*each)]} for each in lists))


def one_block(path: Path, megabytes: int) -> Path:
    """Writes three requests that have one huge block, with a changing time in the middle of it.

    The calls have usage, because the replay would otherwise refuse them as too long.
    """
    writer = Writer()
    half = [writer.lines(megabytes * 11_000) for _ in range(2)]
    requests = (
        {
            "system": [text(f"\nIt is now 08:0{n}:00.\n".join(half)) | BREAKPOINT],
            "messages": [_user(text("Go."))],
        }
        for n in range(3)
    )
    return save(path, (call | {"usage": usage(0, megabytes * 40_000, 10)} for call in _timed(requests)))
