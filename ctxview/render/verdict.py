"""The answer to a diff in words: where it diverges, what that costs, and the fix."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from rich.text import Text

from ctxview.analysis import Analysis
from ctxview.cache.difference import Edit
from ctxview.context.items import Item
from ctxview.context.regions import MESSAGES, SYSTEM_PROMPT, SYSTEM_TOOLS
from ctxview.diff.case import Tie
from ctxview.diff.explanation import Diff
from ctxview.diff.harmless import Harmless
from ctxview.diff.kinds import Kind
from ctxview.diff.loss import Loss
from ctxview.diff.notes import Note
from ctxview.model.words import excerpt
from ctxview.render.context import share_out
from ctxview.render.figures import amount, counted, dollars, place
from ctxview.render.palette import BAD, FAINT, GOOD, WARN, titled
from ctxview.render.text import visible

_SHORTEST_BAR = 10
_ELSEWHERE = (
    "If the API reads less, look outside these two: a pause past the TTL, calls sent at once, "
    "another workspace, or a gateway. `ctxview record` takes the times and usage that tell."
)


def brief(analysis: Analysis, index: int) -> Text:
    """For a row in a list of requests."""
    link, diagnosis, turn = analysis.link(index), analysis.diagnosis(index), analysis.replay.peek(index)
    if turn and turn.waste and not turn.waste.at_divergence:
        return Text.assemble(
            ("refused" if turn.refused else "misses", BAD), (f"  {visible(turn.waste.summary)}", FAINT)
        )
    if link is None:
        return Text("starts a thread", FAINT)
    comparison, earlier = link.comparison, link.earlier + 1
    if comparison.relation == "unknown":
        return Text("incomplete", WARN)
    if comparison.divergence is None or diagnosis is None:
        verb = "extends" if comparison.relation == "extends" else "repeats"
        return Text(f"{'starts a thread; ' if link.tie.starts_thread else ''}{verb} {earlier}", FAINT)
    if diagnosis.kind is Kind.NEW_THREAD:
        return Text("starts a thread", FAINT)
    if diagnosis.kind is Kind.COMPACTION:
        return Text(f"compacts {earlier}", WARN)
    verb, colour = (
        ("breaks", BAD) if analysis.is_break(index) and not (turn and turn.excused) else ("leaves", FAINT)
    )
    verb = "starts a thread; misses" if link.tie.starts_thread else verb
    where = place(comparison.divergence.edit.path, comparison.divergence.edit.offset)
    return Text.assemble((f"{verb} {earlier} at {where}", colour), (f"  {visible(diagnosis.summary)}", FAINT))


def answer(diff: Diff) -> Iterator[Text]:
    """What happened and where, then the tokens, the price and the fix."""
    comparison, other = diff.case.comparison, diff.other_loss
    if other:
        yield headline(other)
    if diff.obstacle:
        yield Text(visible(diff.obstacle.text), f"bold {BAD}")
    if comparison.relation == "unknown":
        yield Text("These two cannot be compared: one is not recorded in full.", f"bold {WARN}")
    elif comparison.divergence and diff.diagnosis:
        if not other or other.kind is not diff.diagnosis.kind:
            yield _what_and_where(diff, diff.diagnosis.summary, comparison.divergence.edit)
    else:
        yield _no_divergence(diff, "" if other or diff.obstacle else f"bold {GOOD}")
    fixes = dict.fromkeys([other and other.fix, diff.remedy, diff.fix])
    if line := Text(" ").join(filter(None, [_tokens(diff), *(Text(fix or "") for fix in fixes)])):
        yield line


def headline(loss: Loss) -> Text:
    colour = BAD if loss.is_waste else WARN
    where = place(loss.path, None if loss.kind is Kind.MODEL else loss.offset) if loss.path else ""
    if not where:
        return Text(f"{visible(loss.summary)}.", f"bold {colour}")
    return Text.assemble((visible(loss.summary), "bold"), ": ", (where, f"bold {colour}"), ".")


def _no_divergence(diff: Diff, style: str) -> Text:
    comparison, earlier = diff.case.comparison, visible(diff.left.name)
    if comparison.relation == "identical":
        return Text(f"No difference: the cache sees the same prompt as in {earlier}.", style)
    added = diff.right.sizes.slots[comparison.shared_slots :]
    extent = "what is recorded" if diff.right.call.request.gap else "all"
    return Text.assemble(
        (f"No divergence: {extent} of {earlier} is a prefix of this one.", style),
        f" It adds {counted(len(added), 'block')}.",
    )


def _what_and_where(diff: Diff, summary: str, edit: Edit) -> Text:
    item, in_name = diff.item, edit.steps == ("name",)
    offset = edit.offset if item else None  # A byte of a model's id tells nobody anything.
    colour = WARN if diff.lost == 0 or diff.other_loss else BAD
    line = Text.assemble((visible(summary), "bold"), ": ", (place(edit.path, offset), f"bold {colour}"))
    if item is None:
        return line + "."
    if not in_name and (spot := edit.line_and_column):
        line.append(" (line {:,}, column {:,})".format(*spot))
    return line + ", in " + region_of(item, with_name=not in_name) + "."


def region_of(item: Item, with_name: bool = True) -> Text:
    """With the item's name where that tells more than its path, as for a memory file."""
    region = item.label.region
    is_named = with_name and region.id not in (SYSTEM_PROMPT.id, SYSTEM_TOOLS.id, MESSAGES.id)
    return titled(region) + (f" ({visible(excerpt(item.label.name, 40))})" if is_named else "")


