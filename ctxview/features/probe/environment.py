"""The environment variables that point a program at the stand-in, and that hide its real keys."""

import os
import re

from ctxview.features.record.loopback import BASE_URL, proxy_exemption

DUMMY_KEY = "sk-ant-api03-ctxview-probe-not-a-real-key"
_BASE_URLS = (
    *(BASE_URL, "ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL"),  # Anthropic's SDKs.
    "ANTHROPIC_API_URL",  # LangChain.
    *("ANTHROPIC_API_BASE", "AWS_BEDROCK_RUNTIME_ENDPOINT"),  # LiteLLM.
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",  # The AWS SDKs.
)
_KEYS = ("ANTHROPIC_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_REMOVED = (
    *("ANTHROPIC_CUSTOM_HEADERS", "AWS_SESSION_TOKEN"),
    "AWS_BEARER_TOKEN_BEDROCK",  # With one of these, boto3 refuses a URL without HTTPS.
    "ANTHROPIC_PROXY",  # LangChain would send the calls there.
)
_OTHER_BASE_URL = re.compile(r"ANTHROPIC_\w+_BASE_URL")
_KEY_NAME = re.compile(r"\w*(?:ANTHROPIC|CLAUDE|OPENROUTER)\w*_(?:KEY|TOKEN|SECRET)", re.IGNORECASE)
_KEY_VALUE = re.compile(r"\bsk-(?:ant|or)-[\w-]+")


def environment_for(url: str) -> dict[str, str]:
    """Returns the whole environment. Most keys are replaced and not removed, as the program may need one."""
    kept = {name: _value(name, value, url) for name, value in os.environ.items() if name not in _REMOVED}
    return kept | dict.fromkeys(_BASE_URLS, url) | dict.fromkeys(_KEYS, DUMMY_KEY) | proxy_exemption(kept)


def _value(name: str, value: str, url: str) -> str:
    if _OTHER_BASE_URL.fullmatch(name):
        return url
    return DUMMY_KEY if value and _KEY_NAME.fullmatch(name) else _KEY_VALUE.sub(DUMMY_KEY, value)
