import * as v from "valibot";
import { UserError } from "../errors.ts";
import { inline } from "./quoted.ts";

const Detail = v.union([
  v.string(),
  v.pipe(
    v.object({ message: v.optional(v.string()), field: v.optional(v.string(), ""), code: v.optional(v.string(), "") }),
    v.transform(({ message, field, code }) => message ?? `${field} is ${code}`),
  ),
]);
const Problem = v.fallback(v.object({ message: v.string(), errors: v.fallback(v.array(Detail), []) }), {
  message: "",
  errors: [],
});

/** GitHub understood a request and did not carry it out. Rate limits and outages are not refusals. */
export class Refusal extends UserError {
  readonly status: number;
  readonly data: unknown;
  /** GitHub's own words, quoted. */
  readonly said: string;

  constructor(repository: string, { status, headers }: Response, data: unknown) {
    const { message, errors } = v.parse(Problem, data);
    const said = inline([message, ...errors].join(": "), 1000);
    super(`GitHub answered ${status} for ${repository}: ${said}. ${adviceFor(status, headers)}`);
    this.status = status;
    this.data = data;
    this.said = said;
  }
}

function adviceFor(status: number, headers: Headers): string {
  if (status === 401) return "GITHUB_TOKEN is wrong or has expired. Ask the server's operator to replace it.";
  if (status === 404) return "Check the name and the number, and that GITHUB_TOKEN has access to the repository.";
  if (status === 410) return "It was deleted, or the feature is turned off for this repository.";
  if (status !== 403) return "Nothing was changed. Correct the call, or tell the user.";
  const needed = headers.get("x-accepted-github-permissions");
  return `Ask the server's operator to grant GITHUB_TOKEN ${needed ? `the permission ${needed}` : "this access"}.`;
}

/** For `catch`: handles a refusal with one of these statuses, and lets every other error through. */
export function onRefusal<Result>(statuses: number[], handle: (refusal: Refusal) => Result) {
  return (error: unknown): Result => {
    if (error instanceof Refusal && statuses.includes(error.status)) return handle(error);
    throw error;
  };
}

/** GitHub answers 404 both for what does not exist and for what the token may not see. */
export function onMissing({ repository }: { repository: string }, what: string) {
  return onRefusal([404], (): never => {
    throw new UserError(
      `GitHub shows no ${what} in ${repository}. github_issue with no number lists the open ones. If that fails ` +
        "too, check the name, and that GITHUB_TOKEN has access to the repository.",
    );
  });
}

/** For how many milliseconds a rate limit forbids requests, or undefined if the answer is not one. */
export function rateLimitOf({ status, headers }: Response, text: string, now: number): number | undefined {
  if (status !== 403 && status !== 429) return undefined;
  const retryAfter = Number(headers.get("retry-after"));
  if (retryAfter > 0) return retryAfter * 1000;
  const reset = Number(headers.get("x-ratelimit-reset"));
  if (headers.get("x-ratelimit-remaining") === "0" && reset > 0) return Math.max(1000, reset * 1000 - now);
  return status === 429 || /rate limit/i.test(text) ? 60_000 : undefined;
}
