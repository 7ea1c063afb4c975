"""A proxy on loopback that passes every call to one upstream, unchanged, and records the Messages calls.

Each connection of a client has its own connection to the upstream, and the two end together.
"""

import re
import socket
import time
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from http import HTTPStatus
from threading import Semaphore, Thread
from typing import Any

import httpx2

from ctxview.features.record.loopback import LoopbackHandler, LoopbackServer
from ctxview.features.record.writer import PendingCall, RecordingWriter

ANTHROPIC_HOST = "api.anthropic.com"
# These headers describe a single connection, so they are not forwarded.
_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection", "te"}
    | {"trailer", "transfer-encoding", "upgrade", "host", "expect"}
)
_NO_BODY = (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED)
_TIMEOUTS = httpx2.Timeout(None, connect=30).as_dict()  # The client decides how long to wait for a response.
_WITHOUT_VERSION = re.compile(rb"/(?:messages|models|files|skills)(?:[/?]|$)")
_WAIT_SECONDS = 0.05


class Proxy(LoopbackServer):
    def __init__(self, upstream: httpx2.URL, recording: RecordingWriter, max_connections: int) -> None:
        self.upstream, self.recording = upstream, recording
        self._tls = httpx2.create_ssl_context()
        self.new_client().close()  # A bad proxy setting must fail before the command starts.
        self._free_connections = Semaphore(max_connections)
        super().__init__(_Handler)
        self.socket.setblocking(False)  # Another process may accept a waiting connection first.
        # Some clients add /v1 only if the base URL does not end with it, so the URL keeps its path.
        self.url += upstream.raw_path.partition(b"?")[0].rstrip(b"/").decode()

    def new_client(self) -> httpx2.Client:
        return httpx2.Client(verify=self._tls)

    def get_request(self) -> tuple[socket.socket, Any]:
        if not self._free_connections.acquire(timeout=_WAIT_SECONDS):
            raise BlockingIOError  # The server then tries again.
        try:
            return super().get_request()
        except OSError:
            self._free_connections.release()
            raise

    def close_request(self, request: Any) -> None:
        super().close_request(request)
        self._free_connections.release()

    def target(self, path: str) -> httpx2.URL:
        """Returns the upstream URL. Only the path comes from the client, so it cannot reach another host."""
        joined = b"/" + path.encode("latin-1").removeprefix(b"/")
        # The default base URL of some clients, such as the Vercel AI SDK, ends with /v1.
        if self.upstream.host == ANTHROPIC_HOST and _WITHOUT_VERSION.match(joined):
            joined = b"/v1" + joined
        query = (b"&" if b"?" in joined else b"?") + self.upstream.query if self.upstream.query else b""
        return self.upstream.copy_with(raw_path=joined + query)


def _end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers if name.decode("latin-1").lower() not in _HOP_BY_HOP]


class _Handler(LoopbackHandler):
    server: Proxy
    _pending: PendingCall | None = None
    _upstream_socket: socket.socket | None = None
    _has_hung_up = False

    def handle(self) -> None:
        self.connection.setblocking(True)  # On macOS, it inherits the listening socket's mode.
        Thread(target=self._wait_for_hang_up, daemon=True).start()
        try:
            with self.server.new_client() as self._client:
                super().handle()
        finally:
            _shut_down(self.connection)

    def _wait_for_hang_up(self) -> None:
        """Ends the upstream call when the client leaves, so that the model stops and bills no more."""
        with suppress(OSError):
            while self.connection.recv(1, socket.MSG_PEEK):
                time.sleep(_WAIT_SECONDS)  # The handler has not read these bytes yet.
        self._has_hung_up = True
        if self._pending:
            self._pending.cancel()
        _shut_down(self._upstream_socket)

    def _trace(self, event: str, details: Mapping[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._upstream_socket = details["return_value"].get_extra_info("socket")
        if self._has_hung_up:
            _shut_down(self._upstream_socket)

    def _forward(self) -> None:
        sent, body = datetime.now(UTC), self.read_body()
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in self.headers.items()]
        request = httpx2.Request(
            self.command,
            self.server.target(self.path),
            headers=_end_to_end(headers),
            content=body,
            extensions={"timeout": _TIMEOUTS, "trace": self._trace},
        )
        pending = self.server.recording.begin(self.command, self.path, dict(self.headers.items()), body, sent)
        self._pending = pending
        try:
            with closing(self._client.send(request, stream=True)) as response:
                self._relay(response, pending)
        except httpx2.HTTPError as error:
            if not self._has_hung_up:
                pending.finish()
                message = f"ctxview record could not reach {self.server.upstream.host}: {error}"
                self.send_api_error(HTTPStatus.BAD_GATEWAY, "api_error", message)
        finally:
            pending.cancel()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _forward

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
        try:
            for chunk in filter(None, response.iter_raw()):
                pending.feed(chunk)
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk) if chunked else chunk)
        except httpx2.HTTPError:
            pending.finish()
            self.close_connection = True  # Otherwise a partial stream would look complete.
            return
        pending.finish()
        if chunked:
            self.wfile.write(b"0\r\n\r\n")
        self.close_connection |= is_open_ended and not chunked


def _shut_down(connection: socket.socket | None) -> None:
    """Ends a connection, and wakes any thread that is reading from it."""
    if connection:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
