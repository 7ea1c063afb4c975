"""Two calls that are recorded in full, and how much of the earlier one the later one sends again."""

from __future__ import annotations

from functools import cached_property

from msgspec import Struct

from ctxview.claude.api.cache_key import has_same_key_params
from ctxview.domain.kinds import Kind
from ctxview.domain.prompt import bytes_in
from ctxview.engine.cache.simulator import Lookup, ServedCall
from ctxview.engine.diff.diagnosis import Diagnosis, diagnose, is_short_opening
from ctxview.engine.diff.request_pair import Relationship, RequestPair
from ctxview.engine.diff.resent import LONG_TEXT, resent_tokens, stable_ends
from ctxview.engine.tokens.sizes import NOISE


class CallPair(Struct, frozen=True, dict=True):
    """A call that is checked for a miss, and the earlier call that it is compared with."""

    earlier: ServedCall
    later: ServedCall
    relationship: Relationship
    lookup: Lookup
    found_is_sure: bool  # The call that wrote the entry in `lookup` has usage, so that call did not fail.

    @cached_property
    def requests(self) -> RequestPair:
        return RequestPair.of(self.earlier.hashes.prompt, self.later.hashes.prompt, self.relationship)

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        return diagnose(self.requests)

    @property
    def idle(self) -> float:
        return self.later.call.seconds_since(self.earlier.call) or 0

    @property
    def minimum(self) -> int:
        return self.later.hashes.prompt.model.min_cached

    @cached_property
    def shared_slots(self) -> int:
        if self.later.hashes.scope != self.earlier.hashes.scope:
            return self.requests.comparison.shared_slots
        return self.later.hashes.shared_with(self.earlier.hashes)

    @property
    def extends(self) -> bool:
        return self.shared_slots == self.earlier.hashes.prompt.length

    @property
    def shared(self) -> int:
        return self.lookup.sizes.prefix(self.shared_slots)

    @property
    def is_from_own_code(self) -> bool:
        """Returns whether the user's own code sent the two requests, one after the other."""
        return not self.later.call.client.builds_requests and self.relationship is not Relationship.CHOSEN

    @cached_property
    def fault(self) -> Diagnosis | None:
        """Returns the diagnosis of a divergence that the user's own code could avoid."""
        if self.extends or not self.is_from_own_code:
            return None
        found = self.diagnosis
        return None if found is None or found.expected or found.kind is Kind.SIDE_REQUEST else found

    @cached_property
    def resent(self) -> int:
        """Returns the tokens of the prefix that the two requests would share if they had no fault."""
        if self.extends or self._shares_little_more() or self.fault is None:
            return self.shared
        slots = self.earlier.hashes.prompt.length
        return self.readable_tokens(self.fault, self.shared_slots, slots) or self.shared

    def readable_tokens(self, diagnosis: Diagnosis, kept: int, end: int) -> int:
        """Returns the tokens that the later request could have read from the cache without the change.

        They are its first `kept` slots, and the text that it resends from the earlier request's slots
        `kept` to `end`. The result is 0 if it resends none of that text.
        """
        sizes = self.lookup.sizes
        if diagnosis.quotes:
            return min(self.earlier.cached_tokens, sizes.total)
        resent = resent_tokens(self.requests, sizes, kept, end, only_ends=diagnosis.kind is Kind.PASSAGE)
        return sizes.prefix(kept) + round(resent + (0 if kept else sizes.opening)) if resent else 0

    def _shares_little_more(self) -> bool:
        """Returns True for the usual new question, without the slow alignment of its blocks."""
        prompts = self.earlier.hashes.prompt, self.later.hashes.prompt
        old, new = (each.slot_list.between(self.shared_slots, each.length) for each in prompts)
        if not (old and new) or self.later.call.request.has_reply or new[0].tier != "messages":
            return False
        blocks = {slot.block for slot in old}
        same = bytes_in(slot for slot in new[1:] if slot.block in blocks)
        return same + sum(stable_ends(old[0], new[0])) < LONG_TEXT // 2

    @property
    def read(self) -> int:
        return self.lookup.tokens_read

    @property
    def is_short_new_conversation(self) -> bool:
        """Returns whether `diagnosis` would only find a new conversation. This test is much faster."""
        before, after = self.earlier.hashes, self.later.hashes
        return (
            self.relationship.starts_thread
            and has_same_key_params(before.prompt, after.prompt)
            and is_short_opening(before.prompt, after.prompt)
        )

    def short_of(self, end: int) -> int:
        """Returns how many of the first `end` tokens were not read. Reported usage overrides a prediction."""
        beyond_rules = self.read - self.later.simulated.predicted.read
        return 0 if end - self.read <= max(min(beyond_rules, NOISE * end), 0) else end - self.read
