import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { post, rpc, testApp, text, tool } from "../http/harness.ts";

beforeEach(() => vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval"] }));
afterEach(() => vi.useRealTimers());

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const work = (ms, progressToken, id = 1) =>
  rpc("tools/call", { name: "work", arguments: { ms }, _meta: { progressToken } }, id);
const result = (id) => ({ jsonrpc: "2.0", id, result: text("line one\n\nline two") });
const progress = (params) => ({ jsonrpc: "2.0", method: "notifications/progress", params });

/** Lets `ms` pass from the start of the call, and gives the response. */
async function respond(message, ms, headers = {}) {
  const started = Promise.withResolvers();
  const working = tool("work", async (args, { progress }) => {
    started.resolve();
    setTimeout(() => ["fetching", "switching"].forEach(progress), Math.min(args.ms, 1500));
    await sleep(args.ms);
    return text("line one\n\nline two");
  });
  const response = post(testApp({ tools: [working] }), message, headers);
  await started.promise;
  await vi.advanceTimersByTimeAsync(ms);
  return response;
}

async function eventsOf(response) {
  const blocks = (await response.text()).split("\n\n").slice(0, -1);
  return blocks.map((block) => (block.startsWith(":") ? "comment" : JSON.parse(block.split("\ndata: ")[1])));
}

test("a call of under a second is answered in JSON, and leaves no timer", async () => {
  const response = await respond(work(990, "p"), 990);
  expect([response.headers.get("content-type"), await response.json()]).toEqual(["application/json", result(1)]);
  expect(vi.getTimerCount()).toBe(0);
});

test("a longer call streams increasing progress with the latest text, then its result", async () => {
  const response = await respond(work(3500, 0), 3500);
  expect(Object.fromEntries(response.headers)).toMatchObject({
    "content-type": "text/event-stream",
    "x-accel-buffering": "no",
  });
  expect(await eventsOf(response)).toEqual([
    progress({ progressToken: 0, progress: 1 }),
    progress({ progressToken: 0, progress: 2, message: "switching" }),
    progress({ progressToken: 0, progress: 3, message: "switching" }),
    result(1),
  ]);
  expect(vi.getTimerCount()).toBe(0);
});

test("without a progress token the stream carries keep-alives", async () => {
  expect(await eventsOf(await respond(work(2500), 2500))).toEqual(["comment", "comment", result(1)]);
});

test("a client that takes no stream waits for JSON", async () => {
  expect(await (await respond(work(2500, "p"), 2500, { accept: "application/json" })).json()).toEqual(result(1));
});

test("in a batch, only calls that still run report progress", async () => {
  const response = await respond([work(10, "quick", 1), work(1200, "slow", 2)], 1200);
  expect(await eventsOf(response)).toEqual([progress({ progressToken: "slow", progress: 1 }), [result(1), result(2)]]);
});

test("a closed stream stops beating, and drops the late result", async () => {
  const response = await respond(work(5000, "p"), 2000);
  await response.body.cancel();
  expect(vi.getTimerCount()).toBe(1);
  await vi.advanceTimersByTimeAsync(3000);
  expect(vi.getTimerCount()).toBe(0);
});
