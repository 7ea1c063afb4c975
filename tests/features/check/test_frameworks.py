"""Fixes in the user's own framework. scripts/prove_snippets.py runs the snippets with the real libraries."""

import ast
import json
from pathlib import Path
from typing import get_args

import pytest

from ctxview.features.check.frameworks import SnippetTopic, frameworks
from tests.support.builders import LONG, at, chat, mark, request, tool, write

SDK = "Anthropic/Python 2.3.0"
UNMARKED = [request(*chat(n, marked=False), system=LONG) for n in (1, 2)]


def snippets(run, rows, user_agent=None, code=""):
    Path("app.py").write_text(code)
    lines = ((row if "request" in row else {"request": row}) for row in rows)
    path = write(*(line | {"headers": {"User-Agent": user_agent} if user_agent else {}} for line in lines))
    found = json.loads(run("check", path, "--json", "--source", ".", "--min-hit-rate", "0")[1])["findings"]
    return [each["snippet"] for each in found]


@pytest.mark.parametrize(
    ("user_agent", "code", "wanted"),
    [
        (SDK, "", "python"),
        ("AsyncAnthropicVertex/Python 2.3.0", "", "python"),
        ("Anthropic/JS 1.2.0", "", "typescript"),
        ("langchain-anthropic/1.9.3", "import anthropic", "langchain"),
        ("pydantic-ai/2.85.0", "", "pydantic-ai"),
        ("litellm/1.115.1", "", "litellm"),
        ("ai/6.0.1 ai-sdk/provider-utils/4.0.1 runtime/node.js/20", "", "vercel"),
        (SDK, "from langchain_anthropic import ChatAnthropic", "langchain"),
        (SDK, "import anthropic\nimport langchain", "python"),
        (None, "from pydantic_ai import Agent", "pydantic-ai"),
        (None, 'import { anthropic } from "@ai-sdk/anthropic";', "vercel"),
        (None, "import litellm\nimport anthropic", None),
        ("Boto3/1.45.9 md/Botocore", "", None),
        ("curl/8.0", "", None),
    ],
)
def test_the_client_is_recognised_by_its_user_agent_or_its_imports(run, user_agent, code, wanted):
    assert [each and each["framework"] for each in snippets(run, UNMARKED, user_agent, code)] == [wanted]


def test_converse_gets_cache_points(run):
    body = {"modelId": "anthropic.claude-sonnet-4-5", "system": [{"text": LONG}]}
    body["messages"] = [{"role": "user", "content": [{"text": "Hello"}]}]
    (snippet,) = snippets(run, [body], "Boto3/1.45.9")
    assert "cachePoint" in snippet["code"]


@pytest.mark.parametrize(
    ("rows", "topic"),
    [
        (UNMARKED, "history"),
        ([request(*chat(n), system=[mark(f"09:14:0{n} {LONG}")]) for n in (1, 2)], "stable_first"),
        (
            [
                request(*chat(n), tools=list(map(tool, names)), system=LONG)
                for n, names in [(1, "ab"), (2, "ba")]
            ],
            "sorted_tools",
        ),
        ([at(600 * n, request(*chat(n), system=LONG)) for n in (1, 2, 3)], "long_ttl"),
        ([request(*chat(n), system=LONG, model=f"claude-opus-4-{n}") for n in (1, 2)], None),
    ],
)
def test_each_problem_gets_the_snippet_that_fixes_it(run, rows, topic):
    (python,) = (each for each in frameworks() if each.id == "python")
    wanted = topic and python.snippets[topic].rstrip()
    assert [each and each["code"] for each in snippets(run, rows, SDK)] == [wanted]


def test_every_framework_has_every_snippet_and_those_in_python_are_valid():
    for each in frameworks():
        assert tuple(each.snippets) == get_args(SnippetTopic)
        assert each.id in ("vercel", "typescript") or all(map(ast.parse, each.snippets.values()))


def test_a_snippet_is_printed_and_stays_on_the_line_of_its_annotation(run):
    rows = [request(*chat(n, marked=False), system=f"09:14:0{n} {LONG}") for n in (1, 2)]
    path = write(*({"request": row, "headers": {"user-agent": "ai-sdk/anthropic/3"}} for row in rows))
    assert "With the Vercel AI SDK:\n    // The SDK drops" in run("check", path)[1]
    *annotations, _ = run("check", path, "--format", "github")[1].splitlines()
    assert all(line.startswith("::") for line in annotations) and "%0AWith the Vercel" in "".join(annotations)
