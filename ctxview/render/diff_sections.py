"""Lists what the two panes show, block by block, whatever their width."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby, islice, zip_longest

from rich.text import Text

from ctxview.cache.difference import Edit
from ctxview.cache.divergence import Divergence
from ctxview.diff.alignment import Pair, Placed
from ctxview.diff.changes import Edited, Run, outline
from ctxview.diff.explanation import Diff
from ctxview.diff.sides import Side
from ctxview.model.content import text_of
from ctxview.model.words import excerpt
from ctxview.render import verdict
from ctxview.render.figures import amount, counted
from ctxview.render.palette import BAD, FAINT, GOOD, WARN, look
from ctxview.render.passages import Line, Section, Stop, edited_text, fold, from_the_byte, unfolded, unrelated
from ctxview.render.text import visible

_HELPING = 200  # Sections made at a time, so that a diff with thousands opens as quickly as any.
_MOST_IN_A_RUN = 8
_NOUNS = {"tools": "tool", "system": "system block", "messages": "message block"}
_SIGNS = {"removed": ("-", BAD), "added": ("+", GOOD), "moved": ("↷", WARN), "left": ("↷", WARN)}


def differences(diff: Diff, most: int = _HELPING) -> Iterator[Section]:
    if diff.case.comparison.relation == "unknown":
        return iter(())
    return _limited(_Sections(diff).all(), most, "more differences", hides_stops=True)


def harmless(diff: Diff) -> Iterator[Section]:
    if diff.harmless and diff.case.comparison.relation != "unknown":
        yield from (Line(Text()), Line(Text("Differences that do no harm", "bold")))
        yield from (Line(Text("  ") + verdict.harmless(each)) for each in diff.harmless)


def _limited(
    sections: Iterator[Section], most: int, label: str, hides_stops: bool = False
) -> Iterator[Section]:
    yield from islice(sections, most)
    if (following := next(sections, None)) is not None:
        rest = chain([following], sections)
        yield fold(label, partial(_limited, rest, _HELPING, label, hides_stops), hides_stops)


class _Sections:
    def __init__(self, diff: Diff) -> None:
        self._diff = diff

    def all(self) -> Iterator[Section]:
        """The first stop is always the divergence."""
        diagnosis, first = self._diff.diagnosis, self._diff.case.comparison.divergence
        summary = diagnosis.summary if diagnosis else ""
        for part in outline(self._diff.case):
            if isinstance(part, Edited):
                if first and part.edit != first.edit:
                    yield from _by_position(first, summary)
                yield _heading(part.earlier_path, part.edit.path)
                yield from edited_text(part.edit, part.spots())
                first = None
            elif part.how == "same":
                yield self._shared(part.pairs)
            elif part.how == "new":
                yield from self._new(part.pairs)
            else:
                what = _summary_of(part)
                stop: Stop | None = Stop(
                    first.edit if first else Edit(part.pairs[0].slot.path(), "", ""), what
                )
                if first and first.old and first.new:
                    yield from _by_position(first, summary)
                    stop = None
                if part.how == "changed":
                    yield Line(Text(what, "bold"), stop=stop)
                yield from self._changed(part.pairs)
                first = None

    def _shared(self, pairs: list[Pair]) -> Line:
        counts = [
            counted(len(list(run)), _NOUNS[tier]) for tier, run in groupby(pair.slot.tier for pair in pairs)
        ]
        tokens = sum(self._diff.right.sizes.slots[pair.new.position] for pair in pairs if pair.new)
        label = f"{', '.join(counts)}, the same ({amount(tokens)} tokens)"
        return fold(label, lambda: _limited(map(self._same_block, pairs), _HELPING, "more blocks, the same"))

    def _same_block(self, pair: Pair) -> Line:
        def labels(sign: str) -> tuple[Text, Text]:
            diff = self._diff
            return _label(diff.left, pair.old, sign, FAINT), _label(diff.right, pair.new, sign, FAINT)

        def opened() -> Iterator[Section]:
            text = _text(pair.new)
            yield Line(*labels("▾"))
            yield from unfolded(text, 0, len(text))

        return Line(*labels("▸"), opened)

    def _new(self, pairs: list[Pair]) -> Iterator[Section]:
        tokens = sum(self._diff.right.sizes.slots[pair.new.position] for pair in pairs if pair.new)
        yield Line(Text(), Text(f"{counted(len(pairs), 'new block')}, {amount(tokens)} tokens", "bold"))
        yield from _limited(
            (self._block_row(None, pair) for pair in pairs), _MOST_IN_A_RUN, "more new blocks"
        )

    def _changed(self, pairs: list[Pair]) -> Iterator[Section]:
        gone = [pair for pair in pairs if pair.state in ("removed", "left")]
        come = [pair for pair in pairs if pair.state in ("added", "moved")]
        gone.sort(key=lambda pair: pair.old.position if pair.old else 0)
        come.sort(key=lambda pair: pair.new.position if pair.new else 0)
        yield from _limited(
            (self._block_row(*row) for row in zip_longest(gone, come)), _MOST_IN_A_RUN, "more blocks"
        )

    def _block_row(self, gone: Pair | None, come: Pair | None) -> Line:
        diff = self._diff
        old, new = gone and gone.old, come and come.new
        to = f"to {gone.new.slot.path()}" if gone and gone.new else ""
        source = f"from {come.old.slot.path()}" if come and come.old else ""
        left = _label(diff.left, old, *_SIGNS[gone.state], to) if gone else Text()
        right = _label(diff.right, new, *_SIGNS[come.state], source) if come else Text()

        def texts() -> Iterator[Section]:
            yield Line(left, right)
            yield from unrelated(_text(old), _text(new))

        return Line(left, right, texts)


def _by_position(divergence: Divergence, summary: str) -> Iterator[Section]:
    """The cache compares by position, so its first byte can set two unrelated blocks side by side."""
    edit, old = divergence.edit, divergence.old
    yield _heading(old.path(edit.steps) if old else "", edit.path if divergence.new else "")
    yield from from_the_byte(Stop(edit, summary))


def _summary_of(run: Run) -> str:
    counts = Counter("moved" if pair.state == "left" else pair.state for pair in run.pairs)
    noun = _NOUNS[run.pairs[0].slot.tier]
    return ", ".join(f"{counted(count, noun)} {state}" for state, count in counts.items())


def _heading(left: str, right: str) -> Line:
    return Line(Text(visible(left), "bold"), Text(visible(right), "bold"))


def _text(placed: Placed | None) -> str:
    return (
        (text_of(placed.slot.block) or excerpt(placed.slot.block.json[:2000].decode(errors="ignore"), 200))
        if placed
        else ""
    )


def _label(side: Side, placed: Placed | None, sign: str, colour: str, where: str = "") -> Text:
    item = placed and side.breakdown.item_at(placed.position)
    if placed is None or item is None:
        return Text()
    return Text.assemble(
        (f"{sign} {placed.slot.path()} ", colour),
        look(item.label.region),
        f" {visible(item.label.name)}",
        (f" {where}", colour) if where else "",
    )
