"""Seeded sessions with all that a short cut could trip over: repeats, branches, retries and odd usage."""

import json
from random import Random

from tests.support.builders import (
    LONG,
    assistant,
    at,
    clock,
    image,
    mark,
    request,
    result,
    text,
    tool,
    usage,
    use,
    user,
)

MODELS = (
    "claude-sonnet-4-5",
    "claude-opus-4-6",
    "us.anthropic.claude-haiku-4-5-20251001-v1:0",
    "claude-unheard-of",
)
THOUGHT = {"type": "thinking", "thinking": "Hm", "signature": "x"}
COMPACTION = {"type": "compaction", "content": "So far, so good."}
WORDS = ("yes", "Go on.", "Grüße", "Summarise the conversation.", "Summary: so far so good.", "")


def _words(random):
    return random.choice(WORDS) if random.random() < 0.5 else f"Line {random.random()}"


def _usage(random, cached):
    read = random.choices((cached, 0, cached // 2, cached + 50), (12, 1, 1, 1))[0]
    written = random.choice((0, 900, 4000, 190_000 if random.random() < 0.05 else 300))
    plain = usage(read, written, random.choice((0, 3)), random.randrange(500))
    long = random.choice((0, 0, written, written // 2))
    split = {
        "cache_creation": {"ephemeral_5m_input_tokens": written - long, "ephemeral_1h_input_tokens": long}
    }
    odd = (
        {"service_tier": "batch"},
        {"speed": "fast"},
        {"inference_geo": "us"},
        {"server_tool_use": {"web_search_requests": 0}},
        {"server_tool_use": {"web_search_requests": 2}},
        {"iterations": [plain | {"type": "message"}]},
        {"iterations": [plain | {"type": "compaction"}, plain | {"type": "message"}]},
        {"cache_read_input_tokens": None},
        {"input_tokens": -4},
        {"model": MODELS[1]},
    )
    return (
        plain
        | (split if random.random() < 0.9 else {})
        | (random.choice(odd) if random.random() < 0.15 else {})
    )


def transcript(seed, turns=40, session="one"):
    """Its rows."""
    random, rows, parent, now, cached, model = Random(seed), [], None, seed % 7 * 3000, 0, MODELS[0]

    def add(kind, **fields):
        nonlocal parent
        head = {"parentUuid": parent, "sessionId": session, "type": kind, "timestamp": clock(now)}
        rows.append(head | {"uuid": (parent := f"{session}-{len(rows)}"), **fields})

    add("user", message=user("Begin"))
    for turn in range(turns):
        now += random.choices((5, 400, 90_000), (20, 2, 1))[0]
        match random.randrange(25):
            case 0:
                parent = random.choice(rows[-9:] if seed % 4 else rows)["uuid"]  # A rewind.
            case 1:
                add("system", subtype="api_error", error={"status": 529})
            case 2 | 3 | 4:
                parent, cached = None if random.random() < 0.9 else parent, 0
                add("system", subtype="compact_boundary")
                add("user", message={"role": "user", "content": WORDS[4]})
            case 5:
                model = random.choice(MODELS)
            case 6:
                add("progress", **{"data" if seed % 4 else "message": "Still working"})
            case 7 | 8:
                add(
                    "attachment",
                    attachment={"text": _words(random)},
                    renderedRole=random.choice(("system", None)),
                )
            case 9:
                add(
                    "assistant", message={"model": "<synthetic>", "content": [text("No response requested.")]}
                )
        calls = [f"{session}-{turn}-{n}" for n in range(random.choice((0, 1, 1, 3)))]
        thought = [THOUGHT] * (random.random() < 0.2)
        billed, aside = _usage(random, cached), {"isSidechain": True} if random.random() < 0.03 else {}
        for block in [*thought, text(_words(random)), *map(use, calls)]:
            reply = {"id": f"msg-{session}-{turn}", "model": model, "content": [block], "usage": billed}
            add("assistant", message=reply, **aside)
        cached = (billed["cache_read_input_tokens"] or 0) + billed["cache_creation_input_tokens"]
        for call in calls:
            add("user", message=user(result(call, [image()] if random.random() < 0.05 else _words(random))))
        if not calls or random.random() < 0.1:
            add(
                "user",
                message={"role": "user", "content": random.choice((_words(random), [text("yes")], []))},
            )
    if random.random() < 0.3:
        one, other = random.sample(range(len(rows)), 2)
        rows[one], rows[other] = rows[other], rows[one]
    return rows + random.sample(rows, 3) * (random.random() < 0.3)


def lines_of(rows, seed):
    """As a file, which some seeds damage."""
    random = Random(seed)
    lines = [json.dumps(row, ensure_ascii=random.random() < 0.5) for row in rows]
    if random.random() < 0.3:
        cut = random.randrange(3, len(lines))
        lines[cut] = random.choice(
            (lines[cut][:40], "", lines[cut].replace('"text": "', '"text": "\\ud83d '))
        )
    return "".join(line + "\n" for line in lines).encode()


def wire_log(seed, calls=30):
    """Its lines: conversations that take turns, branch, and edit what they have sent."""
    random, lines = Random(seed), []
    talks = [
        [user(LONG), assistant("Noted."), user(_words(random))][: random.choice((1, 3))] for _ in range(3)
    ]
    setups = [{"system": [mark(LONG)], "tools": [tool("a"), tool("b")]} for _ in talks]
    for number in range(calls):
        which = random.randrange(len(talks))
        messages, setup = talks[which], setups[which]
        match random.randrange(14):
            case 0:
                messages[random.randrange(0, len(messages), 2)] = user(_words(random))
            case 1:
                del messages[random.randrange(1, len(messages) + 1, 2) :]
            case 2:
                setup["system"] = [mark(f"{LONG}\nIt is {clock(number)}.\n{LONG}")]
            case 3:
                setup["tools"] = setup["tools"][::-1]
            case 4:
                setup["model"] = random.choice(MODELS)
            case 5:
                talks.append(list(messages))
                setups.append(dict(setup))
        last = user(mark(messages[-1]["content"][0]))
        prefill = [assistant("{")] * (random.random() < 0.05)
        body = request(*messages[:-1], last, *prefill, **setup)
        line = at(number * random.choice((20, 21)), body, _usage(random, 2000) if seed % 2 else None)
        lines.append(json.dumps(line, separators=(",", ":") if random.random() < 0.9 else (" , ", " : ")))
        if random.random() < 0.9:  # Or else it is sent again.
            odd = random.choices(([], [THOUGHT], [COMPACTION]), (12, 4, 1))[0]
            turn = [assistant(*odd, use(f"t{number}")), user(result(f"t{number}", LONG[:900]))]
            messages += turn if random.random() < 0.6 else [assistant(_words(random)), user(_words(random))]
    return "".join(line + "\n" for line in lines).encode()
