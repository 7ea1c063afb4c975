"""What became of each breakpoint of a request."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ctxview.model.prompt import Prompt
from ctxview.replay.turns import Turn


class Use(NamedTuple):
    # `covered`: it lies within a longer prefix that was read. None: the request is not recorded in full.
    what: Literal["read", "covered", "written", "not_cached", "refused"] | None
    written: int | None = 0
    looked_back_to: str | None = None  # The earlier entry that was read, which this one was written on from.


def uses_of(prompt: Prompt, turn: Turn) -> Iterator[Use]:
    if turn.served is None:
        yield from (Use("refused") if turn.refused else Use(None, None) for _ in prompt.breakpoints)
        return
    read_to, previous = turn.served.read_to, 0
    for mark in turn.served.marks:
        covers = mark.breakpoint.covers
        if mark.written:
            found = read_to.path if read_to and previous < read_to.slots < covers else None
            yield Use("written", mark.written, found)
        elif read_to and covers == read_to.slots:
            yield Use("read")
        else:
            yield Use("covered" if mark.stored or (read_to and covers < read_to.slots) else "not_cached")
        previous = covers
