"""Names a group of calls, such as the calls of one program, after its first call."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from ctxview.domain.blocks import text_of
from ctxview.domain.calls import Call
from ctxview.engine.threads.threads import Threads
from ctxview.util.format import counted, excerpt
from ctxview.util.text_diff import sentences_in

_SEARCH_LENGTH = 4000  # Characters.


def prompt_names(calls: Sequence[Call], threads: Threads) -> list[str]:
    """Returns the name of each call's program, or an empty string if the call has no recorded setup."""
    programs = threads.programs()
    last_calls = {calls[first]: call for first, call in zip(programs, calls, strict=True) if _has_setup(call)}
    ids = [first if _has_setup(call) else None for first, call in zip(programs, calls, strict=True)]
    return named_after_first(calls, ids, lambda call: _prompt(call, last_calls.get(call, call)))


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


def _prompt(first: Call, last: Call) -> str:
    """Uses only sentences that both calls have, which leaves out a clock or a user's name."""
    opening, other = _main_text(first)[:_SEARCH_LENGTH], _main_text(last)
    shared = "".join(sentence for sentence in sentences_in(opening) if sentence in other)
    text, tools = excerpt(shared or opening) or "No system prompt", first.request.tools.blocks
    return f"{text} ({counted(len(tools), 'tool')})" if tools and not first.has_unlisted_tools else text


def _main_text(call: Call) -> str:
    blocks = (block for block in call.request.system.blocks if not block.is_billing)
    longest = max(blocks, key=lambda block: len(block.json), default=None)
    return text_of(longest) if longest else ""
