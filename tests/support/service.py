"""A seeded simulator of a support service with many users, known parents and planted faults.

A seed chooses the users, what they say, and one of many correct ways to build and log the requests. The same
seed gives the same traffic with any faults. The usage comes from a small cache that shares no code with
ctxview.
"""

import json
import re
from dataclasses import dataclass, field
from itertools import combinations
from random import Random
from typing import NamedTuple

from ctxview.domain.kinds import Kind
from tests.support.builders import assistant, clock, mark, result, text, tool, use, user

# For each fault: the rule that must report it, and the fix, where one rule covers several faults.
FAULTS = {
    "clock": ("volatile-value", Kind.TIMESTAMP.fix),
    "request_id": ("volatile-value", Kind.ID.fix),
    "name_first": ("static-after-dynamic", None),
    "passages_first": ("static-after-dynamic", Kind.PASSAGE.fix),
    "tool_order": ("tool-order", None),
    "tool_added": ("tools-changed", None),
    "model_switch": ("model-switched", None),
    "effort": ("parameter-toggled", None),
    "no_breakpoint": ("no-breakpoint", None),
    "unmarked_history": ("no-breakpoint", Kind.NO_BREAKPOINT.fix),
    "sliding_window": ("history-edited", Kind.HISTORY_PRUNED.fix),
    "stripped_thinking": ("history-edited", Kind.THINKING_REMOVED.fix),
    "moving_block": ("breakpoint-on-changing-block", Kind.BLOCK_MOVED.fix),
    "dropped_markers": ("gateway", Kind.MARKERS_DROPPED.fix),
    "short_ttl": ("gateway", Kind.TTL_SHORTENED.fix),
    "provider_hop": ("gateway", Kind.PROVIDER.fix),
}
IN_GATEWAY = {"dropped_markers", "short_ttl", "provider_hop"}
# The second fault of each pair needs a breakpoint that the first one removes.
_IMPOSSIBLE = [
    *({"no_breakpoint", each} for each in ("unmarked_history", "moving_block", *IN_GATEWAY)),
    *({"dropped_markers", each} for each in ("short_ttl", "provider_hop")),
    {"unmarked_history", "moving_block"},
]
PAIRS = [pair for pair in combinations(FAULTS, 2) if set(pair) not in _IMPOSSIBLE]

_WORDS = re.findall(
    r"\w+",
    "the a to of and for with when your our we will can must loan ladder drill saw member card deposit week "
    "return shelf repair book late fee desk open close clean check spare part guide safe small heavy",
)
_NAMES = ("Ada", "Bo", "Cy", "Di", "Eli", "Flo", "Gus", "Hal", "Ivy", "Jo", "Kit", "Lu")
_QUICK_REPLIES = ("Hello", "Is the drill free?", "Thanks", "Yes")
_CHARACTERS_PER_TOKEN, _LOOKBACK, _MINIMUM = 3.4, 20, 512


def _prose(random, sentences):
    lines = (" ".join(random.choices(_WORDS, k=random.randint(8, 14))) for _ in range(sentences))
    return " ".join(f"{line.capitalize()}." for line in lines)


def _is_question(message):
    return (message["role"], message["content"][0]["type"]) == ("user", "text")


class Traffic(NamedTuple):
    rows: list
    parents: dict  # By request number, for the calls of the chat. A first question has None.


@dataclass
class _Style:
    """The choices that a correct app can make."""

    ids: str
    profile: bool  # A block about the user follows the shared system prompt.
    automatic: bool
    scripted: bool  # All users send and get the same words, as in a test. Only ids tell them apart.
    usage: str
    responses: bool


