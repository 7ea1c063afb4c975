"""Short ways to ask what things cost. The prices are those of the model in `Session`."""

from itertools import product

from ctxview.engine.tokens.tokenizers import choose_tokenizer
from ctxview.output.json.cost import cost_json
from tests.support.builders import at, mark, request, result, text, use, user
from tests.support.claude_code_session import Session

READ, WRITE, WRITE_1H, OUTPUT = (price / 1e6 for price in (0.5, 6.25, 10, 25))
_LINE = "Oil the chain, and check the brakes before each ride.\n"
_LINE_TOKENS = choose_tokenizer("estimate").tokens_in(_LINE * 100, "v1") / 100


def page(tokens):
    return _LINE * round(tokens / _LINE_TOKENS)


def carry(session, calls, grows=20, **options):
    for _ in range(calls):
        session.ask().reply(grows=grows, **{"output": 5} | options)
    return session


def with_big_file(later, tokens=30_000, tool="Read", **arguments):
    """Request 2 brings a large result, and `later` more requests carry it."""
    session = Session().begin(use("big", tool, **arguments or {"file_path": "/shop/big.md"}), grows=20_000)
    return carry(session.ask([result("big", page(tokens))]).reply(text("Read"), grows=tokens + 50), later)


def costs(session, key="kind"):
    return cost_json(session.analysis(), key)


def groups(found):
    return {each["name"]: each["cost_usd"] for each in found["groups"]}


def item(found, name, kind):
    (only,) = [each for each in found["items"] if name in each["name"] and each["kind"] == kind]
    return only


def three_features(days=3):
    """Working days of an app. `search` is healthy, `chat` has a clock, and `triage` has no breakpoint."""
    rows = []
    for day, call in product(range(days), range(4)):
        start = 86_400 * day + 8 * 3600 * (call // 2) + 60 * call
        systems = {
            "search": [mark("Find the shelf for each tool. " * 300)],
            "chat": [mark(f"Current time: 09:{day}{call}:00\n" + "Lend each tool for a week. " * 900)],
            "triage": [text("Sort all repair tickets by urgency. " * 300)],
        }
        for number, (service, system) in enumerate(systems.items()):
            tags = {"service": service, "region": f"r{call}"}
            rows.append(at(start + number, request(user(f"Q{day}{call}"), system=system), tags=tags))
    return rows
