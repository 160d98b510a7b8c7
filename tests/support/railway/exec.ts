import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { NOT_RUNNING, turnsAway, variablesOf } from "./quirks.ts";

const MESSAGE_BYTES = 32 * 1024;
const CREDITS = 8;
const [STDOUT, STDIN, STDERR] = [1, 2, 3];

/** The server's side of /ws/exec. */
export function serveExec(peer, sandbox, { platform, options, record }) {
  const say = (type, data) => peer.send(JSON.stringify({ type, data }));
  let credits = CREDITS;
  let ephemeral = false;
  let over = false;
  /** Frames that follow `init_exec` wait for the command to start. */
  let started;

  function output(tag, chunk) {
    const bytes = options.crlf ? Buffer.from(chunk.toString("latin1").replaceAll("\n", "\r\n"), "latin1") : chunk;
    for (let at = 0; at < bytes.length; at += MESSAGE_BYTES - 1) {
      peer.send(Buffer.concat([Buffer.of(tag), bytes.subarray(at, at + MESSAGE_BYTES - 1)]));
    }
  }

  function exit(code) {
    over = true;
    say("exit", { exit_code: code });
    peer.close(1000, "");
  }

  function turnAway() {
    const { code } = options.turnAway;
    peer.close(code, code === 1008 ? NOT_RUNNING : "too many sessions");
  }

  async function greet() {
    if (turnsAway(options, sandbox, "hello")) return turnAway();
    if (options.routeMs) await sleep(options.routeMs, undefined, { ref: false });
    say("exec_capabilities", { version: 2, stdin_chunk_bytes: 16384, stdin_chunks: CREDITS });
  }

  function dropped({ signal, stdin }) {
    if (!ephemeral) return stdin.end();
    signal("KILL");
    if (options.killAllAfterMs !== undefined) setTimeout(sandbox.machine.killAll, options.killAllAfterMs).unref();
  }

  async function start({ command, cwd = "/", env, ephemeral: isEphemeral }) {
    ephemeral = isEphemeral;
    if (!ephemeral) say("durable_session", { durable_session_name: randomUUID() });
    // Railway's own fault: an exec in a sandbox that is not running does nothing, and reports success.
    if (sandbox.status !== "RUNNING" || turnsAway(options, sandbox, "exit")) return exit(0);
    if (turnsAway(options, sandbox, "command")) return turnAway();
    if (options.dialBackMs) await sleep(options.dialBackMs, undefined, { ref: false });
    platform.touch(sandbox);
    const child = await sandbox.machine.exec(command, cwd, { ...variablesOf(options, sandbox), ...env });
    child.stdout.on("data", (chunk) => output(STDOUT, chunk));
    child.stderr.on("data", (chunk) => output(STDERR, chunk));
    child.exited.then(exit);
    return child;
  }

  const withChild = (act) => started?.then((child) => child && !over && act(child));

  function input(bytes) {
    if (--credits < 0) return peer.close(1008, "stdin sent without credit");
    withChild(({ stdin }) =>
      stdin.write(bytes, () => {
        credits++;
        say("stdin_credit", { chunks: 1 });
      }),
    );
  }

  return {
    message(message) {
      if (Buffer.byteLength(message) > MESSAGE_BYTES) return peer.close(1009, "message too big");
      if (typeof message !== "string") {
        record(message.subarray(1));
        return message[0] === STDIN && input(message.subarray(1));
      }
      record(Buffer.from(message));
      const { type, data } = JSON.parse(message);
      if (type === "exec_hello") greet();
      if (type === "init_exec") started = start(data).catch((error) => void peer.close(1011, error.message));
      if (type === "stdin_close") withChild(({ stdin }) => stdin.end());
      if (type === "signal") withChild(({ signal }) => signal(data.signal));
    },
    closed: () => withChild(dropped),
    inject: (text) => output(STDOUT, Buffer.from(text)),
  };
}
