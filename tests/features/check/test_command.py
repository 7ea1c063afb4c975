"""`ctxview check`: exit status, settings and output formats."""

import json
import re
from pathlib import Path

import pytest
from pydantic_sarif.model import StaticAnalysisResultsFormatSarifVersion210JsonSchema as Sarif

from tests.support.builders import LONG, ROOT, mark, request, talk, tool, write

CLOCK = request(system=[mark(f"Current time: 09:00:00\n{LONG}")])
UNMARKED = request(system=LONG)


def configured(text):
    Path("ctxview.yaml").write_text(f"check:\n  {text}\n")


def answer(run, *args):
    return json.loads(run("check", *args, "--json")[1])


def test_an_error_fails_and_a_warning_does_so_only_when_asked(run):
    status, out, _ = run("check", write(CLOCK))
    assert status == 1 and "error volatile-value: request 1, system[0].text, byte 14  session.jsonl:1" in out
    assert "Fix: Move the time" in out and out.endswith("Failed: 1 error in 1 request.\n")
    assert run("check", "session.jsonl", "--fail-on", "never")[0] == 0
    assert run("check", write(UNMARKED))[0] == 0
    assert run("check", "session.jsonl", "--fail-on", "warning")[0] == 1
    assert run("check", "--sample", "ordered-prefix")[:2] == (
        0,
        "Passed: no problems found in 20 requests.\n",
    )


@pytest.mark.parametrize(
    ("setting", "levels"),
    [
        ("rules: {volatile-value: note}", ["note"]),
        ("rules: {volatile-value: off}", []),
        ("rules:", ["error"]),
        ("ignore: [{rule: volatile-value}]", []),
        ("ignore: [{rule: volatile-value, path: 'system[0]'}]", []),
        ("ignore: [{path: 'system[*].text'}]", []),
        ("ignore: [{path: system}]", []),
        ("ignore: [{path: 'system[1]'}]", ["error"]),
        ("ignore: [{rule: tool-order, path: system}]", ["error"]),
        ("ignore: [{file: 'old/*.jsonl'}]", []),
        ("ignore: [{file: 'new/*'}]", ["error"]),
    ],
)
def test_the_settings_lower_or_ignore_a_finding(run, setting, levels):
    configured(setting)
    found = answer(run, write(CLOCK, name="old/a.jsonl").absolute())
    assert [each["level"] for each in found["findings"]] == levels
    assert (found["ignored"], found["passed"]) == (int(not levels), "error" not in levels)


def test_the_settings_raise_a_level_and_set_thresholds_and_options_outrank_them(run):
    path = write(*(request(*talk(n), system=[mark(LONG)], tools=[tool("a"), tool("b")]) for n in (1, 2)))
    configured("{max_tools: 1, min_hit_rate: 0.99, rules: {too-many-tools: error}}")
    assert {each["rule"] for each in answer(run, path)["findings"]} == {"too-many-tools", "low-hit-rate"}
    assert answer(run, path, "--min-hit-rate", 0)["counts"] == {"error": 1, "warning": 0, "note": 0}


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("rules: {volatile_value: off}", "no rule named volatile_value; did you mean volatile-value?"),
        ("rules: {tool-order: fatal}", "must be error, warning, note or off"),
        ("rules: {tool-order: on}", "must be error, warning, note or off"),
        ("ignore: [{}]", "give a rule, a path or a file"),
        ("min_hit_rate: 85", "check.min_hit_rate"),
        ("max_tool: 3", "max_tool"),
    ],
)
def test_a_mistake_in_the_settings_is_named(run, setting, said):
    configured(setting)
    status, out, err = run("check", write(CLOCK))
    assert (status, out) == (2, "") and "ctxview.yaml" in err and said in err


@pytest.mark.parametrize(
    "args",
    [
        ("--min-hit-rate", "85"),
        ("--min-hit-rate", "nan"),
        ("--baseline", "gone"),
        ("--json", "--format", "sarif"),
    ],
)
def test_bad_usage_is_not_a_failed_check(run, args):
    status, out, err = run("check", write(CLOCK), *args)
    assert (status, out, err.count("\n")) == (2, "", 1)


def with_odd_tool(name="a, b%.jsonl"):
    odd = tool("x\n::error::%0A {0} [see](there)")
    path = write(*(request(*talk(n), tools=[tool("a"), odd][:n]) for n in (1, 2)), name=name)
    path.write_text(path.read_text() + "not JSON\n")
    return path


def test_github_annotations_are_one_line_each_and_escaped(run):
    status, out, _ = run("check", with_odd_tool(), "--format", "github", "--min-hit-rate", 0)
    finding, skipped, tally = out.splitlines()
    assert status == 1 and tally.startswith("Failed")
    assert finding.startswith("::error file=a%2C b%25.jsonl,line=2,title=ctxview tools-changed::In request 2")
    assert "%250A" in finding and skipped.startswith("::warning file=a%2C b%25.jsonl,line=3,")


def test_sarif_fits_its_schema_and_holds_no_markup(run):
    out = run("check", with_odd_tool().absolute(), "--format", "sarif", "--min-hit-rate", 0)[1]
    Sarif.model_validate_json(out)
    (scan,) = json.loads(out)["runs"]
    (result,) = scan["results"]
    assert scan["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "tools-changed"
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%2C%20b%25.jsonl"},
        "region": {"startLine": 2},
    }
    assert "{{0}}" in result["message"]["text"] and "](" not in result["message"]["text"]
    assert len(scan["invocations"][0]["toolExecutionNotifications"]) == 1
    with pytest.raises(ValueError, match="fatal"):
        Sarif.model_validate_json(out.replace('"level": "error"', '"level": "fatal"'))


def test_each_sarif_rule_has_help_and_each_result_has_its_own_fingerprint(run):
    path = write(CLOCK, UNMARKED)
    (scan,) = json.loads(run("check", path, "--format", "sarif")[1])["runs"]
    for rule in scan["tool"]["driver"]["rules"]:
        description, title = rule["fullDescription"]["text"], rule["shortDescription"]["text"]
        assert description.startswith(f"{title}. ") and rule["helpUri"].startswith("https://")
        assert description in rule["help"]["text"] and "ctxview learn" in rule["help"]["markdown"]
    fingerprints = [each["partialFingerprints"]["primaryLocationLineHash"] for each in scan["results"]]
    assert len(set(fingerprints)) == len(fingerprints) > 1


def test_the_settings_in_the_manual_are_valid(run):
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    Path("ctxview.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    assert run("check", write(UNMARKED))[0] == 1


@pytest.mark.parametrize("command", ["check", "report", "diff -r 2"])
def test_no_command_shows_a_byte_of_a_model_id(run, command):
    path = write(*(request(*talk(n), model=f"claude-opus-4-{n + 6}") for n in (1, 2)))
    out = run(*command.split(), path)[1]
    assert "opus-4-8" in out and "model, byte" not in out
