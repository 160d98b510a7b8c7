import { ExecControlUnsupportedError, type ExecHandle, RailwayConnectionError } from "railway";
import { messageOf, UserError } from "../../errors.ts";
import { showDuration, tailOf } from "../../report.ts";
import { shellWord } from "../../shell.ts";
import type { Pipe, PipeListener } from "../backend.ts";
import type { Sandboxes } from "./sandboxes.ts";
import { createSockets } from "./socket.ts";
import type { Timing } from "./timing.ts";

const STDERR_CHARS = 2000;
/** The SDK always starts a login shell, so only another HOME skips root's profile, which may be what finds Node. */
const BACK_HOME = 'export HOME=/root PATH="$PATH:/root/.local/share/mise/shims:/root/.local/bin"; ';

/** One exec, which costs one request: its shell token. */
export async function openPipe(
  sandboxes: Sandboxes,
  id: string,
  { program, withoutProfile }: { program: string; withoutProfile: boolean | undefined },
  listener: PipeListener,
  timing: Timing,
): Promise<Pipe> {
  const { webSocketImpl, release } = createSockets();
  let closed = false;
  let heard = false;
  let stderr = "";

  /** After output, this is an ordinary drop and costs nothing: the next open finds out whether the sandbox is gone. */
  async function failure(what: string): Promise<UserError> {
    const said = stderr.trim() && ` Its last error output:\n${stderr.trim()}`;
    if (heard) return new UserError(`The connection to sandbox ${id} ended (${what}). Try again.${said}`, "dropped");
    const advice = "Try again; if it goes on, see https://status.railway.com, and check that `node` runs there.";
    return sandboxes.diagnose(id, new UserError(`Could not connect to sandbox ${id} (${what}). ${advice}${said}`));
  }

  const connecting = new AbortController();
  const deadline = setTimeout(() => connecting.abort(), timing.request);
  let exec: ExecHandle;
  try {
    ({ exec } = await sandboxes.use(
      id,
      async (sandbox) => {
        const exec = sandbox.exec(`${withoutProfile ? BACK_HOME : ""}exec node -e ${shellWord(program)}`, {
          stdin: true,
          ephemeral: true,
          captureOutput: false,
          cwd: "/root",
          env: { HOME: withoutProfile ? "/var/empty" : "/root" },
          signal: connecting.signal,
          onStdout(text) {
            heard = true;
            if (!closed) listener.onText(text);
          },
          onStderr(text) {
            stderr = tailOf(stderr + text, STDERR_CHARS);
          },
        });
        // An empty write sends nothing, and resolves once the command has been sent.
        await exec.stdin.write("");
        return { exec };
      },
      { webSocketImpl },
    ));
  } catch (error) {
    release();
    if (error instanceof UserError) throw error;
    throw await failure(connecting.signal.aborted ? `no answer in ${showDuration(timing.request)}` : describe(error));
  } finally {
    clearTimeout(deadline);
  }

  void exec
    .then(({ exitCode }) => `its runner exited with code ${exitCode}`, describe)
    .then(async (what) => {
      release();
      if (closed) return;
      const reason = await failure(what);
      if (!closed) listener.onClose(reason);
    });

  return {
    // A write fails only on a socket that is closed or stalled, and `onClose` reports that.
    write: (text) => exec.stdin.write(text).catch(release),
    close() {
      closed = true;
      release();
    },
  };
}

function describe(error: unknown): string {
  if (error instanceof ExecControlUnsupportedError) return "Railway's proxy closed the socket, or takes no stdin";
  if (error instanceof RailwayConnectionError && error.closeCode) return `socket closed with code ${error.closeCode}`;
  return messageOf(error);
}
