import { createHash } from "node:crypto";
import { once } from "node:events";
import { statSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { timeLeft } from "../deadline.ts";
import { hasCode, UserError } from "../errors.ts";

/**
 * A holder takes more only further down this list, or with `tryHold`. A branch's locks hold up no other branch.
 * - `git`: a commit, a push, a merge or a discard, with its hooks.
 * - `files`: a change to the worktree's files or to the branch's record, and the start of a job.
 * - `snapshot`: the branch's undo store.
 * - `repository`: setting the repository up, and giving a worktree to a branch.
 * - `fetch`, `config` and `spare`: the remote's refs, .git/config and the spare copy of .git.
 */
export type LockName = `${"git" | "files" | "snapshot"} ${string}` | "repository" | "fetch" | "config" | "spare";

type Work<Result> = () => Result | Promise<Result>;
export type Locks = ReturnType<typeof createLocks>;

const PATIENT_MS = 60 * 60_000;

const busy = () => new UserError("The worktree is busy with another call, so nothing was done.", "pending");

/**
 * Locks among all the runners of a sandbox. To hold one is to listen on an abstract Unix socket: the kernel frees it
 * when the holder dies, and unlike `flock` it costs no process.
 */
export function createLocks(home: string) {
  // Sandboxes can share a network namespace.
  const { dev, ino } = statSync(home);
  const queues = new Map<LockName, Promise<unknown>>();

  function holdBy<Result>(name: LockName, deadline: number, work: Work<Result>): Promise<Result> {
    const hash = createHash("sha1").update(`${dev} ${ino} ${name}`).digest("hex");
    // Node versions pad short addresses differently, so this one is full length.
    const address = `\0railway-sandbox-mcp-${hash}`.padEnd(107, "-");
    return new Promise((resolve, reject) => {
      let expired = false;
      const timer = setTimeout(() => {
        expired = true;
        reject(busy());
      }, timeLeft(deadline));
      const turn = async () => {
        clearTimeout(timer);
        if (expired) return;
        const release = await acquire(address, deadline);
        try {
          resolve(await work());
        } finally {
          release();
        }
      };
      const queue = (queues.get(name) ?? Promise.resolve()).then(turn).catch(reject);
      queues.set(name, queue);
      void queue.then(() => queues.get(name) === queue && queues.delete(name));
    });
  }

  return {
    /** Fails with the code `pending` if the lock is not free by the deadline. */
    holdBy,
    hold: <Result>(name: LockName, work: Work<Result>) => holdBy(name, Date.now() + PATIENT_MS, work),

    /** Resolves to undefined, with nothing done, if the lock is not free within `ms`. */
    async tryHold<Result>(name: LockName, work: Work<Result>, ms = 0): Promise<Result | undefined> {
      let entered = false;
      try {
        return await holdBy(name, Date.now() + ms, () => {
          entered = true;
          return work();
        });
      } catch (error) {
        if (entered) throw error;
        return undefined;
      }
    },
  };
}

async function acquire(address: string, deadline: number): Promise<() => void> {
  for (;;) {
    const waiters: Socket[] = [];
    const server = createServer((waiter) => waiters.push(waiter.on("error", () => {})));
    try {
      await once(server.listen(address), "listening");
      return () => {
        server.close();
        for (const waiter of waiters) waiter.destroy();
      };
    } catch (error) {
      if (!hasCode(error, "EADDRINUSE")) throw error;
    }
    if (Date.now() >= deadline) throw busy();
    const socket = connect(address).on("error", () => {});
    socket.setTimeout(Math.max(1, deadline - Date.now()), () => socket.destroy());
    await new Promise((resolve) => socket.once("close", resolve));
  }
}
