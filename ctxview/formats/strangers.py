"""Says what a file is, when it is nothing that ctxview can use."""

from __future__ import annotations

import re

from ctxview.formats.json_text import Fields
from ctxview.model.errors import Malformed

_NEEDS_REQUEST = "ctxview needs the request that was sent"
_TEXTS = {
    rb"(event|data): *(message_start|\{)": f"this is a streamed response; {_NEEDS_REQUEST}",
    rb"\w+\(\w+=": "a Python repr, not JSON; write the request with json.dumps",
    rb"(?i:<!doctype html|<html)": "this is a web page; if claude-trace wrote it, open the .jsonl beside it",
    rb"\d+:\d+:\w+;": "this is a mitmproxy flow file; convert it: mitmdump -nr FILE --set hardump=out.har",
}
_OBJECTS = (
    ({"content", "usage"}, f"this is a response; {_NEEDS_REQUEST}"),
    ({"type", "error"}, f"this is an error response; {_NEEDS_REQUEST}"),
    ({"choices"}, f"this is an OpenAI-style response; {_NEEDS_REQUEST}"),
    ({"output", "stopReason"}, f"this is a Bedrock Converse response; {_NEEDS_REQUEST}"),
    ({"contents"}, "this is a Gemini request; ctxview reads calls to Claude"),
    ({"candidates"}, "this is a Gemini response; ctxview reads calls to Claude"),
    ({"model", "input"}, "this is for OpenAI's Responses or embeddings API; ctxview reads calls to Claude"),
    ({"role", "content"}, 'this is a message, not a request: put it in {"model": ..., "messages": [...]}'),
    ({"type", "session_id", "result"}, "this is Claude Code's result alone; use stream-json with --verbose"),
)
_OTHER_MODELS = re.compile(
    r"(?:^|[/.])(?:(?:chat)?gpt|o\d(?:-|$)|gemini|gemma|llama|mi[sx]tral|deepseek|grok|qwen|kimi|glm|command"
    r"|nova-|titan-|text-embedding)",
    re.IGNORECASE,
)


class OtherProvider(Malformed):
    def __init__(self, model: str) -> None:
        super().__init__(f"this is a request to {model[:60]}; ctxview reads calls to Claude")
        self.model = model


def is_other_model(model: str) -> bool:
    """A name that is not known may be a gateway's alias for Claude."""
    return "claude" not in model.lower() and bool(_OTHER_MODELS.search(model))


def what_text_is(content: bytes) -> str | None:
    return next((what for opening, what in _TEXTS.items() if re.match(opening, content.lstrip()[:80])), None)


def what_object_is(fields: Fields) -> str:
    found = f"found an object with {', '.join(name[:40] for name in list(fields)[:5])}"
    unknown = 'not a request: expected an object with "messages", or a list of them; '
    known = (what for names, what in _OBJECTS if names <= fields.keys())
    return next(known, unknown + (found if fields else "found none"))
