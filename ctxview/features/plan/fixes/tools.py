"""The fixes to the tool list: a fixed order, a fixed set, and deferring what is never called."""

from collections.abc import Container, Iterable
from functools import cache, partial

from msgspec.structs import replace

from ctxview.domain.blocks import TOOL, Block
from ctxview.domain.calls import Call
from ctxview.domain.kinds import Kind
from ctxview.domain.location import Location
from ctxview.domain.request import Group, History, Request
from ctxview.features.plan.editor import RequestEditor, moved_markers
from ctxview.features.plan.scenario import Fix, PlanStep, PricedVariant, Scenario, Variant
from ctxview.util.format import first_few

_SEARCH_TOOL = {"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"}
_WORTH_DEFERRING = 2000  # Deferring fewer tokens is not worth the search if a tool is needed after all.
_TOOLS = Location(("tools",))
_MAX_NAMES = 5
_TOOL_SET_CHANGES = (Kind.TOOL_ADDED, Kind.TOOL_REMOVED, Kind.TOOLS_SWAPPED)


def sort_tools(scenario: Scenario, before: PricedVariant) -> Variant | None:
    requests, changes, calls = dict[int, Request](), [], before.variant.calls
    for program in scenario.programs:
        orders: dict[frozenset[str], list[str]] = {}
        for index in program:
            names = [tool.name for tool in calls[index].request.tools.blocks if _is_in_tools_tier(tool)]
            if orders.setdefault(frozenset(names), names) != names:
                words = 'Sort the tools before each request: sorted(tools, key=lambda tool: tool["name"]).'
                changes.append(PlanStep(Fix.SORT_TOOLS, index, _TOOLS, words))
                in_order = cache(partial(_in_order, scenario.editor))
                for n in program:
                    requests[n] = replace(calls[n].request, tools=in_order(calls[n].request.tools))
                break
    return scenario.rewritten(before.variant, requests, changes)


def _is_in_tools_tier(tool: Block) -> bool:
    """Returns False for a deferred tool, and for a web tool, which is cached with the system prompt."""
    return not (tool.deferred or tool.web_tool)


def _in_order(editor: RequestEditor, tools: Group) -> Group:
    """Sorts the tools by name. A marker keeps its index, because it is meant for the end of the list."""
    ordered = iter(sorted(filter(_is_in_tools_tier, tools.blocks), key=lambda tool: tool.name))
    blocks = [next(ordered) if _is_in_tools_tier(tool) else tool for tool in tools.blocks]
    return editor.interner.edited(tools, blocks, tools.markers, tools.places)


def keep_tools(scenario: Scenario, before: PricedVariant) -> Variant | None:
    requests, changes, calls = dict[int, Request](), [], before.variant.calls
    for program in scenario.programs:
        diagnoses = ((index, before.analysis[index].diagnosis) for index in program)
        first = next((index for index, found in diagnoses if found and found.kind in _TOOL_SET_CHANGES), None)
        if first is None:
            continue
        lists = dict.fromkeys(calls[index].request.tools for index in program)
        all_tools = {tool.name: tool for tools in lists for tool in tools.blocks if _is_in_tools_tier(tool)}
        whole = {tools: _completed(scenario.editor, tools, all_tools) for tools in lists}
        requests |= {n: replace(calls[n].request, tools=whole[calls[n].request.tools]) for n in program}
        words = (
            f"Send all {len(all_tools)} tools in every request, always in the same order. "
            "Say in a message which tools may be used, and refuse calls to the others in your own code."
        )
        changes.append(PlanStep(Fix.KEEP_TOOLS, first, _TOOLS, words))
    return scenario.rewritten(before.variant, requests, changes)


def _completed(editor: RequestEditor, tools: Group, all_tools: dict[str, Block]) -> Group:
    if not tools.blocks:
        return tools
    loaded = all_tools | {tool.name: tool for tool in tools.blocks if _is_in_tools_tier(tool)}
    blocks = [*loaded.values(), *(tool for tool in tools.blocks if tool.name not in loaded)]
    markers = tuple((len(loaded) - 1, ttl) for _, ttl in tools.markers[-1:] if loaded)
    return editor.interner.edited(tools, blocks, markers, ())


def defer_tools(scenario: Scenario, before: PricedVariant) -> Variant | None:
    requests, changes = {}, []
    for program in scenario.programs:
        calls = [before.variant.calls[index] for index in program]
        models = [scenario.model_of(call) for call in calls]
        if any(call.request.dialect for call in calls) or not all(model.tool_search for model in models):
            continue
        called, lists = _called(calls), dict.fromkeys(call.request.tools for call in calls)
        must_call = any(call.request.setting("tool_choice").get("type") == "any" for call in calls)
        if must_call and not any(tool.name in called for tools in lists for tool in tools.blocks):
            continue  # Tools are called, but the recording does not show which.
        unused = {
            tool.name: tool
            for tools in lists
            for tool in tools.blocks
            if tool.name not in called and _can_defer(tool)
        }
        sizes = (scenario.recorded[program[0]].block_size(tool).tokens for tool in unused.values())
        if sum(sizes) < _WORTH_DEFERRING:
            continue
        deferred = {tools: _deferring(scenario.editor, tools, unused) for tools in lists}
        for index, call in zip(program, calls, strict=True):
            requests[index] = replace(call.request, tools=deferred[call.request.tools])
        changes.append(_deferral(program[0], list(unused)))
    return scenario.rewritten(before.variant, requests, changes)


def _deferral(index: int, names: list[str]) -> PlanStep:
    words = (
        f'Set "defer_loading": true on the tools that were never called ({first_few(names, _MAX_NAMES)}). '
        "Add this tool, so that the model can search for them:"
    )
    return PlanStep(Fix.DEFER_TOOLS, index, _TOOLS, words, _SEARCH_TOOL)


def _can_defer(tool: Block) -> bool:
    return not tool.deferred and "input_schema" in tool.data and not _is_search(tool)


def _is_search(tool: Block) -> bool:
    """Returns True for the API's tool search tool, and for a client's version such as Claude Code's."""
    return tool.name.lower().replace("_", "").startswith("toolsearch")


def _called(calls: Iterable[Call]) -> set[str]:
    names: set[str] = set()
    seen: set[History] = set()
    for call in calls:
        names.add(str(call.request.setting("tool_choice").get("name")))
        history = call.request.history
        while history and history not in seen:
            seen.add(history)
            for block in history.last.blocks:
                names.update((block.name, *block.loads))
            history = history.earlier
    return names


def _deferring(editor: RequestEditor, tools: Group, unused: Container[str]) -> Group:
    make = partial(editor.interner.block, TOOL)
    blocks = [make(t.data | {"defer_loading": True}) if t.name in unused else t for t in tools.blocks]
    if blocks == list(tools.blocks):
        return tools
    search = [] if any(_is_search(tool) for tool in tools.blocks) else [make(_SEARCH_TOOL)]
    blocks = [*search, *blocks]
    loaded = {n - len(search): n for n, tool in enumerate(blocks) if not tool.deferred}
    return editor.interner.edited(tools, blocks, moved_markers(tools.markers, loaded), ())
