"""Usage that contradicts its request: ctxview believes the usage, and says what a gateway probably did."""

import pytest

from tests.support.builders import (
    LONG,
    analyse,
    at,
    billed,
    causes,
    chat,
    context,
    findings,
    last_miss,
    levels,
    mark,
    report,
    request,
    talk,
    usage,
    write,
)

RULES = [mark(LONG)]


def sizes(bodies):
    return [view.result.tokens for view in analyse(*bodies)]


def growing(turns=4, marked=True):
    """Returns the bodies of a conversation, each with the tokens of the one before it and its own tokens."""
    bodies = [request(*talk(n, marked), system=RULES if marked else LONG) for n in range(1, turns + 1)]
    totals = sizes(bodies)
    return list(zip(bodies, [0, *totals], totals, strict=False))


@pytest.mark.parametrize("has_writes", [True, False])
def test_cached_tokens_inside_input_tokens_are_counted_once(run, has_writes):
    exact, twice = [], []
    for n, (body, read, total) in enumerate(growing()):
        exact.append(at(n, body, usage(read, total - read - 3)))
        twice.append(at(n, body, usage(read, total - read - 3, uncached=total if has_writes else read + 3)))
    assert report(*twice)["totals"] == report(*exact)["totals"]
    assert "inside input_tokens" in run("check", write(*twice))[1]
    assert "inside input_tokens" not in run("check", write(*exact))[1]


def test_a_long_uncached_question_is_not_taken_for_inclusive_usage():
    bodies = [request(*chat(1, False, f"{word} {LONG}"), system=RULES) for word in ("Saws", "Drills")]
    half = sizes(bodies)[0] // 2
    rows = [at(9 * n, body, usage(read=half, uncached=half + 9)) for n, body in enumerate(bodies)]
    assert report(*rows)["totals"]["input_tokens"] == 2 * (half + 9)


def test_breakpoints_that_the_log_hides_are_put_where_the_usage_shows_them(run):
    turns = enumerate(growing(marked=False))
    rows = [at(9 * n, body, usage(read, total - read - 3)) for n, (body, read, total) in turns]
    assert [each["path"] for each in context(*rows)["breakpoints"]] == ["messages[8].content[0]"]
    assert findings(*rows) == []
    assert "the log has no cache_control" in run("report", write(*rows))[1]


def test_a_clock_is_found_behind_hidden_breakpoints():
    bodies = [request(*chat(n, False), system=f"It is 09:1{n}.\n{LONG}") for n in (1, 2, 3)]
    rows = [at(9 * n, body, usage(written=1900, uncached=12 + 20 * n)) for n, body in enumerate(bodies)]
    assert causes(report(*rows)) == [None, "system_changed", "system_changed"]
    assert levels(*rows) == {"volatile-value": "error"}


def test_a_gateway_that_drops_only_the_last_breakpoint_is_named_and_no_breakpoint_is_advised():
    setup = sizes([request(system=RULES)])[0]
    turns = enumerate(growing())
    rows = [
        at(9 * n, body, usage(setup * (n > 0), setup * (n == 0), total - setup))
        for n, (body, _, total) in turns
    ]
    assert last_miss(*rows)["kind"] == "markers_dropped"
    assert levels(*rows) == {"gateway": "warning"}


@pytest.mark.parametrize(("billed", "kind"), [("5m", "ttl_shortened"), ("1h", "unexplained")])
def test_an_hour_that_is_billed_as_five_minutes_was_shortened(billed, kind):
    body = request(system=[mark(LONG, ttl="1h")])
    wrote = usage(written=1900, cache_creation={f"ephemeral_{billed}_input_tokens": 1900})
    assert last_miss(at(0, body, wrote), at(400, body, wrote))["kind"] == kind
    assert levels(at(0, body, wrote)) == ({"gateway": "warning"} if billed == "5m" else {})


def test_usage_without_cache_counts_gives_a_warning_and_the_hit_rate_is_predicted():
    rows = [billed(body, total) for body, _, total in growing()]
    warning, note = findings(*rows, min_hit_rate=None)
    assert (warning["rule"], warning["level"]) == ("gateway", "warning") and "(predicted)" in note["message"]


def test_the_platform_of_a_line_has_its_own_cache():
    first, second = (request(*talk(n), system=RULES) for n in (1, 2))
    assert last_miss(at(0, first), at(9, second, platform="vertex"))["cause"] == "model_changed"
    assert last_miss(at(0, first, platform="vertex"), at(9, second, platform="vertex")) is None
