import { onEachBackend } from "./support/compare.ts";
import { LINE_BYTES, textOf } from "./support/inputs.ts";
import { inSandbox, timed } from "./support/measure.ts";
import { bytes } from "./support/table.ts";

const ADDED_MS = 8;

export default () =>
  onEachBackend("Commands and jobs", async function* ({ http }) {
    const { sandbox } = await http.call("sandbox_create");
    const exec = (command, expected, more) => ({
      tool: "sandbox_exec",
      call: (tools) => timed(() => tools.exec(sandbox, command, more), { exitCode: "0", ...expected }),
    });
    const bare = (command, pattern, redirect = "") => [
      "`bash -lc`",
      () => inSandbox(http, sandbox, `bash -lc '${command}' ${redirect}`, pattern),
    ];

    const hello = { ...exec("echo hello", { body: "hello\n" }), bare: bare("echo hello", /^hello\n$/) };
    yield { ...hello, input: "`echo`", allowed: (shell) => shell + ADDED_MS };

    for (const size of [400_000, 4_000_000]) {
      const stdin = textOf(size / LINE_BYTES);
      const body = new RegExp(`^${size}\n$`);
      await http.write(sandbox, "input", stdin);
      const input = `${bytes(size)} in`;
      yield { ...exec("wc -c", { body }, { stdin }), series: "in", size, input, bare: bare("wc -c", body, "<input") };
    }

    for (const size of [100, 5_000_000, 50_000_000]) {
      const command = `yes line | head -c ${size}`;
      const expected = { cursor: String(size), body: /line\n$/ };
      const input = `${bytes(size)} out`;
      yield { ...exec(command, expected), series: "out", size, input, bare: bare(command, /line\n$/) };
      const { jobId } = await http.exec(sandbox, command);
      const call = (tools) => timed(() => tools.call("sandbox_job_output", { sandbox, jobId }), expected);
      yield { tool: "sandbox_job_output", size, input, call };
    }

    const list = (tools) => timed(() => tools.call("sandbox_job_output", { sandbox }), { body: /exited 0/ });
    yield { tool: "sandbox_job_output", input: "recent jobs", call: list };

    const control = (request, expected) => async (tools) => {
      const { jobId } = await tools.exec(sandbox, "cat", { interactive: true, waitSeconds: 0.05 });
      return timed(() => tools.call("sandbox_job_control", { sandbox, jobId, ...request }), expected);
    };
    const tool = "sandbox_job_control";
    const answered = control({ input: "hello\n", closeInput: true }, { exitCode: "0", body: "hello\n" });
    yield { tool, input: "last input", call: answered };
    yield { tool, input: "stop", call: control({ stop: true }, { status: "stopped" }) };
  });
