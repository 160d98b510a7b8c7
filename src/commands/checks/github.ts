import * as v from "valibot";
import type { Config } from "../../config/config.ts";
import { onRefusal } from "../../github/refusal.ts";
import { parseRepository } from "../../repository.ts";
import type { Product } from "../assemble.ts";

const GITHUB_MS = 30_000;

export async function checkGitHub({ workspaces: { rules, dependencies } }: Config, product: Product): Promise<string> {
  const { github, upstream } = product;
  const limits = { signal: AbortSignal.timeout(GITHUB_MS), deadline: Date.now() + GITHUB_MS };
  // An app's token has no account.
  const account = await github
    ?.open("the token's account", limits)
    .get("/user", v.object({ login: v.string() }))
    .catch(onRefusal([403], () => undefined));
  const found = [account ? `signed in as ${account.login}` : "the token has no account of its own"];
  for (const name of new Set([...rules.allowed, ...dependencies].filter((pattern) => !pattern.endsWith("*")))) {
    const repository = parseRepository(name, rules.serverUrl);
    if (!repository.onGitHub) continue;
    await upstream.defaultBranch(repository);
    // Asking to push changes nothing, and is refused without write access.
    const offer = await upstream
      .exchange({ repository, service: "receive-pack", advertisement: true }, { signal: limits.signal })
      .catch(() => undefined);
    offer?.destroy();
    found.push(offer ? `can push to ${name}` : `can only read ${name}`);
  }
  return found.join(", ");
}
