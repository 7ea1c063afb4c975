"""Builds a Claude Code transcript row by row."""

from ctxview.output.json.report import report_json
from tests.support.builders import analyse_files, clock, document, result, text, usage, use, write

THOUGHT = {"type": "thinking", "thinking": "Let me see.", "signature": "c2ln"}
HIDDEN_THOUGHT = THOUGHT | {"thinking": ""}
COMMAND = "<command-message>review</command-message>\n<command-name>/review</command-name>"


class Session:
    def __init__(self, version="2.1.33", model="claude-opus-4-6", name="s1", agent=None, now=0):
        self.version, self.model, self.name, self.agent, self.now = version, model, name, agent, now
        self.rows, self.parent, self.cached, self.cwd = [], None, 0, "/shop"

    def add(self, kind, **fields):
        self.now += 2
        uuid = f"{self.agent or self.name}-{len(self.rows)}"
        head = {"type": kind, "uuid": uuid, "parentUuid": self.parent, "sessionId": self.name}
        head |= {"timestamp": clock(self.now), "version": self.version, "cwd": self.cwd}
        self.rows.append(head | ({"agentId": self.agent} if self.agent else {}) | fields)
        self.parent = self.rows[-1]["uuid"]
        return self

    def ask(self, content="Go on", **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def reply(self, *blocks, grows=1000, read=None, output=50, one_row=False, **more):
        """By default, the call reads all that the call before it cached."""
        read, self.cached = self.cached if read is None else read, self.cached + grows
        message = {"id": f"m-{self.agent or self.name}-{len(self.rows)}", "model": self.model}
        message |= {
            "stop_reason": "end_turn",
            "usage": usage(read, self.cached - read, output=output),
            **more,
        }
        blocks = blocks or [text("Done")]
        for content in [blocks] if one_row else [[block] for block in blocks]:
            self.add("assistant", message=message | {"content": list(content)})
        return self

    def begin(self, *blocks, **options):
        return self.ask("Begin").reply(*blocks or (THOUGHT, text("Ready")), **{"grows": 30_000} | options)

    def miss(self, *blocks, **options):
        return self.reply(*blocks, read=12_000, **options)

    def call(self, name, answer="Fine", arguments=None, **options):
        call_id = f"t-{self.agent or self.name}-{len(self.rows)}"
        return self.reply(use(call_id, name, **arguments or {}), **options).ask([result(call_id, answer)])

    def system(self, subtype, **fields):
        return self.add("system", subtype=subtype, **fields)

    def compact(self, summary="All that was said.", **metadata):
        old, self.parent, self.cached = self.parent, None, 0
        self.system("compact_boundary", compactMetadata=metadata, logicalParentUuid=old)
        return self.ask(summary, isCompactSummary=True)

    def save(self, name=None):
        return write(*self.rows, name=name or f"{self.name}.jsonl")

    def analysis(self, **options):
        return analyse_files(self.save(), **options)

    def report(self):
        return report_json(self.analysis())

    def last_miss(self):
        return self.report()["requests"][-1]["miss"]

    def context(self, index=-1, **options):
        return document(self.analysis(**options), index)
