"""The facts that ctxview knows about a model. Users can set each of them in ctxview.yaml."""

from datetime import date
from typing import Annotated, Literal

import msgspec

Generation = Literal["v1", "v2"]
Positive = Annotated[int, msgspec.Meta(gt=0)]
Price = Annotated[float, msgspec.Meta(ge=0)]
_LOWEST_MINIMUM = 512  # No known model has a lower minimum, so this is used when the minimum is unknown.


class Prices(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Prices are in US dollars per million tokens. You must give all five."""

    input: Price  # The price of input that is not cached.
    write_5m: Price  # The price of a cache write with the 5-minute TTL.
    write_1h: Price  # The price of a cache write with the 1-hour TTL.
    read: Price  # The price of a cache read.
    output: Price  # The price of output.


class LongPrompt(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    above: Positive  # The surcharge applies to a prompt with more tokens than this.
    times: Price  # Every token of such a prompt costs this many times the list price.
    output_times: Price | None = None  # The multiplier for the output, if it differs from `times`.
    until: date | None = None  # The date on which the surcharge ended.


class Multipliers(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    batch: Price | None = None  # The multiplier for a call in a Message Batch.
    us_only: Price | None = None  # The multiplier for a call whose `inference_geo` is `us`.
    regional: Price | None = None  # The multiplier for a Bedrock model id that names a region.
    fast: Price | None = None  # The multiplier for fast mode. If it is unset, a fast call's cost is unknown.


class Model(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The facts about one model. ctxview assumes that a model that is not in its table is a new one."""

    id: str = ""  # The model id. ctxview sets it from the entry's key under `models`.
    window: Positive | None = None  # The size of the context window, in tokens.
    minimum: Positive | None = None  # The shortest prefix that the model caches, in tokens.
    # Models from Opus 4.7 on use `v2`, which turns the same text into about 30% more tokens than `v1`.
    tokenizer: Generation = "v2"
    # The hidden tokens that the API adds to a request with tools. The first number applies when `tool_choice`
    # is `auto` or `none`, and the second when it is `any` or `tool`.
    preamble: tuple[Positive, Positive] | None = None
    keeps_thinking: bool = True  # Set this to false if a new user turn drops all earlier thinking blocks.
    tool_search: bool = True  # Set this to false if the model cannot defer tools.
    effort: str = "high"  # The effort that applies when a request leaves `output_config.effort` out.
    # The thinking type that applies when a request leaves `thinking` out.
    thinking: Literal["adaptive", "disabled"] = "adaptive"
    # The snapshot date that an id without a date refers to. Every other snapshot has a separate cache.
    snapshot: int | None = None
    prices: Prices | None = None  # The list prices.
    long_prompt: LongPrompt | None = None  # The surcharge for long prompts, if the model has one.
    # Multipliers on every price. Several can apply at once. Any that you omit come from the built-in table.
    multipliers: Multipliers = Multipliers()
    web_search: Price = 0  # The price of one web search in US dollars. The built-in table has a default.
    # What the model rejects with a 400 error: a system message in `messages` (`system_messages`), a
    # `tool_choice` of `any` or `tool` (`forced_tool`), or thinking whose prefix changed (`moved_thinking`).
    refuses: frozenset[Literal["system_messages", "forced_tool", "moved_thinking"]] = frozenset()

    @property
    def min_cached(self) -> int:
        return self.minimum or _LOWEST_MINIMUM
