"""The redacted copy of a recording: filler that keeps what the verdicts rest on."""

from __future__ import annotations

import re
from itertools import islice
from random import Random

from ctxview.analysis import Analysis
from ctxview.cache.divergence import compare
from ctxview.cache.forks import SUMMARY_STEM, instruction_in
from ctxview.copying import Copy
from ctxview.diff.case import Case
from ctxview.diff.changes import Edited, outline
from ctxview.formats.copies import REDACTED
from ctxview.model.request import messages_of
from ctxview.redact.filler import Filler
from ctxview.redact.landmarks import summary_words
from ctxview.redact.trees import Trees

_MOST_EDITS = 50  # Of one request against another, and of one text.


class Redaction(Copy):
    KEY = REDACTED

    def __init__(self, analysis: Analysis, dice: Random) -> None:
        self._filler = Filler(dice)
        self._trees = Trees(self._filler, dice)
        super().__init__(analysis, self._trees)
        self.kept_keys = self._trees.spared_keys
        self._spare_summaries()
        for index in range(len(analysis.calls)):
            self._relate(index)

    def _spare_summaries(self) -> None:
        requests = [call.request for call in self._analysis.calls]
        messages = {message for request in requests for message in messages_of(request.history)}
        for block in {block for message in messages for block in message.blocks if block.kind == "text"}:
            text = block.data["text"]
            self._filler.spare(text, summary_words(text))
        for instruction in set(filter(None, map(instruction_in, requests))):
            if found := re.search(SUMMARY_STEM, instruction.data["text"], re.IGNORECASE):
                self._filler.spare(found.string, [found.span()])

    def _relate(self, index: int) -> None:
        analysis = self._analysis
        link = analysis.link(index)
        ties = (link, analysis.replay.turn(index).origin)
        for earlier, tie in {each.earlier: each.tie for each in ties if each}.items():
            prompts = analysis.prompt(earlier), analysis.prompt(index)
            comparison = link.comparison if link and link.earlier == earlier else compare(*prompts)
            case = Case(*prompts, comparison, tie)
            if divergence := comparison.divergence:
                self._trees.spare_keys(divergence.edit.steps)
                edited = (part for part in outline(case) if isinstance(part, Edited) and part.edit.in_string)
                spots = (
                    spot for part in islice(edited, _MOST_EDITS) for spot in islice(part.spots(), _MOST_EDITS)
                )
                for edit in (divergence.edit, *(spot.edit for spot in spots)):
                    if edit.in_string:
                        self._filler.relate(edit)
