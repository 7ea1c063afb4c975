"""Option values that the command line, the Python API and the settings share."""

from typing import Literal

TokenizerName = Literal["auto", "estimate", "tiktoken", "ctok", "api"]
FailOn = Literal["error", "warning", "note", "never"]
