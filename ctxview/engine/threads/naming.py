"""Names a group of calls, such as the calls of one program, after its first call."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from ctxview.domain.blocks import text_of
from ctxview.domain.calls import Call
from ctxview.engine.threads.threads import Threads
from ctxview.util.format import counted, excerpt


def prompt_names(calls: Sequence[Call], threads: Threads) -> list[str]:
    """Returns the name of each call's program, or an empty string if the call has no recorded setup."""
    programs = zip(calls, threads.programs(), strict=True)
    return named_after_first(
        calls, [first if _has_setup(call) else None for call, first in programs], _prompt
    )


def named_after_first(
    calls: Sequence[Call], ids: Sequence[Hashable], name_of: Callable[[Call], str]
) -> list[str]:
    """Names each group after its first call. A name that is already in use gets a number.

    A call whose id is None gets an empty name.
    """
    names, uses = dict[Hashable, str](), defaultdict[str, int](int)
    for call, group in zip(calls, ids, strict=True):
        if group is not None and group not in names:
            name = name_of(call)
            uses[name] += 1
            names[group] = name if uses[name] == 1 else f"{name} ({uses[name]})"
    return [names.get(group, "") for group in ids]


def _has_setup(call: Call) -> bool:
    return bool(call.request.system.blocks or call.request.tools.blocks)


def _prompt(call: Call) -> str:
    system, tools = call.request.system.blocks, call.request.tools.blocks
    longest = max(
        (block for block in system if not block.is_billing), key=lambda b: len(b.json), default=None
    )
    text = excerpt(text_of(longest)) if longest else "No system prompt"
    return f"{text} ({counted(len(tools), 'tool')})" if tools else text
