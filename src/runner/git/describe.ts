// What prepare says about the branch that it leaves ready.
import { statSync } from "node:fs";
import { open } from "node:fs/promises";
import { shellWord } from "../../shell.ts";
import type { Distance } from "./history.ts";
import { type BranchRefs, remoteRef, shortName } from "./refs.ts";
import { describeWithdrawn, type Withdrawn } from "./withdrawn.ts";

const GUIDE_BYTES = 12_000;
const MANIFESTS = [
  "package.json pnpm-lock.yaml yarn.lock package-lock.json bun.lock composer.json composer.lock artisan pyproject.toml",
  "requirements.txt uv.lock go.mod Cargo.toml Gemfile pom.xml build.gradle build.gradle.kts Makefile .env.example",
].flatMap((line) => line.split(" "));

export interface Position {
  refs: BranchRefs;
  fromRemote: Distance;
  fromBase: Distance;
  merged: boolean;
  withdrawn: Withdrawn | undefined;
}

export function describeRemote(
  { refs, fromRemote: { ahead, behind }, withdrawn }: Position,
  isCheckedOut: boolean,
): string[] {
  const { branch, tip, remote, pushed, base } = refs;
  const merge = `\`git merge ${shellWord(`origin/${branch}`)}\``;
  const warning = withdrawn ? [describeWithdrawn(withdrawn)] : [];
  if (!tip && !isCheckedOut) return [`There is no branch ${branch} any more.`];
  if (!tip && (remote || base.commit)) {
    return [
      "The remote now has commits, but files or jobs here are in their way. Move those files, then prepare again.",
    ];
  }
  if (!tip) return [`The remote is empty, and ${branch} has no commits yet.`];
  if (!remote && pushed) {
    return [
      `origin/${branch} was deleted, as happens when its pull request is merged. For new work, prepare a new branch; ` +
        `discardChanges: true restarts this one from ${shortName(base.ref)}.`,
    ];
  }
  if (!remote) return [`${branch} is not on the remote.`, ...warning];
  if (ahead + behind === 0) return [`Level with origin/${branch}.`];
  const counts = `${ahead} ahead of origin/${branch}, ${behind} behind.`;
  if (withdrawn || behind === 0) return [counts, ...warning];
  if (ahead === 0) {
    return [
      counts,
      `It was not fast-forwarded, because of running jobs or local files. When those are out of the way or committed, run ${merge}.`,
    ];
  }
  return [
    counts,
    `They have diverged. Run ${merge} before pushing; if you rewrote these commits, push with force: true.`,
  ];
}

export function describeBase({ refs: { branch, base }, fromBase: { ahead, behind }, merged }: Position): string[] {
  const name = shortName(base.ref);
  if (base.ref === remoteRef(branch)) return [];
  if (merged)
    return [
      `${name} already has all that is committed here, so this branch looks merged. For new work, prepare a new branch.`,
    ];
  if (ahead + behind === 0) return [];
  const counts = `${ahead} ahead of the base ${name}, ${behind} behind.`;
  return behind === 0 ? [counts] : [counts, `${name} has moved. To take it in, prepare with mergeBase: true.`];
}

export async function describeProject(folder: string): Promise<string> {
  const sizeOf = (name: string) => {
    const stats = statSync(`${folder}/${name}`, { throwIfNoEntry: false });
    return stats?.isFile() ? stats.size : undefined;
  };
  const manifests = MANIFESTS.filter((name) => sizeOf(name) !== undefined);
  const heading = manifests.length > 0 ? `Manifests: ${manifests.join(" ")}\n` : "";
  const guide = ["AGENTS.md", "CLAUDE.md"].find(sizeOf);
  if (!guide) return heading;
  const file = await open(`${folder}/${guide}`);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(GUIDE_BYTES + 1)).finally(() => file.close());
  const text = buffer.toString("utf8", 0, bytesRead);
  const cut = `${text.replace(/\n[^\n]*$/, "")}\n[The rest is left out. Read ${guide} with sandbox_read_file.]`;
  return `${heading}\n${guide}:\n${bytesRead > GUIDE_BYTES ? cut : text.replace(/\n$/, "")}\n`;
}
