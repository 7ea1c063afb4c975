"""The model table, its defaults for each model, and the fallback to genai-prices."""

import copy
import json
from pathlib import Path

import msgspec
import pytest

from ctxview.claude.api import model_table
from ctxview.claude.api.model_table import ModelTable, fallback_record, table_id
from tests.support.builders import LONG, at, context, mark, paired, report, request, usage, user, write

PRICED = [table_id(each) for each in ModelTable().priced()]
NOT_IN_GENAI_PRICES = {"mythos-5", "mythos-5-1"}
WITHOUT_A_CACHE = {"3-sonnet"}


def asked(model, rules=LONG, **more):
    return request(user(mark(LONG)), system=[mark(rules)], model=f"claude-{model}", **more)


@pytest.mark.parametrize("name", sorted({*PRICED} - NOT_IN_GENAI_PRICES - WITHOUT_A_CACHE))
def test_genai_prices_has_the_same_prices(name):
    model, theirs = ModelTable()[name], fallback_record(name)
    assert theirs["prices"] == model.prices
    if model.long_prompt and not model.long_prompt.until:
        above, times, output_times, _ = msgspec.structs.astuple(model.long_prompt)
        assert msgspec.structs.astuple(theirs["long_prompt"])[:3] == (above, times, output_times or times)
    else:
        assert (theirs["window"], theirs.get("long_prompt")) == (model.window, None)


@pytest.mark.parametrize(("name", "cost"), [("opus-5-6", 2.92), ("sonnet-5-6", 1.46)])
def test_the_default_models_have_a_price_and_a_window(name, cost):
    answer = report(at(0, asked(name), usage(100_000, 100_000, 100_000, 100_000)))
    assert (answer["totals"]["cost_usd"], answer["fallback_priced_models"]) == (cost, [])
    assert context(asked(name))["window"] == 1_000_000


@pytest.mark.parametrize(
    ("name", "setting", "cause"),
    [
        ("opus-5-6", {"output_config": {"effort": "medium"}}, None),
        ("opus-5-6", {"output_config": {"effort": "high"}}, "params_changed"),
        ("opus-5-5", {"thinking": {"type": "adaptive"}}, None),
        ("haiku-5-5", {"thinking": {"type": "adaptive"}}, None),
        ("opus-5", {"thinking": {"type": "disabled"}}, "params_changed"),
        ("opus-4-8", {"thinking": {"type": "disabled"}}, None),
        ("opus-4-8", {"thinking": {"type": "adaptive"}}, "params_changed"),
    ],
)
def test_a_parameter_that_is_left_out_has_the_models_default(name, setting, cause):
    assert paired(asked(name), asked(name, **setting))["cause"] == cause


@pytest.fixture
def unlisted(monkeypatch):
    """Two calls to a model that is newer than the table. The second one misses."""
    table = copy.deepcopy(model_table._table())
    del table["models"]["sonnet-5-6"]
    monkeypatch.setattr(model_table, "_table", lambda: table)
    rows = (at(n, asked("sonnet-5-6", f"{n}. {LONG}"), usage(written=10_000, uncached=0)) for n in (1, 9))
    return write(*rows)


@pytest.mark.parametrize("command", ["report", "diff", "check", "plan"])
def test_a_price_from_genai_prices_is_labelled(run, unlisted, command):
    assert "sonnet-5-6 come from the genai-prices package" in run(command, unlisted)[1]


def test_genai_prices_fills_in_only_what_the_settings_lack(run, unlisted):
    answer = json.loads(run("report", unlisted, "--json")[1])
    assert (answer["totals"]["cost_usd"], answer["fallback_priced_models"]) == (0.05, ["sonnet-5-6"])
    prices = "{input: 1, write_5m: 1, write_1h: 1, read: 1, output: 1}"
    Path("ctxview.yaml").write_text(f"models: {{sonnet-5-6: {{prices: {prices}}}}}")
    answer = json.loads(run("report", unlisted, "--json")[1])
    assert (answer["totals"]["cost_usd"], answer["fallback_priced_models"]) == (0.02, [])


def test_aliases_that_differ_after_a_colon_are_different_models():
    assert table_id("gateway:fast") != table_id("gateway:smart")


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("claude-sonnet-4-5-20250929", "sonnet-4-5"),
        ("us-gov.anthropic.claude-sonnet-4-5-20250929-v1:0", "sonnet-4-5"),
        ("anthropic.claude-opus-4-6-v1", "opus-4-6"),
        ("claude-3-5-sonnet-v2@20241022", "3-5-sonnet"),
        ("vertex_ai/claude-haiku-4-5@20251001", "haiku-4-5"),
        ("openrouter/anthropic/claude-fable-5.2", "fable-5-2"),
        ("claude-opus-4-0", "opus-4"),
        ("claude-opus-5[1m]", "opus-5"),
        ("claude-3-5-haiku-latest", "3-5-haiku"),
        ("anthropic/claude-4.5-haiku-20251001", "haiku-4-5"),
        ("anthropic/claude-3.7-sonnet:thinking", "3-7-sonnet"),
        ("anthropic/claude-opus-4.1:thinking:online", "opus-4-1"),
        ("anthropic:claude-sonnet-5-6", "sonnet-5-6"),
        ("bedrock:eu.anthropic.claude-opus-4-6-v1", "opus-4-6"),
        ("claude-4-sonnet-20250514", "sonnet-4"),
        ("anthropic.claude-3-haiku-20240307-v1:0:200k", "3-haiku"),
    ],
)
def test_model_spellings(spelling, name):
    assert table_id(spelling) == name
    assert ModelTable()[spelling].window


@pytest.mark.parametrize("spelling", ["claude-opus-4-10", "claude-opus-latest", "claude-opus-5-9"])
def test_a_model_is_never_matched_by_its_family(spelling):
    assert (ModelTable()[spelling].minimum, ModelTable()[spelling].prices) == (None, None)
