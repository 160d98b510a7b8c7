import { type Attachment, STATE_DIR } from "../../protocol/messages.ts";
import { realPath } from "../files/paths.ts";
import { ensureFile, readIfThere, replaceFile } from "../state.ts";
import helper from "./git-remote-relay.sh";

const CONFIG = `${STATE_DIR}/gitconfig`;
const HELPER = `${STATE_DIR}/git-remote-relay`;
const GLOBAL_CONFIG = "/root/.gitconfig";

const NO_RELAY =
  "This sandbox is a copy, and has no GitHub access. To fetch or push, use the handle that repository_prepare returns.";

const quoted = (value: string) => `"${value.replace(/[\\"]/g, "\\$&").replace(/\n/g, "\\n")}"`;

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
  return `${lines.join("\n")}\n`;
}

export function configureGit(attachment: Attachment): void {
  ensureFile(CONFIG, configFor(attachment));
  if (attachment.relay) ensureFile(HELPER, helper);
  const own = readIfThere(GLOBAL_CONFIG) ?? "";
  // Included first, so that what the user sets with `git config --global` wins.
  if (!own.includes(CONFIG)) replaceFile(realPath(GLOBAL_CONFIG), `[include]\n\tpath = ${CONFIG}\n${own}`);
}
