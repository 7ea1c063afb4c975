"""Runs each snippet in features/check/frameworks.yaml with the real library, and checks what it sends.

    scripts/with-venv python scripts/prove_snippets.py [--keep FOLDER] [FRAMEWORK...]

It installs the newest libraries into a temporary folder, so it needs PyPI, npm and Node.js. Every call goes
to the stand-in of `ctxview probe`. It also runs each Python library under `ctxview.probe`.
"""

import sys
from pathlib import Path
from typing import NamedTuple

from libraries import folder_and_names, install_node, install_python, run

from ctxview.engine.analysis import Analysis
from ctxview.features.check.frameworks import Framework, FrameworkFinder, frameworks
from ctxview.ingest.loader import load

ROOT = Path(__file__).resolve().parent.parent
PYTHON_PACKAGES = ["anthropic", "langchain", "langchain-anthropic", "pydantic-ai-slim", "litellm", "boto3"]
NODE_PACKAGES = ["@anthropic-ai/sdk", "ai", "@ai-sdk/anthropic", "zod"]
# The names that the snippets use. Each run has another changing text, and another order of the tools.
NAMES = {
    "py": """
import os, random, uuid
MODEL, STABLE_TEXT = "claude-sonnet-4-5", "Lend each tool for a week. " * 600
changing_text, question = str(uuid.uuid4()), "Is the saw in?"
turns = [("user", "Hello"), ("assistant", "Hi"), ("user", question)]
history = [{"role": role, "content": text} for role, text in turns]
names = random.sample(["lend", "find", "renew", "fine", "return_it", "reserve"], 6)
""",
    "mjs": """
const MODEL = "claude-sonnet-4-5", STABLE_TEXT = "Lend each tool for a week. ".repeat(600);
const changingText = crypto.randomUUID(), question = "Is the saw in?";
const turns = [["user", "Hello"], ["assistant", "Hi"], ["user", question]];
const history = turns.map(([role, content]) => ({ role, content }));
const names = ["lend", "find", "renew", "fine", "return_it", "reserve"].sort(() => Math.random() - 0.5);
""",
}


class Harness(NamedTuple):
    suffix: str
    before: str  # Creates the client and the tools.
    send_tools: str  # Sends the sorted tools, and streams the reply.


HARNESSES = {
    "python": Harness(
        "py",
        """
import anthropic
client = anthropic.Anthropic()
tools = [{"name": name, "input_schema": {"type": "object"}} for name in names]
""",
        """
with client.messages.stream(model=MODEL, max_tokens=9, tools=tools, messages=history) as stream:
    assert stream.get_final_message().content[0].name == "lend"
""",
    ),
    "langchain": Harness(
        "py",
        """
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.tools import tool
model = ChatAnthropic(model=MODEL)
tools = [tool(name, description="Does one job.")(lambda: "Done") for name in names]
""",
        """
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
agent = create_agent(model, tools, system_prompt=STABLE_TEXT, middleware=[AnthropicPromptCachingMiddleware()])
*_, (last, _) = agent.stream({"messages": history}, stream_mode="messages")
assert last.usage_metadata["input_token_details"]["cache_read"]
""",
    ),
    "pydantic-ai": Harness(
        "py",
        """
from pydantic_ai import Agent
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart
MODEL = "anthropic:" + MODEL
history = [ModelRequest.user_text_prompt("Hello"), ModelResponse([TextPart("Hi")])]
tools = [(lambda: "Done") for name in names]
for function, name in zip(tools, names):
    function.__name__ = name
""",
        """
assert Agent(MODEL, tools=tools).run_stream_sync(question).get_output()
""",
    ),
    "litellm": Harness(
        "py",
        """
import litellm
MODEL = "anthropic/" + MODEL
tools = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in names]
""",
        """
chunks = list(litellm.completion(model=MODEL, tools=tools, messages=history, stream=True))
assert litellm.stream_chunk_builder(chunks).choices[0].message.tool_calls[0].function.name == "lend"
""",
    ),
    "converse": Harness(
        "py",
        """
import boto3
client = boto3.client("bedrock-runtime", region_name="us-east-1")
MODEL = "global.anthropic.claude-sonnet-4-5-20250929-v1:0"
history = [{"role": role, "content": [{"text": text}]} for role, text in turns]
tools = [{"toolSpec": {"name": name, "inputSchema": {"json": {"type": "object"}}}} for name in names]
""",
        """
events = client.converse_stream(modelId=MODEL, toolConfig={"tools": tools}, messages=history)["stream"]
assert list(events)[1]["contentBlockStart"]["start"]["toolUse"]["name"] == "lend"
""",
    ),
    "typescript": Harness(
        "mjs",
        """
import Anthropic from "@anthropic-ai/sdk";
const client = new Anthropic();
const tools = names.map((name) => ({ name, input_schema: { type: "object" } }));
""",
        """
const stream = client.messages.stream({ model: MODEL, max_tokens: 9, tools, messages: history });
if ((await stream.finalMessage()).content[0].name !== "lend") process.exit(1);
""",
    ),
    "vercel": Harness(
        "mjs",
        """
import { anthropic } from "@ai-sdk/anthropic";
import { generateText, streamText, tool } from "ai";
import { z } from "zod";
const model = anthropic(MODEL);
const tools = Object.fromEntries(names.map((name) => [name, tool({ inputSchema: z.object({}) })]));
""",
        """
const calls = await streamText({ model, tools: sortedTools, messages: history }).toolCalls;
if (calls[0].toolName !== "lend") process.exit(1);
""",
    ),
}
# The same call in a test: it must pass as it is, and fail with a clock in the stable text.
IN_A_TEST = """
import ctxview, datetime
for clock in (lambda: "", lambda: f"Il est {datetime.datetime.now():%H:%M}. "):
    try:
        with ctxview.probe(source=None) as probe:
            for _ in probe.runs():
                names = {}
                exec(SETUP, names)
                exec(SNIPPET, names | {"STABLE_TEXT": clock() + names["STABLE_TEXT"]})
    except AssertionError as error:
        assert clock() and "volatile-value" in str(error), error
    else:
        assert not clock(), "the clock was not found"
"""


