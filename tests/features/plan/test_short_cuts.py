"""What makes a plan fast, against the plain and slow way."""

import sys
from collections import Counter
from random import Random

import pytest
from msgspec.structs import replace

import ctxview
from ctxview.claude.api.pricing import BilledTokens
from ctxview.domain.request import groups_of
from ctxview.engine.tokens import counting_ahead
from ctxview.features.plan import floor, prices
from ctxview.features.plan.anchors import LAST, PREVIOUS, SETUP, Anchor, Ttls, breakpoints_for
from ctxview.features.plan.fixes.keep_alive import keep_alive
from ctxview.features.plan.fixes.ttl import TTLS, change_ttls
from ctxview.features.plan.scenario import Fix, Scenario
from ctxview.ingest.interning import Interner
from ctxview.util import processes
from ctxview.util.shared_list import SharedList
from tests.support.builders import LONG, analyse, assistant, at, mark, request, usage, user, write


def service(seed):
    """Conversations that overlap, with pauses, repeated texts, edits and changes of model."""
    dice, histories, seconds = Random(seed), [[], [], []], 0
    for number in range(30):
        history, said = dice.choice(histories), dice.choice([f"{number}. {LONG[:900]}", LONG[:500]])
        if history and dice.random() < 0.15:
            history[0] = user(f"Edit {number}")
        seconds += dice.choice([20, 20, 400])
        model = "claude-opus-4-6" if dice.random() < 0.1 else "claude-sonnet-4-5"
        yield at(seconds, request(*history, user(mark(said)), system=[mark(LONG)], model=model))
        history += [user(said), assistant(f"Answer {number}")]


def conversation(turns):
    history = []
    for number in range(turns):
        body = request(*history, user(mark(f"Question {number}")), system=[mark(LONG)])
        yield at(30 * number + 600 * (number // 20), body, usage(written=6000 + 20 * number, output=5))
        history += [user(f"Question {number}"), assistant(f"Answer {number}")]


@pytest.mark.parametrize("seed", range(6))
def test_a_price_alone_equals_the_price_from_a_whole_analysis(seed):
    scenario = Scenario(analyse(*service(seed)))
    current = scenario.current
    variants = [*(change_ttls(scenario, current.variant, fix) for fix in TTLS)]
    variants += keep_alive(scenario, current.variant)
    assert any(each.pings for each in variants)
    for priced in scenario.priced(variants, current.threads):
        totals = priced.analysis.summary.totals
        assert priced.price == scenario.replay(priced.variant).price
        assert (priced.price.split, priced.score) == (totals.split, pytest.approx(totals.cost.usd))


def test_the_same_traffic_is_replayed_once():
    scenario = Scenario(analyse(*service(0)))
    fixes = (Fix.TTL_1H, Fix.TTL_MIXED, Fix.TTL_1H)
    first, other, again = (
        scenario.priced([change_ttls(scenario, scenario.current.variant, fix)])[0] for fix in fixes
    )
    assert again.price is first.price is not other.price


def test_two_cores_give_the_same_plan(monkeypatch):
    path = write(*service(1))
    on_one = ctxview.load(path).plan()
    monkeypatch.setattr(processes, "cores", lambda: 2)
    monkeypatch.setattr(prices, "MIN_CALLS_TO_FORK", 0)
    monkeypatch.setattr(counting_ahead, "MIN_BLOCKS_TO_FORK", 0)
    assert ctxview.load(path).plan() == on_one


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
def test_blocks_that_were_counted_ahead_are_not_counted_again(monkeypatch):
    analysis, plain = analyse(*service(2)), analyse(*service(2))
    counter, requests = analysis.config.counter, [call.request for call in analysis.calls]
    monkeypatch.setattr(counting_ahead, "has_second_core", lambda: True)
    monkeypatch.setattr(counting_ahead, "MIN_BLOCKS_TO_FORK", 0)
    with counting_ahead.counting_ahead(counter, analysis.config.models, requests):
        pass
    expected = [plain.config.counter.prompt(view.prompt) for view in plain]
    monkeypatch.setattr(counter, "_count", None)
    assert [counter.prompt(view.prompt) for view in analysis] == expected


@pytest.mark.parametrize("seed", range(3))
def test_an_edit_of_the_new_messages_equals_an_edit_of_every_message(seed):
    scenario, dice = Scenario(analyse(*service(seed))), Random(seed)
    editor, anchors = scenario.editor, [SETUP, Anchor("opening"), Anchor("opening", 2), PREVIOUS, LAST]
    for call in scenario.current.variant.calls:
        points = breakpoints_for(scenario.prompt(call), dice.sample(anchors, dice.randrange(5)), Ttls())
        marked = editor.marked(call.request, [(slot, point.ttl) for slot, point in points])
        timed = editor.with_ttls(marked, "1h", "1h")
        for edited, ttl in ((marked, "5m"), (timed, "1h")):
            found = scenario.prompt(replace(call, request=edited)).breakpoints
            assert [(each.covers, each.ttl) for each in found] == [(each.covers, ttl) for _, each in points]
            assert [each.blocks for each in groups_of(edited)] == [
                each.blocks for each in groups_of(call.request)
            ]
            assert editor.rebuilt(edited, groups_of(edited)) is edited


def plain_floor(scenario):
    counter, sends, new_blocks = scenario.recorded.config.counter, Counter(), []
    for view in scenario.current.analysis:
        prompt = view.prompt
        counts = counter.prompt(prompt)
        sized = [
            *counts.opening.items(),
            *zip((slot.block.key for slot in prompt.slots), counts.slots, strict=True),
        ]
        keyed = [((prompt.model.id, key), count.tokens) for key, count in sized]
        new_blocks.append({key: tokens for key, tokens in keyed if key not in sends})
        sends.update(key for key, _ in keyed)
    for view, blocks in zip(scenario.current.analysis, new_blocks, strict=True):
        total, read = view.result.predicted.total, view.result.predicted.read
        new = min(round(sum(blocks.values()) + counter.closing_tokens(view.prompt)), total - read)
        written = min(round(sum(tokens for key, tokens in blocks.items() if sends[key] > 1)), new)
        yield scenario.score(view.call, BilledTokens(total - new, 0, written, new - written))


@pytest.mark.parametrize("seed", range(6))
def test_the_floor_equals_one_that_looks_at_every_block_of_every_call(seed):
    scenario = Scenario(analyse(*service(seed)))
    assert floor.floor_cost(scenario, scenario.current) == pytest.approx(sum(plain_floor(scenario)))


@pytest.mark.parametrize("command", ["plan", "check", "cost"])
def test_the_work_grows_with_the_calls_and_not_with_their_histories(command, monkeypatch):
    between, extend, work = SharedList.between, Interner.extend, Counter()

    def counted_between(self, start, end):
        work["slots"] += max(end - start, 0)
        return between(self, start, end)

    def counted_extend(self, history, message):
        work["messages"] += 1
        return extend(self, history, message)

    def work_for(turns):
        session = ctxview.load(write(*conversation(turns)))
        work.clear()
        getattr(session, command)()
        return work.copy()

    monkeypatch.setattr(SharedList, "between", counted_between)
    monkeypatch.setattr(Interner, "extend", counted_extend)
    short, long = work_for(60), work_for(240)
    assert long["slots"] and all(long[name] < 6 * short[name] for name in long)
