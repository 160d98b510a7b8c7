import { expect, test } from "vitest";
import { mirrorHeaders } from "../../src/proxy/headers.ts";
import { messageFrom } from "../../src/proxy/message.ts";
import { seeded } from "../support/random.ts";
import { META, request, toolCall } from "./harness.ts";

const mirror = (message, schema) => mirrorHeaders(messageFrom(message), schema);
const nameHeader = (name) => mirror(toolCall(1, name, {}, META))["mcp-name"];

test("the version, the method and the name come from the message", () => {
  expect(mirror(request(1, "resources/read", { uri: "file:///a", _meta: META }))).toEqual({
    "mcp-protocol-version": "2026-07-28",
    "mcp-method": "resources/read",
    "mcp-name": "file:///a",
  });
  expect(mirror(request(1, "tools/list", { name: "x", _meta: META }))).not.toHaveProperty("mcp-name");
});

test.each([
  ["us-west1", "us-west1"],
  ["Hello, 世界", "=?base64?SGVsbG8sIOS4lueVjA==?="],
  [" padded ", "=?base64?IHBhZGRlZCA=?="],
  ["line1\nline2", "=?base64?bGluZTEKbGluZTI=?="],
  ["=?base64?literal?=", "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?="],
])("%j is encoded as in the specification", (name, header) => {
  expect(nameHeader(name)).toBe(header);
});

test("any text makes a header that HTTP carries and that decodes to it", () => {
  const random = seeded(3);
  for (let round = 0; round < 1000; round++) {
    const name = random.text(0, 4, ["a", " ", "\t", "\r\n", "é", "😀", "=?base64?", "?=", "\x7f"]);
    const header = nameHeader(name);
    expect(header).toMatch(/^([!-~]([ -~]*[!-~])?)?$/);
    const encoded = header.startsWith("=?base64?") && header.endsWith("?=");
    expect(encoded ? Buffer.from(header.slice(9, -2), "base64").toString() : header).toBe(name);
  }
});

test("marked arguments are mirrored at any depth, but not null, missing or badly marked ones", () => {
  const marked = (name) => ({ "x-mcp-header": name });
  const properties = {
    count: marked("Count"),
    deep: { properties: { on: marked("On") } },
    empty: marked("Empty"),
    missing: marked("Missing"),
    bad: marked("a\r\nb"),
  };
  const args = { count: -7, deep: { on: false }, empty: null, bad: "x", other: "y" };
  const headers = Object.entries(mirror(toolCall(1, "t", args, META), { properties }));
  expect(headers.filter(([name]) => name.startsWith("mcp-param-"))).toEqual([
    ["mcp-param-count", "-7"],
    ["mcp-param-on", "false"],
  ]);
});
