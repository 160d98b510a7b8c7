import type * as v from "valibot";
import { byDeadline } from "../deadline.ts";
import { hasCode, messageOf, UserError } from "../errors.ts";
import type { Log } from "../log.ts";
import type { Call, McpTool, ToolListing, ToolResult } from "../mcp/types.ts";
import { clip, RESULT_CHARS, type Report, showReport } from "../report.ts";
import { withoutRemote } from "../repository.ts";
import { inputParser, inputSchema } from "./input.ts";
import type { Pending } from "./pending.ts";
import type { Tool, ToolCall } from "./tool.ts";

/** Past its own deadline, a tool has this long to say so itself. */
const GRACE_MS = 1000;

export interface Patience {
  /** How long a call may take. */
  answerMs: number;
  /** How long slow work is waited for before the answer is `pending`. */
  pendingMs: number;
}

export const PATIENCE: Patience = { answerMs: 43_000, pendingMs: 25_000 };

export interface Serving<Services> {
  answerMs: number;
  /** Shared by all tools. */
  pending: Pending;
  /** Arguments that every tool of the group takes, which choose its services. */
  scope: v.ObjectEntries;
  services(scope: Record<string, unknown>, call: ToolCall): Services | Promise<Services>;
  redact(text: string): string;
  log: Log;
}

export function listingOf(tool: Tool<never>, scope: v.ObjectEntries = {}): ToolListing {
  const { name, description, effect, openWorld = false, input } = tool;
  return {
    name,
    description,
    inputSchema: inputSchema({ ...input, ...scope }),
    annotations: { readOnlyHint: effect === "read", destructiveHint: effect === "overwrite", openWorldHint: openWorld },
  };
}

function toResult(report: Report): ToolResult {
  const text = { type: "text", text: showReport(report) } as const;
  return { content: report.image ? [text, { type: "image", ...report.image }] : [text] };
}

function branchIn({ sandbox, branch }: Record<string, unknown>): string | undefined {
  const named = typeof sandbox === "string" ? /#(.+)/.exec(sandbox)?.[1] : branch;
  return typeof named === "string" ? withoutRemote(named).replace(/^refs\/heads\//, "") : undefined;
}

function tooLate(): never {
  throw new UserError("The call got no answer in time, so its outcome is unknown. Check before you repeat it.");
}

/** A class, so that `signal` stays lazy at no cost for each call. */
class TimedCall implements ToolCall {
  readonly startedAt = Date.now();
  readonly deadline: number;
  notices: string[] = [];
  readonly progress: Call["progress"];
  readonly #call: Call;

  constructor(call: Call, ms: number) {
    this.deadline = this.startedAt + ms;
    this.progress = call.progress;
    this.#call = call;
  }

  get signal(): AbortSignal {
    return this.#call.signal;
  }

  notify(notice: string): void {
    if (!this.notices.includes(notice)) this.notices.push(notice);
  }
}

/** Runs a tool, and adds what the call was told on its way to the outcome. */
async function withNotices({ notices }: TimedCall, run: () => Promise<Report>): Promise<Report> {
  try {
    const report = await run();
    if (notices.length === 0) return report;
    const notice = [...notices, report.fields.notice].filter(Boolean).join(" ");
    return { ...report, fields: { ...report.fields, notice } };
  } catch (error) {
    if (notices.length === 0 || !(error instanceof UserError)) throw error;
    throw new UserError(`${error.message}\n\nNotice: ${notices.join(" ")}`, error.code);
  }
}

/** Gives a tool what all have in common: checked input, a deadline, text for its result or failure, and a log line. */
export function serveTool<Services>(tool: Tool<Services>, serving: Serving<Services>): McpTool {
  const { name, slow } = tool;
  const { scope, pending, redact, log } = serving;
  const parse = inputParser({ ...tool.input, ...scope });

  function perform(args: Record<string, unknown>, call: Call): Promise<Report> {
    const all = parse(args);
    const work = (from: Call, ms: number) => {
      const timed = new TimedCall(from, ms);
      const input = { ...all };
      for (const key in scope) delete input[key];
      return withNotices(timed, async () => tool.run(input, await serving.services(all, timed), timed));
    };
    const key = slow && name + JSON.stringify(all);
    const branch = branchIn(all);
    if (tool.effect !== "read") pending.onChange(key, branch);
    if (slow && key)
      return pending.run({ key, slow: tool.isIrreversible?.(all) ? "collect" : slow, branch }, call, work);
    return byDeadline(work(call, serving.answerMs), Date.now() + serving.answerMs + GRACE_MS, tooLate);
  }

  function failed(error: unknown, call: Call): { outcome: string; result: ToolResult } {
    if (hasCode(error, "pending")) {
      const body = `${messageOf(error)} Repeat this same call: it joins the work.`;
      return { outcome: "pending", result: toResult({ fields: { status: "pending" }, body }) };
    }
    const isBug = !(error instanceof UserError) && !call.signal.aborted;
    if (isBug)
      log("error", "tool crashed", { tool: name, error: error instanceof Error ? error.stack : String(error) });
    const text = isBug ? `The server has a bug: ${messageOf(error)}. Its log has the details.` : messageOf(error);
    const content = [{ type: "text", text: clip(redact(text), RESULT_CHARS) } as const];
    return { outcome: isBug ? "crashed" : "error", result: { content, isError: true } };
  }

  return {
    name,
    listing: () => listingOf(tool, scope),
    async call(args, call) {
      const started = Date.now();
      let outcome = "ok";
      let result: ToolResult;
      try {
        result = toResult(await perform(args, call));
      } catch (error) {
        ({ outcome, result } = failed(error, call));
      }
      log("info", "call", { tool: name, ms: Date.now() - started, outcome });
      return result;
    },
  };
}
