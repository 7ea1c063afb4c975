"""Turns calls into bytes for another process, which shares their blocks with its own calls again."""

import pickle
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec.structs import astuple

from ctxview.claude.claude_code.profile import CLAUDE_CODE
from ctxview.domain.blocks import Block
from ctxview.domain.calls import OWN_APP, Call, FilePosition
from ctxview.domain.request import Group, History, Request
from ctxview.ingest.interning import Interner

_CLIENTS = (OWN_APP, CLAUDE_CODE)  # They are compared by identity, so they are packed as an index.
_REQUEST, _CLIENT, _REPLY, _WHERE = map(Call.__struct_fields__.index, ("request", "client", "reply", "where"))
_NONE = 0  # The number that stands for no block, no group or no history.
_Fields = tuple[Any, ...]


class CallPacker:
    """Lists each block, group and history once, and refers to it by its number."""

    def __init__(self, references: Mapping[Group, bytes] | None = None) -> None:
        """A group in `references` is packed as that reference, so that it can be stored somewhere else."""
        self._references = references or {}
        self._numbers: dict[Block | Group | History | None, int] = {None: _NONE}
        self._blocks: list[Block] = []
        self._groups: list[_Fields | bytes] = []
        self._histories: list[tuple[int, int]] = []

    def pack(self, calls: list[Call], *groups: Group, with_keys: bool = False) -> bytes:
        """Use `with_keys` only for a forked process. Any other process gives a block a different key."""
        packed, numbers = list(map(self._call, calls)), list(map(self._group, groups))
        blocks = [astuple(block) if with_keys else (block.kind, block.json) for block in self._blocks]
        return pickle.dumps((blocks, self._groups, self._histories, packed, numbers), pickle.HIGHEST_PROTOCOL)

    def _call(self, call: Call) -> list[Any]:
        fields, request = list(astuple(call)), call.request
        parts = self._group(request.tools), self._group(request.system), self._history(request.history)
        fields[_REQUEST] = (
            request.model,
            request.params,
            parts,
            (request.missing, request.dialect, request.sent_to),
        )
        fields[_CLIENT], fields[_REPLY] = _CLIENTS.index(call.client), self._group(call.reply)
        fields[_WHERE] = tuple(call.where)
        return fields

    def _history(self, history: History | None) -> int:
        numbers, new = self._numbers, []
        while history and history not in numbers:
            new.append(history)
            history = history.earlier
        number = numbers[history]
        while new:
            node = new.pop()
            self._histories.append((number, self._group(node.last)))
            number = numbers[node] = len(self._histories)
        return number

    def _group(self, group: Group | None) -> int:
        if group and group not in self._numbers:
            self._groups.append(self._references.get(group) or self._group_fields(group))
            self._numbers[group] = len(self._groups)
        return self._numbers[group]

    def _group_fields(self, group: Group) -> _Fields:
        blocks, options = list(map(self._block, group.blocks)), self._block(group.options)
        return group.role, blocks, group.markers, group.shorthand, options, group.turn_scoped, group.places

    def _block(self, block: Block | None) -> int:
        if block and block not in self._numbers:
            self._blocks.append(block)
            self._numbers[block] = len(self._blocks)
        return self._numbers[block]


def unpack_calls(
    packed: bytes, interner: Interner, resolve: Callable[[bytes], Group] | None = None, first_line: int = 1
) -> tuple[list[Call], list[Group]]:
    """`resolve` returns the group for a reference. The calls' lines are counted from `first_line`."""
    block_fields, group_fields, history_fields, call_fields, numbers = pickle.loads(packed)
    blocks: list[Any] = [None]
    for each in block_fields:
        has_key = len(each) > 2
        blocks.append(
            interner.shared_block(Block(*each))
            if has_key
            else interner.block(each[0], msgspec.json.decode(each[1]))
        )
    groups: list[Any] = [None]
    for each in group_fields:
        if resolve and isinstance(each, bytes):
            groups.append(resolve(each))
            continue
        role, members, markers, shorthand, options, turn_scoped, places = each
        members = tuple(map(blocks.__getitem__, members))
        groups.append(
            interner.group_of(role, members, markers, shorthand, blocks[options], turn_scoped, places)
        )
    histories: list[History | None] = [None]
    for earlier, message in history_fields:
        histories.append(interner.extend(histories[earlier], groups[message]))
    calls = []
    for fields in call_fields:
        (model, params, (tools, system, history), rest), (file, line) = fields[_REQUEST], fields[_WHERE]
        fields[_REQUEST] = Request(model, params, groups[tools], groups[system], histories[history], *rest)
        fields[_CLIENT], fields[_REPLY] = _CLIENTS[fields[_CLIENT]], groups[fields[_REPLY]]
        fields[_WHERE] = FilePosition(file, line and line + first_line - 1)
        calls.append(Call(*fields))
    return calls, [groups[number] for number in numbers]
