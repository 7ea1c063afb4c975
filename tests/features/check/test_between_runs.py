"""What the probe concludes from two runs of one program."""

from pathlib import Path

import pytest

from ctxview.engine.analysis import Analysis
from ctxview.features.check.between_runs import OtherRuns
from ctxview.features.check.runner import check
from ctxview.ingest.loader import load
from ctxview.output.text.check import check_page
from ctxview.settings import load_settings
from ctxview.util.source_files import Project
from tests.support.builders import LONG, assistant, mark, request, result, text, tool, use, user, write

VALUES = ("09:14:02", "09:14:07")
AUTOMATIC = {"cache_control": {"type": "ephemeral"}}


def probed(program, values=VALUES, in_new_processes=True, **options):
    """`program` returns the requests of one run."""
    first, *others = (load([write(*program(value), name=f"{n}.jsonl")]) for n, value in enumerate(values))
    analysis = Analysis.of(first, load_settings(None), "estimate")
    return check(analysis, None, OtherRuns(others, in_new_processes), **options)


def verdict(*args, **options):
    return [(each.level, each.rule.id) for each in probed(*args, **options).findings if each.level != "note"]


def order_in(value):
    """Returns a step that reverses a list in the second run."""
    return 1 if value == VALUES[0] else -1


def conversation(opening, **more):
    return [request(opening, **more), request(opening, assistant("Hi"), user("More"), **more)]


@pytest.mark.parametrize(
    "values",
    [
        VALUES,
        ("Hej", "Ciao"),
        ("/tmp/tmpk_zqwx", "/tmp/tmpbrr_ol"),
        ("17", "4"),
        ("Hej", "Hej", "Ciao"),
        ("7", "a", "b"),
    ],
)
def test_whatever_differs_before_a_breakpoint_is_one_error(values):
    assert verdict(lambda v: [request(system=[mark(f"Zeit {v}. {LONG}")])], values) == [
        ("error", "volatile-value")
    ]


def test_the_message_quotes_both_values():
    (finding,) = probed(lambda v: [request(system=[mark(f"Say {v}. {LONG}")])], ("Hej", "Hello")).findings
    assert finding.message == 'Two runs of the program differ. The text changed: "Hej" became "Hello".'


@pytest.mark.parametrize(
    "program",
    [
        lambda v: [request(user(f"{v} Hello"), system=[mark(LONG)])],
        lambda v: [request(system=[mark(LONG), text(f"Zeit {v}")])],
        lambda v: [request(user(f"{v} {LONG}"), system=[mark(LONG)], metadata={"user_id": v})],
        lambda v: conversation(user(f"{v} Hello"), system=[mark(LONG)], **AUTOMATIC),
        lambda v: [
            request(user("Go"), system=[mark(LONG)], **AUTOMATIC),
            request(
                *(user("Go"), assistant(use("t1")), user(result("t1", f"{v} {LONG}"))),
                system=[mark(LONG)],
                **AUTOMATIC,
            ),
        ],
        lambda v: [request(system=[mark(words)]) for words in (LONG, "Sell cakes. " * 900)][:: order_in(v)],
    ],
    ids=["question", "after the breakpoint", "unmarked", "conversation", "tool result", "parallel calls"],
)
def test_a_change_that_costs_nothing_passes(program):
    assert verdict(program) == []


@pytest.mark.parametrize(
    ("program", "wanted"),
    [
        (lambda v: [request(tools=[tool("a", f"At {v}")], system=[mark(LONG)])], "error volatile-value"),
        (
            lambda v: [request(tools=[tool("a"), tool("b")][: 1 + VALUES.index(v)], system=[mark(LONG)])],
            "error tools-changed",
        ),
        (lambda v: [request(user(mark(f"{v} {LONG}"), "Why?"))], "error volatile-value"),
        (
            lambda v: [request(user(f"{v} Hello"), system=LONG, **AUTOMATIC)],
            "error breakpoint-on-changing-block",
        ),
        (lambda v: [request(system=[mark(LONG), text(f"Zeit {v}")], **AUTOMATIC)], "error volatile-value"),
        (lambda v: [request(system=LONG)], "error no-breakpoint"),
        (lambda v: [request(system=[mark(LONG), text(f"Zeit {v}. {LONG}")])], "warning static-after-dynamic"),
        (lambda v: [request(system=[mark(LONG)], model=f"claude-opus-4-{v[-1]}")], "warning model-switched"),
        # In these, each conversation still reads its own entries.
        (
            lambda v: conversation(user("Hi"), system=[mark(LONG), text(v)], **AUTOMATIC),
            "warning volatile-value",
        ),
        (
            lambda v: conversation(user(f"{v} {LONG}"), system=[mark(LONG)], **AUTOMATIC),
            "warning volatile-value",
        ),
        (lambda v: conversation(user(v), system=LONG, **AUTOMATIC), "warning breakpoint-on-changing-block"),
    ],
)
def test_each_fault_is_reported_once_at_its_level(program, wanted):
    assert verdict(program) == [tuple(wanted.split())]


