import * as v from "valibot";
import { expect, onTestFinished } from "vitest";
import { UserError } from "../../src/errors.ts";
import { createGitHub } from "../../src/github/api.ts";
import { BODY_CHARS } from "../../src/report.ts";
import { githubTools } from "../../src/tools/github.ts";
import { startGitHub } from "../support/github/server.ts";

export const SHOP = "acme/shop";

/** A fake with the branch `fix` one commit ahead, and the tools. Every answer is checked for secrets and length. */
export async function setUp({ fineGrained, asyncMerge, allowed = [], token, ...settings } = {}) {
  const hub = await startGitHub({ fineGrained, asyncMerge });
  onTestFinished(() => hub.close());
  hub.addRepository("Acme/Shop", { private: true, ...settings });
  const sha = hub.commit(SHOP, "fix", { "fix.txt": "fixed\n" });
  const github = createGitHub({ apiUrl: hub.apiUrl, token: token ?? hub.token });
  const services = { github, rules: { serverUrl: hub.serverUrl, allowed } };

  async function call(name, input, { ms = 42_000, signal = new AbortController().signal } = {}) {
    const tool = githubTools.find((one) => one.name === `github_${name}`);
    const parsed = v.parse(v.strictObject(tool.input), { repository: SHOP, ...input });
    const report = await tool
      .run(parsed, services, { signal, deadline: Date.now() + ms, progress() {} })
      .catch((error) => {
        if (error instanceof UserError) return { error: error.message };
        throw error;
      });
    for (const secret of [hub.token, "sig="]) expect(JSON.stringify(report)).not.toContain(secret);
    expect(report.body?.length ?? 0).toBeLessThanOrEqual(BODY_CHARS);
    return report.error ? report : { ...report.fields, body: report.body };
  }

  const writes = () => hub.requests.filter(({ method }) => method !== "GET");
  return { hub, sha, call, writes };
}

/** A deadline that leaves no time to wait, only to look. */
export const NO_WAIT = { ms: 6000 };
