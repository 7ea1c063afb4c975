"""The model table, and the many spellings of a model's id."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import Annotated, Any, Literal

import msgspec
import yaml

from ctxview.model.values import Json

Generation = Literal["v1", "v2"]
Positive = Annotated[int, msgspec.Meta(gt=0)]
_VENDOR = re.compile(r"^(.*/)?([\w-]+\.)?(anthropic\.)?claude-")
_DECORATION = re.compile(r"(\[1m\]|@default|-latest|-fast|-v\d(:\d+)?|(?<=-4)-0)(?=$|@|\[)")
_SNAPSHOT = re.compile(r"[-@]\d{8}$")


class Model(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The fields are explained in models.yaml. An unlisted model is taken to be a new one."""

    id: str = ""
    window: Positive | None = None
    minimum: Positive | None = None
    tokenizer: Generation = "v2"
    preamble: tuple[Positive, Positive] | None = None
    keeps_thinking: bool = True
    effort: str = "high"


def load_yaml(text: bytes) -> Any:
    return yaml.load(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))


@cache
def table_id(spelling: str) -> str:
    """`us.anthropic.claude-sonnet-4-5-20250929-v1:0` as `sonnet-4-5`. Never a guess by family."""
    bare = _DECORATION.sub("", _VENDOR.sub("", spelling.strip().lower()))
    return _SNAPSHOT.sub("", bare).replace(".", "-")


@cache
def _built_in() -> dict[str, Json]:
    rows: dict[str, Json] = load_yaml(resources.files(__package__).joinpath("models.yaml").read_bytes())[
        "models"
    ]
    return rows


class ModelTable:
    def __init__(self, overrides: Mapping[str, Json] | None = None) -> None:
        self._overrides = {table_id(name): fields for name, fields in (overrides or {}).items()}
        self._models: dict[str, Model] = {}

    def __getitem__(self, spelling: str) -> Model:
        name = table_id(spelling)
        if name not in self._models:
            fields = _built_in().get(name, {}) | self._overrides.get(name, {}) | {"id": name}
            self._models[name] = msgspec.convert(fields, Model)
        return self._models[name]
