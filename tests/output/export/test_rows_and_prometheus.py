"""`ctxview report --format`: rows and metrics that agree with the report, and hold no prompt text."""

import csv
import io
import json
import re
import sys
from pathlib import Path

import duckdb
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.builders import LONG, ROOT, assistant, at, mark, request, result, use, user, write

PAGE = (ROOT / "docs/monitoring.md").read_text(encoding="utf-8")
SAMPLE = ("--sample", "long-afternoon", "--tokenizer", "estimate")


def example(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture
def report(run):
    return json.loads(run("report", *SAMPLE, "--json")[1])


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_the_rows_add_up_to_the_report(run, report, form):
    assert run("report", *SAMPLE, "--format", form, "-o", f"calls.{form}") == (0, "", "")
    sums = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"]
    sums += ["cost_usd", "wasted_usd"]
    found = duckdb.sql(f"SELECT count(*), {', '.join(f'sum({name})' for name in sums)} FROM 'calls.{form}'")
    assert found.fetchall()[0] == pytest.approx([report["totals"][name] for name in ("requests", *sums)])


def test_the_documented_query_runs_over_a_fleet(run, report):
    run("report", *SAMPLE, "--format", "parquet", "-o", "calls-b.parquet")
    run("report", write(request()), "--format", "parquet", "-o", "calls-a.parquet")  # Most columns are null.
    found = [row[1:] for row in duckdb.sql(example("sql")).fetchall()]
    assert found == [pytest.approx(tuple(each.values())) for each in report["by_cause"]] and len(found) == 2


def test_the_metrics_agree_with_the_report_the_manual_and_the_alert(run, report):
    families = text_string_to_metric_families(run("report", *SAMPLE, "--format", "prometheus")[1])
    values = {family.name: [sample.value for sample in family.samples] for family in families}
    assert values["ctxview_cache_hit_ratio"] == [each["hit_rate"] for each in report["by_model"]]
    assert sum(values["ctxview_wasted_dollars"]) == pytest.approx(report["totals"]["wasted_usd"])
    assert set(re.findall(r"`(ctxview_\w+)`", PAGE)) == values.keys()
    (alert,) = yaml.safe_load(example("yaml"))["groups"][0]["rules"]
    assert set(re.findall(r"ctxview_\w+", alert["expr"])) < values.keys()


@pytest.mark.parametrize("form", ["csv", "jsonl", "prometheus"])
def test_no_prompt_text_is_written(run, form):
    def body(value, *more):
        opening = [user("secret"), assistant(use("t", "secret_tool", secret_key=value))]
        return request(*opening, user(mark(result("t", LONG))), *more)

    path = write(at(0, body("secret one")), at(9, body("secret two", assistant("secret"), user("secret"))))
    out = run("report", path, "--format", form)[1]
    assert "messages_changed" in out and "secret" not in out and "Lend" not in out
    assert form == "prometheus" or "messages[1].content[0].input" in out


def test_a_cell_is_never_a_formula_or_an_escape(run):
    out = run("report", write(request(model='=cmd("x"),\x1b[2J\n')), "--format", "csv")[1]
    (row,) = csv.DictReader(io.StringIO(out))
    assert row["model"] == '\'=cmd("x"),␛[2J↵' and row["cost_usd"] == ""


def test_parquet_without_its_extra_says_so_and_leaves_no_file(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    status, _, err = run("report", *SAMPLE, "--format", "parquet", "-o", "calls.parquet")
    assert status == 2 and "pip install pyarrow" in err and not Path("calls.parquet").exists()


def test_an_export_overwrites_nothing(run):
    path = write(request())
    assert "never overwritten" in run("report", path, "--format", "jsonl", "-o", path)[2]
    assert "messages" in path.read_text()
