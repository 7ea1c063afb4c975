"""Where a request first differs from an earlier one, and the text on both sides."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest

from rich.text import Text

from ctxview.analysis import Inspection, Link
from ctxview.cache.divergence import Divergence
from ctxview.context.regions import excerpt
from ctxview.render.context import item_row
from ctxview.render.palette import BAD, FAINT, GOOD, MARK, WARN, titled
from ctxview.render.text import amount, cell, counted, place, visible, wrap

_WHAT = {
    "model_changed": "The model changed",
    "tools_changed": "The tools changed",
    "system_changed": "The system prompt changed",
    "params_changed": "A parameter changed",
    "messages_changed": "The messages changed",
}


def brief(link: Link | None) -> Text:
    """For a row in a list of requests."""
    if link is None:
        return Text("starts a thread", FAINT)
    comparison, earlier = link.comparison, link.earlier + 1
    if divergence := comparison.divergence:
        verb, colour = (
            ("breaks", BAD)
            if link.is_break
            else ("leaves" if link.is_parent else "new thread; leaves", FAINT)
        )
        return Text(f"{verb} {earlier} at {place(divergence.path, divergence.offset)}", colour)
    if comparison.relation == "unknown":
        return Text("incomplete", WARN)
    return Text(f"{'extends' if comparison.relation == 'extends' else 'repeats'} {earlier}", FAINT)


def verdict(view: Inspection) -> Iterator[Text]:
    link = view.link
    if link is None:
        yield Text("This is the first request: there is nothing before it to compare with.", "bold")
        return
    comparison, earlier = link.comparison, f"request {link.earlier + 1}"
    if divergence := comparison.divergence:
        yield Text.assemble(
            (f"First difference from {earlier}: ", "bold"),
            (place(divergence.path, divergence.offset), f"bold {BAD}"),
        )
        yield from _consequence(view, divergence)
    elif comparison.relation == "unknown":
        yield Text(
            f"It cannot be compared with {earlier}: one of the two is not recorded in full.", f"bold {WARN}"
        )
    elif comparison.relation == "identical":
        yield Text(f"No difference: the cache sees the same prompt as in {earlier}.", f"bold {GOOD}")
    else:
        added = view.sizes.slots[comparison.shared_slots :]
        extent = "what is recorded" if view.prompt.request.gap else "all"
        yield Text(f"No divergence: {extent} of {earlier} is a prefix of this one.", f"bold {GOOD}")
        yield Text(f"It adds {counted(len(added), 'block')}, {amount(sum(added))} tokens.")
    if comparison.past_breakpoints:
        yield Text(f"That is after the last breakpoint of {earlier}, so nothing cached is lost.", GOOD)
    if not link.is_parent:
        yield Text("This request starts a thread, so it is compared with the one before it.", FAINT)
    if (gap := view.prompt.request.gap) and comparison.relation != "unknown":
        yield Text(f"{gap.value} Only the messages are compared.", WARN)


def _consequence(view: Inspection, divergence: Divergence) -> Iterator[Text]:
    breakdown = view.breakdown
    line = Text(_WHAT[divergence.cause] + (f": {divergence.note}" if divergence.note else ""))
    item = breakdown.item_at(divergence.position, divergence.steps, divergence.index)
    if item and item.slot and divergence.path.startswith(item.slot.path()):
        line += Text.assemble(
            ", in ", titled(item.label.region), f" ({visible(excerpt(item.label.name, 28))})"
        )
    yield line + "."
    same = breakdown.tokens_before(divergence.position) if divergence.position else 0
    yield Text(
        f"The blocks before it hold {amount(same, exact=not same)} of {amount(breakdown.used)} tokens."
    )


def _around(text: str, index: int, width: int, rows: int) -> list[Text]:
    """Rows on each side of a character. Only these are wrapped, however long the text."""
    start = max(index - rows * width, 0)
    shown, mark = text[start : index + rows * width], index - start
    shown += "∎" if index == len(text) else ""  # The text ends where the other goes on.
    spans = list(wrap(shown, width))
    marked = next(row for row, (_, end) in enumerate(spans) if mark < end)
    drawn = []
    for begin, end in spans[max(marked - rows // 2, 0) :][:rows]:
        row = Text(visible(shown[begin:end]))
        row.stylize(FAINT, 0, max(mark - begin, 0))
        row.highlight_words(["↵"], FAINT)
        if begin <= mark < end:
            row.stylize(MARK, mark - begin, mark - begin + 1)
        drawn.append(row)
    return drawn


def _added(view: Inspection, shared_slots: int, width: int, rows: int) -> Iterator[Text]:
    items = [item for item in view.breakdown.items if item.slot and item.position >= shared_slots]
    listed = items if len(items) <= rows else items[: rows - 1]
    yield from (item_row(item, width) for item in listed)
    if len(listed) < len(items):
        yield Text(f"{'':10}and {len(items) - len(listed):,} more", FAINT)


def panes(view: Inspection, width: int, rows: int) -> Text:
    """The two sides around the divergence. Without one, what the request adds."""
    link = view.link
    if link is None or link.comparison.relation == "unknown":
        return Text()
    divergence = link.comparison.divergence
    if divergence is None:
        return Text("\n").join(_added(view, link.comparison.shared_slots, width, max(rows, 1)))
    half = (width - 3) // 2
    sides = [
        [Text(f"request {n}", "bold"), *_around(text, divergence.index, half, max(rows - 1, 1))]
        for n, text in ((link.earlier + 1, divergence.before), (view.index + 1, divergence.after))
    ]
    lines = (
        cell(left, half) + Text(" │ ", FAINT) + cell(right, half)
        for left, right in zip_longest(*sides, fillvalue=Text())
    )
    return Text("\n").join(lines)
