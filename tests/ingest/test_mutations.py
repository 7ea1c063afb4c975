"""Damages the samples and a file of each format. CTXVIEW_MUTATIONS sets how many ways."""

import faulthandler
import gzip
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest
import yaml

from ctxview.engine.analysis import Analysis
from ctxview.features.follow import RecordingFollower
from ctxview.output.text.follow import update_lines
from tests.support.batches import answered, asked
from tests.support.builders import SAMPLES, STORED, at, request, usage, user
from tests.support.claude_code_outputs import STREAM, bodies
from tests.support.dialects import CHAT, CONVERSE
from tests.support.http_logs import BARE, BEDROCK, LAYOUTS, lines
from tests.support.mock_api import reply
from tests.support.traces import DEBUG_LOG, LOGS
from tests.support.transcripts import PARALLEL_READS, new_transcript

WAYS = int(os.environ.get("CTXVIEW_MUTATIONS", "200"))
CONTROLS = "\x1b\x07\x9b\u202e"
ODD = [None, True, 0, -1, 1.5, 10**30, 1e308, "", "\ud83d", "9999-12-31T23:59:59-23:00", [], {}, [None], [[]]]
ODD += [{"type": []}, {"type": "text"}, [{}], *[f"[/b]{CONTROLS}[2J"] * 4]
HANG_SECONDS = 300  # Not a measure of speed: it turns a hang into a traceback.


def seeds():
    """Each is the files of a folder."""
    samples = [sorted(each.glob("*.json")) or [each] for each in sorted(SAMPLES.glob("[!_]*"))]
    stored = [*samples, [STORED / "redacted-1.jsonl"], sorted(bodies(indexed=True).iterdir())]
    thread = {"type": "continue", "previous_message_id": "msg_1"}
    logged = {"schemaType": "ModelInvocationLog", "modelId": BEDROCK, "operation": "InvokeModel"}
    sessions = [
        PARALLEL_READS,
        new_transcript(),
        STREAM,
        [CHAT, CHAT],
        [CONVERSE, CONVERSE],
        [logged | {"input": {"inputBodyJson": BARE}, "output": {"outputBodyJson": reply()}}],
        [
            at(0, request(thread={"type": "create"}), response=reply()),
            at(9, request(user("On"), thread=thread), usage()),
        ],
    ]
    return [
        *({file.name: file.read_bytes() for file in files} for files in stored),
        *(
            {"log.json": content.encode()}
            for content in (*LAYOUTS.values(), *LOGS.values(), DEBUG_LOG, *map(lines, sessions))
        ),
        {"a.jsonl": lines(map(asked, "ab")).encode(), "b.jsonl": lines(map(answered, "ab")).encode()},
    ]


def with_odd_value(tree, dice):
    """A walk from the root, which also enters the JSON that logs keep in strings."""
    if isinstance(tree, str) and tree.startswith(("{", "[")):
        with suppress(ValueError):
            return json.dumps(with_odd_value(json.loads(tree), dice))
    if not isinstance(tree, dict | list) or not tree or dice.random() < 0.08:
        return dice.choice(ODD)
    tree, key = tree.copy(), dice.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
    if dice.random() < 0.06:
        del tree[key]
    else:
        tree[key] = with_odd_value(tree[key], dice)
    return tree


def mutated(content, dice):
    if dice.random() < 0.7:
        with suppress(ValueError):
            return json.dumps(with_odd_value(json.loads(content), dice)).encode()
        with suppress(ValueError):
            rows = [json.loads(line) for line in content.splitlines()]
            return lines(with_odd_value(row, dice) if dice.random() < 0.4 else row for row in rows).encode()
        with suppress(yaml.YAMLError):
            return yaml.safe_dump(with_odd_value(yaml.safe_load(content), dice)).encode()
    content = dice.choice(
        [content] * 5 + [gzip.compress(content, mtime=0), content.decode().encode("utf-16")]
    )
    start, end = sorted(dice.randrange(len(content)) for _ in range(2))
    return dice.choice(
        [
            content[:end],
            content[start:],
            content[:start] + content[end:],
            content[:end] + content[start:],
            content[:start] + dice.randbytes(1) + content[start + 1 :],
            b"\n".join(dice.sample(content.split(b"\n"), content.count(b"\n"))),
        ]
    )


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("seeds"))
        return seeds()


@pytest.fixture
def damaged(folders, way):
    dice, files = Random(way), folders[way % len(folders)]
    victim = dice.choice(list(files))
    for name, content in files.items():
        Path(name).write_bytes(mutated(content, dice) if name == victim else content)
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True, file=sys.__stderr__)
    yield victim if len(files) == 1 else "."
    faulthandler.cancel_dump_traceback_later()


@pytest.mark.parametrize("way", range(WAYS))
def test_a_damaged_file_gives_an_answer_or_a_message_and_no_escape(run, damaged):
    commands = (["report"], ["report", "--json"], ["context"], ["diff"], ["redact", "-o", "-"])
    advice = (
        ["cost", "--all"],
        ["check"],
        ["check", "--format", "sarif"],
        ["report", "--format", "csv"],
        ["plan", "--emit", "fixed"],
    )
    for command in (*commands, *advice):
        status, out, err = run(*command, damaged, "--tokenizer", "estimate")
        assert bool(out) == (status != 2) and (out or err.startswith("ctxview: "))
        assert not set(out + err) & set(CONTROLS)
    watch = RecordingFollower([Path(damaged)], lambda recording: Analysis.of(recording, tokenizer="estimate"))
    if analysis := watch.poll():
        assert not set("".join(line.plain for line in update_lines(watch.update(analysis)))) & set(CONTROLS)
