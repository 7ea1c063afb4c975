"""One request in the OpenAI and Converse dialects."""

from tests.support.builders import (
    LONG,
    mark,
    text,
)

POINT = {"cachePoint": {"type": "default"}}
SCHEMA = {"type": "object", "properties": {"path": {"type": "string", "description": "a file"}}}
CHAT = {
    "model": "anthropic/claude-sonnet-4.5",
    "tool_choice": "auto",
    "reasoning": {"effort": "none"},
    "tools": [
        mark(
            {"type": "function", "function": {"name": "Read", "description": "a tool", "parameters": SCHEMA}}
        )
    ],
    "messages": [
        {"role": "system", "content": "a rule"},
        {"role": "system", "content": [mark(LONG)]},
        {"role": "user", "content": "a question"},
        {
            "role": "assistant",
            "content": "a moment",
            "tool_calls": [
                {
                    "id": "t1",
                    "type": "function",
                    "function": {"name": "Read", "arguments": '{"path": "a.txt"}'},
                }
            ],
        },
        {"role": "tool", "tool_call_id": "t1", "content": [text("a page")]},
        mark({"role": "user", "content": "a follow-up"}),
    ],
}
CONVERSE = {
    "modelId": "global.anthropic.claude-sonnet-4-5-20250929-v1:0",
    "additionalModelRequestFields": {"thinking": {"type": "disabled"}},
    "toolConfig": {
        "toolChoice": {"auto": {}},
        "tools": [
            {"toolSpec": {"name": "Read", "description": "a tool", "inputSchema": {"json": SCHEMA}}},
            POINT,
        ],
    },
    "system": [{"text": "a rule"}, {"text": LONG}],
    "messages": [
        {"role": "user", "content": [POINT, {"text": "a question"}]},
        {
            "role": "assistant",
            "content": [
                {"text": "a moment"},
                {"toolUse": {"toolUseId": "t1", "name": "Read", "input": {"path": "a.txt"}}},
            ],
        },
        {"role": "user", "content": [{"toolResult": {"toolUseId": "t1", "content": [{"text": "a page"}]}}]},
        {"role": "user", "content": [{"text": "a follow-up"}, POINT]},
    ],
}
