"""Short ways to write requests, and to ask about them."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import ctxview
from ctxview.engine.analysis import Analysis
from ctxview.engine.diff.explain import diff_request, pair_of
from ctxview.ingest.loader import load, load_separately, side_names
from ctxview.output.json.context import context_json
from ctxview.output.json.diff import diff_json
from ctxview.output.json.report import report_json
from ctxview.settings import load_settings

ROOT = Path(__file__).parents[2]
SAMPLES, STORED = ROOT / "sample_sessions", ROOT / "tests/stored"
LONG = "Lend each tool for a week, and write down who has it. " * 150  # Over a 1,024-token minimum.


def text(words):
    return {"type": "text", "text": words}


def mark(block, **marker):
    block = text(block) if isinstance(block, str) else block
    return block | {"cache_control": {"type": "ephemeral", **marker}}


def reminder(words):
    return f"<system-reminder>\n{words}\n</system-reminder>"


def message(role, *blocks):
    return {"role": role, "content": [text(block) if isinstance(block, str) else block for block in blocks]}


def user(*blocks):
    return message("user", *blocks)


def assistant(*blocks):
    return message("assistant", *blocks)


def tool(name, description="Does one job.", **more):
    return {"name": name, "description": description, "input_schema": {"type": "object"}, **more}


def use(call_id, name="Read", **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def result(call_id, content):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content}


def image(data="aGk="):
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def talk(turns, marked=True, opening="Go"):
    """A conversation of so many tool calls, with a breakpoint on its last block."""
    messages = [user(opening)]
    for number in range(turns):
        messages += [assistant(use(f"t{number}")), user(result(f"t{number}", f"Page {number}. {LONG}"))]
    return [*messages[:-1], user(mark(messages[-1]["content"][0]))] if marked else messages


def request(*messages, model="claude-sonnet-4-5", **more):
    return {"model": model, "max_tokens": 100, "messages": list(messages) or [user("Hello")], **more}


def billed(body, tokens, **usage):
    return {"request": body, "usage": {"input_tokens": tokens, "output_tokens": 1, **usage}}


def clock(seconds):
    return (datetime(2026, 11, 3, 9, tzinfo=UTC) + timedelta(seconds=seconds)).isoformat()


def usage(read=0, written=0, uncached=3, output=0, **more):
    return {
        "input_tokens": uncached,
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": read,
        "output_tokens": output,
        **more,
    }


def at(seconds, body, used=None, **more):
    return {"time": clock(seconds), "request": body, **({"usage": used} if used else {}), **more}


def write(*rows, name="session.jsonl"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def analyse_files(*paths, tokenizer="estimate", **options):
    return Analysis.of(load(paths), load_settings(None), tokenizer, **options)


def analyse(*rows, **options):
    return analyse_files(write(*rows), **options)


def document(analysis, index=-1):
    return context_json(analysis[index % len(analysis.calls)])


def context(*rows, **options):
    """`ctxview context --json` for the last of the rows."""
    return document(analyse(*rows, **options))


def report(*rows):
    """`ctxview report --json`."""
    return report_json(analyse(*rows))


def findings(*rows, **options):
    """Of `ctxview check --json`, less the hit rate unless it is asked about."""
    return ctxview.load(write(*rows), tokenizer="estimate").check(**{"min_hit_rate": 0} | options)["findings"]


def levels(*rows, **options):
    return {each["rule"]: each["level"] for each in findings(*rows, **options)}


def chat(turns, marked=True, said="Question {}?"):
    """So many questions, each but the last with its answer."""
    messages = []
    for number in range(turns):
        question = said.format(number)
        messages += [user(mark(question) if marked and number == turns - 1 else question)]
        messages += [assistant(f"Answer {number}.")]
    return messages[:-1]


def causes(answer):
    return [each["miss"] and each["miss"]["cause"] for each in answer["requests"]]


def last_miss(*rows):
    return report(*rows)["requests"][-1]["miss"]


def prefixes(body):
    """The tokens up to each breakpoint, by its path."""
    return {each["path"]: each["prefix_tokens"] for each in context(body)["breakpoints"]}


def diffed(*rows):
    """`ctxview diff --json` for the last of the rows, against the one it continues."""
    analysis = analyse(*rows)
    return diff_json(analysis, diff_request(analysis[len(rows) - 1]))


def dumps(before, after):
    files = write(before, name="a.json"), write(after, name="b.json")
    return Analysis.of(
        pair_of(load_separately(files), side_names(*files), (None, None)), load_settings(None), "estimate"
    )


def paired(before, after):
    """`ctxview diff a.json b.json --json`."""
    analysis = dumps(before, after)
    return diff_json(analysis, diff_request(analysis[1]))


def regions(answer):
    return {row["region"]: row for row in answer["regions"]}


def names(answer, region):
    return {item["name"] for item in regions(answer)[region]["items"]} - {"(introduction)"}
