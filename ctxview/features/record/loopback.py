"""An HTTP server on loopback for the user's command to call. The proxy and the probe's stand-in extend it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Any

BASE_URL = "ANTHROPIC_BASE_URL"
_POLL_SECONDS = 0.05


class LoopbackServer(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, handler: type[BaseHTTPRequestHandler]) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"

    def handle_error(self, request: object, client_address: object) -> None:
        """Prints nothing: a client may disconnect at any time, and the command is using the terminal."""

    @contextmanager
    def serving(self) -> Iterator[None]:
        Thread(target=self.serve_forever, args=[_POLL_SECONDS], daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()


class LoopbackHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # Otherwise a small event waits 40 ms for the previous event's ACK.

    def read_body(self) -> bytes:
        if "chunked" not in self.headers.get("transfer-encoding", "").lower():
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        while self.rfile.readline().strip():
            pass  # Skip the trailers.
        return b"".join(chunks)

    def send_body(self, status: int, body: bytes, content_type: str = "application/json") -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def send_api_error(self, status: int, kind: str, message: str) -> None:
        error = {"type": "error", "error": {"type": kind, "message": message}}
        self.send_body(status, json.dumps(error).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def proxy_exemption(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that keep calls to loopback away from the user's own proxy, if there is one."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in environment):
        return {}
    direct = environment.get("no_proxy") or environment.get("NO_PROXY")
    listed = direct if direct == "*" else ",".join(filter(None, (direct, "127.0.0.1")))
    return {"no_proxy": listed, "NO_PROXY": listed}
