"""What a lesson file holds. docs/learn.md explains each field."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

from ctxview.learn.props import Prop
from ctxview.learn.script import Step
from ctxview.model.values import Json

_Some = msgspec.Meta(min_length=1)
Words = Annotated[str, _Some]


class _Strict(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Ask(_Strict, frozen=True):
    question: Words
    figure: Words
    choices: Annotated[dict[str, Words], msgspec.Meta(min_length=2, max_length=6)]  # The nearest is right.


class Goal(_Strict, frozen=True):
    say: Words
    needs: Annotated[dict[str, Words], _Some]  # Each condition under its label.
    solution: Annotated[list[str], _Some]
    hints: tuple[Words, ...] = ()
    done: str = ""
    may_change: tuple[str, ...] = ()


class Round(_Strict, frozen=True):
    blocks: Annotated[list[Prop], _Some]
    say: str = ""
    request: Json = {}
    values: dict[str, Annotated[list[str], _Some]] = {}
    before: tuple[Step, ...] = ()
    after: tuple[Step, ...] = ("send",)
    watch: Annotated[int, msgspec.Meta(ge=1)] | None = None
    unlabelled: bool = False
    ask: Ask | None = None
    reveal: str = ""
    goal: Goal | None = None

    def __post_init__(self) -> None:
        if not (self.ask or self.goal):
            raise ValueError("a round needs an ask, a goal or both")
        if self.reveal and not self.ask:
            raise ValueError("a reveal follows an ask, and this round has none")


class Lesson(_Strict, frozen=True):
    id: Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z0-9_-]*$", max_length=60)]
    title: Words
    model: Words
    rounds: Annotated[list[Round], _Some]
    version: Literal["1"] = "1"
