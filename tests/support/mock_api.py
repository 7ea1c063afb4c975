"""A Messages API on loopback, and the replies that it gives."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

KEY = "sk-ant-not-a-real-key-0123456789"
USAGE = {
    "input_tokens": 5,
    "cache_creation_input_tokens": 70,
    "cache_read_input_tokens": 900,
    "output_tokens": 42,
}
CONTENT = [
    {"type": "thinking", "thinking": "Look it up.", "signature": "c2ln"},
    {"type": "text", "text": "안녕, one moment."},
    {"type": "tool_use", "id": "t1", "name": "Read", "input": {"path": "a.txt", "lines": 3}},
]


def reply(content=CONTENT, id="msg_1", usage=USAGE):
    stop = "tool_use" if content and content[-1]["type"] == "tool_use" else "end_turn"
    fields = {"id": id, "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    return fields | {"content": content, "stop_reason": stop, "usage": usage}


def error(kind):
    return {"type": "error", "error": {"type": kind, "message": "Try later."}}


def events(message=None):
    message = message or reply()
    opening = message | {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    found = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            start, kind, name, whole = {"input": {}}, "input_json", "partial_json", json.dumps(block["input"])
        else:
            kind = name = block["type"]
            start, whole = {name: ""} | ({"signature": ""} if "signature" in block else {}), block[name]
        deltas = [{"type": f"{kind}_delta", name: part} for part in (whole[:4], whole[4:])]
        if "signature" in block:
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        found.append({"type": "content_block_start", "index": index, "content_block": block | start})
        found += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        found.append({"type": "content_block_stop", "index": index})
    final = {"output_tokens": message["usage"]["output_tokens"], "cache_read_input_tokens": None}
    ending = {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": final}
    return [*found, ending, {"type": "message_stop"}]


def sse(listed=None):
    listed = listed or events()
    return "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in listed)


def stream_cut_after(count):
    """An answer that sends this many events and then closes the connection."""

    def answer(out, body):
        out.begin()
        out.send_chunk(sse(events()[:count]))
        out.close_connection = True

    return answer


def recorded(name="calls.jsonl"):
    return [json.loads(line) for line in Path(name).read_bytes().splitlines()]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append((self.command, self.path, self.headers, raw))
        self.server.answer(self, json.loads(raw) if raw.startswith(b"{") else {})

    do_GET = do_HEAD = do_POST

    def send_json(self, body, status=200, packed=False, **headers):
        content = gzip.compress(json.dumps(body).encode()) if packed else json.dumps(body).encode()
        headers |= {"content-type": "application/json", "content-length": len(content)}
        self.begin(status, headers | ({"content-encoding": "gzip"} if packed else {}))
        self.wfile.write(b"" if self.command == "HEAD" else content)

    def begin(self, status=200, headers=None):
        self.send_response(status)
        streamed = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        for name, value in (headers or streamed).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def send_chunk(self, text=""):
        """An empty one ends the stream."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(text.encode()), text.encode()))

    def send_reply(self, body, message=None):
        if not body.get("stream"):
            self.send_json(message or reply())
            return
        self.begin()
        for event in events(message):
            self.send_chunk(sse([event]))
        self.send_chunk()

    def log_message(self, *args):
        pass


class MockApi(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = []
        self.answer = _Handler.send_reply
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, client_address):
        pass  # Clients hang up on purpose.

    def __exit__(self, *args):
        self.shutdown()
        super().__exit__(*args)
