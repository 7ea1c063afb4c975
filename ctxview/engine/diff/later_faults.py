"""Finds the faults that the first divergence hides. Each of them would break the cache once it is fixed."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ctxview.claude.api.cache_key import KEYED_PARAMS
from ctxview.claude.api.layout import lay_out
from ctxview.domain.kinds import Cause, Kind
from ctxview.domain.prompt import Prompt
from ctxview.engine.cache.divergence import Divergence
from ctxview.engine.diff.diagnosis import Diagnosis, diagnose
from ctxview.engine.diff.request_pair import RequestPair


class Fault(NamedTuple):
    requests: RequestPair  # The earlier request is changed so that it has none of the faults before this one.
    divergence: Divergence
    diagnosis: Diagnosis


def faults_between(requests: RequestPair, first: Diagnosis | None) -> Iterator[Fault]:
    """Yields the fault in each part of the request, in cache order. `first` is the pair's own diagnosis."""
    diagnosis, seen = first, set[tuple[Cause, str]]()
    while diagnosis and not diagnosis.expected and (divergence := requests.comparison.divergence):
        if (part := (divergence.cause, divergence.parameter)) in seen:
            return
        seen.add(part)
        yield Fault(requests, divergence, diagnosis)
        if diagnosis.kind is Kind.SIDE_REQUEST or not (before := _without(divergence, requests)):
            return
        requests = RequestPair.of(before, requests.after, requests.relationship)
        diagnosis = diagnose(requests)


def _without(divergence: Divergence, requests: RequestPair) -> Prompt | None:
    """Returns the earlier prompt with the later one's value for the part that diverges."""
    old, new, name = requests.before.request, requests.after.request, divergence.parameter
    if divergence.cause is Cause.MODEL_CHANGED:
        return lay_out(replace(old, model=new.model, sent_to=new.platform), requests.after.model)
    if divergence.cause is Cause.TOOLS_CHANGED:
        return lay_out(replace(old, tools=new.tools), requests.before.model)
    if divergence.cause is Cause.SYSTEM_CHANGED:
        return lay_out(replace(old, system=new.system), requests.before.model)
    if name in KEYED_PARAMS:
        return lay_out(replace(old, params=old.params | {name: new.params.get(name)}), requests.before.model)
    return None
