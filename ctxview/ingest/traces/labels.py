"""Reads the ids of a span's conversation and user, and its tags."""

import re
from typing import NamedTuple

from ctxview.domain.calls import CODE_TAG, CONVERSATION_FIELDS, USER_FIELDS
from ctxview.ingest.http.exchange import tags_of
from ctxview.ingest.traces.attributes import Attributes
from ctxview.ingest.traces.conventions import LabelPaths
from ctxview.util.json import plain_name

# The libraries add these tags themselves, and they say nothing about the app.
_LIBRARY_TAG = re.compile(r"(?:seq|graph|map|langsmith):|LLM$|User-Agent: |unknown_service")


class Labels(NamedTuple):
    conversation: str = ""
    user: str = ""
    tags: tuple[tuple[str, str], ...] = ()
    shared_id: str = ""

    def completed_by(self, other: "Labels") -> "Labels":
        named = {name for name, _ in self.tags}
        return Labels(
            self.conversation or other.conversation,
            self.user or other.user,
            (*self.tags, *(tag for tag in other.tags if tag[0] not in named)),
            self.shared_id or other.shared_id,
        )


def labels_of(attributes: Attributes, paths: LabelPaths) -> Labels:
    metadata = {
        plain_name(name): f"{path}/{name}" for path in paths.metadata for name in attributes.fields_at(path)
    }

    def id_of(own: tuple[str, ...], names: tuple[str, ...]) -> str:
        return attributes.text([*own, *filter(None, (metadata.get(plain_name(name)) for name in names))])

    listed = attributes.first(paths.tags)
    tags = [tag for tag in listed if not _LIBRARY_TAG.match(str(tag))] if isinstance(listed, list) else []
    named = {name: attributes.text(each) for name, each in paths.named_tags.items()}
    if file := attributes.text(paths.file):
        named[CODE_TAG] = f"{file}:{attributes.text(paths.line)}".removesuffix(":")
    return Labels(
        id_of(paths.conversation, CONVERSATION_FIELDS),
        id_of(paths.user, USER_FIELDS),
        (
            *tags_of(tags),
            *((name, value) for name, value in named.items() if value and not _LIBRARY_TAG.match(value)),
        ),
        attributes.text(paths.shared_id),
    )
