"""The points in a history at which an earlier request may have ended. `parents.py` looks them up."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from ctxview.domain.blocks import Tag
from ctxview.domain.request import History, last_from, up_to_last


class RequestEnding(NamedTuple):
    """A point at which a request may have ended: a user block, and the reply before it.

    The user's text alone is not enough, because many conversations contain a "yes". Tool calls and results
    are identified by their id, which stays the same when their content is edited.
    """

    reply: Hashable
    block: Hashable  # None matches any block, because a client may rewrite its last turn when it resends it.


class PlacedEnding(NamedTuple):
    """An ending inside a history."""

    replies_since: int
    turn: Tag
    ending: RequestEnding
    history: History  # The messages up to the ending.
    answer: Tag  # The tag of the reply that follows the ending, if there is one.


def last_turn_of(history: History | None) -> tuple[Tag, History | None, History | None]:
    """Returns the tag of the last turn, and the history up to its user message and up to the reply before.

    The tag is empty if the request ends with a prefill or an empty message.
    """
    while history and history.role == "system":
        history = history.earlier
    if history is None or history.role != "user" or not history.tag:
        return "", None, None
    if (replied := up_to_last("assistant", history)) is None:
        return history.tag, history, None
    return (replied.tag, history, replied) if replied.tag else ("", None, None)


def before_reply(replied: History | None) -> History | None:
    while replied and replied.role == "assistant":
        replied = replied.earlier
    return replied


def same_last_block(one: History | None, other: History | None) -> bool:
    if one is None or other is None or one is other:
        return one is other
    return one.last.blocks[-1:] == other.last.blocks[-1:]


def endings_in(history: History | None) -> Iterator[PlacedEnding]:
    """Yields every ending, the last one first."""
    replies, following = 0, ""
    answer: Tag = ""
    while history:
        node, history = history, history.earlier
        if node.role == "assistant" and following != "assistant":
            replies, answer = replies + 1, node.tag
        following = node.role
        if node.role == "user":
            reply = last_from("assistant", history)
            last = reply.blocks[-1] if reply and reply.blocks else None
            reply_key = last and (last.call_id or last.key)
            for block in reversed(node.last.blocks):
                ending = RequestEnding(reply_key, block.call_id or block.key)
                yield PlacedEnding(replies, (last or block).tag, ending, node, answer)
            if last:
                yield PlacedEnding(replies, last.tag, RequestEnding(reply_key, None), node, answer)


def last_turn_endings(history: History | None) -> Iterator[PlacedEnding]:
    """Yields an ending for each block of the last turn, because a client may drop a closing reminder.

    A first turn gives only its last block, because many conversations share the text before it.
    """
    last_turn = None
    for each in endings_in(history):
        if last_turn not in (None, each.replies_since):
            return
        last_turn = each.replies_since
        yield each
        if each.ending.reply is None:
            return
