"""The plain and slow way to each answer that the product takes a short cut to."""

from contextlib import contextmanager
from functools import reduce

import pytest
from msgspec import Raw, to_builtins
from msgspec.structs import asdict, replace

from ctxview.claude.api.layout import lay_out
from ctxview.domain.request import groups_of
from ctxview.engine.report import summary
from ctxview.engine.report.totals import add_up
from ctxview.engine.threads import endings, parents, threads
from ctxview.ingest.claude_code.rebuild import Rebuilder
from ctxview.ingest.interning import Interner
from ctxview.util.json import parse


class EveryEnding(parents.ParentFinder):
    """It searches for every call's parent, among all the endings of all the calls before it."""

    def _add(self, index, call):
        sender = self._sender(index)
        parent = self._by_ending(index) or self._by_first_turn(index, sender)
        parent = parent or self._by_window(call, sender) or self._by_setup(call, sender)
        self.parents.append(parent)
        self.nearest.append(self._latest_similar(call, None))
        self._note_setup(index)
        if parent and parent.by_ending:
            self._children[parent.call].append(index)
        self._note_question(index, sender)
        for place, each in enumerate(endings.last_turn_endings(call.request.history)):
            parents._keep_latest(self._ended_at[call.agent, each.ending], (index, place == 0))


def every_message(interner, json):
    listed = enumerate(parse(json, list[Raw], "messages"))
    return reduce(interner.extend, (interner.message(raw, f"messages[{n}]") for n, raw in listed), None)


def _hashes_of(requests, sent):
    kept = _hashes_of(requests, requests[sent.base])[: sent.keep] if sent.base in requests else []
    return kept + [hash("")] * (len(kept) < sent.keep) + sent.tail


def whole_request(rebuilder, name):
    """Builds a recorded request from all its hashes, with nothing from the history of its base."""
    requests = rebuilder.recorded.requests
    sent = requests[name]
    return rebuilder._build(replace(sent, base=None, keep=0, tail=_hashes_of(requests, sent))).request


def described(recording):
    """Returns a recording as plain values, which are equal for two loads that give the same."""

    def of_group(group):
        return group and to_builtins(group, builtin_types=[bytes])

    def of_call(call):
        parts = {"tools": None, "system": None, "history": list(map(of_group, groups_of(call.request)))}
        return asdict(call) | {"request": asdict(call.request) | parts, "reply": of_group(call.reply)}

    return list(map(of_call, recording.calls)), recording.files, recording.skipped


def totals_by(played, key_of):
    keys = dict.fromkeys(key_of(call) for call, _ in played)
    return {key: add_up([each for each in played if key_of(each[0]) == key]) for key in keys}


def _keeping_every_call(replay, indexes, of=summary.Summary.of):
    found = of(replay, indexes)
    found.played = [(replay.calls[index], replay.result(index)) for index in indexes]
    return found


def _adding_every_call(self, key_of):
    return totals_by(self.played, lambda c: key_of(c.session, c.request.model, c.time and c.time.date()))


@contextmanager
def no_short_cuts():
    """Every file is read whole and in this process, every message is parsed, and every call is replayed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ctxview.ingest.loader.MIN_BYTES_TO_SKIM", float("inf"))
        patch.setattr(Interner, "_history", every_message)
        patch.setattr(Rebuilder, "request", whole_request)
        patch.setattr(
            "ctxview.engine.replay.full_requests.lay_out",
            lambda request, model, _=None: lay_out(request, model),
        )
        patch.setattr("ctxview.engine.replay.full_requests.is_plain_hit", lambda *_: False)
        patch.setattr(Interner, "has_long_histories", False)
        patch.setattr(threads, "ParentFinder", EveryEnding)
        patch.setattr(summary.Summary, "of", _keeping_every_call)
        patch.setattr(summary.Summary, "_by", _adding_every_call)
        for module in ("ctxview.engine.diff.classify_text", "ctxview.features.plan.fixes.changed_text"):
            patch.setattr(f"{module}.differing_lines", lambda old, new: (old, new))
        yield
