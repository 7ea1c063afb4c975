"""The environment variables that point a program at the stand-in, and that hide its real keys."""

import re
from collections.abc import Mapping

from ctxview.features.record.loopback import BASE_URL, proxy_exemption

DUMMY_KEY = "sk-ant-api03-ctxview-probe-not-a-real-key"
_BASE_URLS = (
    *(BASE_URL, "ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL"),  # Anthropic's SDKs.
    "ANTHROPIC_API_URL",  # LangChain.
    *("ANTHROPIC_API_BASE", "AWS_BEDROCK_RUNTIME_ENDPOINT"),  # LiteLLM.
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",  # The AWS SDKs.
)
_KEYS = ("ANTHROPIC_API_KEY", "AWS_BEARER_TOKEN_BEDROCK")
_OTHER_BASE_URL = re.compile(r"ANTHROPIC_\w+_BASE_URL")
_KEY_NAME = re.compile(r"\w*(?:ANTHROPIC|CLAUDE|OPENROUTER)\w*_(?:KEY|TOKEN|SECRET)", re.IGNORECASE)
_KEY_VALUE = re.compile(r"sk-(?:ant|or)-[\w-]+")
_EMPTIED = (
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_PROXY",
)  # A key may be in one, and the other avoids loopback.


def changes_to(environment: Mapping[str, str], url: str) -> dict[str, str]:
    """Returns the variables to set. A key is replaced and not removed, as the program may require it."""
    changes = dict.fromkeys(_BASE_URLS, url) | dict.fromkeys(_KEYS, DUMMY_KEY)
    for name, value in environment.items():
        if _OTHER_BASE_URL.fullmatch(name):
            changes[name] = url
        elif name in _EMPTIED:
            changes[name] = ""
        elif value and _KEY_NAME.fullmatch(name):
            changes[name] = DUMMY_KEY
        elif _KEY_VALUE.search(value):
            changes[name] = _KEY_VALUE.sub(DUMMY_KEY, value)
    return changes | proxy_exemption(environment)
