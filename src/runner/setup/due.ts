// Which of a plan's tasks a worktree still needs.
import type { Plan, Task } from "./plan.ts";
import { isThere, type SetupRecord } from "./record.ts";

/** What is due besides tasks whose inputs changed: nothing, those whose results are gone, or a failed set-up too. */
export type Scope = "changed" | "missing" | "failed";

export const failedIn = ({ tasks }: Plan, { entries }: SetupRecord, folder: string) =>
  tasks.filter((task) => entries[task.title]?.outcome === "failed" && !hasTool(task, folder));

const hasTool = ({ kind, outputs }: Task, folder: string) =>
  kind === "tool" && outputs.every((path) => isThere(folder, path));

export function dueIn(plan: Plan, record: SetupRecord, folder: string, scope: Scope): Task[] {
  const isRetry = scope === "failed" && failedIn(plan, record, folder).length > 0;
  return plan.tasks.filter((task) => {
    const entry = record.entries[task.title];
    if (hasTool(task, folder)) return false;
    if (isRetry || entry?.key !== task.key || entry.outcome === "started") return true;
    const isWatched = scope !== "changed" || task.kind === "tool";
    return isWatched && entry.outcome === "done" && !entry.outputs.every((path) => isThere(folder, path));
  });
}
