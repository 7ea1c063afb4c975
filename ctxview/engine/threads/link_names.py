"""Names that related calls have in common. They find the few calls that are needed to analyse some others.

A name may also be shared by chance, which only adds a call that was not needed. Every process gives a call
the same names.
"""

import zlib
from collections.abc import Hashable
from functools import lru_cache

from ctxview.domain.blocks import Tag
from ctxview.domain.calls import Call
from ctxview.domain.request import Group
from ctxview.engine.threads.endings import before_reply, last_turn_of
from ctxview.engine.threads.evidence import NO_OWNER, owner_of
from ctxview.engine.threads.similarity import partial_setup_keys, setup_keys

NEAREST = 16  # Of the calls that have one name, the first and this many of the nearest are used.


def turns_of(call: Call) -> tuple[Tag, Tag]:
    """Returns the name of the call's last turn, and that of its parent's if the call adds one turn."""
    turn, _, replied = last_turn_of(call.request.history)
    return turn, last_turn_of(before_reply(replied))[0] if replied else ""


def conversation_name(call: Call) -> Hashable | None:
    """Returns a name for the first question and its reply. All the branches of a conversation share it."""
    history, first_reply = call.request.history, None
    while history:
        if history.role == "assistant" and not (history.earlier and history.earlier.role == "assistant"):
            first_reply = history
        history = history.earlier
    return first_reply and ("conversation", first_reply.tag, first_reply.earlier and first_reply.earlier.tag)


def origin_names(call: Call) -> list[Hashable]:
    """Returns names for who sent the call, for its setup, and for the start of its history."""
    request = call.request
    names: list[Hashable] = [
        ("sender", call.session, call.agent, call.workspace, call.provider),
        ("tools", request.model, _checksum(request.tools)),
        ("setup", request.model, _checksum(request.tools), _checksum(request.system)),
        *setup_keys(call),
        *partial_setup_keys(call),
    ]
    if (owner := owner_of(call)) != NO_OWNER:
        names.append(("owner", owner.conversation or owner.user))
    if request.history and (blocks := request.history.first.blocks):
        names += {("opening", blocks[0].tag), ("opening", blocks[-1].tag)}
    return names


@lru_cache(maxsize=256)
def _checksum(setup: Group) -> int:
    return zlib.crc32(b"".join(block.json for block in setup.blocks if not block.is_billing))
