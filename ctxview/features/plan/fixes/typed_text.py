"""Recognises text that an end user may have typed, which a plan must never move or quote."""

import re

from ctxview.domain.blocks import text_of
from ctxview.domain.request import Request
from ctxview.engine.context.volatile_values import ANY_VALUE, LABELS
from ctxview.engine.threads.summaries import instruction_in
from ctxview.features.plan.fixes.changed_text import ChangedBlock
from ctxview.util.text_diff import sentences_in, unmatched_runs

_IN_ONE_TAG = re.compile(r"\s*<(?!user|question|query|message|input)([\w-]+)[^>]*>.*</\1>\s*", re.DOTALL)
_SHORT_ANSWER = 8  # Characters. Text as short as "Hi" is in many sentences by chance.
_WORD = re.compile(r"[^\W\d]{2,}")
_MAX_WORDS_BESIDE_VALUE = 3  # As in "The ... is ... UTC".


def may_be_typed(changed: ChangedBlock) -> bool:
    """Returns False if all the changed text is clearly the app's own: a labelled value, or text in a tag."""
    if changed.slot.role != "user" or not (changed.old and changed.new):
        return False
    old, new = (text_of(slot.block) for slot in (changed.old, changed.new))
    if _IN_ONE_TAG.fullmatch(new):
        return False
    sentences = sentences_in(new)
    gaps = unmatched_runs(sentences_in(old), sentences)
    changed_sentences = (each for gap in gaps for each in sentences[gap.new_start : gap.new_end])
    return not all(map(_is_labelled_value, changed_sentences))


def _is_labelled_value(sentence: str) -> bool:
    words = _WORD.findall(ANY_VALUE.sub("", LABELS.sub("", sentence)))
    return LABELS.search(sentence) is not None and len(words) <= _MAX_WORDS_BESIDE_VALUE


def quotes_user(request: Request, moved: str) -> bool:
    question = instruction_in(request)
    return question is not None and len(typed := text_of(question).strip()) > _SHORT_ANSWER and typed in moved
