"""Turns calls into bytes and back, so that they can wait on disk or go to another machine.

Calls are packed in bundles. A bundle is the calls of one conversation in one chunk of a file, so it holds
their history once. Tools and system prompts are packed separately, because many bundles share them.
"""

from __future__ import annotations

import io
import pickle
import zlib
from collections.abc import Hashable, Mapping
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple

from ctxview.claude.claude_code.profile import CLAUDE_CODE
from ctxview.domain.blocks import Block, Tag
from ctxview.domain.calls import OWN_APP, Call, Client
from ctxview.domain.request import Group, History
from ctxview.engine.threads.link_names import conversation_name, origin_names, turns_of
from ctxview.ingest.interning import Interner
from ctxview.ingest.merging import continued_reply

_CLIENTS = (OWN_APP, CLAUDE_CODE)  # They are compared by identity, so they are packed as an index.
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
        # The messages are packed first and in order. Otherwise a long history would need deep recursion.
        nodes: dict[History, None] = {}
        for call in calls:
            history, new = call.request.history, []
            while history and history not in nodes:
                new.append(history)
                history = history.earlier
            nodes.update(dict.fromkeys(reversed(new)))
        by_setup = {(call.request.model, call.request.tools, call.request.system): call for call in calls}
        digests = {group: self._digest(group) for _, *groups in by_setup for group in groups}
        _CallPickler(file := io.BytesIO(), digests).dump((list(nodes), calls))
        (first, previous), (last, _) = turns_of(calls[0]), turns_of(calls[-1])
        conversation = conversation_name(calls[-1])
        names = {name for call in {calls[0], *by_setup.values()} for name in origin_names(call)}
        names.update(filter(None, (previous, first, last, calls[-1].reply_tag, conversation)))
        numbers = sorted(map(self._number, names))
        continues, branch_of = (self._number(name) if name else None for name in (previous, conversation))
        return Bundle(file.getvalue(), list(digests.values()), numbers, continues, branch_of)

    def _number(self, name: Hashable) -> int:
        return self._numbers.get(name) or self._numbers.setdefault(name, _as_number(name))

    def _digest(self, setup: Group) -> bytes:
        if setup not in self._digests:
            _CallPickler(file := io.BytesIO(), {}).dump(setup)
            digest = self._digests[setup] = blake2b(file.getvalue(), digest_size=DIGEST_SIZE).digest()
            self.setups[digest] = file.getvalue()
        return self._digests[setup]


def _rebuild(kind: str, *fields: Any) -> Any:
    """Stands in a pickle for `Unpacker.rebuild`, which needs an interner."""
    raise pickle.UnpicklingError(f"a packed {kind} can be read only by an Unpacker")


class _CallPickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, digests: Mapping[Group, bytes]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._digests = digests

    def reducer_override(self, value: object) -> Any:
        if type(value) is Block:
            return _rebuild, ("block", value.kind, value.json)
        if type(value) is Group:
            digest = self._digests.get(value)
            return _rebuild, ("setup", digest) if digest else ("group", *astuple(value))
        if isinstance(value, History):
            return _rebuild, ("history", value.earlier, value.last)
        if type(value) is Client:
            return _rebuild, ("client", _CLIENTS.index(value))
        return NotImplemented


class Unpacker:
    """Reads bundles, so that their calls share blocks in the same way as the calls of a loaded file."""

    def __init__(self, setups: Mapping[bytes, bytes], interner: Interner) -> None:
        self._packed_setups, self._interner = setups, interner
        self._setups: dict[bytes, Group] = {}

    def calls_in(self, bundle: bytes) -> list[Call]:
        calls: list[Call] = _CallUnpickler(bundle, self).load()[1]
        return calls

    def rebuild(self, kind: str, *fields: Any) -> Any:
        if kind == "history":
            return self._interner.extend(*fields)
        if kind == "group":
            return self._interner.shared(Group(*fields))
        if kind == "block":
            return self._interner.block(fields[0], msgspec.json.decode(fields[1]))
        if kind == "client":
            return _CLIENTS[fields[0]]
        if (digest := fields[0]) not in self._setups:
            self._setups[digest] = _CallUnpickler(self._packed_setups[digest], self).load()
        return self._setups[digest]


class _CallUnpickler(pickle.Unpickler):
    def __init__(self, packed: bytes, unpacker: Unpacker) -> None:
        super().__init__(io.BytesIO(packed))
        self._unpacker = unpacker

    def find_class(self, module: str, name: str) -> Any:
        return self._unpacker.rebuild if name == _rebuild.__name__ else super().find_class(module, name)
