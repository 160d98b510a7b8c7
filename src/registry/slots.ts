import { createHash } from "node:crypto";
import type { Repository } from "../repository.ts";
import type { CheckpointInfo } from "../sandbox/backend.ts";

export const CHECKPOINT_PREFIX = "mcp-auto-";

/**
 * A repository's automatic checkpoints take these names in turn, and the newest is the one that is restored. It is
 * not replaced, because a replacement that fails may leave nothing. The letters are part of the stored names.
 */
const LETTERS = {
  awake: ["", "n"],
  /** Taken for a sleep, with work that exists nowhere else. */
  asleep: ["s", "t"],
  /** Taken for a sleep, with no such work, so it may be deleted to make room. */
  spare: ["r", "q"],
} as const;

export type Occasion = keyof typeof LETTERS;

const NAME_CHARS = 63;
const NAME = new RegExp(`^${CHECKPOINT_PREFIX}([0-9a-f]{20})([a-z]?)-(.*)$`);

export const fullName = ({ host, owner, name }: Repository) => `${host}/${owner}/${name}`;

/** Within the 64 characters that Railway is known to take. The hash tells repositories apart; the rest is for people. */
function nameWith(letter: string, repository: Repository): string {
  const hash = createHash("sha256").update(fullName(repository)).digest("hex").slice(0, 20);
  const label = `${repository.owner}.${repository.name}`.replaceAll("/", ".");
  return `${CHECKPOINT_PREFIX}${hash}${letter}-${label}`.slice(0, NAME_CHARS);
}

const wasTaken = (occasion: Occasion, { name }: CheckpointInfo) =>
  LETTERS[occasion].some((letter) => letter === NAME.exec(name)?.[2]);

export const newestFirst = (a: CheckpointInfo, b: CheckpointInfo) => b.createdAt - a.createdAt;
export const isSpare = (checkpoint: CheckpointInfo) => wasTaken("spare", checkpoint);
export const wasAwake = (checkpoint: CheckpointInfo) => wasTaken("awake", checkpoint);
export const isAsleepWithWork = (checkpoint: CheckpointInfo) => wasTaken("asleep", checkpoint);
/** `owner.name`, or as much of it as fits. */
export const labelOf = ({ name }: CheckpointInfo) => NAME.exec(name)?.[3];

/** Whether this may be the checkpoint of a repository of that owner's whose name did not fit. */
export function isCutShortFor(owner: string, checkpoint: CheckpointInfo): boolean {
  const label = labelOf(checkpoint);
  if (label === undefined || checkpoint.name.length < NAME_CHARS) return false;
  return label.startsWith(`${owner}.`) || owner.startsWith(label);
}

/** The repository's automatic checkpoints, newest first. */
export function checkpointsOf(repository: Repository, all: CheckpointInfo[]): CheckpointInfo[] {
  const names = Object.values(LETTERS).flatMap((pair) => pair.map((letter) => nameWith(letter, repository)));
  return all.filter(({ name }) => names.includes(name)).sort(newestFirst);
}

/** The checkpoint that each repository would be restored from, except the `running` ones. */
export function restorePoints(all: CheckpointInfo[], running: Repository[]): CheckpointInfo[] {
  const hashOf = ({ name }: CheckpointInfo) => NAME.exec(name)?.[1];
  const seen = new Set(running.flatMap((repository) => checkpointsOf(repository, all)).map(hashOf));
  return all.toSorted(newestFirst).filter((checkpoint) => {
    const hash = hashOf(checkpoint);
    const isNewest = hash !== undefined && !seen.has(hash);
    seen.add(hash);
    return isNewest;
  });
}

export function nextName(repository: Repository, occasion: Occasion, newest?: CheckpointInfo): string {
  const [one, other] = LETTERS[occasion];
  return nameWith(nameWith(one, repository) === newest?.name ? other : one, repository);
}

/** What a repository's newest checkpoint says of the sandbox that it was taken of. A time is 0 if it does not apply. */
export interface LastSave {
  /** That sandbox did not then go to sleep, so an unreadable one that is older than this may be it. */
  awakeAt: number;
  /** It went to sleep with work, so an untended one that is older than this is not it. */
  asleepAt: number;
}

export function lastSaveOf(repository: Repository, all: CheckpointInfo[]): LastSave {
  const [newest] = checkpointsOf(repository, all);
  if (!newest || isSpare(newest)) return { awakeAt: 0, asleepAt: 0 };
  const at = newest.createdAt;
  return isAsleepWithWork(newest) ? { awakeAt: 0, asleepAt: at } : { awakeAt: at, asleepAt: 0 };
}
