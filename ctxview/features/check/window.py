"""The rules about what fills the context window: the tools, and the space that a compaction needs."""

from collections.abc import Iterator

from ctxview.claude.api.pricing import BilledTokens
from ctxview.claude.api.window import Window
from ctxview.domain.blocks import Field
from ctxview.domain.location import Location
from ctxview.domain.prompt import Slot
from ctxview.domain.rules import Level, Rule
from ctxview.engine.context.window import window_for
from ctxview.features.check.findings import CheckedRequest, Finding
from ctxview.util.format import first_few

# Anthropic says that the model starts to pick the wrong tool more often with 30 to 50 tools.
_MANY_TOOLS, _TOO_MANY_TOOLS = 30, 50
_MAX_NAMES = 3


def _window(checked: CheckedRequest) -> Window:
    return window_for(checked.view, checked.result.tokens or 0)


def loaded_tools(checked: CheckedRequest) -> Iterator[Finding]:
    prompt, settings, call = checked.prompt, checked.settings, checked.call
    count = prompt.start_of("system")
    if not count or not checked.is_last:
        return
    window, max_tools = _window(checked), settings.max_tools
    max_tokens = settings.max_tool_share * window.size
    are_too_many = count > (_MANY_TOOLS if max_tools is None else max_tools)
    # To find the size of the tools, every block is counted. A small request needs none of that.
    if not are_too_many and (size := call.size_as_sent) is not None and size <= max_tokens:
        return
    tokens = checked.sizes.prefix(count)
    billed = BilledTokens(read=tokens) if prompt.breakpoints else BilledTokens(uncached=tokens)
    rates = checked.view.rates
    cost = rates and rates.cost(billed)
    fix = 'Set "defer_loading": true on all except the most used tools, and add a tool search tool.'
    if call.client.fewer_tools_fix:
        fix = call.client.fewer_tools_fix
    elif not prompt.model.tool_search:
        fix = "This model cannot defer tools. Send fewer tools, or split them among subagents."

    def finding(rule: Rule, message: str, is_sure: bool) -> Finding:
        level: Level = "error" if is_sure else "note"
        calls, location = (checked.view,), Location(("tools",))
        return Finding(rule, calls, message, fix, location, tokens, cost, level=level, tab="context")

    if tokens > max_tokens:
        share = f"{tokens / window.size:.0%} of the {'assumed ' * window.assumed}window"
        message = f"The tool definitions use {share}. They should use at most {settings.max_tool_share:.0%}."
        yield finding(Rule.TOOLS_TOO_LARGE, message, not window.assumed)
    if are_too_many:
        usual = f"With {_MANY_TOOLS} to {_TOO_MANY_TOOLS} or more, the model picks the wrong tool more often."
        limit = usual if max_tools is None else f"There should be at most {max_tools}."
        message = f"{count:,} tools are loaded. {limit}"
        yield finding(Rule.TOO_MANY_TOOLS, message, max_tools is not None or count > _TOO_MANY_TOOLS)


def thin_deferred_tools(checked: CheckedRequest) -> Iterator[Finding]:
    if not (checked.is_last and checked.prompt.setup.deferred):
        return
    counter, generation = checked.view.analysis.config.counter, checked.prompt.model.tokenizer

    def is_thin(slot: Slot) -> bool:
        tool = slot.block.data
        described = counter.field(Field((), str(tool.get("description") or "")), generation)
        return "input_schema" in tool and described < checked.settings.min_description_tokens

    thin = [slot for slot in checked.prompt.deferred if is_thin(slot)]
    if thin:
        names = first_few([slot.block.name for slot in thin], _MAX_NAMES)
        yield Finding(
            Rule.THIN_DEFERRED_TOOL,
            (checked.view,),
            f"Tool search needs a longer description to find {names}.",
            "Describe what each tool does and when to use it, with the words that a task would use.",
            thin[0].location(("description",)),
            tokens=round(sum(counter.block(slot.block, generation).tokens for slot in thin)),
            tab="context",
            group_key=tuple(slot.block.name for slot in thin[:_MAX_NAMES]),
        )


def compaction_buffer(checked: CheckedRequest) -> Iterator[Finding]:
    window, needed, used = _window(checked), checked.settings.compaction_buffer, checked.result.tokens or 0
    if window.assumed or checked.result.refused:
        return
    if checked.call.request.context_edit("compact_"):
        left, path = window.buffer, "context_management"
        subject, fix = "The compaction trigger", "Lower the trigger in context_management."
    elif checked.call.request.has_reply:
        left, path = max(window.size - used, 0), "messages"
        subject = "The conversation"
        fix = "Compact sooner. The summary request needs space for the whole history and for its answer."
    else:
        return
    if left < needed:
        message = f"{subject} leaves {left:,} tokens of the window free, but a compaction needs {needed:,}."
        yield Finding(
            Rule.COMPACTION_BUFFER,
            (checked.view,),
            message,
            fix,
            Location((path,)),
            tokens=needed - left,
            tab="context",
        )
