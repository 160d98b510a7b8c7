import { cpSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import { UserError } from "../../src/errors.ts";
import type { RailwayCli, ServiceIds } from "./railway.ts";

export const CHECKOUT = join(import.meta.dirname, "../..");
const UNDER_WAY = ["INITIALIZING", "QUEUED", "WAITING", "BUILDING", "DEPLOYING"];
/** Each is a request, and the Free plan has 100 an hour. */
const MOST_POLLS = 45;
const MOST_FAILED_POLLS = 3;

export interface Waiting {
  say(text: string): void;
  pauseMs: number;
}

/** Deploys this checkout, and resolves once Railway has seen it pass the health check. */
export async function release(railway: RailwayCli, ids: ServiceIds, { say, pauseMs }: Waiting): Promise<void> {
  const { deploymentId, logsUrl } = upload(railway, ids);
  say(`Railway is building the server, which takes a few minutes. Its log: ${logsUrl}`);
  let failedPolls = 0;
  for (let poll = 0; poll < MOST_POLLS; poll++) {
    await sleep(poll === 0 ? 0 : pauseMs);
    let status: string;
    try {
      status = statusOf(railway, deploymentId);
    } catch (error) {
      // The build goes on, whether or not one question about it is answered.
      if (++failedPolls === MOST_FAILED_POLLS) throw error;
      continue;
    }
    if (status === "SUCCESS") return;
    if (!UNDER_WAY.includes(status)) throw new UserError(`The deployment is ${status}. Its log says why: ${logsUrl}`);
  }
  throw new UserError(`The deployment has not finished. Follow it at ${logsUrl}, then run: scripts/deploy doctor`);
}

/** `railway up` sends a whole folder, so it is given a copy of only what the image needs, and never a settings file. */
function upload(railway: RailwayCli, ids: ServiceIds) {
  const needed = readFileSync(join(CHECKOUT, ".dockerignore"), "utf8").match(/(?<=^!).+/gm) ?? [];
  const folder = mkdtempSync(join(tmpdir(), "railway-sandbox-mcp-"));
  try {
    for (const path of ["Dockerfile", ...needed]) cpSync(join(CHECKOUT, path), join(folder, path), { recursive: true });
    return railway.up(folder, ids);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

function statusOf(railway: RailwayCli, id: string): string {
  const query = "query ($id: String!) { deployment(id: $id) { status } }";
  const answer = railway.api("say how the build goes", query, { id }, { deployment: v.object({ status: v.string() }) });
  return answer.deployment.status;
}
