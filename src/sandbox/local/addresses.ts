import { lookup } from "node:dns/promises";
import { readFileSync } from "node:fs";
import { isIPv4 } from "node:net";
import { networkInterfaces } from "node:os";
import { byDeadline } from "../../deadline.ts";
import type { NetworkException, Policy } from "./policy.ts";

const LOOKUP_MS = 3000;
/** An address that a name no longer has stays open this long, for downloads under way and a resolver that is down. */
const REMEMBER_MS = 600_000;
/** A VPN may claim half of the internet as its own network. */
const WIDEST_NETWORK_BITS = 8;

const isName = (host: string) => !isIPv4(host) && !host.includes("/");

/** A name's IPv4 addresses, or none if it does not resolve in time. */
export async function addressesOf(name: string): Promise<string[]> {
  const found = lookup(name, { family: 4, all: true }).catch(() => []);
  return (await byDeadline(found, Date.now() + LOOKUP_MS, () => [])).map(({ address }) => address);
}

/** The kernel's table, unlike Node's list, has the addresses of interfaces that are down, which still answer. */
function localAddresses(): string[] {
  const leaves = readFileSync("/proc/net/fib_trie", "utf8").split("|-- ").slice(1);
  return leaves.flatMap((leaf) => {
    const [address] = leaf.split("\n");
    return [...leaf.matchAll(/(\/\d+) \w+ LOCAL/g)].map(([, size]) => `${address}${size}`);
  });
}

function attachedNetworks(): string[] {
  const addresses = Object.values(networkInterfaces()).flatMap((ofOne) => ofOne ?? []);
  const networks = addresses.flatMap(({ family, cidr }) => (family === "IPv4" && cidr ? cidr : []));
  return networks.filter((cidr) => Number(cidr.split("/")[1]) >= WIDEST_NETWORK_BITS);
}

export interface Survey {
  policy: Policy;
  /** What each name among the exceptions resolved to just now. */
  names: Map<string, string[]>;
}

/** Returns a function that finds out what the exceptions and this machine's addresses are at present. */
export function createSurveyor(exceptions: NetworkException[]): () => Promise<Survey> {
  const named = exceptions.map(({ host }) => host).filter(isName);
  const lastSeen = new Map(named.map((name) => [name, new Map<string, number>()]));

  async function resolve([name, seen]: [string, Map<string, number>]): Promise<[string, string[]]> {
    const addresses = await addressesOf(name);
    for (const address of addresses) seen.set(address, Date.now());
    for (const [address, time] of seen) if (Date.now() - time > REMEMBER_MS) seen.delete(address);
    return [name, addresses.sort()];
  }

  return async () => {
    const names = new Map(await Promise.all([...lastSeen].map(resolve)));
    const allowed = exceptions.flatMap(({ host, ports }) => {
      const addresses = [...(lastSeen.get(host)?.keys() ?? [host])];
      return addresses.map((address) => ({ host: address, ports }));
    });
    const own = [...new Set([...localAddresses(), ...attachedNetworks()])];
    return { policy: { own, allowed }, names };
  };
}
