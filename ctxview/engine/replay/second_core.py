"""Replays the later calls of a long recording in a second process, with exactly the same results.

That process needs the cache as the earlier calls leave it. It makes a guess, by replaying only the few calls
that the later ones are likely to depend on. When the first process reaches the same point, it compares the
guess with its own cache. If they differ in anything that the later calls use, it replays those calls itself.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Hashable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from ctxview.claude.api.pricing import Bill, BilledTokens
from ctxview.domain.location import Location
from ctxview.domain.prompt import Breakpoint
from ctxview.engine.cache.entries import CacheEntry
from ctxview.engine.cache.simulator import BreakpointResult, CacheResult, PrefixEnd, timestamp_of
from ctxview.engine.replay.results import CallResult, Predecessor
from ctxview.util.fork import in_fork
from ctxview.util.shared_list import SharedList

if TYPE_CHECKING:
    from ctxview.engine.replay.replay import Replay

_SPLITS = [percent / 100 for percent in range(50, 76)]  # The shares of the first process that are tried.
_PACKING = 1.12  # A call takes the second process this much longer, because it also packs the result.
_LATEST = 32  # The warm-up has this many of the last calls before the split.
_ANCESTORS = 32
_RESULTS_PER_PIECE = 250  # The first process unpacks one piece while the second one packs the next.
_MAX_WARM_UP = 0.7  # A warm-up with more than this share of the earlier calls saves too little time.
# Without this table, pickle searches for the way to save each object, which takes a third of its time.
_STRUCTS = (CallResult, Predecessor, CacheResult, BreakpointResult, Breakpoint, PrefixEnd, Location, Bill)
_REDUCERS: dict[type, Any] = {each: each.__reduce__ for each in _STRUCTS}
_REDUCERS[BilledTokens] = lambda tokens: (tuple.__new__, (BilledTokens, tuple(tokens)))


class _Guess(NamedTuple):
    keys: set[int]  # The key of every prefix that its calls sent.
    entries: dict[int, Hashable]  # The guessed state of each entry at the split.
    predecessors: dict[int, CallResult]  # The guessed results of the earlier calls that it was compared with.


def finish_on_two_cores(replay: Replay) -> None:
    """Replays the first part of the calls, and adds the results of the rest if the guess was right."""
    roots: list[int] = []  # The first call of each call's conversation.
    for each in replay.predecessors:
        roots.append(roots[each.earlier] if each and each.continues else len(roots))
    split = _best_split(roots)
    with in_fork(lambda: _second_part(replay, roots, split)) as answer:
        replay.result(split - 1)
        if (packed := next(answer, None)) and _is_right(pickle.loads(packed), replay, split):
            results = list(chain.from_iterable(map(pickle.loads, answer)))
            if split + len(results) == len(roots):
                replay.adopt([_with_true_writer(result, replay, split) for result in results])


def _best_split(roots: list[int]) -> int:
    """The second process has to replay a long conversation from its start, so it then gets fewer calls."""

    def duration(split: int) -> float:
        warm_up = roots[roots[split] : split].count(roots[split])
        return max(split, warm_up + _PACKING * (len(roots) - split))

    return min((max(int(share * len(roots)), 1) for share in _SPLITS), key=duration)


def _second_part(replay: Replay, roots: list[int], split: int) -> Iterator[bytes]:
    """Yields the guess, and then the results in pieces."""
    needed = {each.earlier for each in replay.predecessors[split:] if each and each.earlier < split}
    warm_up = _warm_up(replay, roots[:split], needed)
    if len(warm_up) > _MAX_WARM_UP * split:
        return
    later = replay.skipping_to(split, warm_up)
    cache = later.cache_replay
    entries = {key: _state(entry, later, split) for key, entry in cache.cache.entries.by_key.items()}
    cache.sent_keys = sent = list[SharedList[int]]()
    later.result(len(replay.calls) - 1)
    heads = {id(each.head): each.head for each in sent}
    keys = set(chain(*heads.values(), *(each.tail for each in sent)))
    results = later.results()
    predecessors = {index: _as_predecessor(results[index]) for index in needed}
    yield _packed(_Guess(keys, entries, predecessors))
    for start in range(split, len(results), _RESULTS_PER_PIECE):
        yield _packed(results[start : start + _RESULTS_PER_PIECE])


def _packed(value: object) -> bytes:
    pickler = pickle.Pickler(packed := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = _REDUCERS
    pickler.dump(value)
    return packed.getvalue()


def _warm_up(replay: Replay, roots: list[int], needed: set[int]) -> list[int]:
    """Returns the conversations that go on after the split, and the calls that cached their setups."""
    calls, predecessors, split = replay.calls, replay.predecessors, len(roots)
    setups = [(call.request.model, call.request.tools, call.request.system) for call in calls]
    later_setups = set(setups[split:])
    last = {setup: index for index, setup in enumerate(setups[:split]) if setup in later_setups}
    first = {setups[index]: index for index in reversed(range(split)) if setups[index] in later_setups}
    going_on = {roots[index] for index in needed}
    chosen = {index for index, root in enumerate(roots) if root in going_on}
    # The other calls come with their latest ancestors. Otherwise a short history could look like a setup.
    new = {*first.values(), *last.values(), *range(max(split - _LATEST, 0), split)}
    new.update(
        [each.earlier for root in going_on | {roots[index] for index in new} if (each := predecessors[root])]
    )
    for _ in range(_ANCESTORS):
        chosen |= new
        new = {each.earlier for index in new if (each := predecessors[index]) and each.continues} - chosen
    return sorted(chosen)


def _state(entry: CacheEntry, replay: Replay, split: int) -> Hashable:
    """Returns all that a later call can notice about an entry, except for the number of its writer."""
    now = timestamp_of(replay.calls[split])
    is_ready = entry.ready is None or (now is not None and not entry.is_being_written(now))
    pending = entry.pending and entry.pending.fingerprint()
    writer = replay.calls[entry.writer].usage is not None, None if is_ready else (entry.writer, entry.ready)
    facts = entry.ttl, entry.used, entry.tokens, entry.exact, entry.by_server, entry.absent, entry.shortened
    return facts, writer, pending


def _as_predecessor(result: CallResult) -> CallResult:
    """Leaves out the fields that have no effect on a later call."""
    if result.refused:
        return result
    simulated = result.simulated and replace(result.simulated, writer=None)
    return replace(
        result, predecessor=None, simulated=simulated, idle=None, detected_miss=None, is_expected=False
    )


def _is_right(guess: _Guess, replay: Replay, split: int) -> bool:
    entries = replay.cache_replay.cache.entries.by_key
    true = {key: _state(entries[key], replay, split) for key in guess.keys.intersection(entries)}
    guessed = {key: state for key, state in guess.entries.items() if key in guess.keys}
    predecessors = {index: _as_predecessor(replay.result(index)) for index in guess.predecessors}
    return true == guessed and predecessors == guess.predecessors


def _with_true_writer(result: CallResult, replay: Replay, split: int) -> CallResult:
    simulated = result.simulated
    if simulated is None or simulated.writer is None or simulated.writer >= split:
        return result
    writer = replay.cache_replay.cache.entries.by_key[simulated.read_key].writer
    return (
        result if writer == simulated.writer else replace(result, simulated=replace(simulated, writer=writer))
    )
