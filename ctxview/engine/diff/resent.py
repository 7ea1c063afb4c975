"""Measures the text that a request sends again after a divergence, which the cache cannot read."""

from ctxview.domain.blocks import text_of
from ctxview.domain.kinds import Cause
from ctxview.domain.prompt import Slot
from ctxview.engine.cache.divergence import Divergence
from ctxview.engine.cache.prefixes import PrefixSizes
from ctxview.engine.diff.request_pair import RequestPair
from ctxview.util.text_diff import common_ending, common_start, shared_length

LONG_TEXT = 2000  # Characters: about 500 tokens, the lowest minimum of any model.


def stable_ends(old: Slot, new: Slot) -> tuple[int, int]:
    """Returns the bytes that two versions of a block share at the start and at the end."""
    start = common_start(old.block.json, new.block.json)
    return start, common_ending(old.block.json[start:], new.block.json[start:])


def stable_from(requests: RequestPair, position: int) -> int:
    """Returns about how many characters the two requests share, from this slot of the later one on."""
    stable, divergence = 0, requests.comparison.divergence
    for state, old, new in requests.pairs:
        if old and new and state != "left" and new.position >= position:
            was, now = old.slot.block, new.slot.block
            stable += len(now.json) if was is now else shared_length(text_of(was), text_of(now))
    is_replaced = requests.changed_in_place and not requests.is_edit
    if is_replaced and divergence and divergence.old and divergence.new and divergence.position >= position:
        stable += sum(stable_ends(divergence.old, divergence.new))
    return stable


def is_before_stable_text(requests: RequestPair, divergence: Divergence) -> bool:
    """Returns whether two first questions differ before a long text that they share, such as a document."""
    old, new = divergence.old, divergence.new
    if (
        divergence.cause is not Cause.MESSAGES_CHANGED
        or not (old and new)
        or requests.after.request.has_reply
    ):
        return False
    if requests.before.request.has_reply or not requests.changed_in_place:
        return False
    return stable_from(requests, divergence.position) - stable_ends(old, new)[0] >= LONG_TEXT


def resent_tokens(requests: RequestPair, sizes: PrefixSizes, start: int, end: int, only_ends: bool) -> float:
    """Returns the tokens from slot `start` on that were also in the earlier request's first `end` slots.

    An edited block counts in full, as if the edit were undone. With `only_ends`, the text that replaced
    other text at the divergence is new, so only the rest of that block counts.
    """
    divergence, tokens, counted = requests.comparison.divergence, 0.0, None
    if divergence and divergence.old and divergence.new and start <= divergence.position < end:
        stable = sum(stable_ends(divergence.old, divergence.new))
        if requests.changed_in_place and stable >= LONG_TEXT and (only_ends or not requests.is_edit):
            counted = divergence.position
            tokens += stable / len(divergence.new.block.json) * sizes.block(counted)
    for state, old, new in requests.pairs:
        if old and new and state != "left" and old.position < end and start <= new.position != counted:
            # If a block grew, only its earlier size could have been read.
            share = min(len(old.slot.block.json) / len(new.slot.block.json), 1)
            tokens += share * sizes.block(new.position)
    return tokens
