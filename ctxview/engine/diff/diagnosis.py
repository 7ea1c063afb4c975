"""Decides from the context of a divergence whether it is a problem, and which fix applies."""

from typing import final

from msgspec import Struct

from ctxview.claude.api.cache_key import MODEL_DEPENDENT, keyed_params
from ctxview.domain.blocks import text_of
from ctxview.domain.kinds import TEXT_KINDS, VOLATILE, Cause, Kind, NamedChange
from ctxview.domain.prompt import Prompt, bytes_in
from ctxview.domain.rules import Rule
from ctxview.engine.cache.divergence import Divergence
from ctxview.engine.diff.classify import name_change
from ctxview.engine.diff.request_pair import Relationship, RequestPair
from ctxview.engine.diff.resent import LONG_TEXT, is_before_stable_text, stable_from
from ctxview.engine.threads.summaries import ends_with_instruction, replaces_setup
from ctxview.util.text_diff import common_ending

_EFFORT_AS_MESSAGE = (
    "Keep the top-level effort unchanged, and send the new effort in a system message with no content."
)
_QUOTED_SAMPLE = 12  # The number of blocks to search for in a request that may quote a conversation.
_MIN_QUOTED = 3
_NEW_TEXT = (Kind.HISTORY_EDITED, Kind.HISTORY_PRUNED, Kind.BLOCK_ORDER, Kind.COUNTER, Kind.SENT_ONCE)


@final
class Diagnosis(Struct, frozen=True):
    kind: Kind
    summary: str
    fix_of: Kind | None = None  # The fix of this kind applies, instead of the fix of `kind`.
    rule: Rule | None = None  # If set, this rule replaces the rule of the kind.
    quotes: bool = False  # The later request contains the earlier conversation as text.
    own_fix: str = ""  # If set, this fix replaces any other.

    @property
    def fix(self) -> str:
        return self.own_fix or (self.fix_of or self.kind).fix

    @property
    def blames_breakpoint(self) -> bool:
        """Returns whether the change is harmless if the breakpoint comes before it."""
        return (self.rule or self.kind.rule) is Rule.BREAKPOINT_ON_CHANGING_BLOCK

    @property
    def lacks_breakpoint(self) -> bool:
        """Returns whether the first messages differ, and the stable text before them has no breakpoint."""
        return self.rule is Rule.BREAKPOINT_ON_CHANGING_BLOCK

    @property
    def expected(self) -> bool:
        """Returns whether the prompts diverge for a normal reason, so that nothing needs fixing."""
        return (self.fix_of or self.kind).expected


_PER_USER = Diagnosis(Kind.NEW_THREAD, "The text for another conversation follows the shared prefix")


def diagnose(requests: RequestPair) -> Diagnosis | None:
    """Returns None if the two prompts do not diverge."""
    if (divergence := requests.comparison.divergence) is None:
        return None
    if _quotes_conversation(requests.before, requests.after):
        return Diagnosis(Kind.SIDE_REQUEST, "A side request quotes the history as text", quotes=True)
    if _is_side_request(requests, divergence):
        return Diagnosis(Kind.SIDE_REQUEST, "A side request starts differently from its conversation")
    if requests.relationship.starts_thread:
        return _diagnose_new_thread(requests, divergence)
    named = name_change(requests, divergence)
    if named.kind is not Kind.COMPACTION and _is_new_question(requests, divergence):
        return _diagnose_new_question(requests, divergence, named)
    if requests.relationship is not Relationship.CHOSEN and _is_per_user(requests, divergence):
        return _PER_USER
    if can_send_effort_as_message(requests, divergence):
        return Diagnosis(*named, own_fix=_EFFORT_AS_MESSAGE)
    in_history = named.kind in VOLATILE and divergence.cause == Cause.MESSAGES_CHANGED
    return Diagnosis(*named, Kind.HISTORY_EDITED if in_history else None)


def _diagnose_new_thread(requests: RequestPair, divergence: Divergence) -> Diagnosis:
    """Treats a new thread as expected, unless a mistake stops it from sharing a similar thread's setup."""
    in_setup = divergence.cause in (Cause.TOOLS_CHANGED, Cause.SYSTEM_CHANGED)
    is_sibling = requests.relationship is Relationship.SIBLING
    if is_sibling and _is_per_user(requests, divergence):
        return _PER_USER
    if is_sibling and is_before_stable_text(requests, divergence):
        return _diagnose_new_question(requests, divergence, name_change(requests, divergence))
    if is_sibling and in_setup:
        named = name_change(requests, divergence)
        # A number that differs between conversations, such as a customer's, is not a counter.
        if named.kind is Kind.COUNTER and divergence.cause is Cause.SYSTEM_CHANGED:
            named = named._replace(kind=Kind.SYSTEM_EDITED)
        if named.kind in (*TEXT_KINDS, Kind.PASSAGE, Kind.TOOL_ORDER, Kind.BLOCK_ORDER):
            return Diagnosis(*named)
        if named.kind is Kind.SYSTEM_EDITED and requests.is_edit:
            summary = "The system prompt differs between conversations"
            return Diagnosis(named.kind, summary, Kind.UNMARKED_PREFIX)
    return Diagnosis(Kind.NEW_THREAD, "The request starts a new conversation")


def _is_per_user(requests: RequestPair, divergence: Divergence) -> bool:
    return divergence.cause is Cause.SYSTEM_CHANGED and is_per_user_text(requests, divergence.position)


def is_per_user_text(requests: RequestPair, position: int) -> bool:
    """Returns whether a system block belongs to one conversation, and follows nearly all the shared text."""
    return position > 0 and not _is_one_conversation(requests) and stable_from(requests, position) < LONG_TEXT


