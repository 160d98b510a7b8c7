import type { Locks } from "../lock.ts";
import { moveStore } from "../undo/store.ts";
import { leaveNotice, readRecord, updateRecord } from "./records.ts";
import { localRef, type Refs, readDefault, readRefs, remoteRef } from "./refs.ts";
import type { Repository } from "./repository.ts";

/** The first of the names that the remote has, or else any branch there. On an empty remote, the first name. */
export function chooseDefault(names: (string | undefined)[], onRemote: string[]): string {
  const candidates = [...names.flatMap((name) => name ?? []), "main", "master"];
  return candidates.find((name) => onRemote.includes(name)) ?? onRemote[0] ?? candidates[0] ?? "main";
}

/** Call it after a fetch, holding no lock. It records the remote's default branch, and follows a rename of it. */
export async function followDefault(repository: Repository, named: string | undefined, locks: Locks): Promise<Refs> {
  const { root, git, remote } = repository;
  const refs = await readRefs(git);
  const former = readDefault(root);
  const remoteRefs = [...refs.commits.keys()].filter(
    (ref) => ref.startsWith(remoteRef("")) && ref !== remoteRef("HEAD"),
  );
  const onRemote = remoteRefs.map((ref) => ref.slice(remoteRef("").length));
  const isKnown = [named, former].some((name) => name && onRemote.includes(name)) || onRemote.length === 0;
  const now = chooseDefault([named, isKnown ? former : await remote.askDefault()], onRemote);
  if (now === former) return refs;
  if (former && onRemote.length > 0 && !onRemote.includes(former)) {
    await locks.hold(`files ${former}`, () => rename(repository, former, now));
  }
  await locks.hold("fetch", () => remote.setDefault(now));
  return readRefs(git);
}

async function rename(repository: Repository, former: string, now: string): Promise<void> {
  const { git, remote } = repository;
  const { commits } = await readRefs(git);
  const { path, due } = readRecord(former) ?? {};
  if (commits.has(localRef(former)) && !commits.has(localRef(now))) {
    // Git refuses during a rebase, and the branch then keeps its worktree under the old name.
    const isRenamed = await remote.withConfig(() => git.attempt(["branch", "--move", "--", former, now]));
    if (isRenamed.ok) await remote.track(now);
  }
  const isGone = !(await readRefs(git)).commits.has(localRef(former));
  const handsOver = isGone && path && !readRecord(now)?.path;
  if (handsOver) {
    moveStore(former, now);
    updateRecord(now, { path, due });
    leaveNotice(now, `The default branch ${former} was renamed to ${now}, here too. Its handle now ends in #${now}.`);
  }
  updateRecord(former, { renamedTo: now, ...(isGone && { path: undefined, due: undefined }) });
}
