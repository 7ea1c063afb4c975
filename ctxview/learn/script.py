"""The steps of a lesson's `before`, `after` and `solution`: each a line of words, or a block to add."""

from __future__ import annotations

import inspect
import re
import shlex
from collections.abc import Callable, Collection
from dataclasses import replace

from ctxview.cache.engine import LIFETIMES
from ctxview.learn import edits
from ctxview.learn.draft import Draft
from ctxview.learn.props import MOST_TOKENS, Prop
from ctxview.learn.scene import MOST_SENT, Scene
from ctxview.learn.texts import writing_in
from ctxview.model.errors import CtxviewError, unknown

Step = str | Prop
_SECONDS = {"s": 1, "m": 60, "h": 3600}


def _number(word: str, most: int = MOST_SENT) -> int:
    if not (re.fullmatch(r"[0-9]{1,9}", word) and 1 <= int(word) <= most):
        raise CtxviewError(f"{word} is not a whole number from 1 to {most:,}")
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
    writing = writing_in(draft.pieces[index])
    if writing is None or old not in writing.text:
        raise CtxviewError(f"{block} does not hold the text {old}")
    return edits.write(draft, index, writing._replace(text=writing.text.replace(old, new, 1)))


def _wait(scene: Scene, time: str) -> Scene:
    if not (found := re.fullmatch(r"([0-9]{1,4})([smh])", time)):
        raise CtxviewError(f"{time} is not a time such as 30s, 7m or 2h")
    return scene.wait(int(found[1]) * _SECONDS[found[2]])


def _turn(scene: Scene, tokens: str = "") -> Scene:
    return scene.turn(_number(tokens, MOST_TOKENS)) if tokens else scene.turn()


def _chat(scene: Scene, turns: str, tokens: str = "") -> Scene:
    for _ in range(_number(turns)):
        scene = _turn(scene, tokens).send()
    return scene


def _load(scene: Scene, name: str) -> Scene:
    if name not in scene.saved:
        raise unknown("saved request", name, list(scene.saved))
    return scene.holding(scene.saved[name])


# What a player can do too, and so all that a solution may use.
EDITS: dict[str, Callable[..., Draft]] = {
    "type": _type,
    "mark": _for_each(edits.mark, True),
    "unmark": _for_each(edits.mark, False),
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
    "ttl": lambda draft, ttl: edits.retime_all(draft, _one_of(ttl, LIFETIMES)),
    "automatic": lambda draft, on_or_off: edits.automatic(draft, _is_on(on_or_off)),
    "keep_alive": lambda draft, on_or_off: edits.keep_alive(draft, _is_on(on_or_off)),
}
_EVENTS: dict[str, Callable[..., Scene]] = {
    "send": lambda scene: scene.send(),
    "burst": lambda scene, requests: scene.send(_number(requests)),
    "turn": _turn,
    "chat": _chat,
    "wait": _wait,
    "session": lambda scene: replace(scene, session=scene.session + 1),
    "save": lambda scene, name: replace(scene, saved={**scene.saved, name: scene.draft}),
    "load": _load,
}


def words_of(step: str) -> list[str]:
    try:
        return shlex.split(step) or [""]
    except ValueError as error:
        raise CtxviewError("a quotation mark is not closed") from error


def take(scene: Scene, step: Step) -> Scene:
    if isinstance(step, Prop):
        return scene.holding(edits.add(scene.draft, step.piece()))
    verb, *words = words_of(step)
    if verb in EDITS:
        _check_words(verb, EDITS[verb], words)
        return scene.holding(EDITS[verb](scene.draft, *words))
    if verb in _EVENTS:
        _check_words(verb, _EVENTS[verb], words)
        return _EVENTS[verb](scene, *words)
    raise unknown("step", verb, [*EDITS, *_EVENTS])


def _check_words(verb: str, action: Callable[..., object], words: list[str]) -> None:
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
        raise CtxviewError(f"write it as: {' '.join([verb, *forms])}") from error
