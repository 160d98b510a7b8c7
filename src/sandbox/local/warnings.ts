import { isIPv4 } from "node:net";
import { messageOf } from "../../errors.ts";
import { addressesOf, createSurveyor } from "./addresses.ts";
import { findBubblewrap } from "./bubblewrap.ts";
import { run } from "./host.ts";
import { findMirrors, type Mirror, type MirrorSettings } from "./mirrors.ts";
import { firewallRules, isBlocked, isOutOfReach, type NetworkException, type Policy } from "./policy.ts";
import { findNetworkPrograms, firewallFailure } from "./programs.ts";

const USE_ANOTHER_ADDRESS = "Have it listen on another address, and add that one to LOCAL_NETWORK_ALLOW.";

/** Sets the firewall up in a network namespace that is made for this trial and then dropped. */
async function tryFirewall(path: string, policy: Policy): Promise<void> {
  const { nft } = findNetworkPrograms(path);
  const bwrap = await findBubblewrap(path, process.platform);
  const namespace = ["--unshare-user", "--unshare-net", "--uid", "0", "--cap-add", "CAP_NET_ADMIN"];
  const { exitCode, errors } = await run(bwrap, [...namespace, "--ro-bind", "/", "/", nft, firewallRules(policy)]);
  if (exitCode !== 0) throw new Error(`${firewallFailure(errors)}. The kernel must have nf_tables`);
}

function warnOfName([name, addresses]: [string, string[]]): string[] {
  const subject = `LOCAL_NETWORK_ALLOW names ${name}`;
  if (addresses.length === 0) return [`${subject}, which has no IPv4 address at present. Check its spelling.`];
  if (!addresses.every(isOutOfReach)) return [];
  return [`${subject}, which is ${addresses[0]} here, and no sandbox can reach that. ${USE_ANOTHER_ADDRESS}`];
}

function warnOfAddress({ host }: NetworkException): string[] {
  if (!isIPv4(host) || !isOutOfReach(host)) return [];
  return [`LOCAL_NETWORK_ALLOW names ${host}, and no sandbox can reach that. ${USE_ANOTHER_ADDRESS}`];
}

async function warnOfMirror(policy: Policy, { source, host, port }: Mirror): Promise<string[]> {
  const addresses = host.startsWith("[") ? [] : await addressesOf(host);
  const blocked = addresses.filter((address) => isBlocked(policy, address, port));
  if (blocked.length === 0) return [];
  const named = `${host}:${port}`;
  const resolved = blocked.includes(host) ? "" : ` (${blocked[0]})`;
  const advice = blocked.every(isOutOfReach) ? USE_ANOTHER_ADDRESS : `Add ${named} to LOCAL_NETWORK_ALLOW.`;
  return [`${source} names ${named}${resolved}, which ISOLATED sandboxes cannot reach. Do they need it? ${advice}`];
}

/** What the operator should hear at start about the network of `ISOLATED` sandboxes. It never rejects. */
export async function startupWarnings(
  settings: MirrorSettings & { networkAllow?: NetworkException[] },
  env = process.env,
): Promise<string[]> {
  try {
    const { policy, names } = await createSurveyor(settings.networkAllow ?? [])();
    await tryFirewall(env.PATH ?? "", policy);
    const ofMirrors = await Promise.all(findMirrors(settings, env).map((mirror) => warnOfMirror(policy, mirror)));
    const ofAddresses = (settings.networkAllow ?? []).flatMap(warnOfAddress);
    return [...[...names].flatMap(warnOfName), ...ofAddresses, ...ofMirrors.flat()];
  } catch (error) {
    return [`ISOLATED sandboxes will have no network: ${messageOf(error)}.`];
  }
}
