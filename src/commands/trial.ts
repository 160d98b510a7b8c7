import { randomBytes } from "node:crypto";
import { messageOf, UserError } from "../errors.ts";
import type { Operation, Requests } from "../protocol/messages.ts";
import { headOf } from "../report.ts";
import type { CheckpointInfo, Creation, SandboxInfo } from "../sandbox/backend.ts";
import type { Services } from "../tools/services.ts";

/** Longer than the backend tries to connect, so that its own error is the one that shows. */
const STEP_MS = 300_000;
/** If doctor is killed, Railway ends its sandboxes after this long. */
export const IDLE_MINUTES = 5;
export const REPORT = "Please report it, with this output.";
/** Named as a sandbox's claim is. Its value is the trial's name. */
export const TRIAL_VARIABLE = "RAILWAY_SANDBOX_MCP_DOCTOR";

/** What a check found. `warn` is for what the server works around, and `off` for what was not tried. */
export type Finding = string | { mark: "warn" | "off"; detail: string };

export const warn = (detail: string): Finding => ({ mark: "warn", detail });

export function expectOutput(output = "", wanted: string, advice: string): void {
  if (output.trim().endsWith(wanted)) return;
  throw new UserError(
    `Expected "${wanted}", but got ${JSON.stringify(headOf(output.trim(), 300))}. ${advice} ${REPORT}`,
  );
}

export const showSeconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;

/** Returns what tells the time since now. */
export function stopwatch(): () => string {
  const start = performance.now();
  return () => showSeconds(performance.now() - start);
}

export type Trial = ReturnType<typeof createTrial>;

/** The sandboxes and the checkpoint that doctor's checks make, and their removal. */
export function createTrial({ backend, channels, registry, settings }: Omit<Services, "workspaces">) {
  const name = `doctor-${randomBytes(4).toString("hex")}`;
  const made: string[] = [];
  const live = new Set<string>();
  let checkpointed = false;
  let jobs = 0;

  const first = () => made[0] ?? "";
  const call = <Name extends Operation>(operation: Name, request: Requests[Name], id = first()) =>
    channels.call(id, operation, request, { deadline: Date.now() + STEP_MS });

  function own(id: string): string {
    made.push(id);
    live.add(id);
    return id;
  }

  async function destroy(id: string): Promise<void> {
    await registry.destroy(id);
    live.delete(id);
  }

  return {
    name,
    backend,
    /** The sandbox that calls go to, unless they name another. */
    first,
    /** The others that have not been destroyed. */
    others: () => [...live].filter((id) => id !== first()),
    call,
    own,
    destroy,
    disconnect: () => channels.release(first()),
    start: (command: string) => call("exec", { jobId: `doctor${++jobs}`, command, waitSeconds: 0 }),
    exec: (command: string, id?: string) => call("exec", { jobId: `doctor${++jobs}`, command, waitSeconds: 120 }, id),

    async create({ source, options = {} }: Partial<Creation> = {}): Promise<SandboxInfo> {
      const variables = { ...settings.variables, [TRIAL_VARIABLE]: name };
      const info = await backend.create({ source, options, preferredIdleMinutes: IDLE_MINUTES, variables });
      own(info.id);
      return info;
    },

    /** Resolves to whether the request was answered. Given no other checkpoint, a full quota cannot delete one. */
    checkpoint(before: CheckpointInfo | undefined): Promise<boolean> {
      checkpointed = true;
      return registry.capture(first(), name, before ? [before] : []);
    },

    async cleanUp(): Promise<Finding> {
      const removals = new Map([...live].map((id) => [`sandbox ${id}`, destroy(id)]));
      if (checkpointed) removals.set(`checkpoint ${name}`, backend.deleteCheckpoint(name).then());
      const ends = await Promise.allSettled(removals.values());
      const failure = ends.find((end) => end.status === "rejected");
      if (!failure) return made.length > 0 ? "removed what these checks made" : "nothing to remove";
      const left = [...removals.keys()].filter((_, index) => ends[index]?.status === "rejected");
      throw new UserError(
        `${messageOf(failure.reason)} Still there: ${left.join(", ")}. Remove that with sandbox_destroy or sandbox_checkpoint.`,
      );
    },
  };
}
