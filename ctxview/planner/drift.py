"""The blocks that a program should have sent again as they were, and did not."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ctxview.analysis import Analysis
from ctxview.cache.difference import edits_between
from ctxview.cache.matching import differing_lines
from ctxview.diff.case import Case
from ctxview.diff.kinds import VOLATILE, Kind
from ctxview.diff.text_kinds import is_invisible, kind_of_edit
from ctxview.model.content import fields_of
from ctxview.model.prompt import Slot

_BY_DESIGN = (Kind.SENT_ONCE, Kind.SIDE_REQUEST)


class Drift(NamedTuple):
    call: int  # The index of the later one.
    old: Slot | None  # A block can come and go only in the system prompt.
    new: Slot | None

    @property
    def slot(self) -> Slot:
        slot = self.new or self.old
        assert slot
        return slot

    @property
    def is_spelling(self) -> bool:
        """It says the same: only white space, the Unicode form or an order differs."""
        if not (self.old and self.new):
            return False
        texts = ("".join(field.text for field in fields_of(slot.block)) for slot in (self.old, self.new))
        old, new = map(_characters, differing_lines(*texts))
        if old != new:
            return False
        edit = next(edits_between(self.old, self.new), None)
        named = edit and kind_of_edit(edit)
        return not (named and named.kind in VOLATILE)  # 09:12 has the characters of 09:21.


def drifts_in(analysis: Analysis, program: list[int]) -> Iterator[Drift]:
    members = set(program)
    for index in program:
        link, diagnosis = analysis.link(index), analysis.diagnosis(index)
        if not (link and diagnosis) or diagnosis.expected or diagnosis.kind in _BY_DESIGN:
            continue
        if link.earlier not in members:
            continue
        case = Case(analysis.prompt(link.earlier), analysis.prompt(index), link.comparison, link.tie)
        for pair in case.pairs:
            comes_or_goes = pair.state in ("added", "removed") and pair.slot.tier == "system"
            if pair.is_rewritten or comes_or_goes:
                yield Drift(index, pair.old and pair.old.slot, pair.new and pair.new.slot)
        divergence = link.comparison.divergence
        is_replaced = diagnosis.kind in (*VOLATILE, Kind.UNMARKED_PREFIX) and not case.is_edit
        if divergence and is_replaced and case.changed_in_place:
            yield Drift(index, divergence.old, divergence.new)


def _characters(text: str) -> Counter[str]:
    counts = Counter(unicodedata.normalize("NFC", text))
    return Counter({char: n for char, n in counts.items() if not (char.isspace() or is_invisible(char))})
