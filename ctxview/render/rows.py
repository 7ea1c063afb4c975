"""A row for each call, with no prompt text, as CSV, JSON Lines or Parquet."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import get_args, get_type_hints

import msgspec

from ctxview.analysis import Analysis
from ctxview.model.errors import CtxviewError
from ctxview.render.as_json import rounded
from ctxview.render.text import visible
from ctxview.shapes import Row

# Below these fields, the keys in a path are the user's own words.
_INTO_DATA = re.compile(
    r"\.(?:input|input_schema|input_examples|inputSchema|parameters|arguments|json)(?=[.\[])"
)
_FORMULA = ("=", "+", "-", "@")


def _row(analysis: Analysis, index: int) -> Row:
    call, turn, parent = analysis.calls[index], analysis.replay.turn(index), analysis.threads.parents[index]
    billed, usage, miss = turn.billed, call.billed_usage, turn.miss
    path, offset = (miss.path, miss.offset) if miss else (None, None)
    if path and (data := _INTO_DATA.search(path)):
        path, offset = path[: data.end()], None
    return {
        "request": index + 1,
        "time": call.time and call.time.astimezone(UTC),
        "file": visible(call.where.file),
        "session": visible(call.session),
        "thread": visible(analysis.threads.names[index]),
        "parent": None if parent is None else parent + 1,
        "model": visible(call.request.model),
        "usage_from": "reported" if turn.reported else "predicted" if billed else None,
        "input_tokens": billed and billed.uncached,
        "cache_creation_input_tokens": billed and billed.written,
        "cache_read_input_tokens": billed and billed.read,
        "output_tokens": usage.output_tokens if usage else None,
        "predicted_read_tokens": turn.predicted and turn.predicted.read,
        "ttl": turn.ttl and visible(turn.ttl[:8]),
        "idle_seconds": turn.idle,
        "cost_usd": rounded(turn.bill and turn.bill.cost),
        "uncached_cost_usd": rounded(turn.bill and turn.bill.without_cache),
        "miss_cause": miss and miss.cause,
        "miss_kind": miss and miss.kind.id,
        "miss_path": path and visible(path),
        "miss_offset": offset,
        "lost_tokens": turn.waste.tokens if turn.waste else 0,
        "wasted_usd": rounded(turn.waste.cost_usd) if turn.waste else 0.0,
        "error": visible(call.failure[:60]) or None,
    }


def rows_of(analysis: Analysis) -> Iterator[Row]:
    return (_row(analysis, index) for index in range(len(analysis.calls)))


def as_jsonl(analysis: Analysis) -> bytes:
    return msgspec.json.Encoder().encode_lines(rows_of(analysis))


def _for_a_spreadsheet(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA) else value


def as_csv(analysis: Analysis) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(Row.__annotations__)
    writer.writerows(map(_for_a_spreadsheet, row.values()) for row in rows_of(analysis))
    return text.getvalue().encode()


def as_parquet(analysis: Analysis) -> bytes:
    """The types are fixed, so that files with an empty column can still be read together."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise CtxviewError("Parquet needs pyarrow: pip install pyarrow") from error
    types = {
        int: pyarrow.int64(),
        float: pyarrow.float64(),
        str: pyarrow.string(),
        datetime: pyarrow.timestamp("us", "UTC"),
    }
    schema = pyarrow.schema(
        {name: types[(get_args(hint) or [hint])[0]] for name, hint in get_type_hints(Row).items()}
    )
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(rows_of(analysis)), schema), file)
    return file.getvalue()
