import { MINUTE } from "../clock.ts";
import type { SandboxInfo } from "../sandbox/backend.ts";
import type { Assignment, Identity } from "./marker.ts";
import type { LastSave } from "./slots.ts";

/** One that has been starting for longer than this has failed to, and holds no work. */
export const STARTING_MS = 5 * MINUTE;
/** One that has been unreadable for longer than this is taken for a stranger's, unless a checkpoint says otherwise. */
const UNREADABLE_MS = 5 * MINUTE;

/** A live sandbox: read, unreadable, or still starting. */
export type Candidate = Identity & { failure?: unknown; failingSince?: number };

export type Choice =
  | {
      kind: "found";
      info: SandboxInfo;
      assignment: Assignment;
      /** Others of the repository's, which nobody has worked in. */
      spares: string[];
      /** Others of the repository's, which may hold work. */
      twins: SandboxInfo[];
      /** Unreadable ones that were taken for strangers'. */
      passedOver: string[];
    }
  | { kind: "starting" }
  | { kind: "unreadable"; id: string; failure: unknown; waitMs: number }
  | { kind: "disputed"; id: string }
  | { kind: "none"; passedOver: string[] };

const oldestFirst = ({ info: a }: Candidate, { info: b }: Candidate) =>
  a.createdAt - b.createdAt || (a.id < b.id ? -1 : 1);
const mayHoldWork = ({ assignment }: Candidate) => assignment?.marked || assignment?.lostMarker;
const idOf = ({ info }: Candidate) => info.id;

/** Whether the repository's checkpoints could change this choice. They cost a request, and seldom matter. */
export function needsLastSave(choice: Choice): boolean {
  if (choice.kind === "found" && choice.assignment.untended) return true;
  return "passedOver" in choice && choice.passedOver.length > 0;
}

/** Which sandbox is a repository's. Replicas that see the same sandboxes make the same choice. */
export function choose(candidates: Candidate[], key: string, now: number, lastSave?: LastSave): Choice {
  const { awakeAt = 0, asleepAt = 0 } = lastSave ?? {};
  const sorted = candidates.toSorted(oldestFirst);
  const own = sorted.filter(({ assignment }) => assignment?.repository.key === key);
  const outdated = own.filter(({ info, assignment }) => assignment?.untended && info.createdAt < asleepAt);
  const claimants = own.filter((candidate) => !outdated.includes(candidate));
  // A second one gets a marker only when the first was passed over, and the work has then gone on in the second.
  const winner = claimants.findLast(mayHoldWork) ?? claimants[0];

  // Until the winner has its marker, an older sandbox that has not been read could turn out to be the repository's.
  const rivals = winner?.assignment?.marked ? [] : winner ? sorted.slice(0, sorted.indexOf(winner)) : sorted;
  const disputed = rivals.find((rival) => rival.disputed === key);
  if (disputed) return { kind: "disputed", id: disputed.info.id };

  const unreadable = rivals.filter((rival) => rival.failure);
  for (const { info, failure, failingSince = now } of unreadable) {
    const waitMs = info.createdAt < awakeAt ? Number.POSITIVE_INFINITY : failingSince + UNREADABLE_MS - now;
    if (waitMs > 0) return { kind: "unreadable", id: info.id, failure, waitMs };
  }
  const passedOver = unreadable.map(idOf);

  const isYoung = ({ info }: Candidate) => now - info.createdAt < STARTING_MS;
  if (rivals.some((rival) => rival.info.status === "creating" && isYoung(rival))) return { kind: "starting" };
  if (!winner?.assignment) return { kind: "none", passedOver };

  const place = claimants.indexOf(winner);
  const spares = claimants.slice(place + 1).map(idOf);
  const older = claimants.slice(0, place).filter((other) => mayHoldWork(other) || !isYoung(other));
  const twins = [...outdated, ...older].map((twin) => twin.info);
  const { info, assignment } = winner;
  return { kind: "found", info, assignment, spares, twins, passedOver };
}
