import { expect, test } from "vitest";
import { inject, valuesToFill } from "../../src/proxy/inject.ts";
import { messageFrom, readMessage } from "../../src/proxy/message.ts";
import { seeded } from "../support/random.ts";
import { notice, request, toolCall } from "./harness.ts";

const link = { projectId: "p", environmentId: "e", serviceId: "s" };
const declares = (...names) => ({ properties: Object.fromEntries(names.map((name) => [name, { type: "string" }])) });
const all = declares(...Object.keys(link));

test.each([
  ["a call that names nothing gets the whole link", link, all, {}, link],
  ["missing arguments count as none", link, all, undefined, link],
  ["null counts as absent", link, all, { projectId: null, deploymentId: null }, link],
  ["only what the tool declares is filled", link, declares("serviceId", "other"), {}, { serviceId: "s" }],
  ["a property declared false is not filled", link, { properties: { projectId: false } }, {}, {}],
  ["an unknown tool gets nothing", link, undefined, {}, {}],
  ["no link fills nothing", {}, all, {}, {}],
  ["a partial link fills what it has", { projectId: "p" }, all, {}, { projectId: "p" }],
  [
    "naming the link's own project fills the rest",
    link,
    all,
    { projectId: "p" },
    { environmentId: "e", serviceId: "s" },
  ],
  ["another project stops all filling", link, all, { projectId: "x" }, {}],
  ["another environment stops all filling", link, all, { environmentId: "x" }, {}],
  ["another service stops all filling", link, all, { serviceId: "x" }, {}],
  ["a service that the link lacks stops all filling", { projectId: "p" }, all, { serviceId: "s" }, {}],
  ["another scope counts even if undeclared", link, declares("projectId"), { serviceId: "x" }, {}],
  ["any deployment stops all filling", link, all, { deploymentId: "d" }, {}],
  ["an empty value is a value", link, all, { projectId: "" }, {}],
  ["arguments that are a list are left alone", link, all, [], {}],
  ["arguments that are text are left alone", link, all, "{}", {}],
])("%s", (_name, link, schema, args, values) => {
  expect(valuesToFill(link, schema, args)).toStrictEqual(values);
});

test.each([
  ["a batch", [toolCall(1, "t", {})]],
  ["a call with no id", notice("tools/call", { name: "t" })],
  ["a call with no params", request(1, "tools/call")],
  ["another method", request(1, "prompts/get", { name: "t", arguments: {} })],
])("%s goes as it came", (_name, message) => {
  expect(inject(messageFrom(message), link, all)).toBeUndefined();
});

test("null arguments become an object", () => {
  expect(inject(messageFrom(toolCall(1, "t", null)), link, all).message.value).toEqual(toolCall(1, "t", link));
});

test("a filled call differs from the original only by the filled values", () => {
  const random = seeded(2);
  const digits = () => random.int(1, 9) + random.text(0, 30, [..."0123456789"]);
  const number = () =>
    random.pick(["", "-"]) + random.pick(["0", digits()]) + random.pick(["", ".0", ".10", "e400", "E-2"]);
  const text = () =>
    JSON.stringify(random.text(0, 6, ['"', "\\", "}", "\n", "\u2028", "\ud800", "😀", "12345678901234567890"]));
  const fields = (depth) =>
    ["__proto__", "rawJSON", "a", "toJSON"].filter(() => random.chance(0.5)).map((key) => `"${key}":${value(depth)}`);
  const list = (depth) => `[${random.list(0, 3, () => value(depth - 1))}]`;
  const object = (depth) => `{${fields(depth - 1)}}`;
  const value = (depth) => random.pick(depth ? [number, text, list, object] : [number, text, () => "null"])(depth);
  for (let round = 0; round < 500; round++) {
    const [id, args] = [digits(), fields(3)];
    const line = (args) => `{"id":${id},"method":"tools/call","params":{"name":"t","arguments":{${args}}}}`;
    expect(inject(readMessage(line(args)), { projectId: "p" }, all).message.text).toBe(
      line([...args, '"projectId":"p"']),
    );
  }
});
