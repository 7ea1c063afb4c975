"""Lines of Message Batches."""

from tests.support.builders import (
    LONG,
    mark,
    request,
    usage,
    user,
)
from tests.support.mock_api import reply


def asked(name):
    return {"custom_id": name, "params": request(user(f"Question {name}"), system=[mark(LONG)])}


def answered(name, **used):
    return {"custom_id": name, "result": {"type": "succeeded", "message": reply([], name, usage(**used))}}
