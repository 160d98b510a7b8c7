// Turns what release 0.1.0 stored into plain git state. docs/upgrading.md describes the steps and the old formats.
import { UserError } from "../../errors.ts";
import { readHead } from "../git/head.ts";
import { gitDirOf } from "../git/layout.ts";
import { clearSharedLocks } from "../git/locks.ts";
import type { Git } from "../git/run.ts";
import { readIfThere } from "../state.ts";
import { openDependentBranches } from "./branches.ts";
import { type Carried, listCarried, readExcludes, replaceBlock } from "./carried.ts";
import type { Context } from "./context.ts";
import { parseJournal } from "./formats.ts";
import { hasOldState, removeOldState, removeScratch, withOldLock } from "./old-state.ts";
import { attachHead } from "./prepared.ts";
import { listShelves, restoreBeside, restoreInPlace } from "./shelves.ts";
import { updateDueSubmodules } from "./submodules.ts";
import { finishSwitch } from "./switch.ts";
import { reasonFor } from "./system.ts";
import { dropUnfinished, isMakingWorktree } from "./worktree.ts";

interface Parts {
  /** The first worktree. */
  root: string;
  stateDir: string;
  git: Git;
  tell: Context["tell"];
}

/** Resolves to notes for the model. Only one may run at a time. It can be killed at any step and run again. */
export async function migrate({ root, stateDir, git: anywhere, tell }: Parts): Promise<string[]> {
  if (gitDirOf(root) !== `${root}/.git`) return [];
  const parts = { root, stateDir, git: anywhere.at(root), tell };
  if (!(await isOld(parts))) return [];
  try {
    return await withOldLock(stateDir, () => upgrade(parts));
  } catch (error) {
    throw new UserError(
      "This sandbox was made by release 0.1.0, and its upgrade is unfinished. No work is lost. Until a call finishes " +
        "it, handles are refused: to fix the cause below, give sandbox_exec the sandbox's id, from sandbox_list.\n\n" +
        reasonFor(error, root),
    );
  }
}

/** The state folder alone does not tell, since a command can delete it. */
async function isOld({ root, stateDir, git }: Parts): Promise<boolean> {
  if (hasOldState(stateDir) || isMakingWorktree(stateDir) || readExcludes(root).hasBlock) return true;
  return (await listShelves(git)).length > 0;
}

async function upgrade(parts: Parts): Promise<string[]> {
  const { root, stateDir, git } = parts;
  const notes: string[] = [];
  const context: Context = { ...parts, excludes: readExcludes(root), note: (text) => notes.push(text) };
  const journal = parseJournal(readIfThere(`${stateDir}/journal`) ?? "", `${stateDir}/journal`);
  removeScratch(stateDir);
  clearSharedLocks(root);
  await dropUnfinished(context);

  if (journal) {
    await finishSwitch(context, journal);
    context.note(`Finished an interrupted switch to ${journal.branch}.`);
  } else {
    await attachHead(context);
  }
  const own = (await listShelves(git)).find(({ branch }) => branch === readHead(`${root}/.git`).branch);
  if (own) await restoreInPlace(context, own);
  await updateDueSubmodules(context);

  const carried = await listCarried(context);
  await restoreShelves(context, carried);
  await openDependentBranches(context, carried);
  await replaceBlock(context, carried);
  await noteOtherRescues(context, notes);
  removeOldState(stateDir);
  return notes;
}

async function restoreShelves(context: Context, carried: Carried): Promise<void> {
  const places: string[] = [];
  for (const shelf of await listShelves(context.git)) {
    const path = await restoreBeside(context, shelf, carried);
    if (!path) continue;
    places.push(`${shelf.branch} in ${path}`);
    context.tell(shelf.branch, `${shelf.branch} now has its own worktree, ${path}, with its shelved changes.`);
  }
  if (places.length === 0) return;
  context.note(
    `Each branch now has a worktree of its own, and shelved changes are back in theirs: ${places.join(", ")}. ` +
      `Ignored files that the branches shared, such as build output, are still in ${context.root}.`,
  );
}

/** A run that was killed took its notes with it, and may have made some of these refs. */
async function noteOtherRescues({ git, note }: Context, notes: string[]): Promise<void> {
  const kinds = ["refs/rescue/displaced", "refs/rescue/interrupted"];
  const refs = await git.lines(["for-each-ref", "--format=%(refname)", ...kinds]);
  const unnamed = refs.filter((ref) => !notes.some((text) => text.includes(ref)));
  if (unnamed.length > 0) note(`Changes that could not be put back earlier are kept at ${unnamed.join(", ")}.`);
}
