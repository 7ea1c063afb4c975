"""What Claude Code writes besides a transcript."""

import json
import os
from pathlib import Path

from tests.support.builders import (
    LONG,
    clock,
    mark,
    request,
    result,
    talk,
    text,
    usage,
    use,
    write,
)
from tests.support.mock_api import reply


def streamed(kind, **fields):
    return {"type": kind, "session_id": "s1", "parent_tool_use_id": None} | fields


def spoke(reply_id, block, read=900, **fields):
    return streamed("assistant", message=reply([block], reply_id, usage(read, output=1)), **fields)


def heard(*blocks, **fields):
    return streamed("user", message={"role": "user", "content": list(blocks)}, **fields)


STREAM = [
    streamed("system", subtype="init", tools=["Read"]),
    spoke("m1", text("Looking")),
    spoke("m1", use("a")),
    heard(result("a", "Page")),
    spoke("m2", text("Done"), read=1000),
    streamed("result", usage=usage(1900, uncached=6, output=70)),
]
SESSION = "0a1b2c3d-0000-4000-8000-000000000000"


def bodies(indexed, copied=False, folder=Path("bodies")):
    """Three turns, the second of which fails once. The names sort against the order of sending."""
    folder.mkdir()
    index = []

    def put(name, content, seconds):
        (folder / name).write_text(json.dumps(content))
        os.utime(folder / name, (1793696400 + (-seconds if copied else seconds),) * 2)
        return name

    for n, turn in enumerate((0, 1, 1, 2)):
        metadata = {"user_id": json.dumps({"session_id": SESSION})}
        body = request(*talk(turn), system=[mark(LONG)], metadata=metadata)
        asked = put(f"{9 - n}{SESSION[1:]}.request.json", body, 10 * n)
        if n != 1:
            answer = reply([use(f"t{turn}")], f"m{turn}", usage(1000 * turn))
            came = put(f"req_{9 - n}.response.json", answer, 10 * n + 2)
            index.append({"timestamp": clock(10 * n + 2), "request_file": asked, "response_file": came})
    if indexed:
        write(*index, name=folder / "index.jsonl")
    return folder
