"""Summarises a diff: where the requests diverge, what that costs, and how to fix it."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from ctxview.domain.kinds import Kind
from ctxview.domain.location import Location
from ctxview.domain.miss import Miss
from ctxview.domain.regions import MESSAGES, SYSTEM_PROMPT, SYSTEM_TOOLS
from ctxview.engine.analysis import CallView
from ctxview.engine.cache.field_edits import Edit
from ctxview.engine.context.breakdown import Item
from ctxview.engine.diff.explain import Diff
from ctxview.engine.diff.harmless import HarmlessDifference
from ctxview.engine.diff.notes import Note
from ctxview.engine.diff.request_pair import Relationship
from ctxview.output.text.context import distribute
from ctxview.output.text.layout import place, source_text, visible
from ctxview.output.text.palette import BAD, FAINT, GOOD, WARN, titled
from ctxview.util.format import amount, counted, dollars, excerpt
from ctxview.util.source_files import SourceLine

HARMLESS_HEADING = "Differences that do not affect the cache"
_SHORTEST_BAR = 10
_OTHER_CAUSES = (
    "If the API reads fewer tokens, the cause is not in these two requests. Check for an expired TTL, "
    "parallel calls, another workspace or a gateway. Run `ctxview record` to capture timing and usage."
)


def list_row(view: CallView) -> Text:
    """Describes how a request relates to the earlier one, for the list of requests in the Diff tab."""
    comparison, diagnosis, result = view.comparison, view.diagnosis, view.result_if_ready
    if result and result.waste and not result.waste.at_divergence:
        outcome = "✗ refused" if result.refused else "✗ cache miss"
        return Text.assemble((outcome, BAD), (f"  {visible(result.waste.summary)}", FAINT))
    if comparison is None or view.earlier is None:
        return Text("starts a new thread", FAINT)
    earlier = f"request {view.earlier.number}"
    if comparison.relation == "unknown":
        return Text("cannot be compared (incomplete request)", WARN)
    new_thread = "new thread, " if view.relationship.starts_thread else ""
    if comparison.divergence is None or diagnosis is None:
        verb = "extends" if comparison.relation == "extends" else "repeats"
        return Text(f"{new_thread}{verb} {earlier}", FAINT)
    if diagnosis.kind is Kind.NEW_THREAD:
        return Text("starts a new thread", FAINT)
    if diagnosis.kind is Kind.COMPACTION:
        return Text(f"compacts the history of {earlier}", WARN)
    # The location comes first, so that it is still whole in a narrow terminal.
    where = f"{new_thread}differs at {place(comparison.divergence.edit.location)}"
    is_problem = view.breaks_prefix and not (result and result.is_expected)
    reason = f"  {visible(diagnosis.summary)} (compared with {earlier})"
    return Text.assemble((f"✗ {where}", BAD) if is_problem else (where, FAINT), (reason, FAINT))


def summary_lines(diff: Diff, source: SourceLine | None) -> Iterator[Text]:
    """Yields what happened and where, and then the tokens, the cost and the fix."""
    comparison, other = diff.requests.comparison, diff.other_miss
    if other:
        yield miss_line(other)
    if diff.blocker:
        yield Text(visible(diff.blocker.text), f"bold {BAD}")
    if comparison.relation == "unknown":
        yield Text("These requests cannot be compared, because one of them is incomplete.", f"bold {WARN}")
    elif comparison.divergence and diff.diagnosis:
        if not other or other.kind is not diff.diagnosis.kind:
            what = _what_and_where(diff, diff.diagnosis.summary, comparison.divergence.edit)
            yield Text.assemble(what, " It comes from ", source_text(source), ".") if source else what
    else:
        yield _no_divergence(diff, "" if other or diff.blocker else f"bold {GOOD}")
    fixes = dict.fromkeys([other and other.fix, diff.blocker_fix, diff.fix])
    if line := Text(" ").join(filter(None, [_tokens(diff), *(Text(fix or "") for fix in fixes)])):
        yield line


def miss_line(miss: Miss) -> Text:
    colour = BAD if miss.is_waste else WARN
    if not (miss.location and place(miss.location)):
        return Text(f"{visible(miss.summary)}.", f"bold {colour}")
    return _located(miss.summary, miss.location, colour) + "."


def _located(summary: str, location: Location, colour: str) -> Text:
    where = (place(location), f"bold {colour}")
    parts = (", in the ", where, " field") if location.is_parameter else (": ", where)
    return Text.assemble((visible(summary), "bold"), *parts)


def _no_divergence(diff: Diff, style: str) -> Text:
    comparison, earlier = diff.requests.comparison, visible(diff.left.name)
    if comparison.relation == "identical":
        return Text(f"No difference: the cache sees the same prompt as in {earlier}.", style)
    added = diff.right.sizes.slots[comparison.shared_slots :]
    is_partial = bool(diff.right.call.request.missing)
    extent = "the recorded part" if is_partial else "all"
    opening = "The recording does not show a change" if is_partial and diff.other_miss else "No divergence"
    verdict = (f"{opening}: this request starts with {extent} of {earlier}", style)
    return Text.assemble(verdict, f" and adds {counted(len(added), 'block')}.")


def _what_and_where(diff: Diff, summary: str, edit: Edit) -> Text:
    item, in_name = diff.item, edit.steps == ("name",)
    colour = WARN if diff.lost == 0 or diff.other_miss else BAD
    line = _located(summary, edit.location, colour)
    if item is None:
        return line + "."
    if not in_name and (position := edit.line_and_column):
        line.append(" (line {:,}, column {:,})".format(*position))
    return line + ", in " + region_of(item, with_name=not in_name) + "."


def region_of(item: Item, with_name: bool = True) -> Text:
    """Names the item's region. Adds the item's name if that says more than its path, as for a memory file."""
    region = item.label.region
    is_named = with_name and region.id not in (SYSTEM_PROMPT.id, SYSTEM_TOOLS.id, MESSAGES.id)
    return titled(region) + (f" ({visible(excerpt(item.label.name, 40))})" if is_named else "")


def _tokens(diff: Diff) -> Text:
    kept, read = diff.kept, diff.read
    if read is None or diff.blocker:
        return Text()
    is_reported = kept is None or kept.reported is not None
    line = Text(f"{amount(read, exact=is_reported or not read)} tokens were read from the cache")
    line.stylize(f"bold {GOOD}" if read else "bold")
    if is_reported:
        line.append(" (as reported)")
    elif kept and kept.to.location and diff.diagnosis:
        line.append(f" (up to {place(kept.to.location)})")
    if diff.miss is None or not diff.miss.tokens:
        return line + (". None were lost." if kept else ".")
    return line + ". " + price(diff.miss)


def price(miss: Miss) -> Text:
    line = Text(f"{amount(miss.tokens)} tokens were lost", f"bold {BAD if miss.is_waste else WARN}")
    if miss.cost_usd is None:
        return Text.assemble(line, ". To see the cost, add this model's prices to ctxview.yaml.")
    return Text.assemble(line, ", costing ", (dollars(miss.cost_usd), "bold"), " more than a cache hit.")


def bar(diff: Diff, width: int) -> Iterator[Text]:
    """Yields a bar that divides the later request into read, lost and remaining tokens."""
    if diff.read is None or diff.lost is None:
        return
    rest = max(diff.right.sizes.total - diff.read - diff.lost, 0)
    parts = [("█", GOOD, "read", diff.read), ("▒", BAD, "lost", diff.lost), ("░", FAINT, "rest", rest)]
    legend = Text.assemble(
        *(Text.assemble((f"  {glyph} ", colour), name) for glyph, colour, name, tokens in parts if tokens)
    )
    if width - len(legend) < _SHORTEST_BAR:
        legend = Text()
    cells = distribute(width - len(legend), [tokens for *_, tokens in parts])
    drawn = ((glyph * n, colour) for (glyph, colour, *_), n in zip(parts, cells, strict=True))
    yield Text.assemble(*drawn, legend)


def notes(listed: Iterable[Note]) -> Iterator[Text]:
    for text, uncertain, _ in listed:
        yield Text(f"? {visible(text)}", WARN) if uncertain else Text(visible(text), FAINT)


def note_lines(diff: Diff) -> Iterator[Text]:
    """Yields the notes that `summary_lines` does not show."""
    yield from notes(note for note in diff.notes if note is not diff.blocker)
    # Someone who compares two requests that turn out to be fine still has a miss to find.
    is_chosen = diff.requests.relationship is Relationship.CHOSEN
    if is_chosen and diff.read and not (diff.miss or diff.right.call.usage):
        yield Text(_OTHER_CAUSES, FAINT)


def harmless(difference: HarmlessDifference) -> Text:
    return Text.assemble(
        f"{place(difference.location) if difference.location else 'the file'}: {visible(difference.what)}",
        (" (assumed to be harmless)", FAINT) if difference.assumed else "",
    )
