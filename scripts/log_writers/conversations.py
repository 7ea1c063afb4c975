"""The conversations that every writer sends. Each but the first breaks the cache in its own way."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

MODEL = "claude-sonnet-4-5"
MARKER = {"type": "ephemeral"}
TOOL_RESULT = "The saw is on shelf 4. " * 40


class Turn(NamedTuple):
    conversation: str
    is_first: bool
    system: str
    tools: list[str]
    question: str
    streams: bool


def turns() -> Iterator[Turn]:
    for name in ("healthy", "streamed", "clock", "tools"):
        for number in range(3):
            clock = f"It is {datetime.now():%Y-%m-%d %H:%M:%S.%f}.\n" if name == "clock" else ""
            tools = [f"{name}_{verb}" for verb in ("find", "renew", "fine")]
            yield Turn(
                name,
                number == 0,
                clock + f"You run the {name} desk. " * 300,
                ["lend", *(tools[number:] + tools[:number] if name == "tools" else tools)],
                f"This is question {number} for the {name} desk. " * 30,
                name == "streamed",
            )


def description(tool: str) -> str:
    return f"Use {tool} for one job only. " * 20


def talk_through_sdk(client) -> None:
    history = []
    for turn in turns():
        history = [*([] if turn.is_first else history), {"role": "user", "content": turn.question}]
        while history[-1]["role"] == "user":
            reply = _send(client, turn, history)
            history.append({"role": "assistant", "content": [each.to_dict() for each in reply.content]})
            if reply.stop_reason == "tool_use":
                result = {"type": "tool_result", "tool_use_id": reply.content[0].id, "content": TOOL_RESULT}
                history.append({"role": "user", "content": [result]})


def request_for(turn: Turn, history: list[dict]) -> dict:
    last = history[-1]["content"]
    block = {"type": "text", "text": last} if isinstance(last, str) else last[0]
    return {
        "model": MODEL,
        "max_tokens": 99,
        "system": [{"type": "text", "text": turn.system, "cache_control": MARKER}],
        "tools": [
            {"name": name, "description": description(name), "input_schema": {"type": "object"}}
            for name in turn.tools
        ],
        "messages": [*history[:-1], {"role": "user", "content": [block | {"cache_control": MARKER}]}],
    }


def _send(client, turn: Turn, history: list[dict]):
    if not turn.streams:
        return client.messages.create(**request_for(turn, history))
    with client.messages.stream(**request_for(turn, history)) as stream:
        for _ in stream:
            pass
        return stream.get_final_message()


def talk_through_langchain(callbacks: list) -> None:
    from langchain.agents import create_agent
    from langchain_anthropic import ChatAnthropic
    from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
    from langchain_core.tools import tool

    history = []
    for turn in turns():
        agent = create_agent(
            ChatAnthropic(model=MODEL, max_tokens=99, streaming=turn.streams),
            [tool(name, description=description(name))(lambda: TOOL_RESULT) for name in turn.tools],
            system_prompt=turn.system,
            middleware=[AnthropicPromptCachingMiddleware()],
        )
        ids = {"thread_id": turn.conversation, "langfuse_session_id": turn.conversation, "user_id": "u1"}
        config = {"callbacks": callbacks, "metadata": ids, "tags": ["feature:lending"]}
        history = [*([] if turn.is_first else history), {"role": "user", "content": turn.question}]
        history = agent.invoke({"messages": history}, config)["messages"]
