"""The rules about what takes up the window: the tools, and the room that a compaction needs."""

from __future__ import annotations

from collections.abc import Iterator

from ctxview.cache.cost import Split
from ctxview.context.window import Window, window_for
from ctxview.lint.findings import Finding, rates_of
from ctxview.lint.subject import Subject
from ctxview.model.content import Field
from ctxview.model.prompt import Slot
from ctxview.model.words import first_few
from ctxview.rulebook import Level, Rule

_MANY_TOOLS, _TOO_MANY_TOOLS = 30, 50  # Anthropic's range for where the choice of a tool gets worse.
_MOST_NAMES = 3


def _window(subject: Subject) -> Window:
    return window_for(subject.call, subject.prompt.model, subject.turn.tokens or 0, None, None)


def loaded_tools(subject: Subject) -> Iterator[Finding]:
    prompt, settings, call = subject.prompt, subject.settings, subject.call
    count = prompt.start_of("system")
    if not count or not subject.is_last:
        return
    tokens, window = subject.ruler.prefix(count), _window(subject)
    rates = rates_of(subject.analysis, subject.index)
    cost = rates and rates.cost(Split(read=tokens) if prompt.breakpoints else Split(uncached=tokens))
    fix = 'Set "defer_loading": true on all but the few that are used most, and add a tool search tool.'
    if call.claude_code:
        fix = "Turn off the MCP servers that this project does not use, or let Claude Code defer their tools."
    elif not prompt.model.tool_search:
        fix = "This model cannot defer tools: send fewer, or split them among subagents."

    def finding(rule: Rule, message: str, is_sure: bool) -> Finding:
        level: Level = "error" if is_sure else "note"
        return Finding(
            rule, (subject.index,), message, fix, "tools", None, tokens, cost, level=level, view="context"
        )

    if tokens > settings.max_tool_share * window.size:
        share = f"{tokens / window.size:.0%} of the {'assumed ' * window.assumed}window"
        message = f"The tool definitions take {share}, and the limit is {settings.max_tool_share:.0%}."
        yield finding(Rule.TOOLS_TOO_LARGE, message, not window.assumed)
    most = settings.max_tools
    if count > (_MANY_TOOLS if most is None else most):
        limit = f"{_MANY_TOOLS} to {_TOO_MANY_TOOLS}" if most is None else most
        message = f"{count:,} tools are loaded, and the limit is {limit}."
        yield finding(Rule.TOO_MANY_TOOLS, message, most is not None or count > _TOO_MANY_TOOLS)


def thin_deferred_tools(subject: Subject) -> Iterator[Finding]:
    counter, generation = subject.analysis.counter, subject.prompt.model.tokenizer

    def is_thin(slot: Slot) -> bool:
        tool = slot.block.data
        described = counter.field(Field((), str(tool.get("description") or "")), generation)
        return "input_schema" in tool and described < subject.settings.min_description_tokens

    thin = [slot for slot in subject.prompt.deferred if subject.is_last and is_thin(slot)]
    if thin:
        names = first_few([slot.block.name for slot in thin], _MOST_NAMES)
        yield Finding(
            Rule.THIN_DEFERRED_TOOL,
            (subject.index,),
            f"A search has too few words to find {names} by.",
            "Say in each description what the tool does and when to use it, in the words of a task.",
            thin[0].path(("description",)),
            tokens=round(sum(counter.block(slot.block, generation).tokens for slot in thin)),
            view="context",
            likeness=tuple(slot.block.name for slot in thin[:_MOST_NAMES]),
        )


def compaction_buffer(subject: Subject) -> Iterator[Finding]:
    window, needed, used = _window(subject), subject.settings.compaction_buffer, subject.turn.tokens or 0
    if window.assumed or subject.turn.refused:
        return
    if subject.call.request.context_edit("compact_"):
        left, path = window.buffer, "context_management"
        message, fix = "The trigger leaves", "Lower the trigger."
    elif subject.has_reply:
        left, path = max(window.size - used, 0), "messages"
        message, fix = (
            "The conversation leaves",
            "Compact sooner: the summary call needs all the history, and room to answer.",
        )
    else:
        return
    if left < needed:
        message += f" {left:,} tokens of the window free, and a compaction needs {needed:,}."
        yield Finding(
            Rule.COMPACTION_BUFFER, (subject.index,), message, fix, path, tokens=needed - left, view="context"
        )
