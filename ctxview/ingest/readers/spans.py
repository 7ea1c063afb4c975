"""Reads OpenTelemetry spans, the exports of Langfuse and LangSmith, and LiteLLM's logs."""

from functools import partial

from ctxview.domain.calls import Call, Skipped
from ctxview.ingest.documents import Document, SourceFile
from ctxview.ingest.readers.base import LoadState, Reader
from ctxview.ingest.traces.spans import has_spans, is_container, parts_of, span_of
from ctxview.util.format import counted
from ctxview.util.json import Fields, top_level


class SpanReader(Reader):
    """Returns a call for each span. The loader joins them later, because they may be in several files."""

    def __init__(self, source: SourceFile, state: LoadState) -> None:
        from ctxview.ingest.traces.span_calls import FileSpans

        super().__init__(source, state)
        self._spans = state.traces[source.name] = FileSpans(state.requests)
        self._other_lines = 0

    @staticmethod
    def recognises(fields: Fields) -> bool:
        return has_spans(fields)

    def take(self, document: Document) -> None:
        self._take({}, document)

    def _take(self, resource: Fields, document: Document) -> None:
        fields = top_level(document.json)
        parts = list(parts_of(fields))
        for (_, shared), part in zip(parts, document.parts((raw for raw, _ in parts), "span"), strict=True):
            self.source.attempt(partial(self._take, shared), part)
        if span := span_of(fields, resource):
            self._spans.add(span, self.source.here)
        elif not (parts or is_container(fields)):
            self._other_lines += 1

    def calls(self) -> list[Call]:
        return [span.call for span in self._spans.calls]

    def left_out(self) -> list[Skipped]:
        skipped = super().left_out()
        if count := self._spans.answered_locally:
            reason = f"{counted(count, 'call')} that LiteLLM answered from its own cache"
            skipped.append(self._calls_left_out(reason, count))
        if count := self._spans.count_unknown():
            reason = f"{counted(count, 'span')} with a Claude model and usage, in an unknown convention"
            skipped.append(Skipped(self.source.name, None, reason, count=count))
        if count := self._spans.over_the_limit:
            reason = f"messages that {counted(count, 'span')} dropped; raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"
            skipped.append(Skipped(self.source.name, None, reason, is_unreadable=False, count=count))
        if count := self._other_lines:
            reason = counted(count, "line that is not a span", "lines that are not spans")
            skipped.append(Skipped(self.source.name, None, reason, is_unreadable=False, count=count))
        return skipped

    def why_no_calls(self) -> str:
        return "none of the spans in this file is a call to a model"
