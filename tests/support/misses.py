"""A recording for each cause of a miss."""

from tests.support.builders import (
    LONG,
    assistant,
    at,
    clock,
    mark,
    request,
    talk,
    usage,
    user,
)

WROTE = usage(written=9000)


def sent(turns=2, time="09:14", **more):
    return request(*talk(turns), system=[mark(LONG), mark(f"It is {time}.")], **more)


def workspace(name):
    return {"headers": {"anthropic-workspace-id": name}}


def edits(kind):
    return {"response": {"context_management": {"applied_edits": [{"type": kind}]}}}


FOR_AN_HOUR = request(system=[mark(LONG * 4, ttl="1h")])
FAR = request(user(LONG), assistant("Yes"), user(*map(str, range(25)), mark("End")))
# What a comparison of two requests alone cannot show: kind, cause, basis, the calls, and some of the summary.
CASES = [
    (
        "no_breakpoint",
        "no_breakpoint",
        "documented",
        [request(*talk(n, False)) for n in (1, 2)],
        "without a breakpoint",
    ),
    (
        "below_minimum",
        "below_minimum",
        "documented",
        [request(*talk(1), model="claude-haiku-4-5")] * 2,
        "minimum of 4,096",
    ),
    (
        "lookback_exceeded",
        "lookback_exceeded",
        "documented",
        [request(user(mark(LONG))), FAR],
        "within 20 blocks",
    ),
    (
        "ttl_expired",
        "ttl_expired",
        "documented",
        [at(0, sent()), at(420, sent(3))],
        "5m cache entry expired during a pause of 7m",
    ),
    ("invalid_request", "invalid_request", "documented", [sent(max_tokens=0, stream=True)], "refuses"),
    ("race", "unknown", "assumed", [at(0, sent()), at(0.3, sent())], "before a parallel request"),
    (
        "race",
        "unknown",
        "documented",
        [at(0, sent(), first_byte=clock(9)), at(5, sent())],
        "before a parallel request",
    ),
    (
        "workspace",
        "unknown",
        "documented",
        [at(0, sent(), **workspace("a")), at(9, sent(3), **workspace("b"))],
        "workspace",
    ),
    (
        "provider",
        "unknown",
        "documented",
        [at(9 * n, sent(n), response={"provider": name}) for n, name in ((2, "North"), (3, "South"))],
        "from North to South",
    ),
    (
        "markers_dropped",
        "unknown",
        "assumed",
        [at(9 * n, sent(n), usage(uncached=3000 * n)) for n in (2, 3)],
        "dropped the cache_control",
    ),
    (
        "ttl_shortened",
        "ttl_expired",
        "assumed",
        [at(seconds, FOR_AN_HOUR, WROTE) for seconds in (0, 400)],
        "shortened the TTL",
    ),
    (
        "context_edited",
        "messages_changed",
        "documented",
        [at(0, sent(), WROTE), at(9, sent(3), WROTE, **edits("clear_tool_uses_20250919"))],
        "clear_tool_uses",
    ),
    (
        "unexplained",
        "unknown",
        "unexplained",
        [at(0, sent(), WROTE), at(9, sent(3), usage(written=11_000))],
        "does not show why",
    ),
]
