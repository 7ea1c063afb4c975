"""Sends the conversations with one real library, which writes its log into the working folder.

python write_log.py WRITER FILE...
"""

import asyncio
import json
import os
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import anthropic
from conversations import (
    MARKER,
    MODEL,
    TOOL_RESULT,
    description,
    request_for,
    talk_through_langchain,
    talk_through_sdk,
    turns,
)


def save(name, records):
    Path(name).write_text("".join(json.dumps(each, default=str) + "\n" for each in records))


def span_processors():
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

    exporters = [ConsoleSpanExporter()]
    if "otlp.jsonl" in sys.argv:
        from opentelemetry.exporter.otlp.json.file import FileSpanExporter

        exporters.append(FileSpanExporter("otlp.jsonl"))
    return list(map(SimpleSpanProcessor, exporters))


def start_tracing():
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

    provider = TracerProvider()
    for processor in span_processors():
        provider.add_span_processor(processor)
    trace.set_tracer_provider(provider)
    return provider


def sdk_spans():
    os.environ["ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE"] = "content"
    sdk_spans_without_content()


def sdk_spans_without_content():
    start_tracing()
    talk_through_sdk(anthropic.Anthropic())


def genai():
    from opentelemetry.instrumentation.genai.anthropic import AnthropicInstrumentor

    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
    instrumented(AnthropicInstrumentor())


def openllmetry():
    from opentelemetry.instrumentation.anthropic import AnthropicInstrumentor

    instrumented(AnthropicInstrumentor())


def openllmetry_cut():
    os.environ["OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"] = "6000"
    openllmetry()


def openinference():
    from openinference.instrumentation.anthropic import AnthropicInstrumentor

    instrumented(AnthropicInstrumentor())


def instrumented(instrumentor):
    instrumentor.instrument(tracer_provider=start_tracing())
    talk_through_sdk(anthropic.Anthropic())


def openinference_langchain():
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument(tracer_provider=start_tracing())
    talk_through_langchain([])


def logfire(version=1):
    import logfire

    logfire.configure(send_to_logfire=False, console=False, additional_span_processors=span_processors())
    logfire.instrument_anthropic(version=version)
    talk_through_sdk(anthropic.Anthropic())


def logfire_latest():
    logfire("latest")


def pydantic_ai():
    from pydantic_ai import Agent, Tool

    start_tracing()
    Agent.instrument_all()
    settings, history = {"anthropic_cache_instructions": True, "anthropic_cache_messages": True}, None
    for turn in turns():
        tools = [Tool(lambda: TOOL_RESULT, name=name, description=description(name)) for name in turn.tools]
        agent = Agent(f"anthropic:{MODEL}", instructions=turn.system, tools=tools, model_settings=settings)
        history = agent.run_sync(
            turn.question, message_history=None if turn.is_first else history
        ).all_messages()


def langfuse():
    from langfuse import Langfuse
    from langfuse.langchain import CallbackHandler
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    client = Langfuse(
        public_key="pk",
        secret_key="sk",
        base_url=os.environ["ANTHROPIC_BASE_URL"],
        tracer_provider=start_tracing(),
        span_exporter=(uploads := InMemorySpanExporter()),
    )
    talk_through_langchain([CallbackHandler()])
    client.flush()
    page = {"data": [observation_of(span) for span in uploads.get_finished_spans()], "meta": {}}
    save("observations.json", [page])


def observation_of(span):
    """Stands in for Langfuse's server, which cannot run here: it fills the SDK's type for the API's reply."""
    from langfuse.api import ObservationV2

    def attribute(name):
        return span.attributes.get(f"langfuse.observation.{name}")

    observation = ObservationV2(
        id=f"{span.context.span_id:016x}",
        trace_id=f"{span.context.trace_id:032x}",
        parent_observation_id=span.parent and f"{span.parent.span_id:016x}",
        project_id="project",
        type=(attribute("type") or "span").upper(),
        name=span.name,
        start_time=datetime.fromtimestamp(span.start_time / 1e9, UTC),
        end_time=datetime.fromtimestamp(span.end_time / 1e9, UTC),
        session_id=span.attributes.get("session.id"),
        model=attribute("model.name"),
        input=attribute("input"),
        output=attribute("output"),
        model_parameters=json.loads(attribute("model.parameters") or "null"),
        usage_details=json.loads(attribute("usage_details") or "null"),
    )
    return observation.model_dump(mode="json", by_alias=True)


