from datetime import datetime

import pytest

from ctxview.util.time import iso_time, parse_time


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-01T09:30:00+00:00",
        "2026-03-01T09:30:00.120000+00:00",
        "2026-03-01T09:30:00.000001+00:00",
        "0001-01-01T00:00:00+00:00",
        "2026-03-01T09:30:00+05:30",
    ],
)
def test_a_time_is_written_as_isoformat_writes_it(text):
    assert iso_time(datetime.fromisoformat(text)) == text


def test_a_parsed_time_is_written_in_utc():
    assert iso_time(parse_time("2026-03-01T09:30:00.5+02:00")) == "2026-03-01T07:30:00.500000+00:00"
