"""Runs the steps in a lesson's `before`, `after` and `solution`. A step is a command or a block to add."""

import inspect
import re
import shlex
from collections.abc import Callable, Collection
from dataclasses import replace

from ctxview.claude.api.ttl import LIFETIMES
from ctxview.features.learn import edits
from ctxview.features.learn.block_specs import MAX_TOKENS, BlockSpec
from ctxview.features.learn.draft import Draft, editable_text
from ctxview.features.learn.state import MAX_SENT, PlayState
from ctxview.util.errors import CtxviewError, unknown_name_error

ScriptStep = str | BlockSpec
_SECONDS = {"s": 1, "m": 60, "h": 3600}


def _number(word: str, maximum: int = MAX_SENT) -> int:
    if not (re.fullmatch(r"[0-9]{1,9}", word) and 1 <= int(word) <= maximum):
        raise CtxviewError(f"{word} is not a whole number from 1 to {maximum:,}")
    return int(word)


def _one_of(word: str, words: Collection[str]) -> str:
    if word not in words:
        raise CtxviewError(f"{word} is not one of {', '.join(words)}")
    return word


def _is_on(word: str) -> bool:
    return _one_of(word, ("on", "off")) == "on"


def _for_each(edit: Callable[[Draft, int, bool], Draft], on: bool) -> Callable[..., Draft]:
    def apply(draft: Draft, block: str, *more: str) -> Draft:
        for name in (block, *more):
            draft = edit(draft, draft.index_of(name), on)
        return draft

    return apply


def _moving(by: int) -> Callable[..., Draft]:
    def apply(draft: Draft, block: str, times: str = "1") -> Draft:
        for _ in range(_number(times)):
            draft = edits.move(draft, draft.index_of(block), by)
        return draft

    return apply


def _type(draft: Draft, block: str, old: str, new: str) -> Draft:
    index = draft.index_of(block)
    editable = editable_text(draft.pieces[index])
    if editable is None or old not in editable.text:
        raise CtxviewError(f"{block} does not contain the text {old}")
    return edits.write(draft, index, editable._replace(text=editable.text.replace(old, new, 1)))


def _wait(state: PlayState, time: str) -> PlayState:
    if not (found := re.fullmatch(r"([0-9]{1,4})([smh])", time)):
        raise CtxviewError(f"{time} is not a time such as 30s, 7m or 2h")
    return state.wait(int(found[1]) * _SECONDS[found[2]])


def _turn(state: PlayState, tokens: str = "") -> PlayState:
    return state.add_turn(_number(tokens, MAX_TOKENS)) if tokens else state.add_turn()


def _chat(state: PlayState, turns: str, tokens: str = "") -> PlayState:
    for _ in range(_number(turns)):
        state = _turn(state, tokens).send()
    return state


def _load(state: PlayState, name: str) -> PlayState:
    if name not in state.saved:
        raise unknown_name_error("saved request", name, list(state.saved))
    return state.with_draft(state.saved[name])


# The user can also make these edits, so they are the only steps that a solution may use.
EDITS: dict[str, Callable[..., Draft]] = {
    "type": _type,
    "mark": _for_each(edits.set_breakpoint, True),
    "unmark": _for_each(edits.set_breakpoint, False),
    "leave_out": _for_each(edits.leave_out, True),
    "put_back": _for_each(edits.leave_out, False),
    "defer": _for_each(edits.defer, True),
    "undefer": _for_each(edits.defer, False),
    "up": _moving(-1),
    "down": _moving(1),
    "sort": edits.sort_tools,
    "shuffle": edits.shuffle_tools,
    "model": edits.use_model,
    "tool_choice": lambda draft, choice: edits.choose_tools(draft, _one_of(choice, edits.TOOL_CHOICES)),
    "ttl": lambda draft, ttl: edits.set_all_ttls(draft, _one_of(ttl, LIFETIMES)),
    "automatic": lambda draft, on_or_off: edits.automatic(draft, _is_on(on_or_off)),
    "keep_alive": lambda draft, on_or_off: edits.keep_alive(draft, _is_on(on_or_off)),
}
_EVENTS: dict[str, Callable[..., PlayState]] = {
    "send": lambda state: state.send(),
    "burst": lambda state, requests: state.send(_number(requests)),
    "turn": _turn,
    "chat": _chat,
    "wait": _wait,
    "session": lambda state: replace(state, session=state.session + 1),
    "save": lambda state, name: replace(state, saved={**state.saved, name: state.draft}),
    "load": _load,
}


def words_of(step: str) -> list[str]:
    try:
        return shlex.split(step) or [""]
    except ValueError as error:
        raise CtxviewError("a quotation mark in this step is not closed") from error


def apply_step(state: PlayState, step: ScriptStep) -> PlayState:
    if isinstance(step, BlockSpec):
        return state.with_draft(edits.add(state.draft, step.piece()))
    verb, *words = words_of(step)
    if verb in EDITS:
        _check_words(verb, EDITS[verb], words)
        return state.with_draft(EDITS[verb](state.draft, *words))
    if verb in _EVENTS:
        _check_words(verb, _EVENTS[verb], words)
        return _EVENTS[verb](state, *words)
    raise unknown_name_error("step", verb, [*EDITS, *_EVENTS])


def _check_words(verb: str, action: Callable[..., object], words: list[str]) -> None:
    """Raises an error if the words do not fit the action. The error shows the action's parameter names."""
    signature = inspect.signature(action)
    try:
        signature.bind(None, *words)
    except TypeError as error:
        _, *wanted = signature.parameters.values()
        forms = (
            "…" if each.kind is each.VAR_POSITIONAL else name if each.default is each.empty else f"[{name}]"
            for each in wanted
            for name in [each.name.upper()]
        )
        raise CtxviewError(f"write this step as: {' '.join([verb, *forms])}") from error
