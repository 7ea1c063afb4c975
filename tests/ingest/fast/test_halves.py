"""A recording that is read on two cores gives the same calls as one that is read in order."""

import json
import sys
from pathlib import Path

import pytest

from ctxview.ingest import loader
from ctxview.ingest.fast import halves
from ctxview.ingest.loader import load
from tests.support.reference import described
from tests.support.service import simulate

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")


@pytest.fixture
def lines():
    return [json.dumps(row).encode() + b"\n" for row in simulate(1, ("tool_added",), users=8).rows]


@pytest.fixture
def is_joined(monkeypatch):
    """Checks that both ways give the same, and returns whether the second half came from the child."""

    def is_joined(content):
        (path := Path("calls.jsonl")).write_bytes(content)
        plain, joins, join = described(load([path])), [], halves._join
        monkeypatch.setattr(loader, "MIN_BYTES_TO_SKIM", 0)
        monkeypatch.setattr(halves, "MIN_CALLS", 2)
        monkeypatch.setattr(halves, "_CALLS_PER_PIECE", 3)
        monkeypatch.setattr(halves, "has_second_core", lambda: True)
        monkeypatch.setattr(halves, "_join", lambda *args: joins.append(join(*args)) or joins[-1])
        assert described(load([path])) == plain
        return joins == [True]

    return is_joined


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\n\n"])
def test_the_calls_and_their_line_numbers_are_the_same(lines, is_joined, ending):
    assert is_joined(b"".join(lines).replace(b"\n", ending))


@pytest.mark.parametrize(("at", "expected"), [(2, True), (-2, False)])
def test_a_damaged_line_is_reported_in_either_half(lines, is_joined, at, expected):
    lines[at] = lines[at][:100] + b"\n"
    assert is_joined(b"".join(lines)) is expected
    assert [each.line for each in load([Path("calls.jsonl")]).skipped] == [at % len(lines) + 1]


def test_a_byte_order_mark(lines, is_joined):
    is_joined(b"\xef\xbb\xbf" + b"".join(lines))
    assert len(load([Path("calls.jsonl")]).calls) == len(lines)


def test_both_halves_share_their_blocks(lines, is_joined):
    assert is_joined(b"".join(lines))
    first, *_, last = load([Path("calls.jsonl")]).calls
    assert first.request.system.blocks[0] is last.request.system.blocks[0]
