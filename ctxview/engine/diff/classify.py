"""Names what changed at the first divergence: a parameter, a tool, the system prompt or the history."""

from collections.abc import Iterable
from itertools import accumulate, dropwhile, takewhile
from typing import Any

from ctxview.claude.api.cache_key import SWITCHES, switched_on_by
from ctxview.domain.blocks import THINKING, TOOL, text_of
from ctxview.domain.kinds import VOLATILE, Kind, NamedChange
from ctxview.domain.prompt import Dropped, Prompt, Slot, bytes_in
from ctxview.engine.cache.divergence import Divergence
from ctxview.engine.diff.classify_text import is_rewrite, kind_of_edit
from ctxview.engine.diff.request_pair import RequestPair
from ctxview.engine.diff.resent import LONG_TEXT, stable_ends
from ctxview.engine.threads.summaries import is_summary
from ctxview.util.format import excerpt, first_few
from ctxview.util.json import compact
from ctxview.util.text_diff import are_similar

_MAX_NAMES = 3
_PARAMETERS = {
    "model": (Kind.MODEL, "The model"),
    "speed": (Kind.SPEED, "The speed"),
    "tool_choice": (Kind.TOOL_CHOICE, "The tool choice"),
    "thinking": (Kind.THINKING, "The thinking setting"),
    "output_config": (Kind.OUTPUT_CONFIG, "The effort or output format"),
    "output_format": (Kind.OUTPUT_CONFIG, "The output format"),
}
_COMPACTED = NamedChange(Kind.COMPACTION, "The history was compacted")
_PRUNED = NamedChange(Kind.HISTORY_PRUNED, "Part of the history was removed")
_DROPPED = {
    Dropped.COMPACTED: _COMPACTED,
    Dropped.THINKING: NamedChange(Kind.THINKING_DROPPED, "This model drops old thinking at each user turn"),
    Dropped.TURN_SCOPED: NamedChange(Kind.TURN_SCOPED, "A turn-scoped system message was cleared by design"),
}


def name_change(requests: RequestPair, divergence: Divergence) -> NamedChange:
    slot = divergence.new or divergence.old
    if slot is None:
        return _parameter_change(requests, divergence.parameter)
    sides = [side.block for side in (divergence.old, divergence.new) if side]
    if any(block.is_billing for block in sides):
        return NamedChange(Kind.BILLING_BLOCK, "Claude Code's billing block is part of the prompt")
    if divergence.old and (reason := requests.after.dropped.get(divergence.old)):
        return _DROPPED[reason]
    if slot.block.kind == TOOL:
        return _tool_change(requests, divergence, slot)
    if slot.tier == "messages" and _is_compaction(requests):
        return _COMPACTED
    for changed in requests.comparison.parameters:
        if changed.name in SWITCHES and any(getattr(block, SWITCHES[changed.name]) for block in sides):
            return _parameter_change(requests, changed.name)
    if _is_split_differently(requests, divergence, slot):
        return NamedChange(Kind.BLOCK_BOUNDARIES, "The same text is split into blocks differently")
    named = _text_change(divergence) if requests.changed_in_place else None
    if (
        slot.tier == "system"
        and (named is None or named.kind in VOLATILE)
        and _is_passage(requests, divergence)
    ):
        return NamedChange(
            Kind.PASSAGE, "A changing passage is placed too early, before text that stays the same"
        )
    if named:
        return named
    if slot.tier == "messages" and moved_block(requests, divergence):
        return NamedChange(Kind.BLOCK_MOVED, "A block was moved forward to follow the newest turn")
    states = {pair.state for pair in requests.at_divergence}
    if "moved" in states and "removed" not in states:
        # When old turns are trimmed, a user's short answer may only seem to move, because it is repeated.
        if any(each.role == "assistant" for each in requests.slots(slot.tier, "removed")):
            return _PRUNED
        return NamedChange(Kind.BLOCK_ORDER, "The blocks are in a different order")
    if slot.tier == "messages":
        return _history_change(requests, divergence, "removed" in states)
    if requests.changed_in_place:
        return NamedChange(Kind.SYSTEM_EDITED, "The system prompt was edited")
    verb = "removed from" if "removed" in states else "added to"
    return NamedChange(Kind.SYSTEM_EDITED, f"A block was {verb} the system prompt")


