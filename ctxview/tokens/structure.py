"""What a block or a request costs besides its text: the framing that the API renders around it.

A `Cost` only lists the ingredients. The counter prices them, and scripts/fit_tokens.py fits those prices.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ctxview.model.blocks import TOOL, Block
from ctxview.model.content import Field, fields_of
from ctxview.model.models import Generation
from ctxview.model.prompt import Prompt, Slot
from ctxview.model.values import Json
from ctxview.tokens.media import image_size, image_tokens, read_pdf

PREAMBLE = "Tool-use preamble"
_USUAL_PREAMBLE = {"v1": (496, 588), "v2": (286, 406)}  # For a model whose own is not published.
_PUBLISHED_TOOLS = {"bash": 245, "text_editor": 700}
_SEARCH_TOOL = {"v1": 185, "v2": 265}  # Not published: what real calls that hold it have beyond their count.
_FITTED_TOOLS = ("computer", "memory")
_FRAMED_KINDS = ("thinking", "document", "image", "compaction")


@dataclass
class Cost:
    texts: list[tuple[str, float]] = field(default_factory=list)  # Each with the times it counts.
    parts: Counter[str] = field(default_factory=Counter)
    fixed: int = 0
    hidden: bool = False  # Some of it has a size that the request does not show.

    def add_text(self, *texts: str) -> None:
        self.texts += [(text, 1) for text in texts]


def _as_rendered(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def block_cost(block: Block, generation: Generation) -> Cost:
    cost = Cost()
    if block.kind == TOOL:
        _add_tool(cost, block.data, generation)
    elif block.kind.endswith("tool_use"):
        _add_call(cost, block.name, block.data.get("input"))
    else:
        if block.kind.endswith("tool_result"):
            cost.parts["tool_result"] += 1
        elif block.kind in _FRAMED_KINDS:
            cost.parts[block.kind] += 1
        for part in fields_of(block):
            add_field(cost, part, generation)
    return cost


def add_field(cost: Cost, part: Field, generation: Generation) -> None:
    if part.medium == "text":
        cost.add_text(part.text)
    elif part.medium == "image" and (size := image_size(part.text)):
        cost.fixed += image_tokens(*size, generation)
    elif part.medium == "pdf" and (pdf := read_pdf(part.text)):
        cost.parts["pdf_page"] += pdf.pages
        cost.texts += [(text, pdf.pages / len(pdf.sample)) for text in pdf.sample]
    else:
        cost.hidden = True


def _add_tool(cost: Cost, tool: Json, generation: Generation) -> None:
    family = str(tool.get("type") or "custom").rstrip("0123456789").rstrip("_")
    if family == "custom" or "input_schema" in tool:
        cost.parts["tool"] += 1
        shown = {"description": tool.get("description") or "", "name": tool.get("name")}
        cost.add_text(_as_rendered(shown | {"parameters": tool.get("input_schema")}))
        if tool.get("input_examples"):
            cost.add_text(_as_rendered(tool["input_examples"]))
    elif family in _PUBLISHED_TOOLS:
        cost.fixed += _PUBLISHED_TOOLS[family]
    elif family in _FITTED_TOOLS:
        cost.parts[f"{family}_tool"] += 1
    else:
        cost.fixed += _SEARCH_TOOL[generation] * family.startswith("tool_search_tool")
        cost.hidden = True


def _add_call(cost: Cost, name: str, arguments: object) -> None:
    cost.parts["tool_call"] += 1
    cost.add_text(name)
    for key, value in arguments.items() if isinstance(arguments, dict) else ():
        cost.parts["argument"] += 1
        cost.add_text(key, value if isinstance(value, str) else _as_rendered(value))


def joint(previous: Slot | None, slot: Slot) -> str:
    """The framing between two blocks. Adjacent messages of one role are a single turn."""
    if slot.block.kind == TOOL:
        return "loaded_tool" if slot.tier == "messages" else ""
    if slot.tier == "system":
        return "system_block"
    if previous is None or previous.tier != "messages":
        return ""
    if previous.role not in (slot.role, "tools"):
        return "turn"
    return "parallel_call" if slot.block.kind == previous.block.kind == "tool_use" else ""


def opening_costs(prompt: Prompt) -> Iterator[tuple[str, Cost]]:
    """The instructions that the server adds. Where it puts them is not published: they are counted first."""
    request, model = prompt.request, prompt.model
    output = request.setting("output_config").get("format") or request.setting("output_format")
    if request.tools.blocks:
        choice = request.setting("tool_choice").get("type")
        cost = Cost(fixed=(model.preamble or _USUAL_PREAMBLE[model.tokenizer])[request.forces_tool])
        cost.parts["tools"] = 1
        cost.parts["named_tool"] = int(choice == "tool")
        cost.parts["deferred_tools"] = int(any(tool.deferred for tool in request.tools.blocks))
        yield PREAMBLE, cost
    if isinstance(output, dict) and "schema" in output:
        yield "Output schema", Cost([(_as_rendered(output["schema"]), 1)], Counter(["output_schema"]))
    if request.setting("thinking").get("type") == "enabled":
        yield "Thinking instructions", Cost(parts=Counter(["thinking_enabled"]))
    if request.setting("output_config").get("task_budget"):
        yield "Task budget", Cost(parts=Counter(["task_budget"]))
    if any(slot.block.cites and slot.block.kind == "document" for slot in prompt.slots):
        yield "Citation instructions", Cost(parts=Counter(["citations"]))


def closing_costs(prompt: Prompt) -> Iterator[tuple[str, Cost]]:
    parts = Counter(["request", f"request:{prompt.model.id}"])
    if prompt.slots and prompt.slots[-1].role == "assistant":
        parts["prefill"] += 1
    yield "Request framing", Cost(parts=parts)
