"""Seeded long conversations that branch, pause, and move their breakpoints and TTLs."""

from random import Random

from tests.support.builders import assistant, at, mark, request, text, user
from tests.support.service import _Cache

_PAUSES = (0, 5, 20, 30, 60, 100, 200, 290, 400)


def _marked(message, ttl):
    return message | {"content": [*message["content"][:-1], mark(message["content"][-1], ttl=ttl)]}


def branching(seed, calls=60):
    """Odd seeds have usage."""
    random, cache, tips, rows, now = Random(seed), _Cache(), [[]], [], 0
    long_ttl = "1h" if seed % 3 else "5m"
    for number in range(calls):
        if (history := random.choice(tips)) and random.random() < 0.12:
            history = history[: 2 * random.randrange(len(history) // 2 + 1)]
        elif history in tips:
            tips.remove(history)
        blocks = random.choices((1, 2, 25), (20, 5, 1))[0]
        asked = [text(f"Question {number}.{n} " + "word " * random.randint(20, 200)) for n in range(blocks)]
        history = [*history, user(*asked)]
        messages = list(history)
        if random.random() < 0.2:
            place = random.randrange(len(messages))
            messages[place] = _marked(messages[place], long_ttl)
        messages[-1] = _marked(history[-1], long_ttl if random.random() < 0.3 else "5m")
        body = request(*messages, system=[mark("Rule. " * 1500, ttl=long_ttl)])
        now += 4000 if random.random() < 0.02 else random.choice(_PAUSES)
        rows.append(at(now, body, cache.usage(body, now, "", ()) if seed % 2 else None))
        tips = [*tips[-2:], [*history, assistant(text(f"Answer {number}. " + "so " * 40))]]
    return rows
