import { type Attachment, CLAIM_VARIABLE, GIVEN_VARIABLE } from "../protocol/messages.ts";

/** Nobody is there to answer a pager, an editor or a password prompt. The sandbox's own variables win. */
const UNATTENDED = {
  LANG: "C.UTF-8",
  NO_COLOR: "1",
  PAGER: "cat",
  GIT_PAGER: "cat",
  EDITOR: "true",
  GIT_EDITOR: "true",
  GIT_TERMINAL_PROMPT: "0",
  DEBIAN_FRONTEND: "noninteractive",
  COMPOSER_ALLOW_SUPERUSER: "1",
  COMPOSER_NO_INTERACTION: "1",
  COREPACK_ENABLE_DOWNLOAD_PROMPT: "0",
  MISE_TRUSTED_CONFIG_PATHS: "/root/workspaces",
  PYTHONUNBUFFERED: "1",
};

export type Environment = Record<string, string | undefined>;

export function commandEnvironment(own: Environment): Environment {
  return { ...UNATTENDED, ...own, TERM: "dumb", [CLAIM_VARIABLE]: undefined };
}

/** The sandbox's own variables, with the operator's as they are set now in place of those that it was created with. */
export function withOperatorVariables(own: Environment, variables: Attachment["variables"] = {}): Environment {
  const outdated = [GIVEN_VARIABLE, ...(own[GIVEN_VARIABLE]?.split(" ") ?? [])];
  const kept = Object.entries(own).filter(([name]) => !outdated.includes(name));
  const current = Object.entries(variables).map(([name, value]) => [name, value ?? own[name]]);
  return Object.fromEntries([...kept, ...current]);
}
