"""Measures the time that recording adds to a streamed call, compared with a direct call.

    scripts/with-venv python benchmarks/record_latency.py

The upstream is a mock on loopback that answers at once. The mock, the proxy and the client each have their
own process. Direct, proxied and SDK-recorded calls alternate, so that a busy machine slows them equally.
"""

from __future__ import annotations

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

import anthropic

import ctxview

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.support.mock_api import KEY, MockApi

ROUNDS, WARM_UP = 300, 20
SIZES = (2_000, 100_000, 800_000)  # Bytes of prompt: a question, an agent's first call, a full window.
PRINT_URL_AND_WAIT = "import os, sys; print(os.environ['ANTHROPIC_BASE_URL'], flush=True); sys.stdin.read()"
CTXVIEW = "from ctxview.ui.cli.main import main; raise SystemExit(main())"


def serve(parent: Connection) -> None:
    with MockApi() as api:
        parent.send(api.url)
        while not parent.poll(0.5):
            api.seen.clear()


def timed(client: anthropic.Anthropic, prompt: str) -> tuple[float, float]:
    """Returns the milliseconds until the first byte and until the last byte of the response's body."""
    began = time.perf_counter()
    with client.messages.with_streaming_response.create(
        model="mock", max_tokens=1, stream=True, messages=[{"role": "user", "content": prompt}]
    ) as response:
        arrivals = [1000 * (time.perf_counter() - began) for _ in response.iter_bytes()]
    return arrivals[0], arrivals[-1]


def compare(clients: dict[str, anthropic.Anthropic]) -> None:
    print(f"Each cell is the median of {ROUNDS} calls in ms, its ratio to a direct call, and the ms added.")
    print(f"{'prompt':>8}  {'':<16}{'first byte':<26}last byte")
    for size in SIZES:
        prompt = ("Lend each tool for a week.\n" * size)[:size]
        rounds = [[timed(client, prompt) for client in clients.values()] for _ in range(WARM_UP + ROUNDS)]
        by_client = zip(*rounds[WARM_UP:], strict=True)
        medians = [[statistics.median(each) for each in zip(*times, strict=True)] for times in by_client]
        for name, figures in zip(clients, medians, strict=True):
            cells = (
                f"{ms:6.2f} {ms / direct:5.2f}x {ms - direct:+6.2f}"
                for ms, direct in zip(figures, medians[0], strict=True)
            )
            print(f"{size // 1000:>5} kB  {name:<16}" + "      ".join(cells))


def main() -> None:
    our_end, mock_end = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=[mock_end], daemon=True).start()
    upstream = our_end.recv()
    os.environ.update(ANTHROPIC_BASE_URL=upstream, no_proxy="127.0.0.1")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        command = [sys.executable, "-c", CTXVIEW, "record", "--", sys.executable, "-c", PRINT_URL_AND_WAIT]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=folder, text=True, **pipes) as proxy:
            direct, proxied, hooked = (
                anthropic.Anthropic(api_key=KEY, base_url=url)
                for url in (upstream, proxy.stdout.readline().strip(), upstream)
            )
            hooked = ctxview.record(hooked, Path(folder, "client.jsonl"))
            compare({"direct": direct, "ctxview record": proxied, "ctxview.record": hooked})


if __name__ == "__main__":
    main()