@dataclass
class _Cache:
    entries: dict = field(default_factory=dict)

    def usage(self, body, seconds, provider, faults):
        blocks = [*body.get("tools", ()), *body["system"]]
        setup, key, tokens, prefixes, marks = len(blocks), (provider, body["model"]), 0, [], {}
        blocks += [block for message in body["messages"] for block in message["content"]]
        for position, block in enumerate(blocks):
            content = json.dumps({name: value for name, value in block.items() if name != "cache_control"})
            key = hash((key, content, str(body.get("output_config")) if position >= setup else ""))
            tokens += round(len(content) / _CHARACTERS_PER_TOKEN) + (300 if position == 0 else 0)
            prefixes.append((key, tokens))
            marker = block.get("cache_control") or (position == len(blocks) - 1 and body.get("cache_control"))
            if marker and tokens >= _MINIMUM and "dropped_markers" not in faults:
                marks[position] = 3600 if marker.get("ttl") == "1h" and "short_ttl" not in faults else 300
        near = (n for end in marks for n in range(max(end - _LOOKBACK + 1, 0), end + 1))
        hit = max((n for n in near if self.entries.get(prefixes[n][0], -1) >= seconds), default=None)
        read = 0 if hit is None else prefixes[hit][1]
        used = (n for n in range(len(blocks)) if prefixes[n][1] <= read)
        for position in (*marks, *(n for n in used if self.entries.get(prefixes[n][0], -1) >= seconds)):
            self.entries[prefixes[position][0]] = seconds + max(marks.values())
        written = prefixes[max(marks)][1] - read if marks else 0
        ttl = "1h" if 3600 in marks.values() else "5m"
        return {
            "input_tokens": tokens + 3 - read - written,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": read,
            "output_tokens": 150,
            "cache_creation": {f"ephemeral_{ttl}_input_tokens": written},
        }


class _Service:
    def __init__(self, seed, faults):
        self.random, self.noise, self.faults = Random(seed), Random(seed + 1), set(faults)
        random = self.random
        ids = random.choice(["user_id", "conversation", "none"])
        self.style = _Style(
            ids,
            profile=random.random() < 0.5,
            automatic=random.random() < 0.5,
            scripted=random.random() < 0.3 and ids != "none",
            usage=random.choice(["exact", "exact", "none", "inclusive", "hidden_markers"]),
            responses=random.random() < 0.5,
        )
        # A fault in a gateway shows only in the usage, and only if the log shows what was asked for.
        if self.faults & IN_GATEWAY or (self.faults and self.style.usage == "hidden_markers"):
            self.style.usage = "exact"
        self.policy = "\n".join(_prose(random, 5) for _ in range(random.randint(25, 45)))
        self.tools = [tool(f"step_{n}", _prose(random, 3)) for n in range(5)]
        self.marker = {"ttl": "1h"} if "short_ttl" in self.faults else {}

    def conversation(self, number, seconds):
        """Yields the time, line and reply of each call of one user."""
        random, history = self.random, []
        words = Random(0) if self.style.scripted else random
        name = f"{random.choice(_NAMES)} (member {number + 4100})"
        # The first two users stay long enough for every fault to show.
        for turn in range(6 if number < 2 else random.randint(1, 6)):
            is_quick = words.random() < 0.4
            history.append(user(words.choice(_QUICK_REPLIES) if is_quick else _prose(words, 2)))
            if words.random() < 0.5 or (number < 2 and turn % 2):
                call_id = f"toolu_{random.getrandbits(64):016x}"
                thought = {"type": "thinking", "thinking": _prose(words, 4), "signature": call_id[::-1]}
                reply = assistant(thought, use(call_id, "step_1", item=words.choice(_WORDS)))
                yield seconds, self.line(number, name, turn, seconds, history), reply
                history += [reply, user(result(call_id, _prose(words, 45)))]
                seconds += random.uniform(2, 6)
            reply = assistant(_prose(words, 12))
            yield seconds, self.line(number, name, turn, seconds, history), reply
            history.append(reply)
            seconds += random.uniform(10, 80) if random.random() < 0.98 else random.uniform(320, 700)

    def line(self, number, name, turn, seconds, history):
        faults, style = self.faults, self.style
        tools = self.tools if "tool_added" in faults and turn % 2 else self.tools[:-1]
        body = {
            "model": "claude-opus-5-5" if "model_switch" in faults and turn % 3 == 2 else "claude-opus-5",
            "max_tokens": 2000,
            "output_config": {"effort": "low" if "effort" in faults and turn % 2 else "high"},
            "tools": self.noise.sample(tools, len(tools)) if "tool_order" in faults else tools,
            "system": self.system(name, seconds),
            "messages": self.messages(history),
        }
        if not faults & {"no_breakpoint", "unmarked_history"}:
            *before, last = body["messages"]
            if style.automatic:
                body["cache_control"] = {"type": "ephemeral", **self.marker}
            else:
                body["messages"] = [
                    *before,
                    user(*last["content"][:-1], mark(last["content"][-1], **self.marker)),
                ]
        if style.ids == "user_id":
            body["metadata"] = {"user_id": f"member-{number}"}
        labels = {"conversation": f"chat-{number}"} if style.ids == "conversation" else {}
        return {"request": body, "tags": {"feature": "chat"}, **labels}

    def system(self, name, seconds):
        changing = {
            "clock": f"Current time: {clock(seconds)}",
            "request_id": f"Request id: req_{self.noise.getrandbits(64):016x}",
            "name_first": f"You are helping {name}.",
            "passages_first": "\n".join(
                f"[{self.noise.randrange(900)}] {_prose(self.noise, 2)}" for _ in "abc"
            ),
        }
        lines = [
            "You answer for a tool library.",
            *(changing[each] for each in changing if each in self.faults),
        ]
        shared = text("\n".join([*lines, self.policy]))
        shared = shared if "no_breakpoint" in self.faults else mark(shared, **self.marker)
        return [shared, text(f"The member is {name}.")] if self.style.profile else [shared]

    def messages(self, history):
        questions = [n for n, each in enumerate(history) if _is_question(each)]
        messages = list(history)
        if "stripped_thinking" in self.faults:
            for n, each in enumerate(messages[: questions[-1]]):
                messages[n] = each | {"content": [b for b in each["content"] if b["type"] != "thinking"]}
        if "moving_block" in self.faults:
            newest = messages[questions[-1]]["content"]
            messages[questions[-1]] = user(
                *newest, "<rules>Answer briefly, and never promise a date.</rules>"
            )
        return messages[questions[-3:][0] :] if "sliding_window" in self.faults else messages

    def classifier(self, seconds, instructions):
        """Returns a call of a second feature, which is always correct."""
        body = {"model": "claude-opus-5", "max_tokens": 20, "system": [mark(instructions)]}
        line = {"request": body | {"messages": [user(_prose(self.random, 3))]}, "tags": {"feature": "triage"}}
        return seconds, line, assistant("Loans")


