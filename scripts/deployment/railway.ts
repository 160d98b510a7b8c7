import { spawnSync } from "node:child_process";
import * as v from "valibot";
import type { Env } from "../../src/config/reader.ts";
import { hasCode, UserError } from "../../src/errors.ts";

/** The first release that has `railway api`. */
const OLDEST_CLI = "5.28.0";
/** With these, the CLI would act as a project's token, and not as the user. */
const PROJECT_SCOPE = ["RAILWAY_TOKEN", "RAILWAY_PROJECT_ID", "RAILWAY_ENVIRONMENT_ID", "RAILWAY_SERVICE_ID"];
const SHORTEST_SECRET = 8;

const Account = v.object({ email: v.string() });
const Errors = v.pipe(v.string(), v.parseJson(), v.object({ errors: v.array(v.object({ message: v.string() })) }));

export type RailwayCli = ReturnType<typeof createRailwayCli>;

/** The user's own Railway CLI, which holds their login. Values reach it on stdin, never as arguments. */
export function createRailwayCli(environment: Env) {
  const env = Object.fromEntries(Object.entries(environment).filter(([name]) => !PROJECT_SCOPE.includes(name)));
  const secrets = new Set<string>();

  /** An API error may quote what it was sent. */
  const redact = (text: string) => [...secrets].reduce((clean, secret) => clean.replaceAll(secret, "[redacted]"), text);

  function spawn(args: string[], input = "", cwd?: string) {
    const result = spawnSync("railway", args, { env, cwd, input, encoding: "utf8", maxBuffer: 64 * 1024 * 1024 });
    if (hasCode(result.error, "ENOENT")) {
      throw new UserError("Install the Railway CLI (https://docs.railway.com/cli), then run this again.");
    }
    // A CLI that fails at once does not read its input.
    if (result.error && !hasCode(result.error, "EPIPE")) throw result.error;
    return result;
  }

  /** `doing` completes "Railway could not …". */
  function json<Schema extends v.GenericSchema>(
    doing: string,
    schema: Schema,
    { status, stdout, stderr }: ReturnType<typeof spawn>,
  ): v.InferOutput<Schema> {
    const answer = v.safeParse(v.pipe(v.string(), v.parseJson(), schema), stdout);
    if (status === 0 && answer.success) return answer.output;
    // What else is on stdout may hold variables.
    const api = v.safeParse(Errors, stdout);
    const said = api.success ? api.output.errors.map(({ message }) => message).join("; ") : stderr.trim();
    const cause = status === 0 ? "its CLI gave an answer of an unknown shape" : redact(said);
    throw new UserError(`Railway could not ${doing}: ${cause}`);
  }

  function checkVersion(): void {
    const version = /\d+\.\d+\.\d+/.exec(spawn(["--version"]).stdout)?.[0] ?? "unknown";
    if (/^\d/.test(version) && version.localeCompare(OLDEST_CLI, "en", { numeric: true }) >= 0) return;
    throw new UserError(`The Railway CLI must be ${OLDEST_CLI} or newer, and is ${version}. Run: railway upgrade`);
  }

  return {
    /** Gives the account's address. `mayLogIn` says whether someone is there to go through `railway login`. */
    signIn(mayLogIn: boolean): string {
      checkVersion();
      const whoami = () => spawn(["whoami", "--json"]);
      let answer = whoami();
      if (answer.status !== 0 && mayLogIn) {
        spawnSync("railway", ["login"], { env, stdio: "inherit" });
        answer = whoami();
      }
      return json("say who you are (try `railway login`)", Account, answer).email;
    },

    api<Entries extends v.ObjectEntries>(doing: string, document: string, variables: object, data: Entries) {
      const answer = spawn(["api", document, "--variables", "@-", "--compact"], JSON.stringify(variables));
      return json(doing, v.object({ data: v.object(data) }), answer).data;
    },

    /** Uploads a folder, and starts its build. */
    up(folder: string, { projectId, environmentId, serviceId }: ServiceIds) {
      const target = ["--project", projectId, "--environment", environmentId, "--service", serviceId];
      const answer = spawn(["up", ...target, "--detach", "--json"], "", folder);
      const failed = { ...answer, stderr: answer.stdout + answer.stderr };
      return json("take the upload", v.object({ deploymentId: v.string(), logsUrl: v.string() }), failed);
    },

    /** Keeps these values out of errors from now on. */
    hide(values: string[]): void {
      for (const value of values) if (value.length >= SHORTEST_SECRET) secrets.add(value);
    },
  };
}

export interface ServiceIds {
  projectId: string;
  environmentId: string;
  serviceId: string;
}
