"""A call costs only the blocks that it adds, and what makes that possible changes no result."""

import sys
from itertools import islice
from random import Random

import pytest

from ctxview.claude.api import layout
from ctxview.claude.api.model_table import ModelTable
from ctxview.engine.cache import entries
from ctxview.engine.cache.prefixes import PrefixHashes
from ctxview.engine.replay import full_requests, replay, second_core
from ctxview.engine.tokens import estimator
from ctxview.engine.tokens.counter import TokenCounter
from ctxview.util.errors import CtxviewError
from tests.support.branches import branching
from tests.support.builders import (
    LONG,
    analyse,
    assistant,
    at,
    mark,
    request,
    result,
    talk,
    text,
    tool,
    use,
    user,
)
from tests.support.service import simulate

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")  # pytest-xdist has threads.


def results_of(rows):
    return analyse(*rows).replay.results()


def steps_for_the_last_call(turns):
    rows = [at(10 * n, request(*talk(n), system=[mark(LONG)])) for n in range(turns)]
    played, steps = analyse(*(row | {"usage": _hit(n)} for n, row in enumerate(rows))).replay, []
    played.result(turns - 2)
    sys.settrace(lambda *_: steps.append(1) or sys.gettrace())
    try:
        played.result(turns - 1)
    finally:
        sys.settrace(None)
    return len(steps)


def _hit(number):
    return {"input_tokens": 3, "cache_creation_input_tokens": 2000, "cache_read_input_tokens": 2000 * number}


def test_a_call_runs_the_same_number_of_lines_at_any_length():
    assert steps_for_the_last_call(20) == steps_for_the_last_call(60) > 100


@pytest.mark.parametrize("seed", range(12))
def test_renewing_entries_late_gives_the_same_results_as_renewing_them_at_once(seed, monkeypatch):
    rows = branching(seed)
    late = results_of(rows)
    monkeypatch.setattr(entries, "_RENEWED_AT_ONCE", 10**6)
    assert late == results_of(rows)


def test_reads_keep_an_old_entry_alive_for_a_later_fork():
    rows = [at(200 * n, request(*talk(n), system=[mark(LONG)])) for n in range(12)]
    fork = [*talk(6, marked=False), assistant(text("No.")), user(mark("Try again."))]
    results = results_of([*rows, at(2400, request(*fork, system=[mark(LONG)]))])
    assert results[-1].simulated.writer == 6


def random_message(random, number):
    thinking = {"type": "thinking", "thinking": f"Hm {number}.", "signature": "s"}
    loads = result(f"t{number}", [{"type": "tool_reference", "tool_name": random.choice(["late", "absent"])}])
    return random.choice(
        [
            user(text(f"Question {number}?")),
            user(mark(f"Marked {number}.")),
            user(result(f"t{number}", "Done.")),
            user(loads),
            assistant(thinking, use(f"t{number}")),
            assistant(text(f"Answer {number}.")),
            {"role": "system", "content": f"Note {number}.", "clear_at": "next_user_message"},
            *[assistant({"type": "compaction", "content": "So far."})] * (number % 5 == 0),
        ]
    )


@pytest.mark.parametrize("model", ["claude-haiku-4-5", "claude-opus-4-6"])
@pytest.mark.parametrize("seed", range(10))
def test_a_prompt_is_the_same_whatever_it_is_built_on(seed, model):
    random, histories = Random(seed), [[user("Go.")]]
    for number in range(40):
        kept = random.choice(histories[-2:])
        kept = kept[: max(len(kept) - random.choice((0, 0, 0, 1, 3)), 1)]
        histories.append(
            [*kept, *(random_message(random, 3 * number + n) for n in range(random.randint(1, 3)))]
        )
    tools = [tool("now"), tool("late", defer_loading=True)]
    calls = analyse(*(request(*each, model=model, tools=tools) for each in histories)).calls
    base, facts = None, ModelTable()[model]
    for call in calls:
        alone, base = layout.lay_out(call.request, facts), layout.lay_out(call.request, facts, base)
        for name in ("slots", "breakpoints", "markers", "dropped", "deferred", "undefined"):
            assert getattr(base, name) == getattr(alone, name)