def _parameter_change(requests: RequestPair, name: str) -> NamedChange:
    if name in SWITCHES:
        now_on = switched_on_by(requests.after, name) is not None
        if name == "images":
            summary = "The first image was added" if now_on else "The last image was removed"
            return NamedChange(Kind.IMAGES, summary)
        return NamedChange(Kind.CITATIONS, f"Citations were turned {'on' if now_on else 'off'}")
    kind, subject = _PARAMETERS[name]
    was, now = _short_value(requests.before, name), _short_value(requests.after, name)
    return NamedChange(kind, f"{subject} changed" + (f" from {was} to {now}" if was != now else ""))


def _short_value(prompt: Prompt, name: str) -> str:
    request = prompt.request
    if name == "model":
        return excerpt(request.model.removeprefix("claude-") or "none", 40)
    values = request.setting(name).values() or [request.params.get(name) or "default"]
    return excerpt(" ".join("{…}" if isinstance(each, dict) else str(each) for each in values), 30)


def _text_change(divergence: Divergence) -> NamedChange | None:
    """Names a change inside a block. Lists come first: a reordered list looks like an edited item."""
    steps = divergence.edit.steps if len(divergence.edit.steps) > 1 else ()  # One step passes no list.
    old: Any = steps and divergence.old and divergence.old.block.data
    new: Any = steps and divergence.new and divergence.new.block.data
    for step in steps:
        are_lists = isinstance(old, list) and isinstance(new, list)
        if are_lists and sorted(map(compact, old)) == sorted(map(compact, new)):
            return NamedChange(Kind.LIST_ORDER, "The same items are in a different order")
        try:
            old, new = old[step], new[step]
        except (LookupError, TypeError):  # One side ends here.
            break
    edit = divergence.edit
    named = kind_of_edit(edit)
    return None if named and named.kind in VOLATILE and is_rewrite(edit.before, edit.after) else named


def _is_passage(requests: RequestPair, divergence: Divergence) -> bool:
    """Returns whether much text was replaced, as in retrieval, and much of the system prompt follows."""
    old, new, edit = divergence.old, divergence.new, divergence.edit
    if not (old and new and requests.changed_in_place):
        return False
    if not is_rewrite(edit.before, edit.after):
        return False
    same = requests.slots("system", "same")
    later = (slot for slot in requests.after.slots[divergence.position :] if slot in same)
    stable = stable_ends(old, new)[1] + bytes_in(later)
    return stable >= LONG_TEXT


def _tool_names(slots: Iterable[Slot]) -> str:
    return first_few([slot.block.name or "unnamed" for slot in slots], _MAX_NAMES)


def _tool_change(requests: RequestPair, divergence: Divergence, slot: Slot) -> NamedChange:
    if slot.block.web_tool:
        return NamedChange(Kind.WEB_TOOL, f"A web tool was added, removed or changed ({_tool_names([slot])})")
    if requests.is_edit:
        if named := _text_change(divergence):
            return NamedChange(
                named.kind, f"{named.summary} in the definition of the tool {_tool_names([slot])}"
            )
        field = excerpt(str(divergence.edit.steps[0]), 40) if divergence.edit.steps else "type"
        return NamedChange(Kind.TOOL_EDITED, f"The {field} of the tool {_tool_names([slot])} was edited")
    added, removed = (
        [each for each in requests.slots(slot.tier, state) if each.block.kind == TOOL]
        for state in ("added", "removed")
    )
    if added and removed:
        summary = f"Tools were swapped ({_tool_names(added)} replaced {_tool_names(removed)})"
        return NamedChange(Kind.TOOLS_SWAPPED, summary)
    if tools := added or removed:
        kind, verb = (Kind.TOOL_ADDED, "added") if added else (Kind.TOOL_REMOVED, "removed")
        subject = "A tool was" if len(tools) == 1 else f"{len(tools)} tools were"
        return NamedChange(kind, f"{subject} {verb} ({_tool_names(tools)})")
    return NamedChange(Kind.TOOL_ORDER, "The same tools are in a different order")


