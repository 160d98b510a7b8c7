import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { build } from "esbuild";
import { afterAll, beforeAll, expect, test } from "vitest";
import { seeded } from "../support/random.ts";
import { expectedOn, OPENED, openDisk, shownOn, withoutFirstUse } from "./fixture.ts";

/** How many steps of each sandbox's migration to kill it at. `KILL_STEPS=Infinity` takes every one. */
const KILL_STEPS = Number(process.env.KILL_STEPS ?? 4);

const folder = mkdtempSync(join(tmpdir(), "killable-"));
const program = join(folder, "killable.cjs");
beforeAll(async () => {
  const entryPoints = [join(import.meta.dirname, "killable.ts")];
  await build({ entryPoints, outfile: program, bundle: true, platform: "node", loader: { ".sh": "text" } });
});
afterAll(() => rmSync(folder, { recursive: true }));

/** Resolves to what the program printed, or to the signal that ended it. It leads a process group of its own. */
async function run({ root, stateDir, env }, killAt = 0) {
  const options = { env: { ...env, KILL_AT: killAt }, detached: true, stdio: ["ignore", "pipe", "inherit"] };
  const child = spawn(process.execPath, [program, root, stateDir], options);
  const [printed, [, signal]] = await Promise.all([text(child.stdout), once(child, "close")]);
  return signal ?? JSON.parse(printed);
}

/** All that a migration leaves, but for the names of rescue refs, which hold a time. */
const outcomeOf = (disk, name) => ({
  pictures: OPENED[name].map(disk.picture),
  paths: OPENED[name].map((branch) => disk.pathOf(branch).slice(disk.root.length)),
  folders: [`${disk.root}/..`, disk.stateDir].map((path) =>
    readdirSync(path).filter((it) => !it.startsWith(".draft-")),
  ),
  known: disk.sh("git worktree list | wc -l"),
  refs: disk.refs("refs/heads refs/shelves refs/pushed"),
  rescued: disk.sh("git for-each-ref --format='%(tree)' refs/rescue | sort -u"),
  excludes: disk.sh("cat .git/info/exclude"),
});

test.each(Object.keys(OPENED))("%s: killed before a step, the next run ends the same", { timeout: 0 }, async (name) => {
  const whole = openDisk(name);
  const { steps } = await run(whole);
  const outcome = outcomeOf(whole, name);
  expect(outcome.pictures).toEqual(OPENED[name].map((branch) => withoutFirstUse(expectedOn(name, branch))));

  const stride = Math.max(1, Math.floor(steps / KILL_STEPS));
  for (let step = seeded(steps).int(1, stride); step <= steps; step += stride) {
    const disk = openDisk(name);
    const where = `step ${step} of ${steps}`;
    expect(await run(disk, step), where).toBe("SIGKILL");
    const notes = await disk.migrate();
    expect(outcomeOf(disk, name), where).toEqual(outcome);
    const rescues = disk.refs("refs/rescue/displaced refs/rescue/interrupted").match(/refs\S+/g) ?? [];
    for (const ref of rescues) expect(notes, where).toContain(ref);
    rmSync(disk.home, { recursive: true });
  }
});

test.each([
  ["the switch's", "edited", "z"],
  ["a new worktree's", "edited", "f/x"],
])("killed inside git, at %s checkout, the next run ends the same", async (_, name, path) => {
  const disk = openDisk(name);
  disk.sh(`echo '${path} filter=die' >.git/info/attributes
    git config filter.die.smudge "rm '$PWD/.git/info/attributes'; kill -9 0"`);
  expect(await run(disk)).toBe("SIGKILL");
  await disk.migrate();
  for (const branch of OPENED[name]) expect(disk.picture(branch)).toEqual(shownOn(name, branch));
});

/** Migrates on a small file system that has `freeKiB` left, frees the rest and migrates again. */
function migrateWhenFull(disk, freeKiB) {
  const stored = mkdtempSync(join(folder, "stored-"));
  const script = `cp -a '${stored}/.' "$HOME"; cd "$HOME"
    head -c $(($(df -k --output=avail . | tail -1) - ${freeKiB}))K /dev/zero >filler
    "$@"; df -k --output=avail . | tail -1; rm filler; "$@"
    find '${stored}' -mindepth 1 -delete; cp -a . '${stored}'`;
  const view = ["--ro-bind", "/", "/", "--dev", "/dev", "--bind", disk.home, stored];
  const small = ["--size", String(4 * 1024 * 1024), "--tmpfs", disk.home];
  const command = ["bash", "-ec", script, "bash", process.execPath, program, disk.root, disk.stateDir];
  const printed = execFileSync("bwrap", [...view, ...small, ...command], { env: disk.env, encoding: "utf8" });
  const [full, left, after] = printed.trim().split("\n").map(JSON.parse);
  return { full, left, after };
}

test.each([0, 8, 60, 600])("with %i KiB free, no shelf is lost and no room is taken that work needs", (freeKiB) => {
  const disk = openDisk("shop");
  const shelves = [...disk.refs("refs/shelves").matchAll(/shelves\/(\S+)\.shelf (\w+)/g)];
  const { full, left, after } = migrateWhenFull(disk, freeKiB);
  expect(full.error ?? full.notes).toContain("The sandbox's disk is full");
  expect(left).toBeGreaterThanOrEqual(Math.min(freeKiB, 200) - 60);
  expect([after.error, disk.refs("refs/shelves"), shelves.length]).toEqual([undefined, "", 7]);
  expect(disk.picture("current")).toEqual(shownOn("shop", "current"));
  for (const [, branch, commit] of shelves) {
    const ref = disk.refs(`refs/rescue/displaced --points-at ${commit}`).split(" ")[0];
    if (disk.pathOf(branch) && !ref) expect(disk.picture(branch)).toEqual(shownOn("shop", branch));
    else expect(`${full.notes} ${after.notes}`).toContain(ref || `a rescue ref for ${branch}`);
  }
  if (freeKiB === 600) expect([full.error, disk.pathOf("bump")]).toEqual([undefined, `${disk.root}-2`]);
});
