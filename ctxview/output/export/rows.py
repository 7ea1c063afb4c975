"""A row for each call, with no prompt text, as CSV, JSON Lines or Parquet."""

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import get_args, get_type_hints

import msgspec

from ctxview.domain.blocks import VERBATIM
from ctxview.domain.location import Location
from ctxview.engine.analysis import Analysis, CallView
from ctxview.output.json.encode import rounded
from ctxview.output.json.schema import RowJson
from ctxview.output.text.layout import visible
from ctxview.util.errors import CtxviewError
from ctxview.util.time import iso_time

# The keys below these fields are the user's data, so exported paths stop here.
_USER_DATA_FIELDS = VERBATIM | {"inputSchema", "parameters", "arguments", "json"}
_FORMULA_STARTS = ("=", "+", "-", "@")
_ROWS_AT_ONCE = 50_000


def _without_user_keys(location: Location) -> Location:
    ends = (end for end, step in enumerate(location.steps[:-1], 1) if step in _USER_DATA_FIELDS)
    return next((Location(location.steps[:end]) for end in ends), location)


def _row(view: CallView) -> RowJson:
    call, result, parent = view.call, view.result, view.parent
    billed, usage, miss = result.billed, call.billed_usage, result.miss
    location = _without_user_keys(miss.location) if miss and miss.location else None
    return {
        "request": view.number,
        "time": call.time and call.time.astimezone(UTC),
        "file": visible(call.where.file),
        "session": visible(call.session),
        "thread": visible(view.thread),
        "parent": parent.number if parent else None,
        "model": visible(call.request.model),
        "usage_from": "reported" if result.reported else "predicted" if billed else None,
        "input_tokens": billed and billed.uncached,
        "cache_creation_input_tokens": billed and billed.written,
        "cache_read_input_tokens": billed and billed.read,
        "output_tokens": usage.output_tokens if usage else None,
        "predicted_read_tokens": result.predicted and result.predicted.read,
        "ttl": result.ttl and visible(result.ttl[:8]),
        "idle_seconds": result.idle,
        "cost_usd": rounded(result.bill and result.bill.cost),
        "uncached_cost_usd": rounded(result.bill and result.bill.without_cache),
        "miss_cause": miss and miss.cause.value,
        "miss_kind": miss and miss.kind.id,
        "miss_path": visible(str(location)) if location else None,
        "miss_offset": location.offset if location else None,
        "lost_tokens": result.waste.tokens if result.waste else 0,
        "wasted_usd": rounded(result.waste.cost_usd) if result.waste else 0.0,
        "error": visible(call.failure[:60]) or None,
    }


def rows_of(analysis: Analysis) -> Iterator[RowJson]:
    return map(_row, analysis.selected_views())


def _in_batches(rows: Iterator[RowJson]) -> Iterator[list[RowJson]]:
    return iter(lambda: list(islice(rows, _ROWS_AT_ONCE)), [])


def as_jsonl(rows: Iterator[RowJson]) -> Iterator[bytes]:
    return map(msgspec.json.Encoder().encode_lines, _in_batches(rows))


def _for_a_spreadsheet(value: object) -> object:
    """Formats times, and quotes text that a spreadsheet would run as a formula."""
    if isinstance(value, datetime):
        return iso_time(value)
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value


def as_csv(rows: Iterator[RowJson]) -> Iterator[bytes]:
    yield _csv_lines([RowJson.__annotations__])
    for batch in _in_batches(rows):
        yield _csv_lines(map(_for_a_spreadsheet, row.values()) for row in batch)


def _csv_lines(lines: Iterable[Iterable[object]]) -> bytes:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(lines)
    return text.getvalue().encode()


def require_pyarrow() -> None:
    try:
        import pyarrow.parquet  # noqa: F401
    except ImportError as error:
        raise CtxviewError("Parquet needs pyarrow. Install it with: pip install pyarrow") from error


def as_parquet(rows: Iterator[RowJson]) -> Iterator[bytes]:
    """Yields Parquet with fixed column types, so that files with an empty column can be read together."""
    import pyarrow
    import pyarrow.parquet

    types = {
        int: pyarrow.int64(),
        float: pyarrow.float64(),
        str: pyarrow.string(),
        datetime: pyarrow.timestamp("us", "UTC"),
    }
    schema = pyarrow.schema(
        {name: types[(get_args(hint) or [hint])[0]] for name, hint in get_type_hints(RowJson).items()}
    )
    with pyarrow.parquet.ParquetWriter(file := io.BytesIO(), schema) as writer:
        for batch in _in_batches(rows):
            writer.write_table(pyarrow.Table.from_pylist(batch, schema))
            yield file.getvalue()
            file.seek(0)
            file.truncate()
    yield file.getvalue()
