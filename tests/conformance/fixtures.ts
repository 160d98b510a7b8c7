import { setTimeout as sleep } from "node:timers/promises";
import { text, tool } from "../http/harness.ts";

const data = Buffer.from("some bytes").toString("base64");
const image = { type: "image", mimeType: "image/png", data };
const resource = { type: "resource", resource: { uri: "test://note", mimeType: "text/plain", text: "A note." } };
const returning = (name, ...content) => tool(name, async () => ({ content }));

/** Uses each keyword that the scenario looks for in the listing. */
const SCHEMA = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: { address: { $anchor: "addressDef", type: "string" } },
  properties: { address: { $ref: "#/$defs/address" }, pickup: { type: "boolean" } },
  allOf: [{ anyOf: [{ required: ["address"] }, { required: ["pickup"] }] }],
  if: { required: ["pickup"] },
  // biome-ignore lint/suspicious/noThenProperty: a JSON Schema keyword
  then: { maxProperties: 1 },
  else: { required: ["address"] },
  additionalProperties: false,
};

/** The tools that the official scenarios call by name. */
export const FIXTURE_TOOLS = [
  tool("test_simple_text", async () => text("Some text.")),
  tool("test_error_handling", async () => ({ ...text("It failed."), isError: true })),
  tool("test_logging_tool", async () => text("Nothing was logged.")),
  tool("test_streaming_elicitation", async () => text("Nothing was asked.")),
  // Progress is sent once a second, and the scenario wants three notifications.
  tool("test_tool_with_progress", async () => sleep(4500, text("Done."))),
  tool("json_schema_2020_12_tool", async () => text("Sent."), SCHEMA),
  returning("test_image_content", image),
  returning("test_audio_content", { type: "audio", mimeType: "audio/wav", data }),
  returning("test_embedded_resource", resource),
  returning("test_multiple_content_types", { type: "text", text: "Three kinds." }, image, resource),
];
