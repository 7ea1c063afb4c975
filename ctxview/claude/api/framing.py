"""Lists where the tokens of a block or request come from: its text, and the framing that the API adds.

`TokenSources` only lists the sources. The counter weighs them, and scripts/fit_tokens.py fits the weights.
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ctxview.claude.api.cache_key import has_same_key_params
from ctxview.claude.api.media import image_size, image_tokens, read_pdf
from ctxview.domain.blocks import TOOL, Block, Field, fields_of
from ctxview.domain.models import Generation
from ctxview.domain.prompt import Prompt, Slot
from ctxview.util.json import Json

PREAMBLE = "Tool-use preamble"
_USUAL_PREAMBLE = {"v1": (496, 588), "v2": (286, 406)}  # Used if a model's preamble is not published.
_PUBLISHED_TOOLS = {"bash": 245, "text_editor": 700}
_SEARCH_TOOL = {"v1": 185, "v2": 265}  # Not published, so it was measured as the extra tokens in real calls.
_FITTED_TOOLS = ("computer", "memory")
_FRAMED_KINDS = ("thinking", "document", "image", "compaction")


@dataclass
class TokenSources:
    texts: list[tuple[str, float]] = field(default_factory=list)  # Each text, and how many times it counts.
    parts: Counter[str] = field(default_factory=Counter)
    fixed: int = 0
    hidden: bool = False  # Some of the content has a size that the request does not show.

    def add_text(self, *texts: str) -> None:
        self.texts += [(text, 1) for text in texts]


def _as_rendered(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def block_sources(block: Block, generation: Generation) -> TokenSources:
    sources = TokenSources()
    if block.kind == TOOL:
        _add_tool(sources, block.data, generation)
    elif block.kind.endswith("tool_use"):
        _add_call(sources, block.name, block.data.get("input"))
    else:
        if block.kind.endswith("tool_result"):
            sources.parts["tool_result"] += 1
        elif block.kind in _FRAMED_KINDS:
            sources.parts[block.kind] += 1
        for part in fields_of(block):
            add_field(sources, part, generation)
    return sources


def add_field(sources: TokenSources, part: Field, generation: Generation) -> None:
    if part.medium == "text":
        sources.add_text(part.text)
    elif part.medium == "image" and (size := image_size(part.text)):
        sources.fixed += image_tokens(*size, generation)
    elif part.medium == "pdf" and (pdf := read_pdf(part.text)):
        sources.parts["pdf_page"] += pdf.pages
        sources.texts += [(text, pdf.pages / len(pdf.sample)) for text in pdf.sample]
    else:
        sources.hidden = True


def _add_tool(sources: TokenSources, tool: Json, generation: Generation) -> None:
    family = str(tool.get("type") or "custom").rstrip("0123456789").rstrip("_")
    if family == "custom" or "input_schema" in tool:
        sources.parts["tool"] += 1
        shown = {"description": tool.get("description") or "", "name": tool.get("name")}
        sources.add_text(_as_rendered(shown | {"parameters": tool.get("input_schema")}))
        if tool.get("input_examples"):
            sources.add_text(_as_rendered(tool["input_examples"]))
    elif family in _PUBLISHED_TOOLS:
        sources.fixed += _PUBLISHED_TOOLS[family]
    elif family in _FITTED_TOOLS:
        sources.parts[f"{family}_tool"] += 1
    else:
        sources.fixed += _SEARCH_TOOL[generation] * family.startswith("tool_search_tool")
        sources.hidden = True


def _add_call(sources: TokenSources, name: str, arguments: object) -> None:
    sources.parts["tool_call"] += 1
    sources.add_text(name)
    for key, value in arguments.items() if isinstance(arguments, dict) else ():
        sources.parts["argument"] += 1
        sources.add_text(key, value if isinstance(value, str) else _as_rendered(value))


def framing_between(previous: Slot | None, slot: Slot) -> str:
    """Returns the name of the framing between two blocks. Adjacent messages with one role have none."""
    if slot.block.kind == TOOL:
        return "loaded_tool" if slot.tier == "messages" else ""
    if slot.tier == "system":
        return "system_block"
    if previous is None or previous.tier != "messages":
        return ""
    if previous.role not in (slot.role, "tools"):
        return "turn"
    return "parallel_call" if slot.block.kind == previous.block.kind == "tool_use" else ""


def opening_sources(prompt: Prompt) -> Iterator[tuple[str, TokenSources]]:
    """Yields the instructions that the server adds. Their position is not published, so they count first."""
    request, model = prompt.request, prompt.model
    output = request.setting("output_config").get("format") or request.setting("output_format")
    if request.tools.blocks:
        choice = request.setting("tool_choice").get("type")
        preamble = model.preamble or _USUAL_PREAMBLE[model.tokenizer]
        sources = TokenSources(fixed=preamble[request.forces_tool])
        sources.parts["tools"] = 1
        sources.parts["named_tool"] = int(choice == "tool")
        sources.parts["deferred_tools"] = int(any(tool.deferred for tool in request.tools.blocks))
        yield PREAMBLE, sources
    if isinstance(output, dict) and "schema" in output:
        yield "Output schema", TokenSources([(_as_rendered(output["schema"]), 1)], Counter(["output_schema"]))
    if request.setting("thinking").get("type") == "enabled":
        yield "Thinking instructions", TokenSources(parts=Counter(["thinking_enabled"]))
    if request.setting("output_config").get("task_budget"):
        yield "Task budget", TokenSources(parts=Counter(["task_budget"]))
    if prompt.cites and any(slot.block.cites and slot.block.kind == "document" for slot in prompt.slots):
        yield "Citation instructions", TokenSources(parts=Counter(["citations"]))


def has_same_opening(one: Prompt, other: Prompt) -> bool:
    """Returns True if `opening_sources` is certainly the same for both."""
    return one.request.tools is other.request.tools and not one.cites and has_same_key_params(one, other)


def ends_with_prefill(prompt: Prompt) -> bool:
    return prompt.length > 0 and prompt.slot_list[prompt.length - 1].role == "assistant"


def closing_sources(prompt: Prompt) -> Iterator[tuple[str, TokenSources]]:
    parts = Counter(["request", f"request:{prompt.model.id}"])
    if ends_with_prefill(prompt):
        parts["prefill"] += 1
    yield "Request framing", TokenSources(parts=parts)
