import { expect, onTestFinished, test } from "vitest";
import { realClock } from "../../src/clock.ts";
import { UserError } from "../../src/errors.ts";
import { GREETING } from "../../src/protocol/frames.ts";
import { createChannels } from "../../src/sandbox/channels.ts";

const JOB = { jobId: "one", command: "true", waitSeconds: 0 };

/** Channels to a scripted runner. `answer` gives what it prints for a call, or undefined for the usual reply. */
function scripted(answer) {
  const opened = [];
  async function open(id, _program, listener) {
    const attempt = opened.push(listener);
    async function write(text) {
      if (text === "runner") return listener.onText(`${GREETING}\n`);
      const { id, call } = JSON.parse(text);
      const reply = `${JSON.stringify({ id, value: call === "attach" ? null : { fields: { attempt } } })}\n`;
      listener.onText(answer({ id, call, attempt, reply, listener }) ?? reply);
    }
    return { pipe: { write, close() {} }, info: { id, idleTimeoutMinutes: 0 } };
  }
  const owner = { attachment: () => ({}), caretaker() {} };
  const channels = createChannels({ backend: { open }, runner: "runner", owner, clock: realClock });
  onTestFinished(channels.releaseAll);
  return { opened, call: (name, request) => channels.call("box", name, request, { deadline: Date.now() + 20_000 }) };
}

function drop(listener) {
  listener.onClose(new UserError("closed", "dropped"));
  return "";
}

test("a channel that breaks just as it is attached is opened again", async () => {
  const { call } = scripted(({ call, attempt, reply }) =>
    call === "attach" && attempt === 1 ? `${reply}stray\n` : undefined,
  );
  expect((await call("listJobs", null)).fields).toEqual({ attempt: 2 });
});

test("a change is not sent again after a drop", async () => {
  const { call, opened } = scripted(({ call, listener }) => (call === "editFile" ? drop(listener) : undefined));
  await expect(call("editFile", {})).rejects.toThrow("outcome is unknown");
  expect(opened).toHaveLength(1);
});

test("a command that may have started is never reported as not done", async () => {
  const { call } = scripted(({ id, call, attempt, listener }) => {
    if (call !== "exec") return undefined;
    return attempt === 1 ? drop(listener) : `${JSON.stringify({ id, error: "Nothing was done." })}\n`;
  });
  await expect(call("exec", JOB)).rejects.toThrow("outcome is unknown");
});

test("a read gives up after three drops", async () => {
  const { call, opened } = scripted(({ call, listener }) => (call === "readFile" ? drop(listener) : undefined));
  await expect(call("readFile", {})).rejects.toThrow("closed");
  expect(opened).toHaveLength(3);
});