@pytest.mark.parametrize("seed", range(20))
def test_a_text_gets_the_same_counts_after_a_similar_text(seed):
    random = Random(seed)
    pieces = ["the", "a", "strengths", " ", " ", " ", "  ", "\n", "...", "é", "안녕", "2026", "it's", "-" * 9]
    known = "".join(random.choices(pieces, k=3000))
    estimator._recent.clear()
    estimator.patterns_in(known)
    start = random.choice((0, 1500, len(known) - 10))
    edited = known[:start] + "".join(random.choices(pieces, k=9)) + known[start + random.randrange(30) :]
    from_known = estimator.patterns_in(edited)
    assert len(estimator._recent) == 1
    estimator._recent.clear()
    assert from_known == estimator.patterns_in(edited)


def test_copies_with_other_breakpoints_count_the_blocks_once(monkeypatch):
    analysis, counted, slots = analyse(request(*talk(3))), [], TokenCounter.slots
    monkeypatch.setattr(TokenCounter, "slots", lambda *args: counted.append(args) or slots(*args))
    hashes = PrefixHashes(prompt := analysis[0].prompt)
    sizes = {hashes.marked([]).counted(prompt.length, analysis.config.counter) for _ in range(3)}
    assert len(sizes) == len(counted) == 1


@pytest.fixture
def guesses(monkeypatch):
    """Forks for any recording, and lists whether each guess was right."""
    verdicts, is_right = [], second_core._is_right
    monkeypatch.setattr(replay, "MIN_CALLS_TO_FORK", 2)
    monkeypatch.setattr(replay, "has_second_core", lambda: True)
    monkeypatch.setattr(second_core, "_LATEST", 2)
    monkeypatch.setattr(second_core, "_MAX_WARM_UP", 1)
    monkeypatch.setattr(
        second_core, "_is_right", lambda *args: verdicts.append(is_right(*args)) or verdicts[-1]
    )
    return verdicts


def on_one_core(rows):
    played = analyse(*rows).replay
    return [played.result(index) for index in range(len(rows))]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks")
def test_two_cores_give_the_same_results_as_one(guesses):
    faults = [(), (), ("clock",), ("name_first",), ("no_breakpoint",), ("short_ttl",), ("sliding_window",)]
    logs = [simulate(seed, each, users=25).rows for seed, each in enumerate(faults)]
    for rows in (*logs, *map(branching, range(6))):
        assert results_of(rows) == on_one_core(rows)
    assert guesses.count(True) > len(guesses) / 2


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks")
def test_a_wrong_guess_is_not_used(guesses):
    def asking(number, document):
        return at(
            10 * number, request(user(mark(document + LONG), text(f"Why {number}?")), system=[mark(LONG)])
        )

    rows = [asking(number, "Shared" if number in (5, 19) else f"Own {number}") for number in range(20)]
    results = results_of(rows)
    assert (guesses, results[19].simulated.writer) == ([False], 5)
    assert results == on_one_core(rows)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks")
def test_the_results_of_a_second_process_that_stops_early_are_not_used(guesses, monkeypatch):
    second_part = second_core._second_part
    monkeypatch.setattr(second_core, "_RESULTS_PER_PIECE", 5)
    monkeypatch.setattr(second_core, "_second_part", lambda *args: islice(second_part(*args), 3))
    rows = simulate(0, (), users=25).rows
    assert (results_of(rows), guesses) == (on_one_core(rows), [True])


def test_the_short_cut_for_a_plain_hit_hides_no_miss(monkeypatch):
    faults = [(), ("clock",), ("name_first",), ("no_breakpoint",), ("short_ttl",), ("sliding_window",)]
    logs = [*(simulate(seed, each).rows for seed, each in enumerate(faults)), *map(branching, range(6))]
    quick = list(map(results_of, logs))
    monkeypatch.setattr(full_requests, "is_plain_hit", lambda *_: False)
    assert quick == list(map(results_of, logs))


def test_no_call_is_served_twice_after_a_request_for_a_size_failed():
    def size_of(index):
        asked.append(index)
        if asked == [0, 1, 2]:
            raise CtxviewError("count_tokens failed")

    asked, played = [], analyse(*(request(*talk(n)) for n in range(1, 5))).replay
    played._size_of = size_of
    with pytest.raises(CtxviewError):
        played.results()
    assert (len(played.results()), asked) == (4, [0, 1, 2, 2, 3])
