"""Finds blocks that a program resent with changes, and tries the fix of resending them unchanged."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ctxview.claude.api.cache_key import has_same_key_params
from ctxview.domain.blocks import Block, fields_of
from ctxview.domain.kinds import VOLATILE, Cause, Kind
from ctxview.domain.prompt import Slot
from ctxview.engine.analysis import Analysis, CallView
from ctxview.engine.cache.divergence import Divergence
from ctxview.engine.cache.field_edits import edits_between
from ctxview.engine.diff.classify_text import is_invisible, kind_of_edit
from ctxview.engine.diff.diagnosis import is_per_user_text, is_short_opening
from ctxview.engine.diff.request_pair import RequestPair
from ctxview.engine.diff.resent import LONG_TEXT, stable_from
from ctxview.features.plan.editor import HistoryEdit, with_parts
from ctxview.features.plan.scenario import Fix, PlanStep, PricedVariant, Scenario, Variant
from ctxview.util.text_diff import differing_lines

_BY_DESIGN = (Kind.SENT_ONCE, Kind.BLOCK_MOVED, Kind.SIDE_REQUEST)
_ADVICE = "Resend this block exactly as it was first sent. Its white space, characters or order changed."


class ChangedBlock(NamedTuple):
    call: int  # The index of the later call.
    old: Slot | None  # Either side is None only for a system block that was added or removed.
    new: Slot | None
    is_in_template: bool  # It is in a first question that also has a long text that other requests share.

    @property
    def slot(self) -> Slot:
        slot = self.new or self.old
        assert slot
        return slot

    @property
    def is_formatting_only(self) -> bool:
        """Returns True if only the white space, the Unicode form or the order differs."""
        if not (self.old and self.new):
            return False
        texts = ("".join(field.text for field in fields_of(slot.block)) for slot in (self.old, self.new))
        old, new = map(_characters, differing_lines(*texts))
        if old != new:
            return False
        edit = next(edits_between(self.old, self.new), None)
        named = edit and kind_of_edit(edit)
        return not (named and named.kind in VOLATILE)  # 09:12 has the same characters as 09:21.


# Two fixes ask for the same changes. They are kept by the program's first call, as long as the variant is.
_found: WeakKeyDictionary[PricedVariant, dict[int, list[ChangedBlock]]] = WeakKeyDictionary()


def changed_blocks(priced: PricedVariant, program: list[int]) -> list[ChangedBlock]:
    by_program = _found.setdefault(priced, {})
    if program[0] not in by_program:
        by_program[program[0]] = list(_find_changed_blocks(priced.analysis, program))
    return by_program[program[0]]


def _find_changed_blocks(analysis: Analysis, program: list[int]) -> Iterator[ChangedBlock]:
    members = set(program)
    for index in program:
        view = analysis[index]
        earlier = view.earlier
        if earlier is None or earlier.index not in members or _only_starts_conversation(earlier, view):
            continue
        diagnosis = view.diagnosis
        if not diagnosis or diagnosis.expected or diagnosis.kind in _BY_DESIGN or not (requests := view.pair):
            continue
        divergence = requests.comparison.divergence
        is_first = divergence is not None and _is_in_template(requests, divergence)
        for pair in requests.pairs:
            added_or_removed = pair.state in ("added", "removed") and pair.slot.tier == "system"
            placed = pair.new or pair.old
            is_per_user = (
                placed and pair.slot.tier == "system" and is_per_user_text(requests, placed.position)
            )
            if (pair.is_rewritten or added_or_removed) and not is_per_user:
                yield ChangedBlock(index, pair.old and pair.old.slot, pair.new and pair.new.slot, is_first)
        is_replaced = (
            diagnosis.kind in (*VOLATILE, Kind.UNMARKED_PREFIX, Kind.PASSAGE) and not requests.is_edit
        )
        if divergence and is_replaced and requests.changed_in_place:
            yield ChangedBlock(index, divergence.old, divergence.new, is_first)


def _only_starts_conversation(earlier: CallView, view: CallView) -> bool:
    """This test is much faster than a diagnosis, which would say the same."""
    if view.parent or not view.relationship.starts_thread:
        return False
    return has_same_key_params(earlier.prompt, view.prompt) and is_short_opening(earlier.prompt, view.prompt)


def _is_in_template(requests: RequestPair, divergence: Divergence) -> bool:
    is_first_question = divergence.cause is Cause.MESSAGES_CHANGED and not requests.after.request.has_reply
    return is_first_question and stable_from(requests, divergence.position) >= LONG_TEXT


def _characters(text: str) -> Counter[str]:
    counts = Counter(unicodedata.normalize("NFC", text))
    return Counter({char: n for char, n in counts.items() if not (char.isspace() or is_invisible(char))})


def resend_unchanged(scenario: Scenario, before: PricedVariant) -> Variant | None:
    requests, changes = {}, []
    for program in scenario.programs:
        reformatted = [each for each in changed_blocks(before, program) if each.is_formatting_only]
        if not reformatted:
            continue
        first: dict[Block, Block] = {}
        for _, old, new, _ in reformatted:
            if old and new:
                first.setdefault(new.block, first.setdefault(old.block, old.block))
        swapped = partial(scenario.editor.swapped, swaps=first)
        history_edit = HistoryEdit(scenario.editor.interner, swapped)
        for index in program:
            request = before.variant.calls[index].request
            history = history_edit.of(request.history)
            requests[index] = with_parts(request, swapped(request.tools), swapped(request.system), history)
        example = reformatted[0]
        changes.append(PlanStep(Fix.RESEND_UNCHANGED, example.call, example.slot.location(), _ADVICE))
    return scenario.rewritten(before.variant, requests, changes)
