"""The fixes to the tool list: a fixed order, a fixed set, and deferring what is never called."""

from __future__ import annotations

from collections.abc import Container, Iterable
from functools import cache, partial

from msgspec.structs import replace

from ctxview.diff.kinds import Kind
from ctxview.model.blocks import TOOL, Block
from ctxview.model.calls import Call
from ctxview.model.request import Group, History, Request
from ctxview.model.words import first_few
from ctxview.planner.editing import Editor, moved_markers
from ctxview.planner.fixes import Change, Fix
from ctxview.planner.traffic import Draft, Outcome, Traffic

_SEARCH_TOOL = {"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"}
_WORTH_DEFERRING = 2000  # Tokens. Less is not worth a search when one of them is needed after all.
_MOST_NAMES = 5
_COME_AND_GO = (Kind.TOOL_ADDED, Kind.TOOL_REMOVED, Kind.TOOLS_SWAPPED)


def sort_tools(traffic: Traffic, before: Outcome) -> Draft | None:
    requests, changes, calls = dict[int, Request](), [], before.draft.calls
    in_order = cache(partial(_in_order, traffic.editor))
    for program in traffic.programs:
        orders: dict[frozenset[str], list[str]] = {}
        for index in program:
            names = [tool.name for tool in calls[index].request.tools.blocks if _has_a_place(tool)]
            if orders.setdefault(frozenset(names), names) != names:
                words = 'Sort the tools before each request: sorted(tools, key=lambda tool: tool["name"]).'
                changes.append(Change(Fix.SORT_TOOLS, index, "tools", words))
                requests |= {
                    n: replace(calls[n].request, tools=in_order(calls[n].request.tools)) for n in program
                }
                break
    return traffic.rewritten(before.draft, requests, changes)


def _has_a_place(tool: Block) -> bool:
    return not (tool.deferred or tool.web_tool)


def _in_order(editor: Editor, tools: Group) -> Group:
    """A marker stays where it is in the list, as it is meant for the end of it."""
    ordered = iter(sorted(filter(_has_a_place, tools.blocks), key=lambda tool: tool.name))
    blocks = [next(ordered) if _has_a_place(tool) else tool for tool in tools.blocks]
    return editor.interner.edited(tools, blocks, tools.markers, tools.places)


def keep_tools(traffic: Traffic, before: Outcome) -> Draft | None:
    requests, changes, calls = dict[int, Request](), [], before.draft.calls
    for program in traffic.programs:
        diagnoses = ((index, before.analysis.diagnosis(index)) for index in program)
        first = next((index for index, found in diagnoses if found and found.kind in _COME_AND_GO), None)
        if first is None:
            continue
        lists = dict.fromkeys(calls[index].request.tools for index in program)
        every = {tool.name: tool for tools in lists for tool in tools.blocks if _has_a_place(tool)}
        whole = {tools: _completed(traffic.editor, tools, every) for tools in lists}
        requests |= {n: replace(calls[n].request, tools=whole[calls[n].request.tools]) for n in program}
        words = (
            f"Send all {len(every)} tools from the first request on, in one order. "
            "Say in a message which may be used, and refuse other calls in your own code."
        )
        changes.append(Change(Fix.KEEP_TOOLS, first, "tools", words))
    return traffic.rewritten(before.draft, requests, changes)


def _completed(editor: Editor, tools: Group, every: dict[str, Block]) -> Group:
    if not tools.blocks:
        return tools
    loaded = every | {tool.name: tool for tool in tools.blocks if _has_a_place(tool)}
    blocks = [*loaded.values(), *(tool for tool in tools.blocks if tool.name not in loaded)]
    markers = tuple((len(loaded) - 1, ttl) for _, ttl in tools.markers[-1:] if loaded)
    return editor.interner.edited(tools, blocks, markers, ())


def defer_tools(traffic: Traffic, before: Outcome) -> Draft | None:
    requests, changes = {}, []
    for program in traffic.programs:
        calls = [before.draft.calls[index] for index in program]
        models = [traffic.recorded.models[call.request.model] for call in calls]
        if any(call.request.dialect for call in calls) or not all(model.tool_search for model in models):
            continue
        called, lists = _called(calls), dict.fromkeys(call.request.tools for call in calls)
        must_call = any(call.request.setting("tool_choice").get("type") == "any" for call in calls)
        if must_call and not any(tool.name in called for tools in lists for tool in tools.blocks):
            continue  # Tools are called, but the recording does not show which.
        only_mcp = calls[0].claude_code  # Its own tools are not the user's to defer.
        idle = {
            tool.name: tool
            for tools in lists
            for tool in tools.blocks
            if tool.name not in called
            and _can_defer(tool)
            and (tool.name.startswith("mcp__") or not only_mcp)
        }
        sizes = (traffic.recorded.block_size(tool, program[0]).tokens for tool in idle.values())
        if sum(sizes) < _WORTH_DEFERRING:
            continue
        deferred = {tools: _deferring(traffic.editor, tools, idle) for tools in lists}
        for index, call in zip(program, calls, strict=True):
            requests[index] = replace(call.request, tools=deferred[call.request.tools])
        changes.append(_deferral(program[0], list(idle)))
    return traffic.rewritten(before.draft, requests, changes)


def _deferral(index: int, names: list[str]) -> Change:
    words = (
        f'Set "defer_loading": true on what this recording never calls ({first_few(names, _MOST_NAMES)}). '
        "The model then has to search for them, with this tool:"
    )
    return Change(Fix.DEFER_TOOLS, index, "tools", words, _SEARCH_TOOL)


def _can_defer(tool: Block) -> bool:
    return not tool.deferred and "input_schema" in tool.data and not _is_search(tool)


def _is_search(tool: Block) -> bool:
    """The API's own, or a client's such as Claude Code's."""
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


def _deferring(editor: Editor, tools: Group, idle: Container[str]) -> Group:
    make = partial(editor.interner.block, TOOL)
    blocks = [make(t.data | {"defer_loading": True}) if t.name in idle else t for t in tools.blocks]
    if blocks == list(tools.blocks):
        return tools
    search = [] if any(_is_search(tool) for tool in tools.blocks) else [make(_SEARCH_TOOL)]
    blocks = [*search, *blocks]
    loaded = {n - len(search): n for n, tool in enumerate(blocks) if not tool.deferred}
    return editor.interner.edited(tools, blocks, moved_markers(tools.markers, loaded), ())
