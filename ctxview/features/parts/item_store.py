"""Adds up the costs of the items of all parts on disk. A long log has about two items for each call."""

import pickle
import zlib
from collections.abc import Iterator

from msgspec.structs import astuple

from ctxview.engine.cost.items import CostItem
from ctxview.engine.cost.ledger import ItemCost
from ctxview.features.avoidable import may_be_avoidable
from ctxview.util.database import TemporaryDatabase

ItemRow = tuple[int, int, float, int, float, bool, bytes]  # The columns of the table.
_IN_NO_REQUEST = -1
_TABLE = """
    CREATE TABLE items (request, place, usd, calls, tokens, may_be_avoidable, packed, UNIQUE (request, place))
"""
_ADD = f"""
    INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (request, place) DO UPDATE SET
        usd = usd + excluded.usd,
        calls = calls + excluded.calls,
        tokens = tokens + IIF(request = {_IN_NO_REQUEST}, excluded.tokens, 0)
"""


def item_row(each: ItemCost, request: int) -> ItemRow:
    """`request` is the index of the item's first call in the whole recording."""
    item = each.item
    place = zlib.crc32(repr((item.name, item.kind.value, item.path, item.ranges)).encode())
    name, kind, _, *rest = astuple(item)
    packed = pickle.dumps(((name, kind, request, *rest), each.session, each.is_from_claude_code))
    key = _IN_NO_REQUEST if each.is_unsent else request
    return key, place, each.usd, each.calls, item.tokens, may_be_avoidable(each), packed


class ItemStore:
    def __init__(self) -> None:
        self._db = TemporaryDatabase(_TABLE)

    def add(self, rows: list[ItemRow]) -> None:
        self._db.write(_ADD, rows)

    def __len__(self) -> int:
        count: int = self._db.row("SELECT COUNT(*) FROM items")[0]
        return count

    def __iter__(self) -> Iterator[ItemCost]:
        return self._ranked("TRUE")

    def may_be_avoidable(self) -> Iterator[ItemCost]:
        return self._ranked("may_be_avoidable")

    def _ranked(self, condition: str) -> Iterator[ItemCost]:
        # Sorting only the rowids is much faster, and often only the first few items are read.
        for (rowid,) in self._db.rows(f"SELECT rowid FROM items WHERE {condition} ORDER BY usd DESC, rowid"):
            query = "SELECT request, usd, calls, tokens, packed FROM items WHERE rowid = ?"
            request, usd, calls, tokens, packed = self._db.row(query, rowid)
            fields, session, is_from_claude_code = pickle.loads(packed)
            origin = session, is_from_claude_code
            yield ItemCost(CostItem(*fields), usd, calls, round(tokens), *origin, request == _IN_NO_REQUEST)
