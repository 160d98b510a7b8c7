import type { SandboxInfo } from "../sandbox/backend.ts";
import type { Assignment, Identity } from "./marker.ts";

/** One that has been starting for longer than this has failed to, and holds no work. */
const STARTING_MS = 5 * 60_000;

/** A live sandbox: read, unreadable, or still starting. */
export type Candidate = Identity & { failure?: unknown };

export type Choice =
  | { kind: "found"; info: SandboxInfo; assignment: Assignment; spares: string[] }
  | { kind: "starting" }
  | { kind: "unreadable"; id: string; failure: unknown }
  | { kind: "disputed"; id: string }
  | { kind: "none" };

const oldestFirst = ({ info: a }: Candidate, { info: b }: Candidate) =>
  a.createdAt - b.createdAt || (a.id < b.id ? -1 : 1);

/** Which sandbox is a repository's. Replicas that see the same sandboxes make the same choice. */
export function choose(candidates: Candidate[], key: string, now: number): Choice {
  const sorted = candidates.toSorted(oldestFirst);
  const claimants = sorted.filter(({ assignment }) => assignment?.repository.key === key);
  const winner = claimants.find(({ assignment }) => assignment?.marked) ?? claimants[0];

  // Until the winner has its marker, an older sandbox that has not been read could turn out to be the repository's.
  const rivals = winner?.assignment?.marked ? [] : winner ? sorted.slice(0, sorted.indexOf(winner)) : sorted;
  const disputed = rivals.find((rival) => rival.disputed === key);
  if (disputed) return { kind: "disputed", id: disputed.info.id };
  const unreadable = rivals.find((rival) => rival.failure);
  if (unreadable) return { kind: "unreadable", id: unreadable.info.id, failure: unreadable.failure };
  if (rivals.some(({ info }) => info.status === "creating" && now - info.createdAt < STARTING_MS)) {
    return { kind: "starting" };
  }
  if (!winner?.assignment) return { kind: "none" };
  const spares = claimants.slice(claimants.indexOf(winner) + 1).filter(({ assignment }) => !assignment?.marked);
  return { kind: "found", info: winner.info, assignment: winner.assignment, spares: spares.map(({ info }) => info.id) };
}
