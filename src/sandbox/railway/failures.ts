import { UserError } from "../../errors.ts";
import { headOf } from "../../report.ts";

/** Railway answered, and said no. Its errors share one code, so `said` is all there is to tell them apart. */
export class Refusal extends UserError {
  readonly said: string;
  readonly what: string;

  constructor(said: string) {
    const what = `Railway refused: "${headOf(said, 500)}"`;
    super(`${what}. ${adviceOn(said)}`);
    this.what = what;
    this.said = said;
  }
}

/** No usable answer came, so the request may or may not have taken effect. */
export class Outage extends UserError {
  readonly what: string;

  constructor(what: string) {
    super(`${what}. Try again in a moment; if it goes on, see https://status.railway.com.`);
    this.what = what;
  }
}

export const UNAUTHORIZED = /not authorized|unauthorized|forbidden|token not found/i;
export const IDLE = /idle/i;
export const QUOTA = /^(?=.*checkpoints?\b)(?=.*(limit|quota|maximum|too many))/is;
export const FULL = /^(?=.*sandboxes)(?=.*(limit|quota|maximum|too many))/is;

const ADVICE: [RegExp, string][] = [
  [
    UNAUTHORIZED,
    "The server's Railway token is wrong, revoked, or has no access there. " +
      "Check RAILWAY_TOKEN (or RAILWAY_API_TOKEN) and RAILWAY_ENVIRONMENT_ID, then restart the server.",
  ],
  [/usage limit/i, "Railway runs nothing until the workspace's usage limit is raised, or its billing period ends."],
  [IDLE, "Give an idleTimeoutMinutes that the plan allows, or leave it out."],
  [/checkpoint not found/i, "sandbox_list shows the checkpoints that exist."],
  [QUOTA, "Delete a checkpoint that is no longer needed (sandbox_list shows them), or move to a larger Railway plan."],
  [FULL, "Destroy a sandbox that is no longer needed (sandbox_list shows them), or move to a larger Railway plan."],
];

function adviceOn(said: string): string {
  return ADVICE.find(([pattern]) => pattern.test(said))?.[1] ?? "Correct what it names, and try again.";
}

export function refused(error: unknown, pattern: RegExp): RegExpExecArray | null {
  return error instanceof Refusal ? pattern.exec(error.said) : null;
}

export function gone(id: string): UserError {
  return new UserError(
    `Sandbox ${id} does not exist, or was destroyed. sandbox_list shows the live ones, and the checkpoints.`,
    "gone",
  );
}
