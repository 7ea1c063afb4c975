"""The table in conventions.yaml, which says where each tracing library puts the parts of a call."""

from functools import cache
from importlib.resources import files

import msgspec
from msgspec import Struct

from ctxview.domain.calls import Omission
from ctxview.ingest.traces.spans import LoggedSpan
from ctxview.util.yaml import yaml_as_json

Paths = tuple[str, ...]


class CountPaths(Struct, forbid_unknown_fields=True):
    input: Paths
    output: Paths
    read: Paths = ()
    write: Paths = ()
    write_5m: Paths = ()
    write_1h: Paths = ()


class Convention(Struct, forbid_unknown_fields=True):
    name: str
    when: Paths  # One of these must match. Each is a path that has a value, or PATH=VALUE, ignoring case.
    model: Paths
    counts: CountPaths  # These are used if the span has no `usage`.
    source: str = "opentelemetry"
    needs: Paths = ()  # All of these must match too.
    drops: frozenset[Omission] = frozenset(Omission)  # What may be missing, unless the span has `request`.
    served_by: Paths = ()
    provider: Paths = ()
    reply_id: Paths = ()
    request: Paths = ()  # The whole request. Without it, the request is built from the next fields.
    system: Paths = ()
    messages: Paths = ()
    flat_prompt: Paths = ()  # All the messages as one text, with the role before each.
    tools: Paths = ()
    parameters: Paths = ()  # Objects of parameters. All of them are used.
    settings: dict[str, str] = {}  # The path of each single parameter.
    is_openai_style: bool = False  # The request is in OpenAI's format, and a gateway translated it.
    workspace: Paths = ()
    hidden_text: tuple[str, ...] = ()  # The library writes one of these in place of text that it hides.
    lost_messages: Paths = ()  # It is true if the library left out the first messages.
    answered_locally: Paths = ()  # It is true if the library answered from its own cache.
    first_byte: Paths = ()
    seconds_to_first_byte: Paths = ()
    error: Paths = ("error.type", "error")
    usage: Paths = ()  # The usage object as the API returned it.
    counts_in: Paths = ("",)  # The object in which the paths of `counts` start.
    input_includes_cache: bool = True

    def matches(self, span: LoggedSpan) -> bool:
        def holds(condition: str) -> bool:
            path, _, value = condition.partition("=")
            if value:
                return span.attributes.text([path]).strip().lower() == value.lower()
            return span.attributes.json_at(path) is not None

        return span.source == self.source and any(map(holds, self.when)) and all(map(holds, self.needs))


class LabelPaths(Struct, forbid_unknown_fields=True):
    conversation: Paths = ()
    shared_id: Paths = ()  # It is the id of a conversation only if several calls have it.
    user: Paths = ()
    metadata: Paths = ()  # The app's own objects, which may have the ids of a conversation and a user.
    tags: Paths = ()
    named_tags: dict[str, Paths] = {}
    file: Paths = ()  # The file and the line of the code that made the call.
    line: Paths = ()


class Conventions(Struct, forbid_unknown_fields=True):
    calls: list[Convention]
    labels: dict[str, LabelPaths]


@cache
def conventions() -> Conventions:
    table = files(__package__).joinpath("conventions.yaml").read_bytes()
    return msgspec.json.decode(yaml_as_json(table), type=Conventions)
