import { randomBytes } from "node:crypto";
import { messageOf, UserError } from "../errors.ts";
import { headOf } from "../report.ts";
import type { Creation } from "../sandbox/backend.ts";
import type { Services } from "../tools/services.ts";
import type { Workspace } from "../workspace/workspaces.ts";

const STEP_MS = 120_000;
/** If doctor is killed, Railway ends its sandboxes after this long. */
export const IDLE_MINUTES = 5;
const REPORT = "Please report it, with this output.";

/** The versions that the template must give. A local sandbox has the host's tools, and needs only git and Node. */
const TOOLCHAIN = { git: "", node: "22.", php: "8.4.", composer: "2.", pnpm: "", yarn: "" };
const NEEDED_LOCALLY = ["git", "node"];

function expectOutput(output = "", wanted: string, advice: string): void {
  if (output.trim().endsWith(wanted)) return;
  throw new UserError(
    `Expected "${wanted}", but got ${JSON.stringify(headOf(output.trim(), 300))}. ${advice} ${REPORT}`,
  );
}

/** What doctor tries in a sandbox of its own. Each step resolves to what it found, or fails with the fix. */
export function createTrial({ backend, channels, registry, settings, billed }: Omit<Services, "workspaces">) {
  const name = `doctor-${randomBytes(4).toString("hex")}`;
  const made: string[] = [];
  let checkpointed = false;
  let jobs = 0;

  const newest = (id = made.at(-1) ?? ""): Workspace => ({
    id,
    call: (operation, request) => channels.call(id, operation, request, { deadline: Date.now() + STEP_MS }),
  });
  const exec = (command: string, waitSeconds = 60) =>
    newest().call("exec", { jobId: `doctor${++jobs}`, command, waitSeconds });

  async function create(source?: Creation["source"]): Promise<string> {
    const { variables } = settings;
    const info = await backend.create({ source, options: {}, preferredIdleMinutes: IDLE_MINUTES, variables });
    made.push(info.id);
    return `created ${info.id}${info.network === "none" ? ", with no internet. Install slirp4netns for that." : ""}`;
  }

  return {
    create,

    async channel(): Promise<string> {
      expectOutput((await exec("echo ✓ ok")).body, "✓ ok", "Commands do not work here.");
      return "a command ran, and its output came back";
    },

    async toolchain(): Promise<string> {
      const found: string[] = [];
      const wrong: string[] = [];
      for (const [tool, wanted] of Object.entries(TOOLCHAIN)) {
        const { fields, body = "" } = await exec(`${tool} --version 2>/dev/null`);
        const version = fields.exitCode === 0 ? /\d+(\.\d+)+/.exec(body)?.[0] : undefined;
        found.push(version ? `${tool} ${version}` : `no ${tool}`);
        const fine = billed ? version?.startsWith(wanted) : version || !NEEDED_LOCALLY.includes(tool);
        if (!fine) wrong.push(billed && wanted ? `${tool} ${wanted}x` : tool);
      }
      if (wrong.length === 0) return found.join(", ");
      const advice = billed ? `Railway's base image may have changed. ${REPORT}` : "Put that on the server's PATH.";
      throw new UserError(`Found ${found.join(", ")}, but needs ${wrong.join(", ")}. ${advice}`);
    },

    async reconnect(): Promise<string> {
      const { fields } = await exec("until [ -e reconnected ]; do sleep 0.1; done; echo survived", 0);
      channels.release(newest().id);
      await newest().call("writeFile", { path: "reconnected", content: name });
      const { body } = await newest().call("jobOutput", { jobId: String(fields.jobId), waitSeconds: 20 });
      expectOutput(body, "survived", "Jobs end with their connection here, so keep commands short.");
      return "a job survived a reconnect";
    },

    async restore(): Promise<string> {
      await newest().call("writeFile", { path: "kept", content: name });
      await newest().call("sync", null);
      checkpointed = true;
      await backend.checkpoint(newest().id, name);
      await create({ checkpoint: name });
      expectOutput((await exec("cat kept")).body, name, "Checkpoints lose files here, so push your work often.");
      return "a file came back in a second sandbox, restored from the first";
    },

    async cleanUp(): Promise<string> {
      const removals = new Map(made.map((id) => [`sandbox ${id}`, registry.destroy(id)]));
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
