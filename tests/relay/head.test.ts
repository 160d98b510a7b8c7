import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { listRefsRequest, offersUnborn, parseHead } from "../../src/relay/head.ts";
import { folderWith } from "../runner/files/folder.ts";
import { GIT_ENV } from "../support/github/git.ts";
import { seeded } from "../support/random.ts";

test("git's own answer gives the default branch, whatever its name, and whether or not it exists yet", () => {
  for (let seed = 0; seed < 20; seed++) {
    const random = seeded(seed);
    const branch = `b${random.text(1, 4, ["é", "0000", "/x", "HEAD", "unborn", "#", "a".repeat(40)])}`;
    const [exists, offered] = [random.chance(0.5), random.chance(0.7)];
    const options = { cwd: folderWith(), env: { ...GIT_ENV, GIT_PROTOCOL: "version=2" }, encoding: "utf8" };
    const git = (args, input) =>
      execFileSync("git", ["-c", `lsrefs.unborn=${offered ? "advertise" : "ignore"}`, ...args], { ...options, input });
    git(["init", "-q", "-b", branch]);
    if (exists) git(["commit", "-q", "--allow-empty", "-m", "Start"]);
    const unborn = offersUnborn(git(["upload-pack", "--advertise-refs", "."]));
    const head = parseHead(git(["upload-pack", "--stateless-rpc", "."], listRefsRequest("HEAD", unborn)));
    expect(head, `seed ${seed}`).toEqual({ branch: exists || offered ? branch : undefined, exists });
  }
});
