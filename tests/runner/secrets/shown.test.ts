import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { formsOf } from "../../../src/masking.ts";
import { clip } from "../../../src/report.ts";
import { showLine } from "../../../src/runner/files/text.ts";
import { showConflicts } from "../../../src/runner/git/conflicts.ts";
import { holdSecrets } from "../../../src/runner/secrets/held.ts";
import { maskReply, maskText } from "../../../src/runner/secrets/shown.ts";
import { conceal, isOriginal, reveal } from "../../../src/runner/secrets/stored.ts";
import { showBriefing } from "../../../src/runner/setup/briefing.ts";
import { seeded } from "../../support/random.ts";

const CAPITALS = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"];

test("wherever a limit cuts a secret, no more than three of its characters show at the cut", () => {
  for (let seed = 0; seed < 1000; seed++) {
    const random = seeded(seed);
    const secret = random.text(8, random.pick([30, 900]), CAPITALS);
    const filler = () => random.text(1, 300, [..."abc "]);
    const text = filler() + secret + filler() + secret + filler();
    for (const cut of [clip(text, random.int(100, 600)), showLine(text, random.int(0, text.length))]) {
      expect(maskText(cut, formsOf([["k", secret]])), `seed ${seed}`).not.toMatch(/[A-Z]{4}/);
    }
  }
});

test("a secret is masked at the cuts of a briefing and of a list of conflicts", () => {
  const secret = "QWERTYUIOPASDFGHJKLZXCVBNM".repeat(2);
  const folder = mkdtempSync(join(tmpdir(), "conflict-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const line = `${secret} `.repeat(500);
  writeFileSync(join(folder, "a"), `<<<<<<< ours\n${line}\n=======\n>>>>>>> theirs\n`);
  const briefing = showBriefing([line], new Map([["AGENTS.md", line]]));
  for (const text of [briefing, showConflicts(folder, ["a", "a"])]) {
    expect(maskText(text, formsOf([["k", secret]]))).not.toContain("QWER");
  }
});

test("text with no secret in it comes through as it is, cuts included", () => {
  const forms = formsOf([["DB", "postgres://app:Tr0ub4dor@localhost:5432/app"]]);
  for (const text of ["postgres", "localhost:5432\n", clip("line\n".repeat(500), 300), "…wait…", ""]) {
    expect(maskText(text, forms)).toBe(text);
  }
});

test("every text of a reply is masked, but for the branch, which the server reads back", () => {
  holdSecrets({ CHANNEL: "release-2024" });
  expect(maskReply({ branch: "release-2024", others: [{ jobs: ["x release-2024"] }], step: 1 })).toEqual({
    branch: "release-2024",
    others: [{ jobs: ["x [secret:CHANNEL]"] }],
    step: 1,
  });
});

test("any bytes are stored without their secrets, and come back exactly", () => {
  const secrets = { A: 'pä"ss.w*rd$&', B: 'pä"ss.w*rd$&-longer', C: "first-line\nsecond-line" };
  holdSecrets(secrets);
  const pieces = [...Object.values(secrets), JSON.stringify(secrets.A), "second-line", "[secret:A]", "\0", "é", "\n"];
  for (let seed = 0; seed < 300; seed++) {
    const bytes = Buffer.concat([Buffer.from([0xff]), Buffer.from(seeded(seed).text(1, 8, pieces) + secrets.A)]);
    const stored = conceal(bytes);
    expect(stored.toString(), `seed ${seed}`).not.toMatch(/w\*rd|-line/);
    expect(reveal(stored), `seed ${seed}`).toEqual({ bytes, missing: [], changed: [] });
    expect(isOriginal(bytes, stored), `seed ${seed}`).toBe(true);
    expect(isOriginal(bytes.subarray(1), stored), `seed ${seed}`).toBe(false);
  }
});