def problem_with(framework: Framework, topic: str, folder: Path) -> str:
    harness, saved = HARNESSES[framework.id], folder / "calls.jsonl"
    program, sorts = folder / f"snippet.{harness.suffix}", topic == "sorted_tools"
    ending = harness.send_tools if sorts else ""
    program.write_text(NAMES[harness.suffix] + harness.before + framework.snippets[topic] + ending)
    saved.unlink(missing_ok=True)
    options = ["--call-tool", "lend"] if sorts else []
    runner = folder / "env/bin/python" if harness.suffix == "py" else "node"
    probe = [sys.executable, "-m", "ctxview", "probe", "--runs", "2", "--fail-on", "warning", "-o", saved]
    done = run([*probe, *options, "--", runner, program], folder)
    if done.returncode:
        return done.stdout + done.stderr
    view = Analysis.of(load([saved]))[0]
    prompt, tools = view.prompt, [tool.name for tool in view.call.request.tools.blocks]
    ends, ttls = ({getattr(each, name) for each in prompt.breakpoints} for name in ("covers", "ttl"))
    system_end = prompt.start_of("messages")
    is_right = {
        "stable_first": ends == {system_end},
        "history": ends == {system_end, len(prompt.slots)},
        "sorted_tools": len(tools) > 1 and tools == sorted(tools),
        "long_ttl": system_end in ends and ttls == {"1h"},
    }
    if FrameworkFinder([]).framework_of(view.call) is not framework:
        return f"The User-Agent {view.call.user_agent} is not recognised."
    return "" if is_right[topic] else f"It sent the tools {tools} and the breakpoints {prompt.breakpoints}."


def problem_in_a_test(framework: Framework, folder: Path) -> str:
    setup, snippet = NAMES["py"] + HARNESSES[framework.id].before, framework.snippets["stable_first"]
    done = run(
        [folder / "env/bin/python", "-c", f"SETUP, SNIPPET = {setup!r}, {snippet!r}{IN_A_TEST}"], folder
    )
    return done.stderr if done.returncode else ""


def main() -> int:
    failures = 0
    with folder_and_names(__doc__, "FRAMEWORK") as (folder, names):
        install_python(folder / "env", ["--editable", ROOT, *PYTHON_PACKAGES])
        install_node(folder, NODE_PACKAGES)
        for framework in (each for each in frameworks() if each.id in names or not names):
            problems = {topic: problem_with(framework, topic, folder) for topic in framework.snippets}
            if HARNESSES[framework.id].suffix == "py":
                problems["ctxview.probe"] = problem_in_a_test(framework, folder)
            for name, problem in problems.items():
                print(f"{framework.id:<12} {name:<14} {'FAILED' if problem else 'ok'} {problem}", flush=True)
                failures += bool(problem)
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
