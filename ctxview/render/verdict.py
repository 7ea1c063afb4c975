"""The answer to a diff in words: where it diverges, what that costs, and the fix."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from ctxview.analysis import Analysis
from ctxview.cache.difference import Edit
from ctxview.context.regions import MESSAGES, SYSTEM_PROMPT, SYSTEM_TOOLS, excerpt
from ctxview.diff.explanation import Diff
from ctxview.diff.harmless import Harmless
from ctxview.diff.kinds import Kind
from ctxview.render.context import share_out
from ctxview.render.palette import BAD, FAINT, GOOD, WARN, titled
from ctxview.render.text import amount, counted, dollars, place, visible

_SHORTEST_BAR = 10


def brief(analysis: Analysis, index: int) -> Text:
    """For a row in a list of requests."""
    link, diagnosis = analysis.link(index), analysis.diagnosis(index)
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
    verb, colour = ("breaks", BAD) if analysis.is_break(index) else ("leaves", FAINT)
    verb = "starts a thread; misses" if link.tie.starts_thread else verb
    where = place(comparison.divergence.edit.path, comparison.divergence.edit.offset)
    return Text.assemble((f"{verb} {earlier} at {where}", colour), (f"  {visible(diagnosis.summary)}", FAINT))


def answer(diff: Diff) -> Iterator[Text]:
    """Two lines: what happened and where, then the tokens, the price and the fix."""
    comparison, earlier = diff.case.comparison, visible(diff.left.name)
    if comparison.relation == "unknown":
        yield Text("These two cannot be compared: one is not recorded in full.", f"bold {WARN}")
        return
    if comparison.divergence and diff.diagnosis:
        yield _what_and_where(diff, diff.diagnosis.summary, comparison.divergence.edit)
    elif comparison.relation == "identical":
        yield Text(f"No difference: the cache sees the same prompt as in {earlier}.", f"bold {GOOD}")
    else:
        added = diff.right.sizes.slots[comparison.shared_slots :]
        extent = "all" if diff.loss else "what is recorded"
        yield Text.assemble(
            (f"No divergence: {extent} of {earlier} is a prefix of this one.", f"bold {GOOD}"),
            f" It adds {counted(len(added), 'block')}.",
        )
    if line := Text(" ").join(filter(None, [_tokens(diff), Text(diff.fix or "")])):
        yield line


def _what_and_where(diff: Diff, summary: str, edit: Edit) -> Text:
    item, in_name = diff.item, edit.steps == ("name",)
    offset = edit.offset if item else None  # A byte of a model's id tells nobody anything.
    colour = BAD if diff.loss is None or diff.loss.lost else WARN
    line = Text.assemble((visible(summary), "bold"), ": ", (place(edit.path, offset), f"bold {colour}"))
    if item is None:
        return line + "."
    if not in_name and (spot := edit.line_and_column):
        line.append(" (line {:,}, column {:,})".format(*spot))
    line += Text(", in ") + titled(item.label.region)
    if not in_name and item.label.region.id not in (SYSTEM_PROMPT.id, SYSTEM_TOOLS.id, MESSAGES.id):
        line.append(f" ({visible(excerpt(item.label.name, 40))})")
    return line + "."


def _tokens(diff: Diff) -> Text:
    loss, read = diff.loss, diff.right.call.reported_read
    if loss is None:
        return Text("" if read is None else f"{amount(read, exact=True)} tokens were read, as reported.")
    line = Text(f"{amount(loss.kept, exact=loss.reported or not loss.kept)} tokens kept")
    line.stylize(f"bold {GOOD}" if loss.kept else "bold")
    if loss.reported:
        line.append(" (as reported)")
    elif loss.entry and diff.diagnosis:
        line.append(f" (to {visible(loss.entry.path)})")
    if not loss.lost:
        return line + ", none lost."
    line.append(", ").append(f"{amount(loss.lost)} lost", f"bold {BAD}")
    if loss.cost_usd is None:
        return line + "; cost unknown until ctxview.yaml gives this model's prices."
    return line.append(": ").append(dollars(loss.cost_usd), "bold").append(" more than a hit.")


def bar(diff: Diff, width: int) -> Iterator[Text]:
    """The later request from end to end."""
    if (loss := diff.loss) is None:
        return
    rest = max(diff.right.sizes.total - loss.kept - loss.lost, 0)
    parts = [("█", GOOD, "kept", loss.kept), ("▒", BAD, "lost", loss.lost), ("░", FAINT, "rest", rest)]
    legend = Text.assemble(
        *(Text.assemble((f"  {glyph} ", colour), name) for glyph, colour, name, tokens in parts if tokens)
    )
    if width - len(legend) < _SHORTEST_BAR:
        legend = Text()
    cells = share_out(width - len(legend), [tokens for *_, tokens in parts])
    yield Text.assemble(
        *((glyph * n, colour) for (glyph, colour, *_), n in zip(parts, cells, strict=True)), legend
    )


def notes(diff: Diff) -> Iterator[Text]:
    for text, uncertain in diff.notes:
        yield Text(f"? {visible(text)}", WARN) if uncertain else Text(visible(text), FAINT)


def harmless(difference: Harmless) -> Text:
    return Text.assemble(
        f"{visible(difference.path or 'the file')}: {visible(difference.what)}",
        (" (assumed)", FAINT) if difference.assumed else "",
    )
