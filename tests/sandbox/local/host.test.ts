import { readFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { lock } from "../../../src/sandbox/local/host.ts";
import { temporaryFolder } from "./support.ts";

test("a wait for a lock that is killed says so, and blames no other process", async () => {
  const folder = temporaryFolder();
  const held = await lock(folder, "exclusive");
  onTestFinished(() => held.close());
  const waiting = lock(folder, "shared");
  const flock = await vi.waitUntil(() =>
    readFileSync(`/proc/self/task/${process.pid}/children`, "utf8")
      .match(/\d+/g)
      ?.find((pid) => readFileSync(`/proc/${pid}/comm`, "utf8") === "flock\n"),
  );
  process.kill(Number(flock), "SIGTERM");
  await expect(waiting).rejects.toThrow("flock was killed by SIGTERM");
});
