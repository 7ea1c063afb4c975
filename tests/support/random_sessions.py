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
from tests.support.transcripts import digest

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


def recorded_transcript(seed, turns=40, session="one"):
    """Its rows, with an `api-request` row for most calls. Some rows are late, and some are missing."""
    random, rows, parent, now, cached = Random(seed), [], None, 0, 0
    history, base, kept, marked = [], None, 0, 0

    def add(kind, **fields):
        nonlocal parent, now
        now += 1
        head = {"parentUuid": parent, "sessionId": session, "type": kind, "timestamp": clock(now)}
        rows.append(head | {"uuid": (parent := f"{session}-{len(rows)}"), **fields})

    def say(message):
        add("user", message=message)
        history.append(message)
        if random.random() < 0.2:  # The client adds text that no ordinary row has.
            history[-1] = user(f"Reminder {random.random()}", "Go on.")
            rows.append({"type": "api-request-blob", "hash": digest(history[-1]), "message": history[-1]})

    def send(name, messages):
        paths = [
            ["system", 0],
            *(["messages", at, "content", 0] for at in sorted({marked, len(messages) - 1})),
        ]
        rows.append(
            {"type": "api-request", "id": name, "timestamp": clock(now), "shapeHash": "h"}
            | {"params": {"model": MODELS[0], "betas": ["a"] * (seed % 2)}, "base": base, "keep": kept}
            | {"tail": list(map(digest, messages[kept:]))}
            | {"cacheControl": [{"path": path, "value": {"type": "ephemeral"}} for path in paths]}
        )

    rows.append({"type": "api-request-shape", "shapeHash": "h", "shape": {"system": [text(LONG)]}})
    say(user("Begin"))
    for turn in range(turns):
        name = f"request-{session}-{turn}"
        match random.randrange(16):
            case 0 | 1:
                parent, history, base, kept, marked, cached = None, [], None, 0, 0, 0
                add(
                    "system",
                    subtype="compact_boundary",
                    compactMetadata={"trigger": "auto", "preTokens": 900},
                )
                say({"role": "user", "content": f"Summary {turn}"})
            case 2:
                send(f"{name}-failed", history)
                add("system", subtype="api_error", error={"status": 529})
            case 3:
                send(f"{name}-aside", [*history, user("A question that no row has")] if seed % 2 else history)
            case 4:
                kept = random.randrange(kept + 1)
            case 5:
                marked = random.randrange(len(history))
        if random.random() < 0.95:
            send(name, history)
            base, kept = name, len(history)
        calls = [f"{session}-{turn}-{n}" for n in range(random.choice((0, 1, 1, 2)))]
        blocks = [*[THOUGHT] * (random.random() < 0.1), text(f"Answer {turn}"), *map(use, calls)]
        for block in blocks:
            reply = {"id": f"msg-{session}-{turn}", "model": MODELS[0], "usage": usage(cached, 900)}
            add("assistant", message=reply | {"content": [block]}, requestRef=name)
        cached += 900
        history.append(assistant(*blocks))
        results = [result(call, _words(random)) for call in calls]
        for each in results:
            add("user", message=user(each))
        if results:
            history.append(user(*results))
        else:
            say(user(_words(random)))
    for _ in range(random.choice((0, 0, 3))):
        late = random.randrange(len(rows))
        rows.insert(late + random.choice((1, 3, 30)), rows.pop(late))
    if random.random() < 0.3:
        del rows[random.randrange(len(rows))]
    return rows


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
