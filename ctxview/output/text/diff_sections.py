"""Lists what the two panes of a diff show, block by block. `diff_rows` fits the result to a width."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby, islice, zip_longest

from rich.text import Text

from ctxview.domain.blocks import text_of
from ctxview.domain.location import Location
from ctxview.engine.cache.divergence import Divergence
from ctxview.engine.cache.field_edits import Edit
from ctxview.engine.context.inspection import MeasuredRequest
from ctxview.engine.diff.alignment import BlockPair, PositionedSlot
from ctxview.engine.diff.changes import BlockRun, EditedField, list_changes
from ctxview.engine.diff.explain import Diff
from ctxview.output.text import diff_summary
from ctxview.output.text.diff_excerpts import (
    DifferenceStop,
    DiffLine,
    Section,
    edited_text,
    fold,
    from_first_difference,
    unfolded,
    unrelated,
)
from ctxview.output.text.layout import place, visible
from ctxview.output.text.palette import BAD, FAINT, GOOD, WARN, region_symbol
from ctxview.util.format import amount, counted, excerpt

_PAGE_SECTIONS = 200  # Sections are built this many at a time, so that a huge diff opens quickly too.
_MAX_IN_A_RUN = 8
_NOUNS = {"tools": "tool", "system": "system block", "messages": "message block"}
_SIGNS = {"removed": ("-", BAD), "added": ("+", GOOD), "moved": ("↷", WARN), "left": ("↷", WARN)}


def differences(diff: Diff, most: int = _PAGE_SECTIONS) -> Iterator[Section]:
    if diff.requests.comparison.relation == "unknown":
        return iter(())
    return _limited(_Sections(diff).all(), most, "more differences", hides_stops=True)


def harmless(diff: Diff) -> Iterator[Section]:
    if diff.harmless and diff.requests.comparison.relation != "unknown":
        yield from (DiffLine(Text()), DiffLine(Text(diff_summary.HARMLESS_HEADING, "bold")))
        yield from (DiffLine(Text("  ") + diff_summary.harmless(each)) for each in diff.harmless)


def _limited(
    sections: Iterator[Section], most: int, label: str, hides_stops: bool = False
) -> Iterator[Section]:
    yield from islice(sections, most)
    if (following := next(sections, None)) is not None:
        rest = chain([following], sections)
        yield fold(label, partial(_limited, rest, _PAGE_SECTIONS, label, hides_stops), hides_stops)


class _Sections:
    def __init__(self, diff: Diff) -> None:
        self._diff = diff

    def all(self) -> Iterator[Section]:
        """Yields every section. The first `DifferenceStop` is always the divergence."""
        diagnosis, first = self._diff.diagnosis, self._diff.requests.comparison.divergence
        summary = diagnosis.summary if diagnosis else ""
        for part in list_changes(self._diff.requests):
            if isinstance(part, EditedField):
                if first and part.edit != first.edit:
                    yield from _by_position(first, summary)
                yield _heading(part.earlier_field, part.edit.field)
                yield from edited_text(part.edit, part.text_changes())
                first = None
            elif part.how == "same":
                yield self._shared(part.pairs)
            elif part.how == "new":
                yield from self._new(part.pairs)
            else:
                what = _summary_of(part)
                edit = first.edit if first else Edit(part.pairs[0].slot.location(), "", "")
                stop: DifferenceStop | None = DifferenceStop(edit, what)
                if first and first.old and first.new:
                    yield from _by_position(first, summary)
                    stop = None
                if part.how == "changed":
                    yield DiffLine(Text(what, "bold"), stop=stop)
                yield from self._changed(part.pairs)
                first = None

    def _shared(self, pairs: list[BlockPair]) -> DiffLine:
        by_tier = groupby(pair.slot.tier for pair in pairs)
        counts = [counted(len(list(run)), _NOUNS[tier]) for tier, run in by_tier]
        tokens = sum(self._diff.right.sizes.slots[pair.new.position] for pair in pairs if pair.new)
        return fold(
            f"Unchanged: {', '.join(counts)} ({amount(tokens)} tokens)",
            lambda: _limited(map(self._same_block, pairs), _PAGE_SECTIONS, "more unchanged blocks"),
        )

    def _same_block(self, pair: BlockPair) -> DiffLine:
        def labels(sign: str) -> tuple[Text, Text]:
            diff = self._diff
            return _label(diff.left, pair.old, sign, FAINT), _label(diff.right, pair.new, sign, FAINT)

        def opened() -> Iterator[Section]:
            text = _text(pair.new)
            yield DiffLine(*labels("▾"))
            yield from unfolded(text, 0, len(text))

        return DiffLine(*labels("▸"), opened)

    def _new(self, pairs: list[BlockPair]) -> Iterator[Section]:
        tokens = sum(self._diff.right.sizes.slots[pair.new.position] for pair in pairs if pair.new)
        yield DiffLine(Text(), Text(f"{counted(len(pairs), 'new block')}, {amount(tokens)} tokens", "bold"))
        yield from _limited((self._block_row(None, pair) for pair in pairs), _MAX_IN_A_RUN, "more new blocks")

    def _changed(self, pairs: list[BlockPair]) -> Iterator[Section]:
        removed = [pair for pair in pairs if pair.state in ("removed", "left")]
        added = [pair for pair in pairs if pair.state in ("added", "moved")]
        removed.sort(key=lambda pair: pair.old.position if pair.old else 0)
        added.sort(key=lambda pair: pair.new.position if pair.new else 0)
        rows = (self._block_row(*row) for row in zip_longest(removed, added))
        yield from _limited(rows, _MAX_IN_A_RUN, "more blocks")

    def _block_row(self, removed: BlockPair | None, added: BlockPair | None) -> DiffLine:
        diff = self._diff
        old, new = removed and removed.old, added and added.new
        to = f"to {removed.new.slot.location()}" if removed and removed.new else ""
        source = f"from {added.old.slot.location()}" if added and added.old else ""
        left = _label(diff.left, old, *_SIGNS[removed.state], to) if removed else Text()
        right = _label(diff.right, new, *_SIGNS[added.state], source) if added else Text()

        def texts() -> Iterator[Section]:
            yield DiffLine(left, right)
            yield from unrelated(_text(old), _text(new))

        return DiffLine(left, right, texts)


def _by_position(divergence: Divergence, summary: str) -> Iterator[Section]:
    """Yields the blocks at the divergence. They can be unrelated, because the cache compares by position."""
    edit, old = divergence.edit, divergence.old
    yield _heading(old.location(edit.steps) if old else None, edit.field if divergence.new else None)
    yield from from_first_difference(DifferenceStop(edit, summary))


def _summary_of(run: BlockRun) -> str:
    counts = Counter("moved" if pair.state == "left" else pair.state for pair in run.pairs)
    noun = _NOUNS[run.pairs[0].slot.tier]
    return ", ".join(f"{counted(count, noun)} {state}" for state, count in counts.items())


def _heading(left: Location | None, right: Location | None) -> DiffLine:
    return DiffLine(Text(place(left) if left else "", "bold"), Text(place(right) if right else "", "bold"))


def _text(placed: PositionedSlot | None) -> str:
    if placed is None:
        return ""
    return text_of(placed.slot.block) or excerpt(placed.slot.block.json[:2000].decode(errors="ignore"), 200)


def _label(
    side: MeasuredRequest, placed: PositionedSlot | None, sign: str, colour: str, where: str = ""
) -> Text:
    item = placed and side.breakdown.item_at(placed.position)
    if placed is None or item is None:
        return Text()
    return Text.assemble(
        (f"{sign} {placed.slot.location()} ", colour),
        region_symbol(item.label.region),
        f" {visible(item.label.name)}",
        (f" {where}", colour) if where else "",
    )
