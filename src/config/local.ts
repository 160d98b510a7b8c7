import { isIPv4 } from "node:net";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { isLoopback } from "../loopback.ts";
import type { NetworkException } from "../sandbox/local/policy.ts";
import { hostnameOf, type Reader } from "./reader.ts";

export type LocalConfig = ReturnType<typeof readLocal>;

const EXCEPTION =
  "a host name, an IPv4 address, a range such as 10.1.0.0/16 or a URL. Wildcards and IPv6 do not work, " +
  "and neither does loopback: have that service listen on another address, and name it";
const WEB_PORTS = [80, 443];

/** The local backend's settings. */
export function readLocal(read: Reader) {
  const usualDataDir = join(read.text("XDG_DATA_HOME") ?? join(homedir(), ".local/share"), "railway-sandbox-mcp");
  const exceptions = read.list("LOCAL_NETWORK_ALLOW", EXCEPTION, (item) => parseException(item) && item);
  return {
    dataDir: resolve(read.text("DATA_DIR")?.replace(/^~(?=\/|$)/, homedir) ?? usualDataDir),
    networkAllow: exceptions.flatMap((item) => parseException(item) ?? []),
    // These two tell which hosts sandboxes are likely to need.
    githubServerUrl: read.text("GITHUB_SERVER_URL"),
    sandboxVariables: read.withPrefix("SANDBOX_ENV_"),
  };
}

function parseException(typed: string): NetworkException | undefined {
  return /^[\d.]+\/[\d.-]+$/.test(typed) ? parseRange(typed) : parseHost(typed);
}

/** Takes 10.1.0.0/16 and 10.1.0.0/255.255.0.0. */
function parseRange(typed: string): NetworkException | undefined {
  const [address = "", size = ""] = typed.split("/");
  const bits = isIPv4(size) ? bitsOfMask(size) : Number(/^\d+$/.exec(size)?.[0]);
  return isIPv4(address) && !isLoopback(address) && bits <= 32 ? { host: `${address}/${bits}`, ports: [] } : undefined;
}

function bitsOfMask(mask: string): number {
  const binary = mask.split(".").map((part) => Number(part).toString(2).padStart(8, "0"));
  return /^(1*)0*$/.exec(binary.join(""))?.[1]?.length ?? Number.NaN;
}

function parseHost(typed: string): NetworkException | undefined {
  const host = hostnameOf(typed)?.toLowerCase().replace(/\.$/, "");
  if (!host || !/^\w[\w.-]*$/.test(host) || isLoopback(host) || host === "0.0.0.0") return undefined;
  const authority = typed.replace(/^[^/]*\/\//, "").replace(/[/\\?#].*/, "");
  const [typedHost, port] = authority.replace(/.*@/, "").split(":");
  // `URL` would take 10.1 for 10.0.0.1, and 010.0.0.1 for 8.0.0.1.
  if (isIPv4(host) && host !== typedHost) return undefined;
  if (port) return Number(port) > 0 ? { host, ports: [Number(port)] } : undefined;
  return { host, ports: /^https?:\/\//i.test(typed) ? WEB_PORTS : [] };
}
