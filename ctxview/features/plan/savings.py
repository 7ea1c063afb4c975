"""Gives a plan's saving for a month, and for each feature of an app."""

import math
from collections import defaultdict
from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

from ctxview.engine.analysis import Analysis
from ctxview.features.plan.scenario import PricedVariant, Scenario

_DAYS_IN_A_MONTH = 30
_DAY = timedelta(days=1)
_ABOUT_A_DAY = timedelta(hours=23)  # The first and last call of a daily log are a little under a day apart.


class FeatureSaving(NamedTuple):
    name: str
    cost_usd: float  # Before the fixes.
    saved_usd: float
    saved_usd_per_month: float | None


def days_covered(recorded: Analysis) -> float | None:
    """Returns the number of days of traffic, or None if there is less than one.

    Three working days have only two nights between their calls. So the longest pause is added once more, as
    far as that completes the last day.
    """
    times = sorted(time for index in recorded.selected if (time := recorded.calls[index].time))
    if not times or (span := times[-1] - times[0]) < _ABOUT_A_DAY:
        return None
    pause = max(later - earlier for earlier, later in pairwise(times))
    return max(min((span + pause) / _DAY, math.ceil(span / _DAY)), 1)


def per_month(usd: float | None, days: float | None) -> float | None:
    return usd * _DAYS_IN_A_MONTH / days if usd is not None and days else None


def by_feature(scenario: Scenario, best: PricedVariant, days: float | None) -> list[FeatureSaving]:
    """Returns the largest saving first. The list is empty if a call has no price."""
    recorded, members = scenario.recorded, defaultdict[str, list[int]](list)
    for index in filter(scenario.rewrites, recorded.selected):
        members[recorded.feature_names[index]].append(index)
    if len(members) < 2 or best.price.cost.unknown:
        return []
    found = []
    for name, indexes in members.items():
        before, after = (sum(each.scores[index] for index in indexes) for each in (scenario.current, best))
        found.append(FeatureSaving(name, before, before - after, per_month(before - after, days)))
    return sorted(found, key=lambda each: (-each.saved_usd, -each.cost_usd))
