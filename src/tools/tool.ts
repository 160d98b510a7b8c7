import type * as v from "valibot";
import type { Call } from "../mcp/types.ts";
import type { Report } from "../report.ts";

/**
 * - `read` changes nothing.
 * - `add` changes something, and takes nothing away.
 * - `overwrite` can replace or remove what was there.
 */
export type Effect = "read" | "add" | "overwrite";

/**
 * What a repeated call gets when the work succeeded while nobody was waiting:
 * - `collect`: that result, since doing the work again would make a second of something, or destroy what came since.
 * - `recent`: that result while nothing can have outdated it, and otherwise the work anew.
 * - `rerun`: the work anew, which is harmless.
 */
export type Slow = "collect" | "recent" | "rerun";

export interface ToolCall extends Call {
  readonly startedAt: number;
  /** Adds a `notice` to the result or the error. */
  notify(notice: string): void;
  /** When the answer is due, in epoch milliseconds. */
  readonly deadline: number;
}

export type Input<Entries extends v.ObjectEntries> = v.InferOutput<v.StrictObjectSchema<Entries, undefined>>;

export interface Tool<Services, Entries extends v.ObjectEntries = v.ObjectEntries> {
  name: string;
  description: string;
  effect: Effect;
  /** Whether it reaches beyond the sandbox. */
  openWorld?: boolean;
  /** For work that can outlast the deadline: it goes on, the call answers `pending`, and the same call joins it. */
  slow?: Slow;
  /** Whether this input makes the work one that must not be done again unasked, so that it is `collect`. */
  isIrreversible?(input: Input<Entries>): boolean;
  input: Entries;
  run(input: Input<Entries>, services: Services, call: ToolCall): Promise<Report>;
}

/** Fixes the services of a group of tools, while each tool's input is still inferred. */
export function toolsUsing<Services>() {
  return <Entries extends v.ObjectEntries>(tool: Tool<Services, Entries>): Tool<Services> => tool;
}
