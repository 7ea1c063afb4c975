"""The text of `ctxview cost`. The Cost tab uses the same names and bars."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from rich.text import Text

from ctxview.engine.analysis import Totalled
from ctxview.engine.cost.groups import NO_VALUE, CostGroup
from ctxview.engine.cost.items import CostItem, ItemKind
from ctxview.engine.cost.ledger import ItemCost
from ctxview.engine.report.totals import DollarSum
from ctxview.features.avoidable import Avoidable
from ctxview.features.costs import Costs
from ctxview.output.text import costs
from ctxview.output.text.caveats import price_caveats
from ctxview.output.text.layout import Cell, short_model, table, visible
from ctxview.output.text.palette import FAINT, KIND_SYMBOLS, WARN, WRITTEN
from ctxview.output.text.titles import NO_PROMPT, DisplayNames, page_heading
from ctxview.util.format import amount, excerpt, shorten_middle
from ctxview.util.options import TAG_KEY

_MAX_GROUPS, _MAX_ITEMS, _MAX_AVOIDABLE = 12, 10, 5
_BAR_WIDTH, _SHORTEST_NAME = 20, 20
LESSON = "carry"  # It explains why content costs money on every turn.
COMPACTION_PRICE = (
    "The price of a late compaction leaves out misses and the content in other findings. "
    "For Claude Code, `ctxview plan` gives the whole saving."
)
_BAR_ENDS = " ▏▎▍▌▋▊▉"
_KIND_TITLES = {
    ItemKind.SETUP: "Setup",
    ItemKind.MEMORY: "Memory files",
    ItemKind.SUMMARY: "Summaries",
    ItemKind.SKILL: "Skills",
    ItemKind.TOOL_RESULT: "Tool results",
    ItemKind.TOOL_CALL: "Tool calls",
    ItemKind.THINKING: "Thinking",
    ItemKind.ASSISTANT: "Replies",
    ItemKind.USER: "User messages",
    ItemKind.OTHER: "Other",
    ItemKind.MISS: "Misses",
}
_NO_VALUE_TITLES = {
    "agent": "(not a subagent)",
    "day": "(no time)",
    "window": "(no time)",
    "prompt": NO_PROMPT,
    "server": "(no MCP server)",
}


def kind_title(kind: ItemKind) -> Text:
    return Text.assemble(KIND_SYMBOLS[kind], " ", _KIND_TITLES[kind])


def group_title(group: CostGroup, key: str, names: DisplayNames, room: int) -> Text:
    if group.name == NO_VALUE:
        return Text(visible(_NO_VALUE_TITLES.get(key, f"(no {key.replace(TAG_KEY, 'tag ')})")), FAINT)
    if key == "kind":
        return kind_title(ItemKind(group.name))
    if key in ("session", "file", "project"):
        return Text(
            visible(shorten_middle(names.session(group.name) if key == "session" else group.name, room))
        )
    return Text(short_model(group.name) if key == "model" else visible(excerpt(group.name, room)))


def group_colour(group: CostGroup, key: str) -> str:
    if group.name == NO_VALUE:
        return FAINT
    return KIND_SYMBOLS[group.name].colour if key == "kind" else WRITTEN


def item_title(item: CostItem, room: int) -> Text:
    shorten = shorten_middle if item.file else excerpt
    return Text.assemble(KIND_SYMBOLS[item.kind], " ", visible(shorten(item.name, max(room - 2, 1))))


def bar(share: float, width: int, colour: str) -> Text:
    full, eighths = divmod(max(round(8 * width * min(share, 1)), 1), 8)
    return Text(("█" * full + _BAR_ENDS[eighths]).rstrip(), colour)


def share_of(usd: float, total: float) -> str:
    share = usd / total if total else 0
    return f"{share:.0%}" if share >= 0.005 else "<1%"


def avoidable_price(found: Avoidable) -> str:
    return "~" * (found.type == "late_compaction") + costs.usd(found.usd, short=True)


def cost_page(analysis: Totalled, found: Costs, everything: bool, width: int) -> Iterator[Text]:
    summary, names = analysis.summary, DisplayNames(analysis)
    yield page_heading(analysis)
    yield Text("Cost ") + costs.cost(summary.totals)
    if summary.totals.cost.usd:
        items = list(islice(found.items, None if everything else _MAX_ITEMS))
        yield from _groups(found.groups, found.key, names, everything, width)
        yield from _items(items, names, width)
        rest = DollarSum(summary.totals.cost.usd - sum(each.usd for each in items), 0)
        yield from costs.left_out(len(found.items) - len(items), "more item", rest)
        yield from _avoidable(found.avoidable, names, everything)
        yield Text("\nAn item costs its output, its first write and every later read.", FAINT)
        yield _how_to_open(analysis.recording.files, items[0])
    yield from price_caveats(summary)


def _how_to_open(files: Mapping[str, str], first: ItemCost) -> Text:
    if len(files) == 1:
        return Text("To see an item's text, open this input with `ctxview` and go to the Cost tab.", FAINT)
    path = shlex.quote(files[first.session])
    return Text(f"To see the first item's text, run `ctxview {visible(path)}` and go to the Cost tab.", FAINT)


def _left_out(costs_usd: Sequence[float], noun: str) -> Iterator[Text]:
    return costs.left_out(len(costs_usd), f"more {noun}", DollarSum.of(costs_usd))


def _groups(
    groups: list[CostGroup], key: str, names: DisplayNames, everything: bool, width: int
) -> Iterator[Text]:
    shown, total = groups if everything else groups[:_MAX_GROUPS], sum(group.usd for group in groups)
    heading, room = visible(key[0].upper() + key[1:]), max(width - _BAR_WIDTH - 22, _SHORTEST_NAME)
    columns: dict[str, Sequence[Cell]] = {
        heading: [group_title(group, key, names, room) for group in shown],
        "cost": [costs.usd(group.usd, short=True) for group in shown],
        "share": [share_of(group.usd, total) for group in shown],
        "": [bar(group.usd / groups[0].usd, _BAR_WIDTH, group_colour(group, key)) for group in shown],
    }
    yield from table(columns, left=[heading, ""])
    yield from _left_out([group.usd for group in groups[len(shown) :]], "group")


def place_of(names: DisplayNames, index: int, session: str) -> str:
    """A request's number is no help if it counts the requests of many sessions."""
    return names.session(session) if names.has_several_sessions else f"request {index + 1}"


