import { BlockList } from "node:net";

/** Something that `ISOLATED` sandboxes may reach after all. */
export interface NetworkException {
  /** A name, an IPv4 address or a range. */
  host: string;
  /** Empty for every port. */
  ports: number[];
}

/** Every host in it is an IPv4 address or a range. */
export interface Policy {
  /** This machine's addresses, and the networks that they are on. */
  own: string[];
  allowed: NetworkException[];
}

/** slirp4netns forwards this address to the host's resolver. */
export const RESOLVER = "10.0.2.3";

/** Each is a way to the host's loopback, or to many hosts at once. 10.0.2.0/24 is slirp4netns's own network. */
const NEVER = ["0.0.0.0/8", "10.0.2.0/24", "127.0.0.0/8", "224.0.0.0/3"];

const PRIVATE = [
  ...["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"],
  // Link-local, where clouds keep their metadata.
  "169.254.0.0/16",
  // Reserved, and used by carriers, VPNs and clouds for networks of their own.
  ...["100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15"],
  // Azure's host agent.
  "168.63.129.16",
];

function isAmong(address: string, ranges: string[]): boolean {
  const list = new BlockList();
  for (const range of ranges) {
    const [base = range, bits = "32"] = range.split("/");
    list.addSubnet(base, Number(bits));
  }
  return list.check(address);
}

/** No exception opens such an address. */
export const isOutOfReach = (address: string) => isAmong(address, NEVER);

/** What the firewall decides about a connection. */
export function isBlocked({ own, allowed }: Policy, address: string, port: number): boolean {
  if (isOutOfReach(address)) return true;
  const onPort = allowed.filter(({ ports }) => ports.length === 0 || ports.includes(port)).map(({ host }) => host);
  return !isAmong(address, onPort) && isAmong(address, [...PRIVATE, ...own]);
}

/**
 * For `nft -f`, which replaces the table in one step. Routes would not do: a socket that names its interface gets past
 * them, and so does multicast.
 */
export function firewallRules({ own, allowed }: Policy): string {
  const refuse = (range: string) => `ip daddr ${range} goto refuse`;
  const accept = ({ host, ports }: NetworkException) =>
    ports.length === 0
      ? `ip daddr ${host} accept`
      : `ip daddr ${host} meta l4proto { tcp, udp } th dport { ${ports.join(", ")} } accept`;
  const rules = [
    'oifname "lo" accept',
    accept({ host: RESOLVER, ports: [53] }),
    ...NEVER.map(refuse),
    ...allowed.map(accept),
    ...[...PRIVATE, ...own].map(refuse),
  ];
  return `add table ip sandbox
delete table ip sandbox
table ip sandbox {
  chain refuse {
    meta l4proto tcp reject with tcp reset
    drop
  }
  chain out {
    type filter hook output priority 0
    ${rules.join("\n    ")}
  }
}
`;
}
