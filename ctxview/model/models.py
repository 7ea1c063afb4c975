"""The model table, and the many spellings of a model's id."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from datetime import date
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import yaml

from ctxview.model.values import Json

if TYPE_CHECKING:
    YamlLoader = yaml.SafeLoader
else:
    YamlLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

Generation = Literal["v1", "v2"]
Positive = Annotated[int, msgspec.Meta(gt=0)]
Price = Annotated[float, msgspec.Meta(ge=0)]
_VENDOR = re.compile(r"^(.*/)?([\w-]+\.)?(anthropic\.)?claude-")
_DECORATION = re.compile(r"(\[1m\]|@default|-latest|-fast|-v\d(:\d+)?|(?<=-4)-0)(?=$|@|\[)")
_LEAST_MINIMUM = 512  # No known model caches less, so this stands in where the minimum is not known.
_SET_APART = ("snapshot", "tool_search", "prices", "long_prompt", "multipliers")
_SNAPSHOT = re.compile(r"[-@](\d{8})$")


class Prices(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """In US dollars for a million tokens."""

    input: Price
    write_5m: Price
    write_1h: Price
    read: Price
    output: Price
    """All five must be given."""


class LongPrompt(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    above: Positive
    times: Price
    """A prompt of more than `above` tokens costs `times` as much, all of it."""
    output_times: Price | None = None
    """For its output, if that differs."""
    until: date | None = None
    """The day that the surcharge ended."""


class Multipliers(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    batch: Price | None = None
    """In a Message Batch."""
    us_only: Price | None = None
    """With `inference_geo`."""
    regional: Price | None = None
    """For a Bedrock id with a region."""
    fast: Price | None = None
    """In fast mode. Without this, such a call has an unknown cost."""


class Model(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An unlisted model is taken to be a new one."""

    id: str = ""
    """Set from its key."""
    window: Positive | None = None
    """The context window, in tokens."""
    minimum: Positive | None = None
    """The shortest prefix that is cached."""
    tokenizer: Generation = "v2"
    """`v2` from Opus 4.7 on, which makes about 30% more tokens of the same text."""
    preamble: tuple[Positive, Positive] | None = None
    """Hidden tokens added when there are tools: with `tool_choice` auto or none, and with any or tool."""
    keeps_thinking: bool = True
    """False where a new user turn drops all earlier thinking blocks."""
    tool_search: bool = True
    """False where tools cannot be deferred."""
    effort: str = "high"
    """The default of `output_config.effort`."""
    snapshot: int | None = None
    """The date that an id without one stands for. Any other date has a cache of its own."""
    prices: Prices | None = None
    long_prompt: LongPrompt | None = None
    """List prices, and any surcharge."""
    multipliers: Multipliers = Multipliers()
    """On every price. They stack, and those not given come from the table."""
    web_search: Price = 0
    """US dollars a search. If it is not given, it comes from the table."""
    refuses: frozenset[Literal["system_messages", "forced_tool", "moved_thinking"]] = frozenset()
    """What gets a 400: a system message in `messages`, `tool_choice` any or tool, or a thinking block whose
    prefix has changed.
    """

    @property
    def shortest_cached(self) -> int:
        return self.minimum or _LEAST_MINIMUM


def _bare(spelling: str) -> str:
    return _DECORATION.sub("", _VENDOR.sub("", spelling.strip().lower()))


@cache
def snapshot_in(spelling: str) -> int | None:
    found = _SNAPSHOT.search(_bare(spelling))
    return int(found[1]) if found else None


@cache
def table_id(spelling: str) -> str:
    """`us.anthropic.claude-sonnet-4-5-20250929-v1:0` as `sonnet-4-5`. Never a guess by family."""
    return _SNAPSHOT.sub("", _bare(spelling)).replace(".", "-")


@cache
def _table() -> Json:
    table: Json = yaml.load(Path(__file__).with_name("models.yaml").read_bytes(), YamlLoader)
    return table


def table_date() -> date:
    written: date = _table()["date"]
    return written


class ModelTable:
    def __init__(self, overrides: Mapping[str, Json] | None = None) -> None:
        self._overrides = {table_id(name): fields for name, fields in (overrides or {}).items()}
        self._models: dict[str, Model] = {}
        self._by_spelling: dict[str, Model] = {}

    def priced(self) -> list[str]:
        """The ids that have a price, as the API spells them."""
        own = (name for name, fields in self._overrides.items() if "prices" in fields)
        return [f"claude-{name}" for name in dict.fromkeys([*_table()["prices"], *own])]

    def __getitem__(self, spelling: str) -> Model:
        if spelling not in self._by_spelling:
            self._by_spelling[spelling] = self._named(table_id(spelling))
        return self._by_spelling[spelling]

    def _named(self, name: str) -> Model:
        if name not in self._models:
            table, own = _table(), self._overrides.get(name, {})
            apart = {field: table[field][name] for field in _SET_APART if name in table[field]}
            layers: Sequence[Json] = (
                table["defaults"],
                table["models"].get(name, {}),
                apart,
                own,
                {"id": name},
            )
            fields = {field: value for layer in layers for field, value in layer.items()}
            fields["multipliers"] = {
                kind: times for layer in layers for kind, times in layer.get("multipliers", {}).items()
            }
            fields["refuses"] = own.get(
                "refuses", [shape for shape, names in table["refuses"].items() if name in names]
            )
            self._models[name] = msgspec.convert(fields, Model, strict=False)
        return self._models[name]