def avoidable_place(names: DisplayNames, found: Avoidable) -> str:
    sessions = len({part.session for part in found.items})
    return f"{sessions:,} sessions" if sessions > 1 else place_of(names, found.request, found.session)


def _items(shown: list[ItemCost], names: DisplayNames, width: int) -> Iterator[Text]:
    places = [shorten_middle(place_of(names, each.item.request, each.session), 24) for each in shown]
    room = max(width - max(map(len, places), default=0) - 29, _SHORTEST_NAME)
    columns: dict[str, Sequence[Cell]] = {
        "Item": [item_title(each.item, min(room, 80)) for each in shown],
        "cost": [costs.usd(each.usd, short=True) for each in shown],
        "tokens": [amount(each.tokens) if each.tokens else "" for each in shown],
        "calls": [f"{each.calls:,}" if each.calls else "" for each in shown],
        "first in": places,
    }
    yield from table(columns, left=["Item", "first in"])


def _avoidable(found: list[Avoidable], names: DisplayNames, everything: bool) -> Iterator[Text]:
    shown = found if everything else found[:_MAX_AVOIDABLE]
    if shown:
        yield Text("\nAvoidable content", "bold")
    for each in shown:
        place = f" ({avoidable_place(names, each)})"
        yield Text.assemble(
            (avoidable_price(each), f"bold {WARN}"), " ", visible(each.message), (place, FAINT)
        )
        yield Text(f"  {each.action}")
    yield from _left_out([each.usd for each in found[len(shown) :]], "finding")
    if any(each.type == "late_compaction" for each in shown):
        yield Text(COMPACTION_PRICE, FAINT)
