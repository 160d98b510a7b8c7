import { UserError } from "../errors.ts";
import type { CreationOptions, SandboxInfo } from "./backend.ts";

const NAMES = ["idleTimeoutMinutes", "networkIsolation", "region", "cpu", "memoryGB", "ports"] as const;

/** One spelling for equal options: a fixed order of names and of ports, and no undefined values. */
export function canonical(options: CreationOptions): CreationOptions {
  const ports = options.ports?.length ? [...new Set(options.ports)].sort((a, b) => a - b) : undefined;
  const all = { ...options, ports };
  return Object.fromEntries(NAMES.flatMap((name) => (all[name] === undefined ? [] : [[name, all[name]]])));
}

/** The names of the options that are asked for, and that `actual` does not have. */
export function differing(asked: CreationOptions, actual: CreationOptions) {
  const [wanted, given] = [canonical(asked), canonical(actual)];
  return NAMES.filter((name) => name in wanted && String(wanted[name]) !== String(given[name]));
}

export function checkNetwork({ networkIsolation, ports }: CreationOptions, allowPrivate: boolean): void {
  if (networkIsolation === "PRIVATE" && !allowPrivate) {
    throw new UserError(
      "networkIsolation PRIVATE lets code reach the operator's other services, so it is off. Leave it out, or ask " +
        "the operator to set ALLOW_PRIVATE_NETWORK.",
    );
  }
  if (ports?.length && networkIsolation !== "PRIVATE") {
    throw new UserError('Preview ports need networkIsolation: "PRIVATE". Pass that too, or leave ports out.');
  }
}

/** The options of a sleeping sandbox that its next one takes over. A checkpoint boots in its own region. */
export function onRestore(earlier: CreationOptions, asked: CreationOptions, allowPrivate: boolean): CreationOptions {
  const options = { ...earlier, ...canonical(asked), region: undefined };
  const isPrivate = allowPrivate && options.networkIsolation === "PRIVATE";
  return canonical(isPrivate ? options : { ...options, networkIsolation: asked.networkIsolation, ports: undefined });
}

/** Options are fixed at creation, so asking an existing sandbox for others is an error. */
export function checkHonoured(asked: CreationOptions, created: CreationOptions, info: SandboxInfo): void {
  const actual = canonical({
    ...created,
    idleTimeoutMinutes: info.idleTimeoutMinutes,
    networkIsolation: info.network === "PRIVATE" ? "PRIVATE" : "ISOLATED",
    region: created.region ?? info.region,
  });
  const unmet = differing(asked, actual);
  if (unmet.length === 0) return;
  throw new UserError(
    `The repository's sandbox already exists, with ${unmet.map((name) => `${name}: ${actual[name] ?? "default"}`).join(", ")}. ` +
      "Leave those options out, or push the work and call sandbox_destroy first.",
  );
}
