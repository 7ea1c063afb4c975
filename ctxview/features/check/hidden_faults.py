"""Reports the faults that a miss hides, so that one run of `check` lists everything that needs a fix."""

from collections.abc import Container, Iterator
from dataclasses import replace

from ctxview.claude.api.pricing import BilledTokens
from ctxview.claude.api.ttl import outlasts
from ctxview.domain.kinds import Kind
from ctxview.domain.miss import SMALL_LOSS, Miss
from ctxview.domain.rules import Rule
from ctxview.engine.analysis import Analysis, CallView
from ctxview.engine.diff.later_faults import Fault, faults_between
from ctxview.engine.diff.request_pair import RequestPair
from ctxview.engine.diff.resent import resent_tokens
from ctxview.engine.replay.common_misses import at_divergence
from ctxview.features.check.findings import Finding, sizes_of
from ctxview.features.check.misses import finding_for

_SAMPLE = 40  # Only this many misses of each sort are searched, because a fault repeats.


def hidden_faults(analysis: Analysis, harmless: Container[CallView]) -> Iterator[Finding]:
    """The misses of the `harmless` calls need no fix, so they are not searched."""
    similar: dict[object, list[tuple[int, Miss]]] = {}
    programs = analysis.threads.programs()
    for index, miss in analysis.summary.misses:
        view = analysis[index]
        if view.result.simulated and not view.call.client.builds_requests and view not in harmless:
            similar.setdefault((programs[index], miss.group_key), []).append((index, miss))
    for index, miss in sorted(each for misses in similar.values() for each in _spread(misses)):
        view = analysis[index]
        if requests := view.pair:
            faults = list(faults_between(requests, view.diagnosis))
            yield from _behind(view, faults[1:] if miss.at_divergence else faults)
            is_resent = faults or requests.comparison.relation == "extends"
            if (
                is_resent
                and not view.call.has_unknown_breakpoints
                and not outlasts(view.result.idle or 0, "1h")
                and miss.kind not in (Kind.NO_BREAKPOINT, Kind.SIDE_REQUEST)
            ):
                yield from _missing_breakpoint(view, requests, faults)


def _spread(misses: list[tuple[int, Miss]]) -> list[tuple[int, Miss]]:
    return misses[:: max(len(misses) // _SAMPLE, 1)]


def _behind(view: CallView, faults: list[Fault]) -> Iterator[Finding]:
    for fault in faults:
        requests, divergence, diagnosis = fault
        is_cached = bool(requests.before.breakpoints) and not requests.comparison.past_breakpoints
        if diagnosis.blames_breakpoint and not is_cached:
            continue
        sizes, kept = sizes_of(view), requests.before.cached_within(divergence.position)
        end, is_passage = requests.before.length, diagnosis.kind is Kind.PASSAGE
        tokens = round(resent_tokens(requests, sizes, kept, end, only_ends=is_passage))
        if is_cached or tokens >= SMALL_LOSS:
            finding = finding_for(view, at_divergence(divergence, diagnosis, tokens))
            yield replace(
                finding,
                message=f"{diagnosis.summary}, so the cache would still miss after the other fixes.",
                cost_usd=view.extra_cost(BilledTokens(written_5m=tokens)),
                is_measured=False,
                fault=fault,
            )


def _missing_breakpoint(view: CallView, requests: RequestPair, faults: list[Fault]) -> Iterator[Finding]:
    """Reports text that would be resent without a breakpoint even if it had no fault."""
    start, end = requests.after.cached_slots, requests.before.length
    if requests.before.cached_within(end) == end or any(each.diagnosis.blames_breakpoint for each in faults):
        return
    tokens = round(resent_tokens(requests, sizes_of(view), start, end, only_ends=True))
    if tokens >= SMALL_LOSS:
        fix = (Kind.NO_BREAKPOINT if view.call.request.has_reply else Kind.UNMARKED_PREFIX).fix
        yield Finding(
            Rule.NO_BREAKPOINT,
            (view,),
            "Text is sent again without a breakpoint, so the other fixes alone will not cache it.",
            fix,
            view.prompt.slots[-1].location(),
            tokens,
            view.extra_cost(BilledTokens(uncached=tokens)),
        )
