import { createHash } from "node:crypto";
import type { Repository } from "../repository.ts";
import type { CheckpointInfo } from "../sandbox/backend.ts";

export const CHECKPOINT_PREFIX = "mcp-auto-";

/**
 * A repository's automatic checkpoints take these names in turn, and the newest is the one that is restored. It is
 * not replaced, because a replacement that fails may leave nothing. The letters are part of the stored names.
 */
const LETTERS = {
  first: "",
  second: "n",
  /** Taken for a sleep, with work that exists nowhere else. */
  asleep: "s",
  /** Taken for a sleep, with no such work, so it may be deleted to make room. */
  spare: "r",
};

type Slot = keyof typeof LETTERS;
export type Occasion = "awake" | "asleep" | "spare";

const NAME_CHARS = 63;
const NAME = new RegExp(`^${CHECKPOINT_PREFIX}[0-9a-f]{20}([a-z]?)-(.*)$`);

export const fullName = ({ host, owner, name }: Repository) => `${host}/${owner}/${name}`;

function nameWith(letter: string, repository: Repository): string {
  const hash = createHash("sha256").update(fullName(repository)).digest("hex").slice(0, 20);
  const label = `${repository.owner}.${repository.name}`.replaceAll("/", ".");
  return `${CHECKPOINT_PREFIX}${hash}${letter}-${label}`.slice(0, NAME_CHARS);
}

/** Within the 64 characters that Railway is known to take. The hash tells repositories apart; the rest is for people. */
export const checkpointNameOf = (repository: Repository, slot: Slot = "first") => nameWith(LETTERS[slot], repository);

export const newestFirst = (a: CheckpointInfo, b: CheckpointInfo) => b.createdAt - a.createdAt;
export const isSpare = ({ name }: CheckpointInfo) => NAME.exec(name)?.[1] === LETTERS.spare;
export const isAsleepWithWork = ({ name }: CheckpointInfo) => NAME.exec(name)?.[1] === LETTERS.asleep;
/** `owner.name`, or as much of it as fits. */
export const labelOf = ({ name }: CheckpointInfo) => NAME.exec(name)?.[2];

/** Whether this may be the checkpoint of a repository of that owner's whose name did not fit. */
export function isCutShortFor(owner: string, checkpoint: CheckpointInfo): boolean {
  const label = labelOf(checkpoint);
  if (label === undefined || checkpoint.name.length < NAME_CHARS) return false;
  return label.startsWith(`${owner}.`) || owner.startsWith(label);
}

/** The repository's automatic checkpoints, newest first. */
export function checkpointsOf(repository: Repository, all: CheckpointInfo[]): CheckpointInfo[] {
  const names = Object.values(LETTERS).map((letter) => nameWith(letter, repository));
  return all.filter(({ name }) => names.includes(name)).sort(newestFirst);
}

export function nextName(repository: Repository, occasion: Occasion, newest: CheckpointInfo | undefined): string {
  const slots: Slot[] = occasion === "awake" ? ["first"] : [occasion, "first"];
  const free = slots.map((slot) => checkpointNameOf(repository, slot)).find((name) => name !== newest?.name);
  return free ?? checkpointNameOf(repository, "second");
}

/** When a sandbox that never went to sleep was last saved. One that is older than that may be this very sandbox. */
export function savedAwakeAt(repository: Repository, all: CheckpointInfo[]): number {
  const [newest] = checkpointsOf(repository, all);
  const isAwake = newest && !isSpare(newest) && !isAsleepWithWork(newest);
  return isAwake ? newest.createdAt : 0;
}
