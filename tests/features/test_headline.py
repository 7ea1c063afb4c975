"""The first screen says the most important thing."""

import re

import pytest

from ctxview.domain.kinds import Kind
from ctxview.features.headline import headline_of
from ctxview.output.text.headline import headline_line
from tests.support.builders import LONG, SAMPLES, analyse, analyse_files, at, chat, mark, request, usage, user
from tests.support.costs import three_features, with_big_file
from tests.support.driving import opened, screen, synchronous


def shown(analysis, width=78):
    return headline_line(analysis, headline_of(analysis), width).plain.replace("\xa0", " ")


def turn(number, used, seconds=None):
    return at(10 * number if seconds is None else seconds, request(*chat(number), system=LONG), used)


def long_session(turns, output=0):
    """It writes 150k tokens once, and reads them in every later request."""
    later = (turn(n, usage(read=150_000, uncached=0, output=output)) for n in range(2, turns + 1))
    return [turn(1, usage(written=150_000, uncached=0)), *later]


def test_a_dear_miss_comes_first():
    rows = [*long_session(2), turn(3, usage(written=150_000, uncached=0), seconds=620)]
    assert shown(analyse(*rows)) == (
        "✗ 1 miss wasted $0.52 of $1.17. "
        "Request 3: The 5m cache entry expired during a pause of 10m. Show (w)"
    )


def test_with_no_miss_it_names_the_largest_part_of_the_bill():
    assert shown(analyse(*long_session(21))) == (
        "Rereading the context cost $0.90 of $1.46 in 21 requests of up to 150k tokens. "
        "There were no misses. Compact sooner to pay less. Show (w)"
    )
    assert shown(analyse(*long_session(3, output=50_000))).startswith("Output cost $1.50 of $2.15 in")


def test_a_miss_that_is_a_small_part_of_the_bill_comes_second():
    rows = [*long_session(40, output=50_000), turn(41, usage(written=150_000, uncached=0), seconds=900)]
    words = shown(analyse(*rows))
    assert words.startswith("Output cost $29.25") and "1 miss wasted $0.52" in words


def test_it_names_content_only_if_that_cost_more_than_all_the_misses():
    assert shown(with_big_file(later=20).ask().miss().analysis()) == (
        "! Avoidable content: $0.50 of $1.09. The result of Read /shop/big.md has ~30k tokens, "
        "and was sent 22 times. Show (w)"
    )
    assert shown(with_big_file(later=5).ask().miss().ask().miss().analysis()).startswith("✗ 2 misses wasted")


@pytest.mark.parametrize(
    ("body", "opening"),
    [
        (request(system=LONG), "! Warning: The request has no breakpoint"),
        (
            request(system=[mark(f"Current time: 09:14:02\n{LONG}")]),
            "! Error: A time (09:14:02) comes before",
        ),
        (request(system=[mark(f"{n} {LONG}") for n in range(5)]), "✗ Request 1 fails. The API refuses"),
        (request(system=[mark(LONG)]), "A single request cannot show a miss."),
    ],
)
def test_of_one_request_it_tells_the_worst_fault(body, opening):
    assert shown(analyse(body)).startswith(opening)


def test_without_usage_it_is_marked_as_predicted():
    clocks = (request(*chat(n), system=f"Current time: 09:14:0{n}\n{LONG}") for n in (1, 2, 3))
    assert shown(analyse(*clocks)).startswith("✗ 2 misses wasted ~$")
    steady = (request(*chat(n), system=LONG) for n in (1, 2, 3))
    assert shown(analyse(*steady)) == "✓ No request misses the cache."


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.json*")), ids=lambda path: path.stem)
@synchronous
async def test_it_fits_the_smallest_screen(path):
    analysis = analyse_files(path)
    async with opened(analysis) as pilot:
        top = " ".join(" ".join((await screen(pilot)).splitlines()[3:5]).split())
    assert top == shown(analysis)


@synchronous
async def test_a_key_or_a_click_shows_why():
    async with opened("coding-agent") as pilot:
        assert "Request 6:" in await screen(pilot)
        shown = await screen(pilot, "w")
        assert "request 6/8" in shown and "+ request 6" in shown
    async with opened(analyse(request(system=[mark(f"{LONG}\nCurrent time: 09:14:02\n{LONG}")]))) as pilot:
        second_line = (await screen(pilot)).splitlines()[4]
        await pilot.click("#headline", offset=(second_line.index("Show (w)") + 2, 1))
        assert "Current time: 09:14:02" in await screen(pilot)


def test_it_names_the_feature_whose_misses_cost_the_most_together():
    analysis = analyse(*three_features())
    assert re.search(r"\. \d+ of them in chat cost \$[\d.]+: A timestamp changed", shown(analysis))


def test_many_small_misses_come_before_one_larger_miss():
    clock = [request(user(f"Q{n}"), system=[mark(f"Current time: 09:{n}:00\n{LONG}")]) for n in range(10, 40)]
    pause = [request(*chat(n), system="Repair the saw. " * 4000, model="claude-opus-4-5") for n in (1, 2)]
    analysis = analyse(*(at(n, body) for n, body in enumerate(clock)), at(40, pause[0]), at(900, pause[1]))
    assert analysis.summary.misses[0][1].kind is Kind.TTL_EXPIRED
    assert "29 of them" in shown(analysis) and "A timestamp changed" in shown(analysis, 120)
