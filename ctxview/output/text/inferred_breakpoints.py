"""Shows what usage proves about the cache when a transcript does not record its breakpoints."""

from collections.abc import Iterator

from rich.text import Text

from ctxview.engine.context.inspection import Inspection
from ctxview.engine.context.transcript_sizes import InferredPrefix
from ctxview.output.text.breakpoints import expiry, labelled_bar, number
from ctxview.output.text.context import distribute
from ctxview.output.text.layout import cell
from ctxview.output.text.palette import FAINT, GOOD, SCOPE_COLOURS, WARN, WRITTEN
from ctxview.util.format import amount

_NAMES = {"other_sessions": "shared with other sessions", "this_session": "written by this session"}
_COLOURS = {"other_sessions": SCOPE_COLOURS["all_sessions"], "this_session": SCOPE_COLOURS["session"]}
NOTE = Text("These are inferred from usage. The transcript does not record its breakpoints.", WARN)


def bar(inspection: Inspection, selected: int | None, width: int) -> Text:
    """Draws the prefixes to scale. The part after the selected one is grey."""
    prefixes = inspection.inferred
    sizes = [each.read + each.written for each in prefixes]
    room = max(width - sum(len(number(index)) for index in range(len(prefixes))), 1)
    *widths, uncached = distribute(room, [*sizes, max(inspection.breakdown.used - sum(sizes), 0)])
    drawn = Text()
    starts: dict[str, int] = {}
    for index, (prefix, cells) in enumerate(zip(prefixes, widths, strict=True)):
        starts[prefix.written_by.replace("_", " ")] = len(drawn)
        covered = selected is None or index <= selected
        drawn.append(("█" if covered else "░") * cells, _COLOURS[prefix.written_by] if covered else FAINT)
        drawn.append(number(index), "bold reverse" if index == selected else "bold")
    return labelled_bar(drawn + Text("░" * uncached, FAINT), starts, width)


def summary(prefix: InferredPrefix, index: int) -> Text:
    uses = [Text(f"{amount(prefix.read, exact=True)} read", GOOD)] if prefix.read else []
    uses += [Text(f"{amount(prefix.written, exact=True)} written", WRITTEN)] if prefix.written else []
    return Text.assemble(
        (f"{number(index)} ", "bold"),
        f"inferred  {prefix.ttl or '':2} {amount(prefix.tokens, exact=True):>6}  ",
        cell(_NAMES[prefix.written_by], max(map(len, _NAMES.values())) + 2, _COLOURS[prefix.written_by]),
        Text(" + ").join(uses),
    )


def detail(prefix: InferredPrefix) -> Iterator[Text]:
    style = f"bold {_COLOURS[prefix.written_by]}"
    if prefix.written_by == "other_sessions":
        yield Text("Other sessions or subagents share this prefix.", style)
        yield Text(
            "The first request of this conversation read it from the cache, so an earlier conversation had "
            "written it. It is usually the tools and the start of the system prompt."
        )
        return
    yield Text("This session wrote this part of the prefix, and its later requests can read it.", style)
    yield Text(f"This request read {prefix.read:,} tokens of that part, and wrote {prefix.written:,}.")
    yield expiry(prefix.ttl) if prefix.ttl else Text("The usage does not give the TTL.", FAINT)
