"""Keeps packed calls in a temporary database, sorts them by time, and cuts them into parts.

A part has a run of consecutive calls, and the few other calls that are needed to explain them: the rest of
their conversations, and the first and the nearest calls with the same setup, user or opening.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby, islice
from operator import itemgetter
from typing import NamedTuple

from ctxview.domain.calls import Call
from ctxview.engine.threads.link_names import NEAREST
from ctxview.features.parts.packing import DIGEST_SIZE, EPOCH, MICROSECOND, Chunk, Unpacker, pack
from ctxview.ingest.interning import Interner
from ctxview.ingest.merging import without_duplicates
from ctxview.util.database import TemporaryDatabase

_BEFORE_ALL = -(2**63)

_COPIES_AT_ONCE = 2000
_MAX_BRANCHES = 256  # The bundles of one conversation that a part gets, before it and after it.
_MAX_PIECES = 32  # A conversation is followed back through at most this many chunks.
_TABLES = """
    CREATE TABLE setups (digest BLOB PRIMARY KEY, packed BLOB);
    CREATE TABLE bundles (id INTEGER PRIMARY KEY, continues, conversation, setups BLOB, packed BLOB);
    CREATE TABLE names (bundle INTEGER, name INTEGER, has_reply INTEGER);
    CREATE TABLE calls (file INTEGER, moment INTEGER, bundle INTEGER, position INTEGER, copy_name INTEGER);
"""
# The rowids of `ordered` are the request numbers. `shared` has only the names that several bundles have.
_SORT = """
    CREATE TABLE ordered AS SELECT bundle, position FROM calls ORDER BY moment, rowid;
    CREATE INDEX ordered_by_bundle ON ordered (bundle, position);
    CREATE TABLE spans (bundle INTEGER PRIMARY KEY, first INTEGER);
    INSERT INTO spans SELECT bundle, MIN(rowid) - 1 FROM ordered GROUP BY bundle;
    CREATE TABLE shared AS SELECT name, bundle, first, has_reply FROM names JOIN spans USING (bundle)
        WHERE name IN (SELECT name FROM names GROUP BY name HAVING COUNT(*) > 1);
    DROP TABLE names;
    CREATE INDEX shared_by_bundle ON shared (bundle, name);
    CREATE INDEX shared_by_first ON shared (name, first, bundle);
    CREATE INDEX shared_with_reply ON shared (name, first, bundle) WHERE has_reply;
"""
_FIRST = "SELECT bundle FROM shared WHERE name = ? ORDER BY first LIMIT 1"
# One call with a reply shows that a setup is used for conversations, and not only for single questions.
_FIRST_WITH_REPLY = "SELECT bundle FROM shared WHERE name = ? AND has_reply ORDER BY first LIMIT 1"
_BEFORE = "SELECT bundle FROM shared WHERE name = ? AND first < ? ORDER BY first DESC LIMIT ?"
_AFTER = "SELECT bundle FROM shared WHERE name = ? AND first >= ? ORDER BY first LIMIT ?"
_COPIES = """
    SELECT copy_name, rowid, file, bundle, position FROM calls WHERE copy_name IN
        (SELECT copy_name FROM calls GROUP BY copy_name HAVING COUNT(DISTINCT file) > 1)
    ORDER BY copy_name
