"""Opens the objects in which CloudWatch, Docker and JSON loggers wrap each line of a log."""

from typing import Any

import msgspec
from msgspec import Raw

from ctxview.util.json import Fields, decoded, items_of, top_level

_LINE_KEYS = ("message", "@message", "log", "msg", "event")
_LIST_KEYS = ("events", "logEvents", "results")  # From filter-log-events, a subscription and Logs Insights.
_TIME_KEYS = ("timestamp", "@timestamp", "time", "asctime")


def line_in(fields: Fields) -> str | None:
    """Returns the line that an object wraps, or None if it is another kind of object."""
    if bytes(fields.get("@message", b"")).startswith(b"{"):  # CloudWatch's console has parsed the line.
        return bytes(fields["@message"]).decode(errors="replace")
    values = (decoded(bytes(fields[name]), str) for name in _LINE_KEYS if name in fields)
    return next((value for value in values if value is not None), None)


def is_unfinished(fields: Fields) -> bool:
    """Returns whether the line goes on in the next object. Docker splits a line every 16 KB."""
    return "log" in fields and "stream" in fields and not bytes(fields["log"]).endswith(b'\\n"')


def time_in(fields: Fields) -> Any:
    return next((decoded(bytes(fields[name])) for name in _TIME_KEYS if name in fields), None)


def events_in(fields: Fields) -> list[Raw]:
    """Returns the wrapped lines in a page of CloudWatch's output."""
    events = [_as_object(each) for name in _LIST_KEYS for each in items_of(fields.get(name))]
    return events if any(line_in(top_level(each)) for each in events) else []


def wraps_lines(fields: Fields) -> bool:
    """Returns whether this is a line from a JSON logger, or a page of lines from CloudWatch."""
    return line_in(fields) is not None or bool(events_in(fields))


def is_page(fields: Fields) -> bool:
    """Returns whether this is a page of CloudWatch's output. A page may have no events."""
    return not fields.keys().isdisjoint(("logEvents", "searchedLogStreams", "nextToken", "nextForwardToken"))


def _as_object(event: Raw) -> Raw:
    """Converts a row of Logs Insights, which is a list of names and values."""
    pairs: list[dict[str, str]] | None = decoded(bytes(event), list[dict[str, str]])
    named = {each.get("field", ""): each.get("value") for each in pairs or ()}
    return Raw(msgspec.json.encode(named)) if named else event
