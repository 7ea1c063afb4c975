"""Reads Message Batches, joined to their results by `custom_id`, and the batches of Bedrock and Vertex."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ctxview.domain.calls import Call, Skipped
from ctxview.domain.request import Platform
from ctxview.domain.usage import Response
from ctxview.ingest.documents import Document
from ctxview.ingest.http.endpoints import Endpoint
from ctxview.ingest.http.exchange import Exchange
from ctxview.ingest.http.response import response_of
from ctxview.ingest.readers.base import Reader
from ctxview.util.errors import Malformed
from ctxview.util.json import Fields, Json, as_text, decoded, items_of, parse, top_level


class _Item(msgspec.Struct):
    custom_id: str
    params: Fields | None = None
    result: Json | None = None


class _CloudItem(NamedTuple):
    """The field names in a batch of Bedrock or Vertex, where each line has a request and its response."""

    id: str
    request: str
    response: str


_CLOUDS: dict[Platform, _CloudItem] = {
    "bedrock": _CloudItem("recordId", "modelInput", "modelOutput"),
    "vertex": _CloudItem("custom_id", "request", "response"),
}


def _cloud_of(fields: Fields) -> Platform | None:
    if "recordId" in fields and "modelInput" in fields:
        return "bedrock"
    is_vertex = "custom_id" in fields and "anthropic_version" in top_level(fields.get("request", b"{}"))
    return "vertex" if is_vertex else None


def _is_item(fields: Fields) -> bool:
    if "custom_id" in fields and "request" not in fields:
        return "params" in fields or "result" in fields
    return _cloud_of(fields) is not None


class BatchReader(Reader):
    @staticmethod
    def recognises(fields: Fields) -> bool:
        listed = items_of(fields.get("requests"))[:1]
        return any(map(_is_item, (fields, *map(top_level, listed))))

    def take(self, document: Document) -> None:
        listed = items_of(top_level(document.json).get("requests"))
        for item in document.parts(listed) if listed else [document]:
            self.source.attempt(self._take_item, item)

    def _take_item(self, document: Document) -> None:
        fields = top_level(document.json)
        if cloud := _cloud_of(fields):
            self.found.append(self._cloud_call(fields, cloud))
            return
        item = parse(document.json, _Item)
        if item.params is None and item.result is None:
            raise Malformed('a line of a batch must have "params" or "result"')
        if item.params is not None:
            call = Exchange(item.params).call(self.state.requests, self.source.here)
            self.found.append(replace(call, batch_id=item.custom_id))
        if item.result is not None:
            results = self.state.batch_results.setdefault(self.source.name, {})
            results[item.custom_id] = _response(item.result)

    def _cloud_call(self, fields: Fields, cloud: Platform) -> Call:
        names = _CLOUDS[cloud]
        answer = decoded(bytes(fields.get(names.response, b"{}")), Json) or {}
        failed = {"error": {"type": "error"}} if "error" in fields else {}
        response = response_of(answer | failed, place=names.response)
        exchange = Exchange(top_level(fields[names.request]), response, endpoint=Endpoint(platform=cloud))
        call = exchange.call(self.state.requests, self.source.here)
        return replace(call, batch_id=as_text(decoded(bytes(fields[names.id]))))


def _response(result: Json) -> Response:
    match result:
        case {"message": dict(message)}:
            return response_of(message, place="result.message")
        case {"error": {"error": {"type": str(kind)}} | {"type": str(kind)}}:
            return Response(error={"type": kind})
    return Response(error={"type": str(result.get("type"))})  # Canceled or expired.


def join_results(
    files: dict[Path, list[Call]], results: Mapping[str, Mapping[str, Response]]
) -> Iterator[Skipped]:
    """Adds each file of results to the file of requests that fits best, since batches often reuse ids."""
    ids = {path: {call.batch_id for call in calls if call.batch_id} for path, calls in files.items()}
    ids = {path: sent for path, sent in ids.items() if sent}
    for name, answers in results.items():
        ranked = sorted(
            (len(sent & answers.keys()), _similarity(name, str(path)), path) for path, sent in ids.items()
        )
        if not ranked or not ranked[-1][0]:
            yield Skipped(name, None, "this file has only batch results; also pass the file of requests")
        elif len(ranked) > 1 and ranked[-1][:2] == ranked[-2][:2]:
            both = f"{ranked[-2][2].name} and {ranked[-1][2].name}"
            yield Skipped(name, None, f"these results match both {both}; open each batch separately")
        else:
            found, _, path = ranked[-1]
            files[path] = [_answered(call, answers.get(call.batch_id)) for call in files[path]]
            if found < len(answers):
                yield Skipped(name, None, f"{len(answers) - found:,} of these results match no request")


def _similarity(one: str, other: str) -> float:
    from rapidfuzz.distance import Indel

    return Indel.normalized_similarity(one, other)


def _answered(call: Call, response: Response | None) -> Call:
    return replace(call, **response.outcome()) if response else call
