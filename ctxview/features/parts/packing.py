"""Turns calls into bytes and back, so that they can wait on disk or go to another machine.

Calls are packed in bundles. A bundle is the calls of one conversation in one chunk of a file, so it holds
their history once. Tools and system prompts are packed separately, because many bundles share them.
"""

from __future__ import annotations

import zlib
from collections.abc import Hashable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache
from hashlib import blake2b
from typing import NamedTuple

from ctxview.domain.blocks import Tag
from ctxview.domain.calls import Call
from ctxview.domain.request import Group
from ctxview.engine.threads.link_names import conversation_name, origin_names, turns_of
from ctxview.ingest.interning import Interner
from ctxview.ingest.merging import continued_reply
from ctxview.ingest.packed_calls import CallPacker, unpack_calls

DIGEST_SIZE = 16
EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


class Bundle(NamedTuple):
    packed: bytes
    setups: list[bytes]  # The digests of the tools and system prompts that it needs.
    names: list[int]  # Bundles with a name in common may be needed to analyse each other.
    continues: int | None  # The name of the turn that its first call continues.
    conversation: int | None


class PlacedCall(NamedTuple):
    moment: int | None  # Microseconds since `EPOCH`.
    bundle: int
    position: int
    copy_name: int | None  # A copy of this call in another file has the same name.


class Chunk(NamedTuple):
    """Consecutive calls of one file."""

    calls: list[PlacedCall]
    bundles: list[Bundle]
    setups: dict[bytes, bytes]
    sessions: list[str]
    has_message_thread: bool  # Some request is complete only together with the calls before it.


def pack(calls: list[Call]) -> Chunk:
    conversations: list[list[Call]] = []
    open_at: dict[Tag, int] = {}  # The conversation that ends with each turn.
    placed, packer = [], _Packer()
    for call in calls:
        turn, previous = turns_of(call)
        number = open_at.pop(previous, len(conversations)) if previous else len(conversations)
        if number == len(conversations):
            conversations.append([])
        moment = (call.time - EPOCH) // MICROSECOND if call.time else None
        placed.append(PlacedCall(moment, number, len(conversations[number]), _copy_name(call, moment, turn)))
        conversations[number].append(call)
        open_at[turn] = number
    bundles = list(map(packer.bundle, conversations))
    sessions = list(dict.fromkeys(call.session for call in calls))
    return Chunk(placed, bundles, packer.setups, sessions, any(map(continued_reply, calls)))


def _as_number(name: Hashable) -> int:
    return zlib.crc32(repr(name).encode())


def _copy_name(call: Call, moment: int | None, turn: Tag) -> int | None:
    if call.reply_id and call.client.has_unique_ids:
        return _as_number(call.reply_id)
    return _as_number((moment, call.reply_id, turn)) if call.time or call.reply_id else None


class _Packer:
    def __init__(self) -> None:
        self.setups: dict[bytes, bytes] = {}
        self._digests: dict[Group, bytes] = {}
        self._numbers: dict[Hashable, int] = {}

    def bundle(self, calls: list[Call]) -> Bundle:
        by_setup = {(call.request.model, call.request.tools, call.request.system): call for call in calls}
        digests = {group: self._digest(group) for _, *groups in by_setup for group in groups}
        packed = CallPacker(digests).pack(calls)
        (first, previous), (last, _) = turns_of(calls[0]), turns_of(calls[-1])
        conversation = conversation_name(calls[-1])
        names = {name for call in {calls[0], *by_setup.values()} for name in origin_names(call)}
        names.update(filter(None, (previous, first, last, calls[-1].reply_tag, conversation)))
        numbers = sorted(map(self._number, names))
        continues, branch_of = (self._number(name) if name else None for name in (previous, conversation))
        return Bundle(packed, list(digests.values()), numbers, continues, branch_of)

    def _number(self, name: Hashable) -> int:
        return self._numbers.get(name) or self._numbers.setdefault(name, _as_number(name))

    def _digest(self, setup: Group) -> bytes:
        if setup not in self._digests:
            packed = CallPacker().pack([], setup)
            digest = self._digests[setup] = blake2b(packed, digest_size=DIGEST_SIZE).digest()
            self.setups[digest] = packed
        return self._digests[setup]


class Unpacker:
    def __init__(self, setups: Mapping[bytes, bytes], interner: Interner) -> None:
        self._interner = interner
        self._setup = cache(lambda digest: unpack_calls(setups[digest], interner)[1][0])

    def calls_in(self, bundle: bytes) -> list[Call]:
        return unpack_calls(bundle, self._interner, self._setup)[0]
