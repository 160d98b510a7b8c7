// A branch's undo store: its steps, and the git objects and copies that they name. docs/undo.md gives the format.
import {
  appendFileSync,
  existsSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { STATE_DIR } from "../../protocol/messages.ts";
import type { Head } from "../git/head.ts";
import type { RawPath } from "../git/paths.ts";
import { keyOf } from "../git/records.ts";
import { namesIn, readIfThere } from "../state.ts";

const STORES = `${STATE_DIR}/undo`;

/** All of a worktree's files at one moment. */
export interface Snapshot extends Head {
  tree: string;
  /** Names the file with what a tree cannot hold. */
  facts: string;
  head: string | undefined;
}

/** One file as it was just before a step changed it. */
export interface Copy {
  path: RawPath;
  /** Its `st_mode`. With none, there was no file. */
  mode?: number | undefined;
  tooLarge?: boolean | undefined;
}

export interface KeptCopy extends Copy {
  step: number;
  index: number;
}

/** A step that can change any file has a snapshot. One that knows its paths has copies. With neither, it is lost. */
export interface Step {
  number: number;
  at: number;
  what: string;
  snapshot?: Snapshot | undefined;
  copies?: Copy[] | undefined;
}

export const storeOf = (branch: string) => `${STORES}/${keyOf(branch)}`;
export const copyFile = (store: string, step: number, index: number) => `${store}/copies/${step}-${index}`;
const logOf = (store: string) => `${store}/steps.jsonl`;

/** Tells whether a file has been written since. A copy of the disk keeps it. */
export function stampOf(path: string): string {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats ? `${stats.size} ${stats.mtimeNs}` : "";
}

/** A line that a crash or a full disk cut short is skipped. */
export function parseSteps(text: string): Step[] {
  const steps: Step[] = [];
  for (const line of text.split("\n")) {
    try {
      const step: Step = JSON.parse(line);
      if (step.number > (steps.at(-1)?.number ?? 0)) steps.push(step);
    } catch {}
  }
  return steps;
}

export type StepLog = ReturnType<typeof createStepLog>;

/** Write only under the branch's `files` lock. A log is parsed again only when another runner has written to it. */
export function createStepLog() {
  const known = new Map<string, { stamp: string; steps: Step[] }>();
  const lineOf = (step: Step) => `\n${JSON.stringify(step)}`;

  function read(store: string): Step[] {
    const stamp = stampOf(logOf(store));
    const cached = known.get(store);
    if (cached?.stamp === stamp) return cached.steps;
    const steps = parseSteps(readIfThere(logOf(store)) ?? "");
    known.set(store, { stamp, steps });
    return steps;
  }

  return {
    read,
    last: (store: string) => read(store).at(-1)?.number ?? 0,

    append(store: string, step: Step): void {
      const steps = [...read(store), step];
      appendFileSync(logOf(store), lineOf(step));
      known.set(store, { stamp: stampOf(logOf(store)), steps });
    },

    /** In place, so that it works on a full disk. The new steps must be no more than the old. */
    rewrite(store: string, steps: Step[]): void {
      const text = steps.map(lineOf).join("");
      // Blank lines cover the old ones, in case the file is never cut.
      const bytes = Buffer.alloc(statSync(logOf(store)).size, "\n");
      const length = bytes.write(text);
      writeFileSync(logOf(store), bytes, { flag: "r+" });
      truncateSync(logOf(store), length);
      known.delete(store);
    },
  };
}

const staleMark = (store: string) => `${store}/stale`;

/** When the files last changed in a way that no step records. */
export const staleSince = (store: string) => statSync(staleMark(store), { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** The mark is made with the store, so that setting it needs no room on the disk. */
export function touchStale(store: string): void {
  if (existsSync(staleMark(store))) utimesSync(staleMark(store), new Date(), new Date());
}

export const createStaleMark = (store: string) => writeFileSync(staleMark(store), "");
export const markStale = (branch: string) => touchStale(storeOf(branch));
export const allStores = () => namesIn(STORES).map((name) => `${STORES}/${name}`);

/** The steps go with a worktree whose branch gets another name. */
export function moveStore(from: string, to: string): void {
  if (!existsSync(storeOf(from))) return;
  rmSync(storeOf(to), { recursive: true, force: true });
  renameSync(storeOf(from), storeOf(to));
}
