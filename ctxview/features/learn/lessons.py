"""The structure of a lesson file. docs/learn.md explains each field."""

from typing import Annotated, Literal

import msgspec

from ctxview.features.learn.block_specs import BlockSpec
from ctxview.features.learn.script import ScriptStep
from ctxview.util.json import Json

_NOT_EMPTY = msgspec.Meta(min_length=1)
_Text = Annotated[str, _NOT_EMPTY]


class _Strict(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Ask(_Strict, frozen=True):
    question: _Text
    figure: _Text
    # The right choice is the one whose value is closest to the figure.
    choices: Annotated[dict[str, _Text], msgspec.Meta(min_length=2, max_length=6)]


class Goal(_Strict, frozen=True):
    say: _Text
    needs: Annotated[dict[str, _Text], _NOT_EMPTY]  # Maps each label to its condition.
    solution: Annotated[list[str], _NOT_EMPTY]
    hints: tuple[_Text, ...] = ()
    done: str = ""
    may_change: tuple[str, ...] = ()


class Round(_Strict, frozen=True):
    blocks: Annotated[list[BlockSpec], _NOT_EMPTY]
    say: str = ""
    request: Json = {}
    values: dict[str, Annotated[list[str], _NOT_EMPTY]] = {}
    before: tuple[ScriptStep, ...] = ()
    after: tuple[ScriptStep, ...] = ("send",)
    watch: Annotated[int, msgspec.Meta(ge=1)] | None = None
    unlabelled: bool = False
    ask: Ask | None = None
    reveal: str = ""
    goal: Goal | None = None

    def __post_init__(self) -> None:
        if not (self.ask or self.goal):
            raise ValueError("a round needs an ask field, a goal field or both")
        if self.reveal and not self.ask:
            raise ValueError("this round has a reveal field, so it also needs an ask field")


class Lesson(_Strict, frozen=True):
    id: Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z0-9_-]*$", max_length=60)]
    title: _Text
    model: _Text
    rounds: Annotated[list[Round], _NOT_EMPTY]
    version: Literal["1"] = "1"
