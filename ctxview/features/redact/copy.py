"""Writes the redacted copy of a recording, and checks that it gives the same results."""

import re
from collections.abc import Hashable
from itertools import islice
from random import Random

from ctxview.domain.request import messages_of
from ctxview.engine.analysis import Analysis, CallView
from ctxview.engine.diff.changes import EditedField, list_changes
from ctxview.engine.diff.request_pair import RequestPair
from ctxview.engine.threads.summaries import SUMMARY_STEM, instruction_in
from ctxview.features.redact.filler import Filler
from ctxview.features.redact.json_values import RedactedValues
from ctxview.features.redact.kept_words import summary_words
from ctxview.features.rewrite import RecordingCopy
from ctxview.ingest.readers.copies import REDACTED

_MAX_EDITS = 50  # This limits the edited fields in a pair of requests, and the edits in each field.


class RedactedCopy(RecordingCopy):
    KEY = REDACTED

    def __init__(self, analysis: Analysis, random: Random) -> None:
        self._filler = Filler(random)
        self._redacted = RedactedValues(self._filler, random)
        super().__init__(analysis, self._redacted)
        self.kept_keys = self._redacted.kept_keys
        self._keep_summaries()
        for view in analysis:
            self._relate(view)

    def _keep_summaries(self) -> None:
        requests = [call.request for call in self._analysis.calls]
        messages = {message for request in requests for message in messages_of(request.history)}
        for block in {block for message in messages for block in message.blocks if block.kind == "text"}:
            text = block.data["text"]
            self._filler.keep(text, summary_words(text))
        for instruction in set(filter(None, map(instruction_in, requests))):
            if found := re.search(SUMMARY_STEM, instruction.data["text"], re.IGNORECASE):
                self._filler.keep(found.string, [found.span()])

    def _relate(self, view: CallView) -> None:
        """Makes sure that the request differs from earlier ones at the same paths and bytes in the copy."""
        predecessor = view.result.predecessor
        pairs = [view.pair]
        if predecessor and view.earlier != (replayed := self._analysis[predecessor.earlier]):
            pairs.append(RequestPair.of(replayed.prompt, view.prompt, predecessor.relationship))
        for pair in filter(None, pairs):
            if divergence := pair.comparison.divergence:
                self._redacted.keep_keys(divergence.edit.steps)
                fields = (change for change in list_changes(pair) if isinstance(change, EditedField))
                texts = islice((field for field in fields if field.edit.in_string), _MAX_EDITS)
                text_changes = (spot for field in texts for spot in islice(field.text_changes(), _MAX_EDITS))
                for edit in (divergence.edit, *(spot.edit for spot in text_changes)):
                    if edit.in_string:
                        self._filler.relate(edit)


def calls_that_differ(original: Analysis, copy: Analysis) -> list[int]:
    """Returns the indexes of the calls for which the copy gives a different result from the original."""
    copied = range(len(copy.calls))
    return [
        n for n in range(len(original.calls)) if n not in copied or _outcome(original[n]) != _outcome(copy[n])
    ]


def _outcome(view: CallView) -> Hashable:
    result, divergence = view.result, view.comparison and view.comparison.divergence
    return (
        view.parent and view.parent.index,
        result.tokens,
        result.miss and (result.miss.cause, result.miss.location),
        divergence and divergence.edit.location,
    )
