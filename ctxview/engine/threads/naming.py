"""Names a group of calls, such as the calls of one program, after its first call."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeVar

from ctxview.domain.blocks import text_of
from ctxview.domain.calls import CODE_TAG, Call
from ctxview.engine.threads.threads import Threads
from ctxview.util.format import counted, excerpt
from ctxview.util.text_diff import sentences_in

_Key = TypeVar("_Key")
_SEARCH_LENGTH = 4000  # Characters.


def prompt_names(calls: Sequence[Call], threads: Threads) -> list[str]:
    """Returns the name of each call's program, or an empty string if the call has no recorded setup."""
    programs = programs_with_setup(calls, threads)
    names = numbered(program_names(calls, programs))
    return [names.get(program, "") for program in programs]


def programs_with_setup(calls: Sequence[Call], threads: Threads) -> list[int | None]:
    """Returns `Threads.programs`, with None for each call that has no recorded setup."""
    return [
        first if _has_setup(call) else None for first, call in zip(threads.programs(), calls, strict=True)
    ]


def program_names(calls: Sequence[Call], programs: list[int | None]) -> dict[int | None, str]:
    last_calls = dict(zip(programs, calls, strict=True))
    first_calls = dict(zip(reversed(programs), reversed(calls), strict=True))
    return {each: _prompt(first_calls[each], last) for each, last in last_calls.items() if each is not None}


def named_after_first(
    calls: Sequence[Call], ids: Sequence[Hashable], name_of: Callable[[Call], str]
) -> list[str]:
    """Names each group after its first call. A call whose id is None gets an empty name."""
    first_calls: dict[Hashable, Call] = {}
    for call, group in zip(calls, ids, strict=True):
        if group is not None:
            first_calls.setdefault(group, call)
    names = numbered({group: name_of(call) for group, call in first_calls.items()})
    return [names.get(group, "") for group in ids]


def numbered(names: Mapping[_Key, str]) -> dict[_Key, str]:
    """Adds a number to each name that is already in use."""
    unique, uses = {}, Counter[str]()
    for key, name in names.items():
        uses[name] += 1
        unique[key] = name if uses[name] == 1 else f"{name} ({uses[name]})"
    return unique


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


def feature_names(calls: list[Call], prompts: list[str]) -> list[str]:
    """Returns the name of each call's feature. The names are empty unless the app has several features.

    The name comes from a tag that has one value for each prompt, such as the service. Without such a tag,
    it is the name of the prompt.
    """
    own = [index for index, call in enumerate(calls) if not call.client.builds_requests]
    values: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))  # By tag and prompt.
    for index in own:
        for tag, value in calls[index].tags:
            values[tag][prompts[index]].add(value)
    best = {prompts[index]: prompts[index] for index in own}
    most = 1
    for tag, by_prompt in values.items():
        named = {prompt: min(each) for prompt, each in by_prompt.items() if len(each) == 1}
        if tag != CODE_TAG and len(named) == len(by_prompt) and (count := len(set(named.values()))) > most:
            best, most = {prompt: named.get(prompt, prompt) for prompt in best}, count
    if len(best) < 2:
        return [""] * len(calls)
    return [
        "" if call.client.builds_requests else best[name] for call, name in zip(calls, prompts, strict=True)
    ]
