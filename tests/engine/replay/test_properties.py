"""What holds for any session, and the replay against the rules as they are written down."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxview.engine.cache.prefixes import PrefixHashes
from ctxview.engine.context.inspection import inspect_request
from ctxview.output.json.report import report_json
from tests.support.builders import LONG, analyse, assistant, at, mark, request, text, usage, user

LIFE = {"5m": 300, "1h": 3600}
STEPS = st.lists(
    st.fixed_dictionaries(
        {
            "pause": st.sampled_from([5, 5, 5, 200, 400, 4000]),
            "added": st.sampled_from([0, 1, 1, 2, 11]),
            "model": st.sampled_from(["claude-sonnet-4-5"] * 4 + ["claude-sonnet-4-6"]),
            "system": st.sampled_from("AAAAB"),
            "system_ttl": st.sampled_from(["5m", "5m", "1h", None]),
            "marks_the_end": st.sampled_from([True, True, True, False]),
        }
    ),
    min_size=2,
    max_size=8,
)


def session(steps):
    """For each step: its time, the request, its blocks, and the TTL of each marked one by its position."""
    time, said = 0, ["Go"]
    for step in steps:
        time += step["pause"]
        said = [*said, *(f"Line {len(said) + n}" for n in range(2 * step["added"]))]
        words = [f"{step['system']}. {LONG}", *said]
        marks = {1: step["system_ttl"], len(words): "5m" if step["marks_the_end"] else None}
        marks = {position: ttl for position, ttl in marks.items() if ttl}
        system, *blocks = (
            mark(each, ttl=marks[n]) if n in marks else text(each) for n, each in enumerate(words, 1)
        )
        messages = [(assistant if n % 2 else user)(block) for n, block in enumerate(blocks)]
        yield time, request(*messages, system=[system], model=step["model"]), words, marks


def blocks_read(played):
    """The rules with nothing clever: every prefix here is over the minimum, and none races."""
    entries = {}
    for time, body, words, marks in played:
        keys = {n: (body["model"], *words[:n]) for n in range(1, len(words) + 1)}
        live = {
            n for n, key in keys.items() if key in entries and time - entries[key][0] <= LIFE[entries[key][1]]
        }
        read = max((n for n in live if any(0 <= end - n < 20 for end in marks)), default=0)
        for n, key in keys.items():
            if n in live and (n <= read or n in marks):
                entries[key] = time, entries[key][1]
            elif n in marks:
                entries[key] = time, marks[n]
        yield read


@given(STEPS)
def test_the_replay_reads_what_the_plain_rules_read(steps):
    played = list(session(steps))
    turns = analyse(*(at(time, body) for time, body, *_ in played)).replay
    assert [turn.simulated.predicted_to.slots for turn in turns] == list(blocks_read(played))


@given(STEPS)
def test_the_figures_add_up(steps):
    answer = report_json(analyse(*(at(time, body) for time, body, *_ in session(steps))))
    for each in answer["requests"]:
        assert sum(each["predicted"].values()) == each["tokens"] and min(each["predicted"].values()) >= 0
        if miss := each["miss"]:
            assert 0 < miss["lost_tokens"] <= each["tokens"] - each["predicted"]["cache_read_input_tokens"]
            assert 0 < miss["cost_usd"] < each["cost_usd"] and miss["cause"] != "unknown"
    assert answer["totals"]["wasted_usd"] == pytest.approx(
        sum(each["cost_usd"] for each in answer["by_cause"]), abs=1e-5
    )


@given(STEPS)
def test_usage_that_agrees_with_the_prediction_changes_no_verdict(steps):
    rows = [(time, body) for time, body, *_ in session(steps)]
    bare = list(analyse(*(at(*row) for row in rows)).replay)
    usages = [usage(turn.billed.read, turn.billed.written, turn.billed.uncached) for turn in bare]
    shown = list(analyse(*(at(*row, used) for row, used in zip(rows, usages, strict=True))).replay)
    assert [turn.miss and turn.miss.kind for turn in shown] == [turn.miss and turn.miss.kind for turn in bare]
    assert [turn.bill.cost for turn in shown] == pytest.approx([turn.bill.cost for turn in bare], rel=0.01)


@given(STEPS)
def test_the_simulator_and_the_diff_agree_on_prefixes_and_their_sizes(steps):
    for view in analyse(*(at(time, body) for time, body, *_ in session(steps))):
        sizes = inspect_request(view).sizes
        assert all(
            abs(each.tokens - sizes.prefix(each.breakpoint.covers)) <= 1
            for each in view.result.simulated.breakpoints
        )
        if view.earlier:
            shared = PrefixHashes(view.prompt).shared_with(PrefixHashes(view.earlier.prompt))
            assert shared == view.comparison.shared_slots
