"""Option values that the command line, the Python API and the settings share."""

from typing import Literal

from ctxview.util.errors import CtxviewError

TokenizerName = Literal["auto", "estimate", "tiktoken", "ctok", "api"]
FailOn = Literal["error", "warning", "note", "never"]
# What `cost` can group by.
ITEM_KEYS = ("kind", "tool", "file", "server", "skill")
COST_KEYS = (*ITEM_KEYS, "agent", "session", "project", "model", "day", "window", "prompt", "conversation")
TAG_KEY = "tag:"


def check_cost_key(key: str) -> None:
    if key not in COST_KEYS and not (key.startswith(TAG_KEY) and key != TAG_KEY):
        tag = f"{TAG_KEY}{key.removeprefix(TAG_KEY) or 'NAME'}"
        raise CtxviewError(
            f"costs cannot be grouped by {key}; use {', '.join(COST_KEYS)}, or {tag} for a tag"
        )
