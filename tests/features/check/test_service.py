"""`ctxview check` on a simulated service with many users, with and without planted faults."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.service import FAULTS, PAIRS
from tests.support.verdicts import verdict


@pytest.mark.parametrize("seed", range(30))
def test_healthy_traffic_has_no_alarm_and_every_parent_is_right(seed):
    found = verdict(seed)
    assert (found.alarms, found.wrong_parents) == ([], [])


@pytest.mark.parametrize(("seed", "fault"), list(enumerate([*FAULTS] * 2)))
def test_a_fault_is_found(seed, fault):
    found = verdict(seed, (fault,))
    assert (found.missed, found.wrong_parents) == ([], [])
    assert found.waste > verdict(seed).waste or fault == "short_ttl"  # That costs nothing without a pause.


@pytest.mark.parametrize(("seed", "pair"), list(enumerate(PAIRS)), ids=map("+".join, PAIRS))
def test_both_faults_of_a_pair_are_found(seed, pair):
    assert verdict(seed, pair).missed == []


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 5), st.sampled_from(PAIRS))
def test_adding_a_fault_never_improves_the_verdict(seed, pair):
    assert verdict(seed, pair).severity >= max(verdict(seed, (fault,)).severity for fault in pair) > 0


def test_an_unmarked_history_is_waste_when_another_user_has_cached_the_changed_setup():
    alone, both = (verdict(10058, ("unmarked_history", *more)) for more in ((), ("tool_order",)))
    assert both.missed == [] and both.waste > alone.waste
