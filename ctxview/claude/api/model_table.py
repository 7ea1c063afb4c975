"""Looks up a model by any form of its id, in ctxview.yaml, models.json or genai-prices.

models.json has one record for each model, from Anthropic's documentation. Its fields are those of `Model`,
and its id leaves out "claude-" and the snapshot date. A model that has no cache has no `minimum`. The table
is JSON, because importing a YAML parser would add a tenth to the start-up time.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path

import msgspec

from ctxview.domain.models import LongPrompt, Model, Prices
from ctxview.util.json import Json

_VENDOR = re.compile(r"^(.*[/:])?([\w-]+\.)?(anthropic\.)?claude-")
_VARIANT = re.compile(r"(:\d+k?|:[a-z]+)+$")  # Bedrock's `:0:200k`, or OpenRouter's `:thinking`.
_DECORATION = re.compile(r"(\[1m\]|@default|-latest|-fast|-v\d(:\d+)?|(?<=-4)-0)(?=$|@|\[)")
_VERSION_FIRST = re.compile(r"^([4-9](?:-\d+)?)-([a-z]+)$")  # Anthropic wrote ids this way only up to 3.7.
_SNAPSHOT = re.compile(r"[-@](\d{8})$")


def _bare(spelling: str) -> str:
    name, is_claude = _VENDOR.subn("", spelling.strip().lower())
    return _DECORATION.sub("", _VARIANT.sub("", name) if is_claude else name)


@cache
def snapshot_in(spelling: str) -> int | None:
    found = _SNAPSHOT.search(_bare(spelling))
    return int(found[1]) if found else None


@cache
def table_id(spelling: str) -> str:
    """Turns `us.anthropic.claude-sonnet-4-5-20250929-v1:0` into `sonnet-4-5`. It never guesses by family."""
    return _VERSION_FIRST.sub(r"\2-\1", _SNAPSHOT.sub("", _bare(spelling)).replace(".", "-"))


@cache
def _table() -> Json:
    table: Json = msgspec.json.decode(Path(__file__).with_name("models.json").read_bytes())
    return table


def table_date() -> date:
    return date.fromisoformat(_table()["date"])


def fallback_record(name: str) -> Json:
    """Returns the window and prices that genai-prices has for a table id, or an empty record.

    The package includes its data, so nothing is downloaded. It takes about 0.4 s to import.
    """
    from genai_prices.data_snapshot import get_snapshot
    from genai_prices.types import TieredPrices

    listed = get_snapshot().find_provider(None, "anthropic", None).models
    # The package's own lookup matches the start of an id, which would give opus-4-10 the price of opus-4-1.
    found = next((model for model in listed if table_id(model.id) == name), None)
    if found is None:
        return {}
    prices = found.get_prices(datetime.now(UTC))
    cached = [prices.cache_write_mtok, prices.cache_write_1h_mtok, prices.cache_read_mtok]
    rates = [prices.input_mtok, *(cached if any(cached) else [prices.input_mtok] * 3), prices.output_mtok]
    bases = [float(each.base if isinstance(each, TieredPrices) else each) for each in rates if each]
    if len(bases) < len(rates):
        return {}
    record: Json = {"window": found.context_window, "prices": Prices(*bases)}
    if isinstance(rates[0], TieredPrices) and isinstance(rates[-1], TieredPrices):
        long_input, long_output = rates[0].tiers[0], rates[-1].tiers[0]
        times, output_times = float(long_input.price) / bases[0], float(long_output.price) / bases[-1]
        record["long_prompt"] = LongPrompt(long_input.start, times, output_times)
    return record


def fallback_notice(ids: Sequence[str]) -> str:
    models = ", ".join(ids)
    return f"The prices of {models} come from the genai-prices package, because ctxview's table has none."


class ModelTable(dict[str, Model]):
    """Maps any form of an id to its model, from ctxview.yaml, then models.json, then genai-prices."""

    def __init__(self, overrides: Mapping[str, Json] | None = None) -> None:
        self._overrides = {table_id(name): fields for name, fields in (overrides or {}).items()}
        self.fallback_ids: set[str] = set()  # The models looked up so far whose price is from genai-prices.

    def priced(self) -> list[str]:
        """Returns the ids of the models that have a price, in the form that the API uses."""
        records = (*_table()["models"].items(), *self._overrides.items())
        return list(dict.fromkeys(f"claude-{name}" for name, record in records if "prices" in record))

    def sets_window(self, name: str) -> bool:
        """Returns whether the user's own settings give the window of the model with this id."""
        return "window" in self._overrides.get(name, {})

    def __missing__(self, spelling: str) -> Model:
        name, table = table_id(spelling), _table()
        records = [table["defaults"], table["models"].get(name, {}), self._overrides.get(name, {})]
        is_unpriced = "claude" in spelling.lower() and not any("prices" in record for record in records)
        if is_unpriced and (fallback := fallback_record(name)):
            records.insert(0, fallback)
            self.fallback_ids.add(name)
        fields = {field: value for record in records for field, value in record.items()}
        fields["multipliers"] = {
            kind: times for record in records for kind, times in record.get("multipliers", {}).items()
        }
        return self.setdefault(spelling, msgspec.convert(fields | {"id": name}, Model, strict=False))