def test_every_fault_is_listed_in_one_probe():
    def program(value):
        tools = [tool("a"), tool("b")][:: order_in(value)]
        return [request(tools=tools, system=f"Zeit {value}. {LONG}")]

    assert sorted(verdict(program)) == [
        ("error", name) for name in ("no-breakpoint", "tool-order", "volatile-value")
    ]


def test_a_clock_that_also_changes_between_turns_is_reported_once():
    def program(value):
        first, second = conversation(user("Hi"))
        return [
            first | {"system": [mark(f"{value} {LONG}")]},
            second | {"system": [mark(f"10:00:00 {LONG}")]},
        ]

    assert verdict(program) == [("error", "volatile-value")]


def test_a_fault_between_turns_is_found_although_the_runs_are_equal():
    first, second = conversation(user("Hi"), system=[mark(LONG)])
    assert verdict(lambda v: [first, second | {"tools": [tool("a")]}]) == [("error", "tools-changed")]


@pytest.mark.parametrize(("in_new_processes", "level"), [(True, "warning"), (False, "error")])
def test_a_labelled_value_that_never_changes_is_an_error_only_if_it_may_come_from_an_import(
    in_new_processes, level
):
    body = request(system=[mark(f"Current time: 09:14:02\n{LONG}")])
    assert verdict(lambda v: [body], in_new_processes=in_new_processes) == [(level, "volatile-value")]


def test_the_hit_rate_counts_only_if_it_is_asked_for():
    rows = conversation(user("Hi"), system=[mark(LONG)], **AUTOMATIC)
    assert probed(lambda v: rows).findings == []
    assert verdict(lambda v: rows, min_hit_rate=0.9) == [("error", "low-hit-rate")]
    assert probed(lambda v: rows, min_hit_rate=0.9).findings[0].fix.endswith("probe again with `-o FILE`.")


def test_the_settings_can_ignore_a_difference():
    Path("ctxview.yaml").write_text("check: {ignore: [{rule: volatile-value, path: system}]}")
    result = probed(lambda v: [request(system=[mark(f"Zeit {v}. {LONG}")])])
    assert (result.findings, result.ignored) == ([], 1)


@pytest.mark.parametrize(
    ("system", "found"),
    [(LONG, [("warning", "breakpoint-on-changing-block")]), ([mark(LONG)], []), ("Be brief.", [])],
)
def test_a_system_prompt_that_is_cached_only_with_the_first_question_is_a_warning(system, found):
    findings = verdict(lambda v: conversation(user("Hello"), system=system, **AUTOMATIC))
    assert [each for each in findings if each[1] != "below-minimum"] == found


def test_a_harmless_breakpoint_that_a_framework_sets_is_not_reported():
    assert probed(lambda v: [request(tools=[mark(tool("find"))], system=[mark(LONG)])]).findings == []


def test_the_text_ends_with_the_cost_of_one_run():
    result = probed(lambda v: conversation(user("Hello"), system=[mark(LONG)], **AUTOMATIC))
    *_, figures, verdict_line = (line.plain for line in check_page(result))
    assert figures.startswith(
        "With an empty cache, one run would have a hit rate of ~49% and a cost of ~$0.0"
    )
    assert verdict_line.startswith("Passed")


def test_a_time_in_the_question_blames_the_line_that_sets_the_only_breakpoint():
    Path("app").mkdir()
    Path("app/a.py").write_text('question = f"It is {now}."\nagent(middleware=[PromptCachingMiddleware()])')
    first, other = (
        load([write(*conversation(user(f"It is {value}."), system=LONG, **AUTOMATIC), name=f"{n}.jsonl")])
        for n, value in enumerate(VALUES)
    )
    analysis = Analysis.of(first, None, "estimate", project=Project(Path("app")))
    (finding,) = check(analysis, None, OtherRuns([other], True)).findings
    assert (finding.rule.id, str(finding.source)) == ("breakpoint-on-changing-block", "app/a.py:2")
    assert finding.message.endswith("The stable text before it has no breakpoint.")