def moved_block(requests: RequestPair, divergence: Divergence) -> Slot | None:
    """Returns the new place of a text that left the earlier request's last question for the newest turn."""
    old, position = divergence.old, divergence.position
    if (
        old is None
        or old.role == "assistant"
        or old.block.kind != "text"
        or not requests.after.request.has_reply
    ):
        return None
    was, now = requests.before.slots[position:], requests.after.slots[position:]
    # If a question and its reply follow, the block was in an old turn and was removed with that turn.
    after_reply = dropwhile(lambda slot: slot.role != "assistant", was)
    if any(slot.role == "user" and slot.block.kind == "text" for slot in after_reply):
        return None
    text = text_of(old.block)
    moved = (
        slot
        for slot in dropwhile(lambda slot: slot.role != "assistant", now)
        if (slot.role, slot.block.kind) == (old.role, "text") and are_similar(text, text_of(slot.block))
    )
    in_place = takewhile(lambda slot: slot.role != "assistant", now)
    return None if any(are_similar(text, text_of(slot.block)) for slot in in_place) else next(moved, None)


def _history_change(requests: RequestPair, divergence: Divergence, removed: bool) -> NamedChange:
    old, new, in_place = divergence.old, divergence.new, requests.changed_in_place
    if divergence.position == len(requests.after.slots):
        return NamedChange(Kind.HISTORY_SHORTENED, "The history is shorter than in the earlier request")
    if old and old.block.kind in THINKING and removed:
        return NamedChange(Kind.THINKING_REMOVED, "An earlier thinking block was not sent again")
    if old and new and old.block.kind == "tool_result" and 2 * len(new.block.json) < len(old.block.json):
        return NamedChange(Kind.HISTORY_PRUNED, "An earlier tool result was cleared or shortened")
    replied = (
        any(slot.role == "assistant" for slot in prompt.slots[divergence.position :])
        for prompt in (requests.before, requests.after)
    )
    if old and not old.block.call_id and (removed or in_place) and list(replied) == [False, True]:
        return NamedChange(Kind.SENT_ONCE, "Text from the previous turn was not kept in the history")
    if removed and not in_place:
        return _PRUNED
    summary = "The history was edited" if in_place else "A block was inserted into the history"
    return NamedChange(Kind.HISTORY_EDITED, summary)


def _is_split_differently(requests: RequestPair, divergence: Divergence, slot: Slot) -> bool:
    old, new = (
        list(takewhile(lambda each: (each.role, each.block.kind) == (slot.role, "text"), rest))
        for rest in (prompt.slots[divergence.position :] for prompt in (requests.before, requests.after))
    )
    if not old or not new or len(old) == len(new):
        return False
    was, now = ("".join("".join(text_of(each.block).split()) for each in side) for side in (old, new))
    return was == now


def _is_compaction(requests: RequestPair) -> bool:
    """Returns whether replies were replaced by a summary, or by a new opening before the kept turns."""
    old, new = requests.before.tier("messages"), requests.after.tier("messages")
    sizes = accumulate(len(slot.block.json) for slot in old)
    if not new or all(size <= len(new[0].block.json) for size in sizes):
        return False
    if _is_only_a_summary(old, new):
        return True
    removed, added = (requests.slots("messages", state) for state in ("removed", "added"))
    if len(removed) < 2 or not any(slot.role == "assistant" for slot in removed):
        return False
    opening = list(takewhile(lambda slot: slot.steps[1] in (0, 1, 2), added))
    if any(is_summary(slot.block) for slot in opening + requests.slots("messages", "edited")[:1]):
        return True
    kept = requests.slots("messages", "same")
    return new[0] in opening and any(slot.role == "assistant" for slot in kept)


def _is_only_a_summary(old: list[Slot], new: list[Slot]) -> bool:
    """Detects the usual compaction, without the slow alignment of a whole history."""
    if len(new) > 1 or new[0].role != "user" or new[0].steps[1] != 0 or not is_summary(new[0].block):
        return False
    replies = [slot for slot in old if slot.role == "assistant"]
    return len(replies) > 1 and new[0].block.key not in [slot.block.key for slot in old]
