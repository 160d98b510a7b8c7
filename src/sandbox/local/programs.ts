import { accessSync, constants } from "node:fs";
import { findProgram, SYSTEM_PATH } from "./host.ts";

const TUN = "/dev/net/tun";

export interface FirewallPrograms {
  nft: string;
  nsenter: string;
}

/** An ordinary user's PATH may leave out /usr/sbin. */
const findInSystem = (name: string, path: string) => findProgram(name, `${path}:${SYSTEM_PATH}`);

function lacking(packages: Record<string, string | undefined>): Error {
  const missing = Object.entries(packages).flatMap(([name, file]) => (file ? [] : name));
  return new Error(
    `this machine lacks ${missing.join(" and ")} (on Debian or Ubuntu: sudo apt-get install ${missing.join(" ")})`,
  );
}

/** All that a sandbox needs once it has its network. */
export function findFirewallPrograms(path: string): FirewallPrograms {
  const nft = findInSystem("nft", path);
  const nsenter = findInSystem("nsenter", path);
  if (!nft || !nsenter) throw lacking({ nftables: nft, "util-linux": nsenter });
  return { nft, nsenter };
}

/** Throws an error that says what to install, if this machine cannot give a sandbox a network behind a firewall. */
export function findNetworkPrograms(path: string): FirewallPrograms & { slirp: string } {
  const slirp = findProgram("slirp4netns", path);
  if (!slirp) throw lacking({ slirp4netns: slirp, nftables: findInSystem("nft", path) });
  const { nft, nsenter } = findFirewallPrograms(path);
  try {
    accessSync(TUN, constants.R_OK | constants.W_OK);
  } catch {
    throw new Error(`slirp4netns needs ${TUN}: let the server's user read and write it`);
  }
  return { slirp, nft, nsenter };
}

export const firewallFailure = (cause: string) => `nft could not set up the firewall (${cause.split("\n")[0]})`;
