"""The only words that redaction keeps: a client's own phrases, by which ctxview finds regions and causes."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ctxview.cache.forks import summary_phrase
from ctxview.cache.volatile import LABELS, labelled_values
from ctxview.context.listings import LISTING_TOOLS

Span = tuple[int, int]
# Each is matched against one sentence or line. What a group captures is replaced; the rest is kept.
_PHRASES = re.compile(
    "|".join(
        (
            rf"^(?:{'|'.join(LISTING_TOOLS)})$",
            r"^mcp__(\S+?)__",
            r"^x-anthropic-billing-header:",
            r"</?(?:system-reminder|available_skills|skill|name|total_tokens)>",
            r"^Codebase and user instructions",
            r"^Contents of (\S+?)(?:\.md)?(?: \(([^()]*)\))?:$",
            r"^(?:Available|New) agent types(.*):$",
            r"\(Tools: (.{0,2000})\)$",
            r"^(?:The following skills are available|Available skills:$)",
            r"^The following deferred tools are now available",
            r"^# (?:MCP Server Instructions|Environment|Scratchpad Directory|Language)$",
            r"^# (?:currentDate|userEmail|gitStatus)$",
            r"^ *IMPORTANT: this context may",
            r"^(?:Today's date is |You are powered by |When working with tool results)",
            r"^- ([\w:./@-]{1,200}?)(?:: |:$)",
            r"^## ",
        )
    )
)
_OF_A_SUMMARY = re.compile(
    r"summar(?:y|i[sz]ed)|\b(?:of|is|a|was|from|so|far|compacted|continued|previous|prior|earlier|preceding"
    r"|conversation|session|chat|history|context|messages|discussion)\b|[ <>:_-]",
    re.IGNORECASE,
)


def landmarks_in(unit: str) -> Iterator[Span]:
    for found in _PHRASES.finditer(unit):
        start = found.start()
        for group in range(1, (found.lastindex or 0) + 1):
            if found[group] is not None:
                yield start, found.start(group)
                start = found.end(group)
        yield start, found.end()


def labels_in(unit: str) -> list[Span]:
    """Such as "Current time", where a value follows."""
    labels = [found.span() for found in LABELS.finditer(unit)]
    return labels if labels and any(labelled_values(unit)) else []


def summary_words(text: str) -> Iterator[Span]:
    """Those that make a text count as the summary of a conversation."""
    if phrase := summary_phrase(text):
        yield from (word.span() for word in _OF_A_SUMMARY.finditer(text, *phrase.span()))
