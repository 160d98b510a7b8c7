import { ExecControlUnsupportedError, type ExecHandle, RailwayConnectionError } from "railway";
import { hasCode, messageOf, UserError } from "../../errors.ts";
import { headOf, showDuration, tailOf } from "../../report.ts";
import { shellWord } from "../../shell.ts";
import type { Pipe, PipeListener } from "../backend.ts";
import { refused } from "./failures.ts";
import { type Delay, delayOf, type Gateway } from "./gateway.ts";
import type { Sandboxes } from "./sandboxes.ts";
import { createSockets } from "./socket.ts";
import type { Timing } from "./timing.ts";
import { NOTE_PLAIN_IMAGE } from "./toolchain.ts";
import { RESTORE_NAMES } from "./variables.ts";

const STDERR_CHARS = 2000;
const ADVICE = "Try again; if it goes on, see https://status.railway.com, and check that `node` runs there.";
const MISE = "/root/.local/share/mise";
/**
 * The SDK always starts a login shell, so only another HOME skips root's profile, which may be what finds Node. The
 * template's own Node comes first, since a command can also break mise's shim, or point it at a Node that is too old.
 */
const BACK_HOME = `export HOME=/root PATH="${MISE}/installs/node/22/bin:$PATH:${MISE}/shims:/root/.local/bin"`;

interface Parts {
  sandboxes: Sandboxes;
  gateway: Gateway;
  timing: Timing;
}

interface Start {
  id: string;
  program: string;
  withoutProfile: boolean | undefined;
}

/** How an exec ended. */
interface Ending {
  what: string;
  exitCode?: number | null;
  delay?: Delay | undefined;
}

function commandOf({ program, withoutProfile }: Start): string {
  const steps = [RESTORE_NAMES, NOTE_PLAIN_IMAGE, `exec node -e ${shellWord(program)}`];
  return (withoutProfile ? [BACK_HOME, ...steps] : steps).join("\n");
}

/** One exec, which costs one request: its shell token. */
export async function openPipe(
  { sandboxes, gateway, timing }: Parts,
  start: Start,
  listener: PipeListener,
): Promise<Pipe> {
  const { id, withoutProfile } = start;
  const { webSocketImpl, release } = createSockets();
  let closed = false;
  let sent = false;
  let heard = false;
  let ended = false;
  let stderr = "";

  /** After output, this is an ordinary drop and costs nothing: the next open finds out whether the sandbox is gone. */
  async function failure({ what, exitCode, delay }: Ending): Promise<UserError> {
    const said = stderr.trim() && ` Its last error output:\n${stderr.trim()}`;
    if (heard) return new UserError(`The connection to sandbox ${id} ended (${what}). Try again.${said}`, "dropped");
    const unreached = (fate = "") =>
      new UserError(`Could not connect to sandbox ${id} (${what}).${fate} ${ADVICE}${said}`);
    // A gateway that calls the sandbox starting has said that it is not gone.
    const error = /\bCREATING\b/.test(what) ? unreached() : await sandboxes.diagnose(id, unreached());
    if (hasCode(error, "gone")) {
      gateway.settled(id);
      return error;
    }
    if (delay) return gateway.turnedAway(id, delay, what);
    // The profile may be to blame. The attempt without it comes next, and decides.
    if (sent && !withoutProfile) return error;
    // An exec that comes too early can run nothing, and report success.
    if (exitCode === 0 && !said) return gateway.turnedAway(id, "starting", what);
    if (exitCode) return unreached(await gateway.cannotRun(id));
    gateway.settled(id);
    return error;
  }

  const connecting = new AbortController();
  const deadline = setTimeout(() => connecting.abort(), timing.route);
  let exec: ExecHandle;
  try {
    ({ exec } = await sandboxes.use(
      id,
      async (sandbox) => {
        const exec = sandbox.exec(commandOf(start), {
          stdin: true,
          ephemeral: true,
          captureOutput: false,
          cwd: "/root",
          // Node is a shim of mise's, which fails wherever it finds a mise.toml that is not trusted.
          env: { HOME: withoutProfile ? "/var/empty" : "/root", MISE_TRUSTED_CONFIG_PATHS: "/root" },
          signal: connecting.signal,
          onStdout(text) {
            if (!heard) gateway.settled(id);
            heard = true;
            if (!closed) listener.onText(text);
          },
          onStderr(text) {
            stderr = tailOf(stderr + text, STDERR_CHARS);
          },
        });
        // An empty write sends nothing, and resolves once the command has been sent. If the exec is over by then, its
        // own outcome says more than the write's.
        await exec.stdin.write("").catch(() => exec);
        return { exec };
      },
      { webSocketImpl },
    ));
  } catch (error) {
    release();
    const early = refused(error, /.*not running.*/i);
    if (early) throw await gateway.turnedAway(id, "starting", headOf(early[0], 200));
    if (error instanceof UserError) {
      gateway.settled(id);
      throw error;
    }
    throw await failure(
      connecting.signal.aborted ? { what: `no answer in ${showDuration(timing.route)}` } : broken(error),
    );
  } finally {
    clearTimeout(deadline);
  }

  sent = true;
  void exec.then(exited, broken).then(async (ending) => {
    ended = true;
    release();
    if (closed) return;
    const reason = await failure(ending);
    if (!closed) listener.onClose(reason);
  });

  return {
    // A write fails only on a socket that is closed or stalled, and `onClose` reports that.
    write: (text) => exec.stdin.write(text).catch(release),
    close() {
      // The gateway took this exec, so it may take another server's too.
      if (!ended) gateway.settled(id);
      closed = true;
      release();
    },
  };
}

function exited({ exitCode }: { exitCode: number | null }): Ending {
  return { what: `its runner exited with code ${exitCode}`, exitCode };
}

function broken(error: unknown): Ending {
  if (error instanceof ExecControlUnsupportedError)
    return { what: "Railway's proxy closed the socket, or takes no stdin" };
  if (!(error instanceof RailwayConnectionError && error.closeCode)) return { what: messageOf(error) };
  // The SDK keeps the gateway's reason only in its message.
  const reason = /\(code \d+(: .*)\)\./.exec(error.message)?.[1] ?? "";
  return { what: `socket closed with code ${error.closeCode}${reason}`, delay: delayOf(error) };
}
