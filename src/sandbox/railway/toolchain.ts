import { hasCode, messageOf } from "../../errors.ts";
import { STATE_DIR } from "../../protocol/messages.ts";
import { headOf } from "../../report.ts";
import type { Channel, Watcher } from "../channel.ts";
import { installCommand, readSurvey, TOOLCHAIN_FILE } from "./template.ts";

/** Set in a sandbox that starts from the plain image, so that any server which reaches it installs the toolchain. */
export const PLAIN_VARIABLE = "SANDBOX_MCP_PLAIN_IMAGE";

/** Shell that moves that fact to the disk, where it also outlasts a checkpoint. */
export const NOTE_PLAIN_IMAGE =
  `[[ -z \${${PLAIN_VARIABLE}-} || -e ${TOOLCHAIN_FILE} ]] || { mkdir -p ${STATE_DIR}; echo due >${TOOLCHAIN_FILE}; }; ` +
  `unset ${PLAIN_VARIABLE}`;

const LOOK_MS = 30_000;
const NOTICE_CHARS = 600;
const NOT_FOUND = 127;

/** Each sandbox has its own, so that a copy of a disk takes up an install that the copying cut off. */
export const installJobOf = (sandboxId: string) =>
  `tools${sandboxId
    .toLowerCase()
    .replace(/[^a-z0-9]/g, "")
    .slice(0, 8)}`;

/** A `settled` state does not change any more. */
interface State {
  settled: boolean;
  notice?: string | undefined;
}

function installing(jobId: string): State {
  const notice =
    "Railway's template was not available, so this sandbox started from the plain image. " +
    `Job ${jobId} is installing PHP, Composer, Node.js 22, pnpm, yarn and the operator's packages. ` +
    "Wait for it with sandbox_job_output before you use those, or apt-get.";
  return { settled: false, notice };
}

function cutOff(jobId: string): State {
  const notice =
    `Job ${jobId} did not finish installing the toolchain, so PHP, Composer, Node.js 22, pnpm or yarn may be missing. ` +
    "sandbox_job_output shows its log. Install what you need with apt-get or mise.";
  return { settled: true, notice };
}

function surveyed(text: string): State {
  const { missing, other } = readSurvey(text);
  const lacks = headOf([...other, ...missing].join(", "), NOTICE_CHARS);
  const notice = `This sandbox was set up without ${lacks}. If the work needs that, try apt-get or mise, or tell the user.`;
  return { settled: true, notice: lacks ? notice : undefined };
}

/** Starts the install that a sandbox from the plain image needs, and says what any sandbox's toolchain lacks. */
export function watchToolchain(sandboxId: string, call: Channel["call"], packages: string[]): Watcher {
  const jobId = installJobOf(sandboxId);
  let settled: State | undefined;
  let told = false;

  async function read(deadline: number): Promise<string> {
    try {
      return (await call("readFile", { path: TOOLCHAIN_FILE }, { deadline })).body ?? "";
    } catch (error) {
      if (hasCode(error, "dropped")) throw error;
      // A sandbox that another program made has no such file, and is left alone.
      return "";
    }
  }

  async function inspect(deadline: number): Promise<State> {
    const before = await read(deadline);
    if (before.trim() !== "due") return surveyed(before);
    // If the job exists, this only looks at it.
    const { fields } = await call("exec", { jobId, command: installCommand(packages), waitSeconds: 0 }, { deadline });
    if (fields.status === "running") return installing(jobId);
    const after = await read(deadline);
    return after.trim() === "due" ? cutOff(jobId) : surveyed(after);
  }

  async function look(deadline: number): Promise<State> {
    try {
      const state = await inspect(deadline);
      if (state.settled) settled = state;
      return state;
    } catch (error) {
      const notice = `The job that installs this sandbox's toolchain could not be started. ${messageOf(error)}`;
      return { settled: false, notice: hasCode(error, "dropped") ? undefined : notice };
    }
  }

  return {
    start() {
      if (!settled) void look(Date.now() + LOOK_MS);
    },

    async notice({ fields }, deadline) {
      const state = settled ?? (await look(deadline));
      if (!state.settled) return state.notice;
      // Another chat may have been the one to hear it, so a command that is not found brings it back.
      const isDue = !told || fields.exitCode === NOT_FOUND;
      told = true;
      return isDue ? state.notice : undefined;
    },
  };
}
