"""A proxy on loopback that passes every call to one upstream, unchanged, and records the Messages calls."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

import httpx2

from ctxview.features.record.writer import PendingCall, RecordingWriter

# These headers describe a single connection, so they are not forwarded.
_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection", "te"}
    | {"trailer", "transfer-encoding", "upgrade", "host", "expect"}
)
_NO_BODY = (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED)
_TIMEOUTS = httpx2.Timeout(None, connect=30).as_dict()  # The client decides how long to wait for a response.


class Proxy(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, upstream: httpx2.URL, recording: RecordingWriter) -> None:
        self.upstream, self.recording = upstream, recording
        self.client = httpx2.Client(limits=httpx2.Limits(max_connections=None))
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"

    def handle_error(self, request: object, client_address: object) -> None:
        """Prints nothing: a client may disconnect at any time, and the command is using the terminal."""

    def target(self, path: str) -> httpx2.URL:
        """Returns the upstream URL. Only the path comes from the client, so it cannot reach another host."""
        base, _, base_query = self.upstream.raw_path.partition(b"?")
        joined = base.rstrip(b"/") + b"/" + path.encode("latin-1").removeprefix(b"/")
        query = (b"&" if b"?" in joined else b"?") + base_query if base_query else b""
        return self.upstream.copy_with(raw_path=joined + query)


def _end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers if name.decode("latin-1").lower() not in _HOP_BY_HOP]


class _Handler(BaseHTTPRequestHandler):
    server: Proxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # Otherwise a small event waits 40 ms for the previous event's ACK.

    def _forward(self) -> None:
        time, body = datetime.now(UTC), b"".join(self._body())
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in self.headers.items()]
        url = self.server.target(self.path)
        request = httpx2.Request(
            self.command, url, headers=_end_to_end(headers), content=body, extensions={"timeout": _TIMEOUTS}
        )
        pending = self.server.recording.begin(self.command, self.path, dict(self.headers.items()), body, time)
        try:
            try:
                response = self.server.client.send(request, stream=True)
            except httpx2.HTTPError as error:
                self._unreachable(error, pending)
                return
            with closing(response):
                self._relay(response, pending)
        finally:
            pending.finish()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _forward

    def _body(self) -> Iterator[bytes]:
        if "chunked" not in self.headers.get("transfer-encoding", "").lower():
            yield self.rfile.read(int(self.headers.get("content-length", 0)))
            return
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            yield self.rfile.read(size)
            self.rfile.readline()
        while self.rfile.readline().strip():
            pass  # Skip the trailers.

    def _relay(self, response: httpx2.Response, pending: PendingCall) -> None:
        pending.respond(response.status_code, response.headers)
        has_body = self.command != "HEAD" and response.status_code not in _NO_BODY
        is_open_ended = has_body and "content-length" not in response.headers
        chunked = is_open_ended and self.request_version != "HTTP/1.0"
        self.send_response_only(response.status_code, response.reason_phrase)
        for name, value in _end_to_end(response.headers.raw):
            self.send_header(name.decode("latin-1"), value.decode("latin-1"))
        if chunked:
            self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        # If the upstream disconnects, close this connection too, so a partial stream does not look complete.
        keeps_open, self.close_connection = not self.close_connection, True
        with suppress(httpx2.HTTPError):
            for chunk in filter(None, response.iter_raw()):
                pending.feed(chunk)
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk) if chunked else chunk)
            pending.finish()
            if chunked:
                self.wfile.write(b"0\r\n\r\n")
            self.close_connection = not keeps_open or (is_open_ended and not chunked)

    def _unreachable(self, error: httpx2.HTTPError, pending: PendingCall) -> None:
        message = f"ctxview record could not reach {self.server.upstream.host}: {error}"
        body = json.dumps({"type": "error", "error": {"type": "api_error", "message": message}}).encode()
        pending.finish()
        self.send_response_only(HTTPStatus.BAD_GATEWAY)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
