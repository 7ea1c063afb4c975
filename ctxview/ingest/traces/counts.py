"""Turns the token counts in spans into usage."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxview.domain.usage import Usage, count_in, writes_by_ttl
from ctxview.ingest.traces.attributes import Attributes
from ctxview.ingest.traces.conventions import Convention


class SpanCounts(NamedTuple):
    input: int
    output: int
    read: int | None
    written: int | None
    written_5m: int
    written_1h: int
    input_includes_cache: bool  # What the convention says.

    @property
    def cached(self) -> int:
        return (self.read or 0) + (self.written or 0)


def counts_of(attributes: Attributes, convention: Convention) -> SpanCounts | None:
    def count(paths: Sequence[str]) -> int | None:
        value = attributes.first(
            f"{base}/{path}".removeprefix("/") for base in convention.counts_in for path in paths
        )
        return None if value is None else count_in({"tokens": value}, "tokens")

    paths = convention.counts
    written, for_5m, for_1h = count(paths.write), count(paths.write_5m) or 0, count(paths.write_1h) or 0
    # LangChain reports a write of 0 when it gives the write for each TTL.
    written = for_5m + for_1h or written
    counts = SpanCounts(
        count(paths.input) or 0,
        count(paths.output) or 0,
        count(paths.read),
        written,
        for_5m,
        for_1h,
        convention.input_includes_cache,
    )
    return counts if counts.input or counts.cached else None


def usages_of(spans: Sequence[SpanCounts]) -> list[Usage]:
    """Returns the usage of spans that one library wrote.

    If any input count is smaller than its cached tokens, the library does not count those inside the input.
    Many libraries leave out a count of zero, so a missing count is zero if another span has that count.
    """
    is_inclusive = all(each.input_includes_cache and each.input >= each.cached for each in spans)
    has_writes = any(each.written is not None for each in spans)
    has_reads = has_writes or any(each.read is not None for each in spans)
    return [
        Usage(
            each.input - each.cached if is_inclusive else each.input,
            (each.written or 0) if has_writes else None,
            (each.read or 0) if has_reads else None,
            each.output,
            writes_by_ttl(each.written_5m, each.written_1h),
            translated=True,
        )
        for each in spans
    ]
