"""`--tokenizer api`, through the real SDK, against a mock on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from builders import billed, regions, request, tool, user, write

BODY = request(user("A secret question"), system="Be brief.", tools=[tool("a")], metadata={"user_id": "u1"})


class CountTokens(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.asked.append((self.path, body))
        tokens = 700 * ("tools" in body) + 300 * ("system" in body) + (58 if "secret" in str(body) else 8)
        refused = body["model"] == "retired"
        answer = {"error": {"message": "no such model"}} if refused else {"input_tokens": tokens}
        self.send_response(404 if refused else 200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def asked(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), CountTokens) as server:
        server.asked = []
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "mock-key")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.asked
        server.shutdown()


def test_the_answers_fix_the_total_and_each_tier(asked, run):
    answer = json.loads(run("context", write(BODY), "--tokenizer", "api", "--json")[1])
    sizes = [regions(answer)[name]["tokens"] for name in ("system_tools", "system_prompt", "messages")]
    assert (answer["counted_by"], answer["used"], sizes) == ("api", 1058, [700, 300, 58])
    assert {path for path, _ in asked} == {"/v1/messages/count_tokens"}
    assert {name for _, body in asked for name in body} == {"model", "messages", "system", "tools"}


def test_answers_are_cached_without_the_prompt_or_the_key(asked, run):
    first = run("context", write(BODY), "--tokenizer", "api", "--json")
    assert run("context", write(BODY), "--tokenizer", "api", "--json") == first
    assert len(asked) == 3
    assert sorted(path.read_text() for path in Path("home").rglob("*") if path.is_file()) == [
        "1008",
        "1058",
        "708",
    ]


def test_nothing_is_sent_unless_asked_for_and_needed(asked, run):
    assert run("context", write(BODY))[0] == 0
    assert run("report", write(billed(BODY, 900)), "--tokenizer", "api")[0] == 0
    assert asked == []


def test_a_refusal_is_one_line(asked, run):
    status, _, err = run("context", write(request(model="retired")), "--tokenizer", "api")
    assert (status, err.count("\n"), "no such model" in err) == (2, 1, True)


def test_a_missing_key_is_named(asked, run, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    status, _, err = run("context", write(BODY), "--tokenizer", "api")
    assert (status, "ANTHROPIC_API_KEY" in err, asked) == (2, True, [])
