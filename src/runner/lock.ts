import { once } from "node:events";
import { statSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { timeLeft } from "../deadline.ts";
import { hasCode, UserError } from "../errors.ts";

export type Lock = <Result>(deadline: number, work: () => Result | Promise<Result>) => Promise<Result>;

/**
 * Serialises file changes among all the runners of a sandbox. To hold it is to listen on an abstract Unix socket: the
 * kernel frees it when the holder dies, and unlike `flock` it costs no process.
 */
export function createFileLock(home: string): Lock {
  const { dev, ino } = statSync(home);
  // Sandboxes can share a network namespace. Node versions pad short names differently, so this one is full length.
  const name = `\0railway-sandbox-mcp-${dev}-${ino}`.padEnd(107, "-");
  let queue: Promise<unknown> = Promise.resolve();

  async function acquire(deadline: number): Promise<() => void> {
    for (;;) {
      const waiters: Socket[] = [];
      const server = createServer((waiter) => waiters.push(waiter.on("error", () => {})));
      try {
        await once(server.listen(name), "listening");
        return () => {
          server.close();
          for (const waiter of waiters) waiter.destroy();
        };
      } catch (error) {
        if (!hasCode(error, "EADDRINUSE")) throw error;
      }
      if (Date.now() >= deadline) throw busy();
      const socket = connect(name).on("error", () => {});
      socket.setTimeout(Math.max(1, deadline - Date.now()), () => socket.destroy());
      await new Promise((resolve) => socket.once("close", resolve));
    }
  }

  return (deadline, work) =>
    new Promise((resolve, reject) => {
      let expired = false;
      const timer = setTimeout(() => {
        expired = true;
        reject(busy());
      }, timeLeft(deadline));
      const turn = async () => {
        clearTimeout(timer);
        if (expired) return;
        const release = await acquire(deadline);
        try {
          resolve(await work());
        } finally {
          release();
        }
      };
      queue = queue.then(turn).catch(reject);
    });
}

const busy = () => new UserError("The worktree is busy switching branches, so nothing was done. Repeat the call.");
