"""The period of time that `--since` and `--until` select."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from ctxview.util.errors import CtxviewError
from ctxview.util.time import parse_time

When = str | datetime | None
_SPAN = re.compile(r"(\d+(?:\.\d+)?)([mhdw])")
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class Period(NamedTuple):
    """It includes `since` and excludes `until`. None means that there is no limit on that side."""

    since: datetime | None = None
    until: datetime | None = None

    @classmethod
    def of(cls, since: When, until: When) -> "Period":
        period = cls(_moment("since", since), _moment("until", until))
        if period.since and period.until and period.since >= period.until:
            raise CtxviewError("`since` must be earlier than `until`")
        return period

    @property
    def is_limited(self) -> bool:
        return bool(self.since or self.until)

    def includes(self, time: datetime | None) -> bool:
        if time is None:
            return not self.is_limited
        return (not self.since or self.since <= time) and (not self.until or time < self.until)

    def no_request_error(self, name: str, times: list[datetime]) -> CtxviewError:
        span = times and f"they are from {min(times):%Y-%m-%d %H:%M} to {max(times):%Y-%m-%d %H:%M}"
        return CtxviewError(f"{name}: no request was sent {self}; {span or 'none has a time'}")

    def __str__(self) -> str:
        limits = (f"{name} {time:%Y-%m-%d %H:%M}" for name, time in self._asdict().items() if time)
        return " ".join([*limits, "UTC"]) if self.is_limited else ""


ALL_TIME = Period()


def _moment(name: str, when: When) -> datetime | None:
    if when is None:
        return None
    text = str(when).strip()
    with suppress(OverflowError):
        if span := _SPAN.fullmatch(text):
            return datetime.now(UTC) - timedelta(**{_UNITS[span[2]]: float(span[1])})
        if moment := parse_time(text):
            return moment + timedelta(days=name == "until" and _is_date(text))  # That day is included.
    raise CtxviewError(f"{text} is not a valid time for {name} (examples: 5h, 7d, 2026-06-01T14:30+02:00)")


def _is_date(text: str) -> bool:
    with suppress(ValueError):
        date.fromisoformat(text)
        return True
    return False