def with_langsmith(talk):
    """Keeps the runs that the client would upload, and saves them in the types of both of its APIs."""
    from langsmith import Client, schemas, tracing_context, types

    runs = {}

    class Keeper(Client):
        def create_run(self, **run):
            runs[run["id"]] = run

        def update_run(self, run_id, **fields):
            runs[run_id] |= {name: value for name, value in fields.items() if value is not None}

    client = Keeper(os.environ["ANTHROPIC_BASE_URL"], api_key="key", auto_batch_tracing=False, info={})
    with tracing_context(enabled=True, client=client):
        talk(client)
    from langsmith._internal._serde import dumps_json

    uploaded = [json.loads(dumps_json(run)) for run in runs.values()]
    save("runs.jsonl", (schemas.Run(**run).model_dump(mode="json") for run in uploaded))
    queried = (
        {
            name: run.get(name)
            for name in ("id", "name", "start_time", "end_time", "extra", "inputs", "outputs")
        }
        | {
            "run_type": run["run_type"].upper(),
            "parent_run_ids": list(filter(None, [run.get("parent_run_id")])),
        }
        for run in uploaded
    )
    save("queried.jsonl", (types.Run(**run).model_dump(mode="json") for run in queried))


def langsmith_langchain():
    from langchain_core.tracers import LangChainTracer

    with_langsmith(lambda client: talk_through_langchain([LangChainTracer(client=client)]))


def langsmith_sdk():
    from langsmith.wrappers import wrap_anthropic

    with_langsmith(lambda client: talk_through_sdk(wrap_anthropic(anthropic.Anthropic())))


def langchain_collector():
    from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

    def flattened(run):
        return [run.model_dump(), *(each for child in run.child_runs for each in flattened(child))]

    talk_through_langchain([collector := RunCollectorCallbackHandler()])
    save("runs.jsonl", (each for run in collector.traced_runs for each in flattened(run)))


def litellm_chat():
    import litellm

    print("The app has started.")
    history = []
    for turn in turns():
        history = [*([] if turn.is_first else history), {"role": "user", "content": turn.question}]
        functions = [{"name": name, "description": description(name)} for name in turn.tools]
        while history[-1]["role"] != "assistant":
            reply = litellm.completion(
                f"anthropic/{MODEL}",
                [
                    {"role": "system", "content": turn.system, "cache_control": MARKER},
                    *history[:-1],
                    history[-1] | {"cache_control": MARKER},
                ],
                tools=[{"type": "function", "function": each} for each in functions],
                stream=turn.streams,
                litellm_session_id=turn.conversation,
                metadata={"tags": ["feature:lending"]},
            )
            message = (
                (litellm.stream_chunk_builder(list(reply)) if turn.streams else reply).choices[0].message
            )
            history.append(message.model_dump())
            for call in message.tool_calls or ():
                history.append({"role": "tool", "tool_call_id": call.id, "content": TOOL_RESULT})
    time.sleep(2)  # LiteLLM logs in the background.


def litellm_messages():
    import litellm

    async def talk():
        history = []
        for turn in turns():
            history = [*([] if turn.is_first else history), {"role": "user", "content": turn.question}]
            request = request_for(turn._replace(tools=turn.tools[1:]), history)
            reply = await litellm.anthropic.messages.acreate(**request | {"model": f"anthropic/{MODEL}"})
            history.append({"role": "assistant", "content": reply["content"]})
        await asyncio.sleep(2)  # LiteLLM logs in the background.

    asyncio.run(talk())


def sdk_debug():
    talk_through_sdk(anthropic.Anthropic())


if __name__ == "__main__":
    globals()[sys.argv[1]]()
