import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { GIVEN_VARIABLE } from "../../protocol/messages.ts";
import { confinement, systemFolders } from "./bubblewrap.ts";
import { SYSTEM_PATH } from "./host.ts";
import { RESOLVER } from "./policy.ts";
import type { SandboxRecord } from "./records.ts";
import { checkHideable, findSecrets, type Secrets, whereShown } from "./secrets.ts";
import { findTools, isWithin } from "./tools.ts";

/** Only what programs need to run. /etc/profile stays out, since Debian's resets the PATH of a login shell. */
const ETC_SYSTEM = "alternatives|ld\\.so\\..*|ca-certificates|crypto-policies|localtime|os-release|protocols|services";
const ETC_PROGRAMS =
  "mime\\.types|fonts|terminfo|php(\\d*|\\.ini|\\.d)|python3[.\\d]*|perl|java(-\\d+-openjdk)?|chromium(\\.d)?";
const ETC_NAMES = new RegExp(`^(${ETC_SYSTEM}|${ETC_PROGRAMS})$`);
const CERTIFICATES = ["ssl", "pki/tls"]
  .flatMap((folder) => ["certs", "cert.pem", "openssl.cnf"].map((name) => `/etc/${folder}/${name}`))
  .concat("/etc/pki/ca-trust");
const CA_BUNDLES = ["/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/certs/ca-certificates.crt"];

/** Tools under /root or /tmp are mounted elsewhere, because those two are the sandbox's own. */
function mountPoint(path: string): string {
  return isWithin(path, "/root") || isWithin(path, "/tmp") ? `/host${path}` : path;
}

/** /etc/hosts, with the addresses of some more names. */
export function hostsFile(names = new Map<string, string[]>()): string {
  const lines = [...names].flatMap(([name, addresses]) => addresses.map((address) => `${address} ${name}\n`));
  return `127.0.0.1 localhost sandbox\n::1 ip6-localhost\n${lines.join("")}`;
}

/** The files of /etc that a sandbox does not take from the host. */
export function ownEtc({ network }: SandboxRecord): Record<string, string> {
  return {
    passwd: "root:x:0:0:root:/root:/bin/bash\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n",
    group: "root:x:0:\nnogroup:x:65534:\n",
    hosts: hostsFile(),
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    ...(network === "ISOLATED" && { "resolv.conf": `nameserver ${RESOLVER}\n` }),
  };
}

/** A record of 0.1.0 holds the operator's variables as they were then. No command could run without the other two. */
function listGiven({ variables }: SandboxRecord): Record<string, string> {
  const names = Object.keys(variables).filter((name) => !/^(RAILWAY_SANDBOX_MCP_.*|PATH|HOME)$/.test(name));
  return names.length > 0 ? { [GIVEN_VARIABLE]: names.join(" ") } : {};
}

/** Bubblewrap's options for a sandbox, and the pairs of paths that its init links. */
export function describeView(folder: string, record: SandboxRecord, host: Secrets & { path: string }) {
  const { personal, settings, secret } = findSecrets(host);
  const tools = findTools(host.path, [...personal, ...personal.map((path) => join(path, ".local"))]);
  const covered = secret.filter((path) => isWithin(path, "/usr"));
  const toolPaths = tools.paths.filter((path) => !isWithin(path, "/usr") || covered.some((it) => isWithin(path, it)));
  const etc = readdirSync("/etc").flatMap((name) => (ETC_NAMES.test(name) ? [`/etc/${name}`] : []));
  const shown = [...etc, ...CERTIFICATES, "/usr/local/etc/php", ...toolPaths];
  if (record.network === "PRIVATE") shown.push("/etc/resolv.conf");
  const mounted = [...systemFolders(), ...shown];
  checkHideable(settings, mounted);
  const hidden = [...new Set(secret.flatMap((path) => whereShown(path, mounted)))];
  const mounts = [
    ...shown.map((path) => ({ path, option: ["--ro-bind-try", path] })),
    ...hidden.map((path) => ({ path, option: ["--tmpfs"] })),
  ].sort((a, b) => a.path.length - b.path.length);

  const bins = toolPaths.filter((path) => basename(path) === "bin").map(mountPoint);
  const variables = {
    PATH: ["/root/.local/bin", "/host/bin", ...bins, SYSTEM_PATH].join(":"),
    HOME: "/root",
    USER: "root",
    SHELL: "/bin/bash",
    LANG: "C.UTF-8",
    // Node's own prefix is read-only, and without capabilities no file can be given to another owner.
    NPM_CONFIG_PREFIX: "/root/.local",
    TAR_OPTIONS: "--no-same-owner",
    // Unlike git and curl, Node would not trust the authorities that the host has added, such as a company's.
    ...Object.fromEntries(CA_BUNDLES.filter(existsSync).map((path) => ["NODE_EXTRA_CA_CERTS", path])),
    ...record.variables,
    ...listGiven(record),
  };
  const options = [
    ...confinement(),
    ...(record.network === "ISOLATED" ? ["--unshare-net"] : []),
    ...["--as-pid-1", "--hostname", "sandbox", "--chdir", "/", "--tmpfs", "/run", "--tmpfs", "/var/tmp"],
    ...mounts.flatMap(({ path, option }) => [...option, mountPoint(path)]),
    ...[...tools.commands].flatMap(([name, file]) => ["--symlink", mountPoint(file), `/host/bin/${name}`]),
    ...Object.keys(ownEtc(record)).flatMap((name) => ["--ro-bind", join(folder, `etc.${name}`), `/etc/${name}`]),
    ...["/root", "/tmp"].flatMap((path) => ["--bind", join(folder, "disk", path), path]),
    // What is written off the disk would be lost when the sandbox stops, so it fails instead.
    ...["/", ...hidden].flatMap((path) => ["--remount-ro", mountPoint(path)]),
    ...Object.entries(variables).flatMap((variable) => ["--setenv", ...variable]),
  ];
  const links = toolPaths.flatMap((path) => (mountPoint(path) === path ? [] : [mountPoint(path), path]));
  return { options, links };
}
