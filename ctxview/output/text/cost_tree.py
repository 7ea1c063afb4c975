"""The tree of the Cost tab: avoidable content, then groups that open down to single items."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from rich.text import Text

from ctxview.engine.analysis import Analysis
from ctxview.engine.cost.groups import groups_by
from ctxview.engine.cost.items import CostItem, ItemKind
from ctxview.engine.cost.ledger import ItemCost
from ctxview.features.avoidable import Avoidable
from ctxview.output.text import cost_page, costs
from ctxview.output.text.layout import cell, visible
from ctxview.output.text.palette import BAD, FAINT, KIND_SYMBOLS, WARN
from ctxview.output.text.titles import DisplayNames
from ctxview.util.format import amount, counted, excerpt

_FIGURES_WIDTH, _MIN_WIDTH_FOR_FACTS, _FACTS_WIDTH = 15, 76, 13
AVOIDABLE = ("avoidable",)  # The key of the branch for avoidable content.
_TOOL_KINDS = (ItemKind.TOOL_CALL, ItemKind.TOOL_RESULT)


@dataclass(eq=False)
class CostBranch:
    title: Callable[[int], Text]  # It is given the width that it may use.
    usd: float
    colour: str
    depth: int
    key: tuple[object, ...]  # It stays the same when the recording grows, so the tree stays as it was left.
    load: Callable[[CostBranch], list[CostBranch]] | None = None  # None for a leaf.
    leaf: ItemCost | None = None
    avoidable: Avoidable | None = None
    wasted: float = 0.0  # For a group of calls, what its misses wasted.

    @cached_property
    def children(self) -> list[CostBranch]:
        return self.load(self) if self.load else []

    def child(self, title: Callable[[int], Text], usd: float, colour: str, name: object) -> CostBranch:
        return CostBranch(title, usd, colour, self.depth + 1, (*self.key, name))


def top_branches(analysis: Analysis, key: str, avoidable: list[Avoidable]) -> list[CostBranch]:
    ledger, names, branches = analysis.ledger, DisplayNames(analysis), []
    if avoidable:
        title, usd = (
            Text.assemble(("! Avoidable", WARN), (" (also counted below)", FAINT)),
            sum(each.usd for each in avoidable),
        )
        branches.append(CostBranch(lambda _: title, usd, WARN, 0, AVOIDABLE, partial(_findings, avoidable)))
    for group in groups_by(ledger, key):
        name, colour = partial(cost_page.group_title, group, key, names), cost_page.group_colour(group, key)
        members = partial(_members, partial(group.items_in, ledger))
        misses = (analysis[index].result.waste for index in group.indexes or ())
        wasted = sum(miss.cost_usd or 0 for miss in misses if miss)
        branches.append(CostBranch(name, group.usd, colour, 0, (key, group.name), members, wasted=wasted))
    return branches


def _findings(avoidable: list[Avoidable], parent: CostBranch) -> list[CostBranch]:
    branches = []
    for each in avoidable:
        branch = parent.child(partial(_plain, each.message), each.usd, WARN, (each.type, each.request))
        branch.avoidable = each
        if len(each.items) > 1:
            branch.load = partial(_leaves, each.items)
        elif each.items:
            branch.leaf = each.items[0]
        branches.append(branch)
    return branches


def _plain(text: str, room: int) -> Text:
    return Text(visible(excerpt(text, max(room, 2))))


def _members(items: Callable[[], list[ItemCost]], parent: CostBranch) -> list[CostBranch]:
    """Divides a group by kind, and tool calls and results by tool. A level with one entry is left out."""
    listed = items()
    kinds = _divided(listed, lambda item: item.kind)
    if len(kinds) > 1:
        return [_subgroup(parent, cost_page.kind_title(ItemKind(kind)), each) for kind, each in kinds.items()]
    tools = _divided(listed, lambda item: item.tool if item.kind in _TOOL_KINDS else "")
    if len(tools) > 1:
        return [
            _subgroup(parent, Text(visible(tool or "unknown tool")), each) for tool, each in tools.items()
        ]
    return _leaves(listed, parent)


def _divided(items: list[ItemCost], value_of: Callable[[CostItem], str]) -> dict[str, list[ItemCost]]:
    found: dict[str, list[ItemCost]] = defaultdict(list)
    for each in items:
        found[value_of(each.item)].append(each)
    return dict(sorted(found.items(), key=lambda pair: -sum(each.usd for each in pair[1])))


def _subgroup(parent: CostBranch, title: Text, items: list[ItemCost]) -> CostBranch:
    colour = KIND_SYMBOLS[items[0].item.kind].colour
    branch = parent.child(lambda _: title, sum(each.usd for each in items), colour, title.plain)
    branch.load = partial(_members, lambda: items)
    return branch


def _leaves(items: list[ItemCost], parent: CostBranch) -> list[CostBranch]:
    branches = []
    for each in items:
        item = each.item
        name = (item.request, item.path, item.name)
        branches.append(
            parent.child(partial(cost_page.item_title, item), each.usd, KIND_SYMBOLS[item.kind].colour, name)
        )
        branches[-1].leaf = each
    return branches


def visible_rows(branches: list[CostBranch], opened: set[tuple[object, ...]]) -> Iterator[CostBranch]:
    for branch in branches:
        yield branch
        if branch.key in opened:
            yield from visible_rows(branch.children, opened)


def row(branch: CostBranch, is_open: bool, total: float, largest: float, width: int) -> Text:
    """Returns one line. A full bar stands for `largest`, and a share is of `total`."""
    bar_width, leaf = min(max(width // 6, 6), 24), None if branch.avoidable else branch.leaf
    facts = Text(_size(leaf), FAINT) if leaf else _wasted(branch.wasted)
    has_facts = bool(leaf or branch.wasted) and width >= _MIN_WIDTH_FOR_FACTS
    facts.align("right", max(_FACTS_WIDTH, facts.cell_len + 1))
    opener = "  " * branch.depth + ("  " if not branch.load else "▾ " if is_open else "▸ ")
    room = width - bar_width - _FIGURES_WIDTH - len(opener) - (facts.cell_len if has_facts else 0)
    price = (
        cost_page.avoidable_price(branch.avoidable) if branch.avoidable else costs.usd(branch.usd, short=True)
    )
    return Text.assemble(
        (opener, FAINT),
        cell(branch.title(room), room),
        facts if has_facts else "",
        f"{price:>9}",
        (f"{cost_page.share_of(branch.usd, total):>5} ", FAINT),
        ""
        if branch.key == AVOIDABLE
        else cost_page.bar(branch.usd / (largest or 1), bar_width, branch.colour),
    )


def _wasted(usd: float) -> Text:
    return Text(f"{costs.usd(usd, short=True)} wasted", BAD)


def _size(each: ItemCost) -> str:
    return amount(each.tokens) + f" ×{each.calls:,}" * (each.calls > 1) if each.tokens else ""


def detail(analysis: Analysis, branch: CostBranch) -> tuple[str, str]:
    """Returns a heading and a text. A group shows its most expensive item."""
    found, first, names = branch.avoidable, branch, DisplayNames(analysis)
    if found:
        note = f" {cost_page.COMPACTION_PRICE}" * (found.type == "late_compaction")
        return (
            f"Avoidable, in {cost_page.avoidable_place(names, found)}",
            f"{found.message} {found.action}{note}",
        )
    while first.children and not (first.leaf or first.avoidable):
        first = first.children[0]
    if first.avoidable or not first.leaf:
        return detail(analysis, first) if first.avoidable else ("", "")
    each, item = first.leaf, first.leaf.item
    facts = [f"{amount(each.tokens)} tokens"] * bool(each.tokens) + [
        cost_page.place_of(names, item.request, each.session)
    ]
    facts += [f"sent {counted(each.calls, 'time')}"] * (each.calls > 0 and item.kind is not ItemKind.MISS)
    heading = ("" if first is branch else "Most expensive: ") + ", ".join(facts)
    return heading, item.text_in(item.slot_in(analysis[item.request].prompt) if item.steps else None)
