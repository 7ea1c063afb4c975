"""The words of the Messages API. Any other key, or name of a kind, may be the user's own."""

import json
import re
from importlib import resources

from ctxview.model.usage import NO_RESPONSE

_WORDS = {
    *json.loads(resources.files(__package__).joinpath("api_words.json").read_bytes()),
    # Those that the SDK's types lack: of the API, of Bedrock and Vertex, and of ctxview's own making.
    *("temperature", "top_p", "top_k", "output_format", "global", "us", "not_available"),
    *("anthropic_version", "anthropic_beta", "audio", "video", "citationsContent", "searchResult"),
    *("payload", "translated", NO_RESPONSE),
}
_NUMBERED = re.compile(r"http_\d{3}|(?:bedrock|vertex)-20\d\d-\d\d-\d\d")


def is_api_word(word: str) -> bool:
    return word in _WORDS or bool(_NUMBERED.fullmatch(word))
