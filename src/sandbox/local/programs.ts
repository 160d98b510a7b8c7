import { accessSync, constants } from "node:fs";
import { findProgram, SYSTEM_PATH } from "./host.ts";

const TUN = "/dev/net/tun";

export interface NetworkPrograms {
  slirp: string;
  nft: string;
  nsenter: string;
}

/** Throws an error that says what to install, if this machine cannot give a sandbox a network behind a firewall. */
export function findNetworkPrograms(path: string): NetworkPrograms {
  const slirp = findProgram("slirp4netns", path);
  // An ordinary user's PATH may leave out /usr/sbin.
  const nft = findProgram("nft", `${path}:${SYSTEM_PATH}`);
  const nsenter = findProgram("nsenter", `${path}:${SYSTEM_PATH}`);
  if (!slirp || !nft || !nsenter) {
    const packages = Object.entries({ slirp4netns: slirp, nftables: nft, "util-linux": nsenter });
    const missing = packages.flatMap(([name, file]) => (file ? [] : name));
    throw new Error(
      `this machine lacks ${missing.join(" and ")} (on Debian or Ubuntu: sudo apt-get install ${missing.join(" ")})`,
    );
  }
  try {
    accessSync(TUN, constants.R_OK | constants.W_OK);
  } catch {
    throw new Error(`slirp4netns needs ${TUN}: let the server's user read and write it`);
  }
  return { slirp, nft, nsenter };
}

export const firewallFailure = (cause: string) => `nft could not set up the firewall (${cause.split("\n")[0]})`;
