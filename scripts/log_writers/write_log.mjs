// Sends the turns in turns.json with the Vercel AI SDK. The console exporter prints the spans, and they are
// also saved as OTLP JSON, with the serializer of OpenTelemetry's own exporter.
import { appendFileSync, readFileSync } from "node:fs";
import { anthropic } from "@ai-sdk/anthropic";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { ConsoleSpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const toFile = {
  export(spans, done) {
    appendFileSync("otlp.jsonl", Buffer.from(JsonTraceSerializer.serializeRequest(spans)) + "\n");
    done({ code: 0 });
  },
  shutdown: async () => {},
};
const exporters = [new ConsoleSpanExporter(), toFile];
new NodeTracerProvider({ spanProcessors: exporters.map((each) => new SimpleSpanProcessor(each)) }).register();

const providerOptions = { anthropic: { cacheControl: { type: "ephemeral" } } };
const execute = async () => "The saw is on shelf 4. ".repeat(40);
let history = [];
for (const turn of JSON.parse(readFileSync("turns.json"))) {
  history = [...(turn.is_first ? [] : history), { role: "user", content: turn.question }];
  const described = (name) => tool({ description: `Use ${name}. `.repeat(60), inputSchema: z.object({}), execute });
  const result = await (turn.streams ? streamText : generateText)({
    model: anthropic("claude-sonnet-4-5"),
    system: { role: "system", content: turn.system, providerOptions },
    messages: [...history.slice(0, -1), { ...history.at(-1), providerOptions }],
    tools: Object.fromEntries(turn.tools.map((name) => [name, described(name)])),
    stopWhen: stepCountIs(3),
    experimental_telemetry: { isEnabled: true, functionId: "desk", metadata: { sessionId: turn.conversation } },
  });
  history.push(...(await result.response).messages);
}
