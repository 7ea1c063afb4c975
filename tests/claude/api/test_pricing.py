"""Prices, against the figures that Anthropic publishes."""

from pathlib import Path

import pytest

from tests.support.builders import LONG, at, last_miss, mark, report, request, talk, usage, user

MILLION = 1_000_000
SONNET_3_5 = "claude-3-5-sonnet-20241022"


def asked(model="claude-sonnet-4-6", ttl="5m", **more):
    return request(user("Who has the saw?"), system=[mark(LONG, ttl=ttl)], model=model, **more)


def cost(body, used, **more):
    return report(at(0, body, used, **more))["totals"]["cost_usd"]


@pytest.mark.parametrize(
    ("part", "price"), [("written", 3.75), ("read", 0.30), ("uncached", 3), ("output", 15)]
)
def test_a_million_tokens_on_claude_3_5_sonnet(part, price):
    assert cost(asked(SONNET_3_5), usage(**{"uncached": 0, part: MILLION})) == price


@pytest.mark.parametrize(("ttl", "pays_from"), [("5m", 2), ("1h", 3)])
def test_caching_pays_from_the_second_request_and_an_hour_from_the_third(ttl, pays_from):
    totals = [report(*[asked(SONNET_3_5, ttl)] * count)["totals"] for count in (1, 2, 3)]
    assert [each["cost_usd"] < each["uncached_cost_usd"] for each in totals].index(True) + 1 == pays_from


def test_writes_are_priced_by_their_ttl():
    split = {"ephemeral_1h_input_tokens": 4000, "ephemeral_5m_input_tokens": 1000}
    assert cost(asked(), usage(10_000, 5000, 200, 500, cache_creation=split)) == 0.03885


def test_without_the_split_the_markers_tell_the_ttl():
    assert cost(asked(ttl="1h"), usage(written=100_000, uncached=0)) == 0.6


@pytest.mark.parametrize(("ttl", "extra_cost"), [("5m", 0.48), ("1h", 0.78)])
def test_a_miss_costs_the_write_less_the_read(ttl, extra_cost):
    rows = (at(time, asked("claude-opus-5-5", ttl), usage(written=100_000)) for time in (0, 4000))
    miss = last_miss(*rows)
    assert (miss["lost_tokens"], miss["cost_usd"]) == (100_000, extra_cost)


def test_a_prefix_that_is_never_cached_costs_the_plain_price_less_the_read():
    miss = last_miss(*(request(*talk(n, marked=False)) for n in (1, 2)))
    assert miss["cost_usd"] == pytest.approx(miss["lost_tokens"] * (3 - 0.3) / MILLION, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "said", "price"),
    [
        ("claude-opus-4-8", {}, 0.05),
        ("claude-opus-4-8", {"service_tier": "batch"}, 0.025),
        ("claude-opus-4-8", {"speed": "fast"}, 0.1),
        ("claude-opus-4-8", {"speed": "fast", "inference_geo": "us"}, 0.11),
        ("claude-opus-4-5", {"inference_geo": "us"}, 0.05),
        ("claude-opus-4-5", {"speed": "fast"}, None),
        ("eu.anthropic.claude-opus-4-6-v1", {}, 0.055),
        ("global.anthropic.claude-opus-4-6-v1", {}, 0.05),
        ("claude-opus-4-8", {"server_tool_use": {"web_search_requests": 3}}, 0.08),
    ],
)
def test_multipliers_stack_and_cover_reads(model, said, price):
    assert cost(asked(model), usage(read=100_000, uncached=0, **said)) == price


@pytest.mark.parametrize(
    ("model", "tokens", "day", "price"),
    [
        ("claude-haiku-5-5", 100_000, "2026-11-03", 0.001 + 0.0005),
        ("claude-haiku-5-5", 200_000, "2026-11-03", 5 * (0.002 + 0.0005)),
        ("claude-sonnet-4-6", 300_000, "2026-03-01", 2 * 0.09 + 1.5 * 0.015),
        ("claude-sonnet-4-6", 300_000, "2026-04-01", 0.09 + 0.015),
    ],
)
def test_a_long_prompt_costs_more_where_and_when_it_did(model, tokens, day, price):
    assert cost(asked(model), usage(read=tokens, uncached=0, output=1000), time=day) == pytest.approx(price)


def test_an_advisor_is_billed_at_its_own_price():
    own, advice = (
        usage(uncached=10_000),
        usage(uncached=10_000, type="advisor_message", model="claude-opus-4-8"),
    )
    assert cost(asked(), own | {"iterations": [own | {"type": "message"}, advice]}) == 0.08


def test_the_response_names_the_model_behind_an_opaque_id():
    assert (
        cost(asked("my-deployment"), usage(uncached=10_000), response={"model": "claude-haiku-4-5"}) == 0.01
    )


def test_an_unknown_price_is_never_zero():
    rows = [at(0, asked("claude-opus-5-9"), usage(written=9000)), at(9, asked(), usage(uncached=10_000))]
    assert report(rows[0])["totals"]["cost_usd"] is None
    totals = report(*rows)["totals"]
    assert (totals["cost_usd"], totals["unpriced_requests"]) == (0.03, 1)


def test_users_can_override_prices_and_multipliers():
    Path("ctxview.yaml").write_text(
        "models:\n"
        "  claude-opus-5-9: {prices: {input: 1, write_5m: 2, write_1h: 3, read: 0.5, output: 9}}\n"
        "  claude-sonnet-4-6: {multipliers: {batch: 0.25}}\n"
    )
    assert cost(asked("claude-opus-5-9"), usage(MILLION, MILLION, MILLION, MILLION)) == 12.5
    assert cost(asked(), usage(uncached=100_000, service_tier="batch")) == 0.075
    assert cost(asked(), usage(uncached=100_000, inference_geo="us")) == 0.33


def test_the_hit_rate_is_weighted_by_tokens():
    rows = [
        at(0, asked(), usage(written=9000, uncached=0)),
        at(9, asked(), usage(read=9000, uncached=27_000)),
    ]
    totals = report(*rows)["totals"]
    assert (totals["hit_rate"], totals["hit_rate_from"]) == (0.2, "reported")
    assert totals["uncached_cost_usd"] == 0.135