def simulate(seed, faults=(), users=8):
    service, cache, calls, seconds = _Service(seed, faults), _Cache(), [], 0
    random, style = service.random, service.style
    instructions = _prose(random, 90)
    for number in range(users):
        calls += [(*each, number) for each in service.conversation(number, seconds)]
        calls.append((*service.classifier(seconds + 1, instructions), None))
        seconds += random.uniform(3, 60)
    rows, parents, latest = [], {}, {}
    for seconds, line, reply, number in sorted(calls, key=lambda call: call[0]):
        is_chat, response = number is not None, reply if style.responses else {}
        if is_chat:
            parents[len(rows) + 1], latest[number] = latest.get(number), len(rows) + 1
        provider = service.noise.choice(["North", "South"]) if is_chat and "provider_hop" in faults else ""
        response = response | ({"provider": provider} if provider else {})
        used = cache.usage(line["request"], seconds, provider, service.faults if is_chat else ())
        rows.append(_logged({"time": clock(seconds), **line, "response": response}, used, style.usage))
    return Traffic(rows, parents)


def _logged(row, used, how):
    if how == "inclusive":
        cached = used["cache_read_input_tokens"] + used["cache_creation_input_tokens"]
        used = used | {"input_tokens": used["input_tokens"] + cached}
    if how == "hidden_markers":
        without_markers = lambda fields: {name: each for name, each in fields if name != "cache_control"}  # noqa: E731
        row = json.loads(json.dumps(row), object_pairs_hook=without_markers)
    return row if how == "none" else row | {"usage": used}
