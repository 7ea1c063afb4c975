"""Prints the figures on real Claude Code sessions in docs/accuracy.md, for any folder of transcripts.

    scripts/with-venv python scripts/measure_sessions.py ~/.claude/projects

It prints only counts and shares, and no recorded text.
"""

import math
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ctxview.domain.kinds import Cause
from ctxview.engine.analysis import Analysis
from ctxview.engine.context.breakdown import ADDED_BY_CLIENT
from ctxview.engine.context.inspection import inspect_request
from ctxview.ingest.claude_code.reply_usage import MAX_PLACEHOLDER, output_tokens_in
from ctxview.ingest.claude_code.rows import BlockRef
from ctxview.ingest.loader import load
from ctxview.util.errors import CtxviewError
from ctxview.util.json import decoded

ITEMS_PER_SESSION, SMALLEST_ITEM = 20, 1000


def sessions_in(folder: Path) -> Iterator[Analysis]:
    for path in sorted(folder.glob("*/*.jsonl")):
        try:
            if not path.name.startswith("agent-"):
                yield Analysis.of(load([path]), tokenizer="estimate")
        except CtxviewError as error:
            print(f"Skipped {error}", file=sys.stderr)


def unexplained_waste(sessions: list[Analysis]) -> Iterator[str]:
    misses = [miss for each in sessions for _, miss in each.summary.misses]
    waste = sum(miss.cost_usd or 0 for miss in misses)
    yield f"Waste: ${waste:,.2f} in {len(misses):,} misses"
    for has_trigger, words in ((False, "neither a cause nor a trigger"), (True, "a trigger, but no cause")):
        unknown = (
            each for each in misses if each.cause is Cause.UNKNOWN and bool(each.trigger) == has_trigger
        )
        yield f"Waste with {words}: {sum(each.cost_usd or 0 for each in unknown) / (waste or 1):.0%}"


def mechanisms(sessions: list[Analysis]) -> str:
    predicted = (
        view for each in sessions for view in each if view.call.activity and view.call.activity.mechanism
    )
    misses = [view.result.miss for view in predicted if view.call.usage and view.parent]
    counted = [each for each in misses if not each or each.cause not in (Cause.TTL_EXPIRED, Cause.COMPACTION)]
    return (
        f"Misses that a mechanism predicts, and the usage shows: {sum(map(bool, counted))} of {len(counted)}"
    )


def real_and_estimated_output(path: Path) -> Iterator[tuple[int, float]]:
    """Yields the output tokens of each reply that has a real count and no hidden thinking."""
    replies = defaultdict(list)
    for row in map(decoded, path.read_bytes().splitlines()):
        match row:
            case {"type": "assistant", "message": {"id": str(reply), "content": list(), "usage": dict()}}:
                replies[reply].append(row["message"])
    for messages in replies.values():
        blocks = [block for message in messages for block in message["content"]]
        is_hidden = any("thinking" in block["type"] and not block.get("thinking") for block in blocks)
        real = messages[-1]["usage"].get("output_tokens") or 0
        if real > MAX_PLACEHOLDER and not is_hidden:
            refs = msgspec.json.decode(msgspec.json.encode(blocks), type=list[BlockRef])
            yield real, sum(map(output_tokens_in, refs))


def output_estimate(folder: Path) -> Iterator[str]:
    if pairs := [pair for path in folder.rglob("*.jsonl") for pair in real_and_estimated_output(path)]:
        error = statistics.median(abs(guess / real - 1) for real, guess in pairs)
        yield f"Median error of the output estimate: {error:.0%}, on {len(pairs):,} replies"
        yield f"Sum of the estimates: {sum(guess for _, guess in pairs) / sum(real for real, _ in pairs):.0%}"


def size_differences(session: Analysis) -> Iterator[float]:
    """Compares the size of each expensive block in `cost` with its size in `context`."""
    blocks = (each.item for each in session.ledger.items if each.item.steps and not each.item.ranges)
    for item in [each for each in blocks if each.tokens >= SMALLEST_ITEM][:ITEMS_PER_SESSION]:
        shown = inspect_request(session[item.request]).breakdown.items
        if tokens := sum(each.tokens for each in shown if each.slot and each.slot.steps == item.steps):
            yield abs(item.tokens / tokens - 1)


def costs(sessions: list[Analysis]) -> Iterator[str]:
    bills = [each.summary.totals.cost.usd or 0 for each in sessions]
    sums = [sum(item.usd for item in each.ledger.items) for each in sessions]
    equal = sum(math.isclose(bill, added, abs_tol=1e-6) for bill, added in zip(bills, sums, strict=True))
    yield f"Sessions whose items add up to the bill: {equal} of {len(sessions)} (${sum(bills):,.2f} in total)"
    if len(differences := [share for each in sessions for share in size_differences(each)]) > 1:
        median, tail = statistics.median(differences), statistics.quantiles(differences, n=10)[-1]
        yield f"Size in cost and in context differs by: {median:.0%} (median), {tail:.0%} (90th percentile)"
    unseen = sum(
        item.usd for each in sessions for item in each.ledger.items if item.item.about == ADDED_BY_CLIENT
    )
    yield f"Bill for text that Claude Code did not record: {unseen / (sum(bills) or 1):.0%}"


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    if not (sessions := list(sessions_in(folder))):
        sys.exit(f"{folder} has no transcripts. Name the folder that has a folder for each project.")
    print(f"{len(sessions):,} sessions with {sum(len(each.calls) for each in sessions):,} calls")
    print(
        *unexplained_waste(sessions),
        mechanisms(sessions),
        *output_estimate(folder),
        *costs(sessions),
        sep="\n",
    )


if __name__ == "__main__":
    main()
