"""Describes files that ctxview cannot use, so that the error says what the file is."""

import re
from collections import Counter

from ctxview.util.errors import Malformed
from ctxview.util.format import counted, first_few
from ctxview.util.json import Fields, decoded, top_level

_NEEDS_REQUEST = "ctxview needs the request that was sent"
_ONLY_CLAUDE = "ctxview reads only calls to Claude"
_NEEDS_STREAM = "run it with --output-format stream-json --verbose"
_MAX_NAMED = 3
_TEXTS = {
    rb"(event|data): *(message_start|\{)": f"this is a streamed response; {_NEEDS_REQUEST}",
    rb"\w+\(\w+=": "this is a Python repr, not JSON; write the request with json.dumps",
    rb"(?i:<!doctype html|<html)": "this is a web page; if claude-trace wrote it, open the .jsonl beside it",
    rb"\[log_\w+\] ": "the TypeScript SDK's debug log leaves out the messages; use `ctxview record`",
    rb"\d+:\d+:\w+;": "this is a mitmproxy flow file; convert it: mitmdump -nr FILE --set hardump=out.har",
}
_OBJECTS = (
    ({"content", "usage"}, f"this is a response; {_NEEDS_REQUEST}"),
    ({"type", "error"}, f"this is an error response; {_NEEDS_REQUEST}"),
    ({"choices"}, f"this is an OpenAI-style response; {_NEEDS_REQUEST}"),
    ({"output", "stopReason"}, f"this is a Bedrock Converse response; {_NEEDS_REQUEST}"),
    ({"contents"}, f"this is a Gemini request; {_ONLY_CLAUDE}"),
    ({"candidates"}, f"this is a Gemini response; {_ONLY_CLAUDE}"),
    ({"model", "input"}, f"this is a request to OpenAI's Responses or embeddings API; {_ONLY_CLAUDE}"),
    ({"resourceLogs"}, "these are OpenTelemetry logs; ctxview reads spans, so export the traces"),
    ({"resourceMetrics"}, "these are OpenTelemetry metrics; ctxview reads spans, so export the traces"),
    ({"role", "content"}, 'this is a message, not a request: put it in {"model": ..., "messages": [...]}'),
    ({"type", "session_id", "result"}, f"this is only Claude Code's final result; {_NEEDS_STREAM}"),
)
_OTHER_MODELS = re.compile(
    r"(?:^|[/.])(?:(?:chat)?gpt|o\d(?:-|$)|gemini|gemma|llama|mi[sx]tral|deepseek|grok|qwen|kimi|glm|command"
    r"|nova-|titan-|text-embedding)",
    re.IGNORECASE,
)


class OtherProvider(Malformed):
    def __init__(self, model: str) -> None:
        super().__init__(describe_other_calls(Counter([model])))
        self.model = model


def describe_other_calls(models: Counter[str]) -> str:
    names = first_few([name for name, _ in models.most_common()], _MAX_NAMED)
    return f"{counted(models.total(), 'call')} to another provider's model ({names}); {_ONLY_CLAUDE}"


def is_other_model(model: str) -> bool:
    """Returns True only for known models of other providers. An unknown name may be an alias for Claude."""
    return "claude" not in model.lower() and bool(_OTHER_MODELS.search(model))


def refuse_other_model(body: Fields) -> None:
    """Raises if the body names another provider's model, as a call to OpenAI's Responses API does."""
    model = decoded(bytes(body.get("model", b"null")), str)
    if model and is_other_model(model):
        raise OtherProvider(model)


def describe_text(content: bytes) -> str | None:
    return next((what for opening, what in _TEXTS.items() if re.match(opening, content.lstrip()[:80])), None)


def describe_object(fields: Fields) -> str:
    found = f"found an object with these keys: {', '.join(name[:40] for name in list(fields)[:5])}"
    unknown = 'this is not a request: expected an object with "messages", or a list of them, but '
    named = (top_level(fields["request"]) if "request" in fields else fields).keys()
    known = (what for names, what in _OBJECTS if names <= named)
    return next(known, unknown + (found if fields else "found neither"))
