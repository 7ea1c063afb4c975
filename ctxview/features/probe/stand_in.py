"""A stand-in for the Messages API on loopback. Its usage comes from the simulated cache."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from http import HTTPStatus
from itertools import count
from threading import Lock

import msgspec

from ctxview.claude.api.layout import lay_out
from ctxview.claude.api.model_table import ModelTable
from ctxview.claude.api.pricing import BilledTokens
from ctxview.domain.calls import Call, FilePosition
from ctxview.domain.request import Request
from ctxview.domain.usage import writes_by_ttl
from ctxview.engine.cache.prefixes import PrefixHashes, PrefixSizes
from ctxview.engine.cache.simulator import PromptCache
from ctxview.engine.tokens.counter import TokenCounter
from ctxview.engine.tokens.tokenizers import choose_tokenizer
from ctxview.features.probe.replies import Replies
from ctxview.features.probe.responses import encoded
from ctxview.features.record.loopback import LoopbackHandler, LoopbackServer
from ctxview.features.record.writer import HttpCall, line_for
from ctxview.ingest.dialects.parser import RequestParser
from ctxview.ingest.http.body import decompressed
from ctxview.ingest.http.endpoints import Endpoint, endpoint_of
from ctxview.ingest.http.exchange import Exchange
from ctxview.ingest.interning import Interner
from ctxview.util.errors import Malformed
from ctxview.util.json import Fields, Json, compact, decoded, without_lone_surrogates
from ctxview.util.secrets import without_secrets

MAX_CALLS = 1000  # In one run. The stand-in answers at once, so a loop that never ends would fill the memory.
_NOT_SERVED = "ctxview's stand-in answers only the Messages API, count_tokens and Bedrock's Converse"


class ProgramRun:
    """What the program sent in one run."""

    def __init__(self, before_first_reply: Callable[[], object] | None = None) -> None:
        self.before_first_reply = before_first_reply
        self.lines: list[bytes] = []  # Each call as a line of a recording.
        self.refused = ""  # Describes the last call that the stand-in could not answer.
        self.first_reply: datetime | None = None
        self.last_reply: datetime | None = None


class StandIn(LoopbackServer):
    def __init__(self, replies: Replies, models: ModelTable) -> None:
        super().__init__(_Handler)
        self.replies, self._models = replies, models
        self.run = ProgramRun()
        self._tokenizer = choose_tokenizer("estimate")
        self._counter = TokenCounter(self._tokenizer)
        self._cache, self._requests = PromptCache(self._counter), RequestParser(Interner())
        self._indexes, self._lock = count(), Lock()

    def start_run(self, before_first_reply: Callable[[], object] | None = None) -> ProgramRun:
        self.run = ProgramRun(before_first_reply)
        self.replies.start_run()
        return self.run

    def count_tokens(self, body: Fields) -> int:
        with self._lock:
            return PrefixSizes(
                self._hashes(self._requests.read(body, "messages")), self._counter, None, {}
            ).total

    def answer(self, http_call: HttpCall, body: Fields) -> Json:
        with self._lock:
            run, time = self.run, http_call.time
            if len(run.lines) >= MAX_CALLS:
                raise Malformed(f"the program made more than {MAX_CALLS:,} calls in one run")
            exchange = Exchange(body, time=time, first_byte=time, endpoint=http_call.endpoint)
            call = exchange.call(self._requests, FilePosition(""))
            content = self.replies.content_for(call.request)
            if run.before_first_reply and not run.lines:
                run.before_first_reply()
            run.last_reply = datetime.now(UTC)
            run.first_reply = run.first_reply or run.last_reply
            # Only the first reply takes time. Otherwise thread timing would decide which calls are parallel.
            http_call.first_byte, http_call.status = max(time, run.first_reply), HTTPStatus.OK
            # The line has no usage, because `check` would take it for the API's own.
            http_call.chunks = [msgspec.json.encode({"content": content})]
            run.lines += filter(None, [line_for(http_call)])
            return self._message(call, content)

    def _hashes(self, request: Request) -> PrefixHashes:
        return PrefixHashes(lay_out(request, self._models[request.model]))

    def _message(self, call: Call, content: list[Json]) -> Json:
        index, hashes = next(self._indexes), self._hashes(call.request)
        served, _ = self._cache.serve(index, call, hashes, None, None)
        output = self._tokenizer.tokens_in(compact(content), hashes.prompt.model.tokenizer)
        return {
            "id": f"msg_probe{index + 1:06}",
            "type": "message",
            "role": "assistant",
            "model": call.request.model,
            "content": content,
            "stop_reason": "tool_use" if content[-1]["type"] == "tool_use" else "end_turn",
            "stop_sequence": None,
            "usage": _usage(served.simulated.predicted, output),
        }


def _usage(tokens: BilledTokens, output: int) -> Json:
    return {
        "input_tokens": tokens.uncached,
        "cache_creation_input_tokens": tokens.written,
        "cache_read_input_tokens": tokens.read,
        "cache_creation": writes_by_ttl(tokens.written_5m, tokens.written_1h),
        "output_tokens": output,
    }


def _fields(sent: bytes, headers: Mapping[str, str]) -> Fields:
    plain = decompressed(sent, headers.get("content-encoding", ""))
    fields: Fields | None = decoded(without_lone_surrogates(plain), Fields)
    if fields is None:
        raise Malformed("the body is not a JSON object")
    return fields


class _Handler(LoopbackHandler):
    server: StandIn

    def _serve(self) -> None:
        time, sent, path = datetime.now(UTC), self.read_body(), without_secrets(self.path).rstrip("/")
        headers = {name.lower(): value for name, value in self.headers.items()}
        endpoint = endpoint_of(path) if self.command == "POST" else None
        try:
            if self.command == "POST" and path.endswith("/messages/count_tokens"):
                tokens = self.server.count_tokens(_fields(sent, headers))
                self.send_body(HTTPStatus.OK, msgspec.json.encode({"input_tokens": tokens}))
            elif endpoint and endpoint.dialect != "openai":
                self._reply(HttpCall(endpoint, headers, sent, time), endpoint, path)
            else:
                self._refuse(HTTPStatus.NOT_FOUND, "not_found_error", path, _NOT_SERVED)
        except Malformed as error:
            self._refuse(HTTPStatus.BAD_REQUEST, "invalid_request_error", path, str(error))

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _reply(self, http_call: HttpCall, endpoint: Endpoint, path: str) -> None:
        body = _fields(http_call.body, http_call.headers)
        is_stream = path.endswith("-stream") or bytes(body.get("stream", b"")) == b"true"
        self.send_body(HTTPStatus.OK, *encoded(self.server.answer(http_call, body), endpoint, is_stream))

    def _refuse(self, status: int, kind: str, path: str, reason: str) -> None:
        self.server.run.refused = f"{self.command} {path or '/'} was refused: {reason}"
        self.send_api_error(status, kind, reason)
