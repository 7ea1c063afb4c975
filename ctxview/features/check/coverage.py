"""The rule that fails a check that had nothing, or too little, to look at."""

from collections import Counter
from collections.abc import Iterator

from ctxview.domain.rules import Rule
from ctxview.engine.analysis import Analysis
from ctxview.features.check.findings import Finding
from ctxview.util.format import counted, excerpt, first_few

_MAX_ERRORS = 3


def nothing_checked(analysis: Analysis) -> Iterator[Finding]:
    calls = analysis.calls
    failed = tuple(view for view in analysis if view.call.failure and not view.call.usage)
    if 2 * len(failed) > len(calls):
        errors = [excerpt(name) for name, _ in Counter(view.call.failure for view in failed).most_common()]
        is_all = len(failed) == len(calls)
        which = "Every call" if is_all else f"{len(failed):,} of {len(calls):,} calls"
        yield Finding(
            Rule.NOTHING_CHECKED,
            failed,
            f"{which} failed ({first_few(errors, _MAX_ERRORS)}). A failed call shows nothing about caching.",
            "Make the calls succeed and record them again, or check the requests without their responses.",
            level="error" if is_all else "warning",
            tab="timeline",
            group_key="failed",
        )
    partial = tuple(view for view in analysis if view.call.may_hide_miss)
    if 2 * len(partial) > len(calls):
        yield Finding(
            Rule.NOTHING_CHECKED,
            partial,
            f"For {len(partial):,} of {counted(len(calls), 'request')}, the log lacks content or cache "
            "counts, so it may hide misses.",
            "Make the log keep whole prompts and cache counts, or record the calls with `ctxview record`.",
            level="warning",
            tab="timeline",
            group_key="partial",
        )
    unreadable = [each for each in analysis.recording.skipped if each.is_unreadable]
    # A transcript has many rows for each call, so the two numbers cannot be compared.
    if len(unreadable) > len(calls) and not any(call.activity for call in calls):
        yield Finding(
            Rule.NOTHING_CHECKED,
            (analysis[0],),
            f"Only {counted(len(calls), 'request')} could be checked, and {len(unreadable):,} parts "
            f"of the input could not be read. The first is {unreadable[0]}.",
            "Repair the code that writes the recording, or leave the other files out.",
            tab="timeline",
            group_key="unreadable",
        )
