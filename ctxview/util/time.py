"""Parses the time formats that logs use, and writes times as ISO 8601."""

from datetime import UTC, datetime, timedelta

import msgspec

_MAX_SECONDS = 1e11  # This is the year 5138, so a larger Unix time is in a smaller unit.


def parse_time(value: object) -> datetime | None:
    """Parses ISO 8601 (in UTC unless it has an offset) or a Unix time. Returns None for anything else."""
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
            if moment.tzinfo is UTC:
                return moment
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        if isinstance(value, (int, float)):
            per_second = next((each for each in (1, 1e3, 1e6, 1e9) if value / each <= _MAX_SECONDS), 1)
            return datetime.fromtimestamp(value / per_second, UTC)
        return parse_time(str(value)) if value else None
    except (ValueError, OverflowError, OSError):
        return None


def iso_time(moment: datetime) -> str:
    """Returns the same text as `moment.isoformat()`, several times faster."""
    text: str = msgspec.to_builtins(moment)
    return text.replace("Z", "+00:00")


def parse_http_date(value: object) -> datetime | None:
    from email.utils import parsedate_to_datetime

    try:
        return parse_time(parsedate_to_datetime(str(value)).isoformat())
    except (ValueError, OverflowError):
        return None


def shifted(time: datetime | None, milliseconds: float) -> datetime | None:
    try:
        return time and time + timedelta(milliseconds=milliseconds)
    except (ValueError, OverflowError):
        return time
