import { readFileSync } from "node:fs";
import { open, readFile, rm, writeFile } from "node:fs/promises";
import type { Socket } from "node:net";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { messageOf } from "../../errors.ts";
import { createSurveyor } from "./addresses.ts";
import { ifMissing, run } from "./host.ts";
import { firewallRules, type NetworkException } from "./policy.ts";
import { findProcesses, type Process, readProcess, signal } from "./proc.ts";
import { type FirewallPrograms, findFirewallPrograms, findNetworkPrograms, firewallFailure } from "./programs.ts";
import { hostsFile } from "./view.ts";

const OFFLINE = "offline";
/** The rules that were last loaded, since another server or `doctor` may have loaded its own. */
const LOADED = "firewall.nft";
/** The supervisor's arguments for a sandbox that gets no network from slirp4netns. */
export const UNCONNECTED = ["", "", "", ""];

export type Network = ReturnType<typeof createNetwork>;

/** Why an `ISOLATED` sandbox has no network, or undefined if it has one. */
export function whyOffline(folder: string): string | undefined {
  try {
    // Release 0.1.0 left the file empty.
    return readFileSync(join(folder, OFFLINE), "utf8").trim() || "slirp4netns is missing, or failed";
  } catch (error) {
    return ifMissing(error);
  }
}

/** The process is held by its folder in /proc, so that the rules cannot land on another one that takes its pid. */
async function loadRules({ nsenter, nft }: FirewallPrograms, init: Process, rules: string): Promise<void> {
  const held = await open(`/proc/${init.pid}`);
  try {
    if (readProcess(`/proc/self/fd/${held.fd}`)?.startedAt !== init.startedAt) throw new Error("the sandbox ended");
    const namespaces = ["--user=/proc/self/fd/3/ns/user", "--net=/proc/self/fd/3/ns/net", "--preserve-credentials"];
    const { exitCode, errors } = await run(nsenter, [...namespaces, nft, rules], { descriptor: held.fd });
    if (exitCode !== 0) throw new Error(firewallFailure(errors));
  } finally {
    await held.close();
  }
}

/** Without slirp4netns a sandbox has only its loopback. Its processes go on. */
async function cutOff(folder: string, reason: string): Promise<void> {
  const { slirp } = findProcesses(folder);
  for (const { pid } of slirp) signal(pid, "SIGKILL");
  if (slirp.length > 0) await writeFile(join(folder, OFFLINE), reason);
}

/** Gives `ISOLATED` sandboxes their network, which exists only while a firewall stands in front of it. */
export function createNetwork(path: string, exceptions: NetworkException[], recheckMs: number) {
  const survey = createSurveyor(exceptions);

  async function plan(folder: string): Promise<string> {
    const { policy, names } = await survey();
    // A name then has the same addresses inside as in the rules. The file is mounted, so it is written in place.
    const file = join(folder, "etc.hosts");
    const hosts = hostsFile(names);
    if (hosts !== (await readFile(file, "utf8"))) await writeFile(file, hosts);
    return firewallRules(policy);
  }

  /** Resolves to the supervisor's arguments for a sandbox that is about to start. */
  async function prepare(folder: string): Promise<string[]> {
    try {
      const { slirp, nsenter, nft } = findNetworkPrograms(path);
      const rules = await plan(folder);
      await rm(join(folder, OFFLINE), { force: true });
      return [slirp, nsenter, nft, rules];
    } catch (error) {
      await writeFile(join(folder, OFFLINE), messageOf(error));
      return UNCONNECTED;
    }
  }

  /** Brings a running sandbox's firewall up to date, or else cuts the sandbox off. Resolves to the rules in force. */
  async function enforce(folder: string, inForce?: string): Promise<string | undefined> {
    try {
      const loaded = await readFile(join(folder, LOADED), "utf8").catch(ifMissing);
      if (inForce !== undefined && inForce === loaded && inForce === (await plan(folder))) return inForce;
      const { inside, slirp } = findProcesses(folder);
      if (slirp.length === 0) return undefined;
      if (!inside[0]) throw new Error("the sandbox's network namespace was not found");
      const rules = await plan(folder);
      await loadRules(findFirewallPrograms(path), inside[0], rules);
      // On a full disk the rules are only loaded again.
      await writeFile(join(folder, LOADED), rules).catch(() => {});
      return rules;
    } catch (error) {
      await cutOff(folder, messageOf(error));
      return undefined;
    }
  }

  /** Enforces now, and again from time to time until the socket closes. */
  async function guard(folder: string, socket: Socket): Promise<void> {
    async function follow(inForce: string | undefined): Promise<void> {
      while (inForce !== undefined) {
        await setTimeout(recheckMs, undefined, { ref: false });
        inForce = socket.destroyed ? undefined : await enforce(folder, inForce);
      }
    }
    // It fails only at writing down why it has cut the sandbox off.
    follow(await enforce(folder)).catch(() => {});
  }

  return { prepare, enforce, guard };
}
