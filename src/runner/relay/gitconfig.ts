import { existsSync } from "node:fs";
import { type Attachment, STATE_DIR } from "../../protocol/messages.ts";
import { realPath } from "../files/paths.ts";
import { ensureFile, readIfThere, replaceFile } from "../state.ts";
import findRelay from "./find-relay.sh";
import helper from "./git-remote-relay.sh";
import lfsAgent from "./lfs-agent.sh";

const CONFIG = `${STATE_DIR}/gitconfig`;
const HELPER = `${STATE_DIR}/git-remote-relay`;
const LFS_AGENT = `${STATE_DIR}/lfs-agent`;
const GLOBAL_CONFIG = "/root/.gitconfig";

const NO_RELAY =
  "This sandbox is a copy, and has no GitHub access. To fetch or push, use the handle that repository_prepare returns.";

const quoted = (value: string) => `"${value.replace(/[\\"]/g, "\\$&").replace(/\n/g, "\\n")}"`;

/** Word for word what `git lfs install` writes, since it fails on anything else. A local sandbox has no /etc/gitconfig. */
const LFS_FILTER = [
  '[filter "lfs"]',
  "clean = git-lfs clean -- %f",
  "smudge = git-lfs smudge -- %f",
  "process = git-lfs filter-process",
  "required = true",
];

const hasGitLfs = () => (process.env.PATH ?? "").split(":").some((folder) => existsSync(`${folder}/git-lfs`));

function lfsConfig(relay: Attachment["relay"]): string[] {
  // An object that cannot be had leaves its pointer. Otherwise it would fail each checkout halfway.
  const lines = [...(hasGitLfs() ? LFS_FILTER : []), "[lfs]", "skipDownloadErrors = true"];
  if (!relay) return lines;
  // The default grows with the machine's cores, and the server takes only so many requests at once.
  lines.push("concurrentTransfers = 8", '[lfs "customtransfer.relay"]', "path = bash", `args = ${LFS_AGENT}`);
  for (const url of [relay.originUrl.replace(/\.git$/, ""), "relay::"]) {
    lines.push(`[lfs ${quoted(url)}]`, "standaloneTransferAgent = relay");
  }
  return lines;
}

function configFor({ author, relay }: Attachment): string {
  const lines = ["[user]", `name = ${quoted(author.name)}`, `email = ${quoted(author.email)}`];
  const helperCommand = relay ? `!bash ${HELPER}` : `!echo '${NO_RELAY}' >&2 && false`;
  lines.push("[alias]", `remote-relay = ${quoted(helperCommand)}`, '[protocol "relay"]', "allow = always");
  if (relay && relay.patterns.length > 1) {
    // Dependencies are named in any letter case and over ssh, so every URL of the server goes to the helper, which
    // sorts them. The longest match wins, which leaves origin's URL as it is.
    const { hostname } = new URL(relay.serverUrl);
    const spellings = [`${relay.serverUrl}/`, `git@${hostname}:`, `ssh://git@${hostname}/`];
    lines.push(
      `[url ${quoted(`relay::${relay.serverUrl}/`)}]`,
      ...spellings.map((url) => `insteadOf = ${quoted(url)}`),
    );
    lines.push(`[url ${quoted(relay.originUrl)}]`, `insteadOf = ${quoted(relay.originUrl)}`);
  }
  return `${[...lines, ...lfsConfig(relay)].join("\n")}\n`;
}

export function configureGit(attachment: Attachment): void {
  ensureFile(CONFIG, configFor(attachment));
  if (attachment.relay) {
    ensureFile(HELPER, findRelay + helper);
    ensureFile(LFS_AGENT, findRelay + lfsAgent);
  }
  const own = readIfThere(GLOBAL_CONFIG) ?? "";
  // Included first, so that what the user sets with `git config --global` wins.
  if (!own.includes(CONFIG)) replaceFile(realPath(GLOBAL_CONFIG), `[include]\n\tpath = ${CONFIG}\n${own}`);
}