"""
_Row = tuple[int, int, int, int]  # The rowid, file, bundle and position of a call.


class PackedPart(NamedTuple):
    own: range  # The indexes of the calls that the part is for.
    bundles: list[tuple[bytes, dict[int, int]]]  # Each with the indexes of its calls, by their position.
    setups: dict[bytes, bytes]

    def unpacked(self) -> dict[int, Call]:
        """Returns the calls in order, by their index in the whole recording."""
        unpacker, calls = Unpacker(self.setups, Interner()), dict[int, Call]()
        for packed, indexes in self.bundles:
            bundle = unpacker.calls_in(packed)
            calls.update((index, bundle[position]) for position, index in indexes.items())
        return dict(sorted(calls.items(), key=itemgetter(0)))


class Spool:
    def __init__(self) -> None:
        self._db = TemporaryDatabase(_TABLES)
        self._bundles, self._latest = 0, _BEFORE_ALL
        self._files: set[int] = set()
        self.calls = 0
        self.times: list[datetime] = []  # The earliest and the latest.

    def add(self, file: int, chunk: Chunk) -> None:
        """Calls with the same time keep the order in which they are added, as do calls with no time."""
        start, rows = self._add_bundles(chunk), []
        for moment, bundle, position, copy_name in chunk.calls:
            self._latest = self._latest if moment is None else moment
            rows.append((file, self._latest, start + bundle, position, copy_name))
        self._db.write("INSERT INTO calls VALUES (?, ?, ?, ?, ?)", rows)
        self._files.add(file)
        self.calls += len(rows)
        if moments := [each.moment for each in chunk.calls if each.moment is not None]:
            times = [*self.times, EPOCH + min(moments) * MICROSECOND, EPOCH + max(moments) * MICROSECOND]
            self.times = [min(times), max(times)]

    def _add_bundles(self, chunk: Chunk) -> int:
        start, self._bundles = self._bundles, self._bundles + len(chunk.bundles)
        numbered = list(enumerate(chunk.bundles, start))
        self._db.write("INSERT OR IGNORE INTO setups VALUES (?, ?)", chunk.setups.items())
        rows = (
            (number, each.continues, each.conversation, b"".join(each.setups), each.packed)
            for number, each in numbered
        )
        self._db.write("INSERT INTO bundles VALUES (?, ?, ?, ?, ?)", rows)
        names = ((number, name, bool(each.conversation)) for number, each in numbered for name in each.names)
        self._db.write("INSERT INTO names VALUES (?, ?, ?)", names)
        return start

    def calls_by_file(self, interner: Interner) -> dict[int, list[Call]]:
        """Returns every call, in the order in which they were added."""
        rows = list(self._db.rows("SELECT rowid, file, bundle, position FROM calls"))
        return _by_file(self._calls_at(rows, interner))

    def sort(self) -> None:
        """Merges the calls that are in several files, and puts the calls in order. Add no more after this."""
        if len(self._files) > 1:
            copies = groupby(list(self._db.rows(_COPIES)), itemgetter(0))
            groups = ([row[1:] for row in rows] for _, rows in copies)
            while batch := [row for group in islice(groups, _COPIES_AT_ONCE) for row in group]:
                self._merge_copies(sorted(batch))
        self._db.run(_SORT)
        (self.calls,) = self._db.row("SELECT COUNT(*) FROM ordered")

    def _merge_copies(self, rows: list[_Row]) -> None:
        calls = self._calls_at(rows, Interner())
        kept = without_duplicates(_by_file(calls).values(), are_single=False)
        originals = set(calls.values())
        merged, gone = [call for call in kept if call not in originals], originals.difference(kept)
        rowids: dict[object, list[int]] = defaultdict(list)
        for row, call in calls.items():
            if call in gone:
                rowids[call.where, call.time].append(row[0])
        # A merged call has the position in its file of one of its copies, and takes over that copy's row.
        start = self._add_bundles(chunk := pack(merged))
        moves = [
            (start + placed.bundle, placed.position, rowids[call.where, call.time].pop(0))
            for call, placed in zip(merged, chunk.calls, strict=True)
        ]
        self._db.write("UPDATE calls SET bundle = ?, position = ? WHERE rowid = ?", moves)
        unused = ((rowid,) for each in rowids.values() for rowid in each)
        self._db.write("DELETE FROM calls WHERE rowid = ?", unused)

    def _calls_at(self, rows: list[_Row], interner: Interner) -> dict[_Row, Call]:
        packed, setups = self._packed({bundle for _, _, bundle, _ in rows})
        unpacker = Unpacker(setups, interner)
        bundles = {number: unpacker.calls_in(each) for number, each in packed.items()}
        return {row: bundles[row[2]][row[3]] for row in rows}

    def parts(self, size: int) -> Iterator[PackedPart]:
        for start in range(0, self.calls, size):
            own = range(start, min(start + size, self.calls))
            packed, setups = self._packed(self._bundles_for(own))
            indexes = "SELECT position, rowid - 1 FROM ordered WHERE bundle = ?"
            bundles = [(each, dict(self._db.rows(indexes, number))) for number, each in packed.items()]
            yield PackedPart(own, bundles, setups)

    def _bundles_for(self, own: range) -> set[int]:
        in_part = "SELECT DISTINCT bundle FROM ordered WHERE rowid > ? AND rowid <= ?"
        chosen = self._column(in_part, own.start, own.stop)
        names = f"SELECT DISTINCT name FROM shared WHERE bundle IN ({in_part})"
        conversations = self._column(
            f"SELECT conversation FROM bundles WHERE id IN ({in_part})", own.start, own.stop
        )
        for name in self._column(names, own.start, own.stop):
            most = _MAX_BRANCHES if name in conversations else NEAREST
            chosen |= self._column(_FIRST, name) | self._column(_FIRST_WITH_REPLY, name)
            chosen |= self._column(_BEFORE, name, own.start, most) | self._column(
                _AFTER, name, own.stop, most
            )
        # Conversations are taken from their start. Otherwise a shared history could be mistaken for a shared
        # system prompt.
        earlier = "SELECT continues, first FROM bundles JOIN spans ON id = bundle WHERE id = ? AND continues"
        new = set(chosen)
        for _ in range(_MAX_PIECES):
            links = [link for bundle in new for link in self._db.rows(earlier, bundle)]
            new = {bundle for link in links for bundle in self._column(_BEFORE, *link, NEAREST)} - chosen
            chosen |= new
        return chosen

    def _packed(self, bundles: Iterable[int]) -> tuple[dict[int, bytes], dict[bytes, bytes]]:
        packed, digests = {}, set[bytes]()
        for number in sorted(bundles):
            query = "SELECT setups, packed FROM bundles WHERE id = ?"
            setups, packed[number] = self._db.row(query, number)
            digests.update(setups[at : at + DIGEST_SIZE] for at in range(0, len(setups), DIGEST_SIZE))
        query = "SELECT packed FROM setups WHERE digest = ?"
        return packed, {digest: self._db.row(query, digest)[0] for digest in digests}

    def _column(self, query: str, *values: int) -> set[int]:
        return {value for (value,) in self._db.rows(query, *values)}


def _by_file(calls: dict[_Row, Call]) -> dict[int, list[Call]]:
    files: dict[int, list[Call]] = defaultdict(list)
    for (_, file, _, _), call in calls.items():
        files[file].append(call)
    return files
