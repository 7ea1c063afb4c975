"""The only words that redaction keeps: those of the API, and the phrases that identify regions and causes."""

import json
import re
from collections.abc import Iterator
from importlib import resources

from ctxview.claude.claude_code.markers import MARKER_PHRASES
from ctxview.domain.usage import NO_RESPONSE
from ctxview.engine.context.volatile_values import LABELS, labelled_values
from ctxview.engine.threads.summaries import summary_phrase

CharacterRange = tuple[int, int]
_PHRASES = re.compile("|".join(MARKER_PHRASES))  # These are matched within one sentence or line.
_SUMMARY_WORDS = re.compile(
    r"summar(?:y|i[sz]ed)|\b(?:of|is|a|was|from|so|far|compacted|continued|previous|prior|earlier|preceding"
    r"|conversation|session|chat|history|context|messages|discussion)\b|[ <>:_-]",
    re.IGNORECASE,
)
_WORDS = {
    *json.loads(resources.files(__package__).joinpath("api_words.json").read_bytes()),
    # These words are not in the SDK's types. They come from the API, Bedrock, Vertex and ctxview itself.
    *("temperature", "top_p", "top_k", "output_format", "global", "us", "not_available"),
    *("anthropic_version", "anthropic_beta", "audio", "video", "citationsContent", "searchResult"),
    *("payload", "provider", "translated", "estimated_output_tokens", NO_RESPONSE),
}
_NUMBERED = re.compile(r"http_\d{3}|(?:bedrock|vertex)-20\d\d-\d\d-\d\d")


def kept_phrases(unit: str) -> Iterator[CharacterRange]:
    """Yields the ranges of Claude Code's marker phrases, without the parts that their patterns capture."""
    for found in _PHRASES.finditer(unit):
        start = found.start()
        for group in range(1, (found.lastindex or 0) + 1):
            if found[group] is not None:
                yield start, found.start(group)
                start = found.end(group)
        yield start, found.end()


def labels_in(unit: str) -> list[CharacterRange]:
    """Returns the ranges of labels such as "Current time", if a value follows one of them."""
    labels = [found.span() for found in LABELS.finditer(unit)]
    return labels if labels and any(labelled_values(unit)) else []


def summary_words(text: str) -> Iterator[CharacterRange]:
    """Yields the ranges of the words that identify a text as the summary of a conversation."""
    if phrase := summary_phrase(text):
        yield from (word.span() for word in _SUMMARY_WORDS.finditer(text, *phrase.span()))


def is_api_word(word: str) -> bool:
    return word in _WORDS or bool(_NUMBERED.fullmatch(word))
