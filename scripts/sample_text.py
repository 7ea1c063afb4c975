"""Made-up text for the samples, about Lantern, an invented service that lends out tools."""

import random
from collections.abc import Callable

from ctxview.engine.tokens.estimator import estimate, fitted_weights

THINGS = [
    "loan",
    "member",
    "deposit",
    "locker",
    "reminder",
    "repair",
    "booking",
    "fine",
    "branch",
    "waitlist",
]
STATES = ["overdue", "returned", "reserved", "damaged", "lapsed", "renewed", "unclaimed", "waived"]
ACTIONS = ["renew", "recall", "settle", "inspect", "transfer", "extend", "release", "audit"]

WHEN = [
    "Before you change anything",
    "When the request is ambiguous",
    "If the first attempt fails",
    "In a large repository",
    "When two files disagree",
    "After a long run of edits",
    "If the output was cut short",
    "When you are asked to hurry",
    "On a branch that others share",
    "If a step cannot be undone",
    "When a result surprises you",
    "Where tests already exist",
]
DO = [
    "read the code around the place first",
    "say what you expect to see, then check it",
    "take the smallest step that tells you something",
    "keep the user's own names and layout",
    "quote the exact message rather than a summary",
    "narrow the search before you widen the change",
    "stop and ask one precise question",
    "leave unrelated files as they are",
    "run the quickest check that could fail",
    "write down which paths you touched",
]
WHY = [
    "so that the next step rests on evidence",
    "because a wrong guess costs more than a question",
    "so that the change is easy to review",
    "since the user cannot see what you saw",
    "so that it can be taken back in one move",
    "because long output crowds out what matters",
    "so that a failure points at one cause",
]
CODE = """\
def {action}_{thing}({thing}: {Thing}, today: date) -> Outcome:
    if {thing}.state == "{state}" and {thing}.due < today:
        return Outcome.refused("the {other} is {state}")
    {other} = store.{other}_for({thing}.member_id)
    {other}.credit -= {number} * ({thing}.due - today).days
    return Outcome.done({thing}, {other})
"""
KOREAN = [
    "대여 기간이 지난 공구는 반납함이 아니라 창구에서 직접 받습니다.",
    "보증금은 점검이 끝난 뒤 사흘 안에 돌려드립니다.",
    "회원 번호를 확인하기 전에는 예약 내용을 알려 주지 마세요.",
    "고장 신고가 들어오면 먼저 사용을 멈추도록 안내합니다.",
    "대기자가 있는 물품은 대여를 연장할 수 없습니다.",
    "답변은 존댓말로 하고, 필요한 절차를 순서대로 적습니다.",
    "지점마다 운영 시간이 다르니 방문할 지점을 먼저 물어보세요.",
    "연체료는 하루 단위로 계산하며 보증금을 넘지 않습니다.",
]


def tokens(text: str) -> int:
    return estimate(text, fitted_weights()["v1"].text)


class Writer:
    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed)

    def _grow(self, opening: str, size: int, line: Callable[[], str]) -> str:
        text = opening
        while tokens(text) < size - 10:
            text += "\n" + line()
        return text

    def _words(self) -> dict[str, object]:
        thing, other = self._random.sample(THINGS, 2)
        picked = {"state": self._random.choice(STATES), "action": self._random.choice(ACTIONS)}
        return {
            "thing": thing,
            "Thing": thing.title(),
            "other": other,
            "number": self._random.randint(2, 60),
        } | picked

    def guidance(self, opening: str, size: int) -> str:
        return self._grow(
            opening, size, lambda: "- {}, {}, {}.".format(*map(self._random.choice, (WHEN, DO, WHY)))
        )

    def house_rules(self, opening: str, size: int) -> str:
        rule = "- Never {action} a {thing} whose {other} has been {state} for over {number} days."
        return self._grow(opening, size, lambda: rule.format(**self._words()))

    def code(self, size: int) -> str:
        return self._grow("from datetime import date\n", size, lambda: CODE.format(**self._words()))

    def test_log(self, size: int) -> str:
        line = "tests/test_{thing}.py::test_{action}_{state}_{other} ok ({number} ms)"
        return self._grow("collecting tests", size, lambda: line.format(**self._words()))

    def korean(self, opening: str, size: int) -> str:
        return self._grow(opening, size, lambda: "- " + " ".join(self._random.sample(KOREAN, 2)))
