"""Checks simulated traffic against what was planted in it. Run this module for the figures in the docs."""

import json
from collections import Counter
from functools import cache
from typing import NamedTuple

from ctxview.domain.rules import LEVELS
from ctxview.engine.analysis import Analysis
from ctxview.features.check.runner import check
from ctxview.ingest.loader import load_documents
from tests.support.service import FAULTS, PAIRS, simulate


class Verdict(NamedTuple):
    alarms: list  # The errors and warnings, as pairs of a rule and a fix.
    severity: int  # 2 for an error, 1 for a warning, and otherwise 0.
    missed: list
    wrong_parents: list
    calls: int
    waste: float


@cache
def verdict(seed, faults=()):
    rows, parents = simulate(seed, faults)
    analysis = Analysis.of(
        load_documents([json.dumps(row).encode() for row in rows], "log"), None, "estimate"
    )
    findings = check(analysis).findings
    alarms = [(each.rule.id, each.fix) for each in findings if each.level != "note"]
    found = {number: analysis.request(number).parent for number in parents}
    return Verdict(
        alarms,
        max((LEVELS.index(each.level) for each in findings), default=0),
        [fault for fault in faults if not _is_reported(fault, alarms)],
        [number for number, parent in found.items() if (parent and parent.number) != parents[number]],
        len(parents),
        analysis.summary.totals.wasted.usd,
    )


def _is_reported(fault, alarms):
    rule, fix = FAULTS[fault]
    return any(found == rule and (fix or "") in advice for found, advice in alarms)


def main():
    cases = {"healthy": [()] * 500, "single": [(each,) for each in FAULTS] * 20, "pairs": PAIRS * 3}
    for name, listed in cases.items():
        counts = Counter(recordings=len(listed))
        for seed, faults in enumerate(listed, 40_000):
            found = verdict(seed, faults)
            expected = {FAULTS[each][0] for each in faults} | ({"low-hit-rate"} if faults else set())
            counts.update(f"other alarm: {rule}" for rule, _ in found.alarms if rule not in expected)
            fewer = (tuple(other for other in faults if other != each) for each in faults)
            improved = sum(verdict(seed, each).severity > found.severity for each in fewer)
            counts.update(faults=len(faults), missed=len(found.missed), improved_by_a_fault=improved)
            counts.update(calls=found.calls, wrong_parents=len(found.wrong_parents))
        print(name, dict(counts))


if __name__ == "__main__":
    main()