def _is_one_conversation(requests: RequestPair) -> bool:
    old, new = requests.before.request, requests.after.request
    if requests.relationship.starts_thread or not new.has_reply:
        return False
    role = "assistant" if old.has_reply else "user"
    return any(slot.role == role for slot in requests.slots("messages", "same"))


def can_send_effort_as_message(requests: RequestPair, divergence: Divergence) -> bool:
    """Returns whether only the effort changed, and the model and API accept it in a message."""
    after = requests.after
    if divergence.parameter != "output_config" or "system_messages" in after.model.refuses:
        return False
    old, new = (keyed_params(each, "messages")["output_config"] for each in (requests.before, after))
    return old | {"effort": new["effort"]} == new and after.request.has_reply and not after.request.dialect


def _is_new_question(requests: RequestPair, divergence: Divergence) -> bool:
    """Returns whether the change is in the latest user text, or a different conversation follows it."""
    new, rest = divergence.new, requests.after.slots[divergence.position + 1 :]
    if new is None or new.role != "user" or new.block.call_id:
        return False
    replies = {slot for slot in rest[:-1] if slot.role == "assistant"}  # A reply at the end is a prefill.
    if not replies:
        return True
    had_replies = any(slot.role == "assistant" for slot in requests.before.slots[divergence.position :])
    resent = requests.slots("messages", "same", "moved", "edited")
    return had_replies and new.steps[1] == 0 and new not in resent and replies.isdisjoint(resent)


def _diagnose_new_question(requests: RequestPair, divergence: Divergence, named: NamedChange) -> Diagnosis:
    """Treats a new question as expected, unless much stable text comes after it or has no breakpoint."""
    edit, position, slots = divergence.edit, divergence.position, requests.after.slots
    same = set(requests.slots("messages", "same", "moved"))
    ending = common_ending(edit.before[edit.index :], edit.after[edit.index :])
    is_new = named.kind in _NEW_TEXT and not (requests.is_edit and slots[-1] in same)
    rest = slots[position + 1 :]
    stable_after = bytes_in(slot for slot in rest if slot in same and slot.role == "user")
    # The size of the text in and after the changed block that is sent again but cannot be read.
    resent_size = stable_after + (edit.index + ending if is_new else len(edit.after))
    shared = requests.comparison.shared_slots
    cached_slots = requests.before.cached_within(shared)
    sizes = [len(slot.block.json) for slot in slots[:position]]
    cached_size, uncached_size = sum(sizes[:cached_slots]), sum(sizes[cached_slots:]) + resent_size
    if resent_size < LONG_TEXT and uncached_size < max(cached_size, LONG_TEXT):
        question = NamedChange(Kind.NEW_QUESTION, "A new question follows the shared prefix")
        return Diagnosis(*(question if is_new else named), Kind.NEW_QUESTION)
    if is_new and stable_after + ending < LONG_TEXT:
        named = NamedChange(Kind.UNMARKED_PREFIX, "The last block that stays the same has no breakpoint")
    elif is_new and edit.index < LONG_TEXT:
        summary = "Changing text is placed too early, before text that stays the same"
        return Diagnosis(Kind.UNMARKED_PREFIX, summary, rule=Rule.STATIC_AFTER_DYNAMIC)
    return Diagnosis(*named, Kind.UNMARKED_PREFIX if named.kind in VOLATILE else None)


def _is_side_request(requests: RequestPair, divergence: Divergence) -> bool:
    is_fork = requests.relationship is Relationship.FORKED_FROM
    is_chosen = requests.relationship is Relationship.CHOSEN
    if divergence.cause == Cause.MESSAGES_CHANGED or not (is_fork or is_chosen):
        return False
    if replaces_setup(requests.before.request, requests.after.request):
        return is_fork or any(slot.role == "assistant" for slot in requests.slots("messages", "same"))
    asks_more = bool(requests.slots("messages", "added")) and ends_with_instruction(requests.after.request)
    return is_fork and bool(divergence.parameter) and asks_more


def is_short_opening(before: Prompt, after: Prompt) -> bool:
    """Returns whether `after` has the same setup, and messages too short to quote or to resend much text."""
    if before.setup is not after.setup or bytes_in(after.tier("messages")) >= LONG_TEXT:
        return False
    return not _quotes_conversation(before, after)


def _quotes_conversation(before: Prompt, after: Prompt) -> bool:
    """Returns whether the later request has no replies, and quotes most of the earlier history as text."""
    new = after.tier("messages")
    if not new or before.length - before.start_of("messages") < _MIN_QUOTED:
        return False
    if any(slot.role == "assistant" for slot in new):
        return False
    old, longest = (
        before.tier("messages"),
        max((slot.block for slot in new), key=lambda block: len(block.json)),
    )
    sample = [slot for slot in old if slot.block.kind in ("text", "tool_result")][-_QUOTED_SAMPLE:]
    least = bytes_in(sample) / 2
    if len(sample) < _MIN_QUOTED or len(longest.json) < least or len(quoting := text_of(longest)) < least:
        return False
    openings = [text_of(slot.block).strip().partition("\n")[0][:80] for slot in sample]
    has_reply = any(slot.role == "assistant" for slot in old)
    return has_reply and 2 * sum(bool(text) and text in quoting for text in openings) > len(sample)


def may_lose_more(requests: RequestPair) -> str | None:
    """Returns the name of what changed, if that change may also invalidate the entries before it."""
    divergence = requests.comparison.divergence
    slot = divergence and (divergence.new or divergence.old)
    if slot and slot.tier == "tools":
        return "tools"
    return next((each.name for each in requests.comparison.parameters if each.name in MODEL_DEPENDENT), None)