def _tokens(diff: Diff) -> Text:
    kept, read = diff.kept, diff.read
    if read is None or diff.obstacle:
        return Text()
    is_reported = kept is None or kept.reported is not None
    line = Text(f"{amount(read, exact=is_reported or not read)} tokens kept")
    line.stylize(f"bold {GOOD}" if read else "bold")
    if is_reported:
        line.append(" (as reported)")
    elif kept and kept.to.path and diff.diagnosis:
        line.append(f" (to {visible(kept.to.path)})")
    if diff.loss is None or not diff.loss.tokens:
        return line + (", none lost." if kept else ".")
    return line + ", " + price(diff.loss)


def price(loss: Loss) -> Text:
    line = Text(f"{amount(loss.tokens)} lost", f"bold {BAD if loss.is_waste else WARN}")
    if loss.cost_usd is None:
        return Text.assemble(line, "; cost unknown until ctxview.yaml gives this model's prices.")
    return Text.assemble(line, ": ", (dollars(loss.cost_usd), "bold"), " more than a hit.")


def bar(diff: Diff, width: int) -> Iterator[Text]:
    """The later request from end to end."""
    if diff.read is None or diff.lost is None:
        return
    rest = max(diff.right.sizes.total - diff.read - diff.lost, 0)
    parts = [("█", GOOD, "kept", diff.read), ("▒", BAD, "lost", diff.lost), ("░", FAINT, "rest", rest)]
    legend = Text.assemble(
        *(Text.assemble((f"  {glyph} ", colour), name) for glyph, colour, name, tokens in parts if tokens)
    )
    if width - len(legend) < _SHORTEST_BAR:
        legend = Text()
    cells = share_out(width - len(legend), [tokens for *_, tokens in parts])
    yield Text.assemble(
        *((glyph * n, colour) for (glyph, colour, *_), n in zip(parts, cells, strict=True)), legend
    )


def notes(listed: Iterable[Note]) -> Iterator[Text]:
    for text, uncertain, _ in listed:
        yield Text(f"? {visible(text)}", WARN) if uncertain else Text(visible(text), FAINT)


def remarks(diff: Diff) -> Iterator[Text]:
    """The notes that `answer` has not told. Someone who brings two sound dumps still has a miss to find."""
    yield from notes(note for note in diff.notes if note is not diff.obstacle)
    if diff.case.tie is Tie.CHOSEN and diff.read and not (diff.loss or diff.right.call.usage):
        yield Text(_ELSEWHERE, FAINT)


def harmless(difference: Harmless) -> Text:
    return Text.assemble(
        f"{visible(difference.path or 'the file')}: {visible(difference.what)}",
        (" (assumed)", FAINT) if difference.assumed else "",
    )
