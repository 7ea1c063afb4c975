"""Rows of Claude Code transcripts."""

import hashlib
import json

from ctxview.domain.request import messages_of
from tests.support.builders import (
    LONG,
    assistant,
    result,
    text,
    tool,
    use,
    user,
)


def row(kind, uuid, parent, **fields):
    stamp = f"2026-05-01T10:00:{int(uuid):02}Z"
    return {"type": kind, "uuid": uuid, "parentUuid": parent, "sessionId": "s1", "timestamp": stamp} | fields


def asks(uuid, parent, content, **fields):
    return row("user", uuid, parent, message={"role": "user", "content": content}, **fields)


def says(uuid, parent, reply, block, output=5, model="claude-sonnet-4-5", **fields):
    usage = {"input_tokens": 4, "cache_read_input_tokens": 9000, "output_tokens": output}
    message = {"id": reply, "model": model, "content": [block], "usage": usage}
    return row("assistant", uuid, parent, message=message, **fields)


def words(call):
    blocks = (block for message in messages_of(call.request.history) for block in message.blocks)
    return [block.data.get("text") or f"{block.kind} {block.call_id}" for block in blocks]


def digest(message):
    spelled = json.dumps(message, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(spelled.encode()).hexdigest()


PARALLEL_READS = [
    {"type": "queue-operation", "id": 7},
    asks("1", None, "Read both"),
    says("2", "1", "m1", use("a"), output=1),
    says("3", "2", "m1", use("b"), output=40),
    asks("4", "2", [result("a", "첫째")]),
    asks("5", "3", [result("b", "second")]),
    says("6", "5", "m2", text("Done")),
]
OPENING = user("<system-reminder>\nAdded by the client.\n</system-reminder>", "Read both")
CALLING, RESULTS = assistant(use("a"), use("b")), user(result("a", "첫째"), result("b", "second"))


def sent(name, tail, marked, **more):
    markers = [{"path": path, "value": {"type": "ephemeral"}} for path in (["system", 0], marked)]
    fields = {"shapeHash": "h", "params": {"model": "claude-sonnet-4-5"}, "cacheControl": markers}
    return {"type": "api-request", "id": name, "tail": list(map(digest, tail)), **fields, **more}


def new_transcript(blob=True):
    refs = {"m1": "r1", "m2": "r2"}
    return [
        sent("r2", [CALLING, RESULTS], ["messages", 2, "content", 1], base="r1", keep=1),
        sent("r1", [OPENING], ["messages", 0, "content", 1], keep=0),
        {
            "type": "api-request-shape",
            "shapeHash": "h",
            "shape": {"system": [text(LONG)], "tools": [tool("Read")]},
        },
        *([{"type": "api-request-blob", "hash": digest(OPENING), "message": OPENING}] if blob else []),
        *(each | {"requestRef": refs.get(each.get("message", {}).get("id"))} for each in PARALLEL_READS),
    ]
