import { toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { UserError } from "../errors.ts";

const SHOWN_ISSUES = 5;

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Models send `null` for what they leave out. Arguments go no deeper than a list of objects. */
function withoutNulls(value: unknown, depth = 3): unknown {
  if (depth === 0) return value;
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, depth - 1));
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(entries.map(([key, item]) => [key, withoutNulls(item, depth - 1)]));
}

function choicesOf(schema: object): unknown[] {
  if ("wrapped" in schema && isRecord(schema.wrapped)) return choicesOf(schema.wrapped);
  return "options" in schema && Array.isArray(schema.options) ? schema.options : [];
}

/** Returns a parser of a tool's arguments, whose errors name what is wrong and what would be right. */
export function inputParser(entries: v.ObjectEntries): (args: Record<string, unknown>) => Record<string, unknown> {
  const schema = v.strictObject(entries);
  const choices = Object.entries(entries).flatMap(([name, entry]) =>
    choicesOf(entry).map((choice) => ({ name, choice })),
  );
  const folded = (value: unknown) => (typeof value === "string" ? value.trim().toLowerCase() : value);
  return (args) => {
    const given = withoutNulls(args);
    if (isRecord(given)) {
      for (const { name, choice } of choices) if (folded(given[name]) === folded(choice)) given[name] = choice;
    }
    const parsed = v.safeParse(schema, given, { abortPipeEarly: true });
    if (parsed.success) return parsed.output;
    const problems = parsed.issues.slice(0, SHOWN_ISSUES).map(describe);
    const names = Object.entries(entries).map(([name, entry]) => (entry.type === "optional" ? `${name}?` : name));
    throw new UserError(`${problems.join("\n")}\nThe arguments are: ${names.join(", ") || "none"}.`);
  };
}

function describe(issue: v.BaseIssue<unknown>): string {
  const path = (v.getDotPath(issue) ?? "").slice(0, 80);
  if (issue.type === "strict_object" && issue.expected === "never") return `Unknown argument ${path}.`;
  if (issue.type === "strict_object" && issue.input === undefined) return `${path} is required.`;
  if (!issue.message.startsWith("Invalid ")) return `${path} ${issue.message}.`;
  return `${path} must be ${issue.expected ?? `an ${issue.type}`}, not ${issue.received.slice(0, 80)}.`;
}

export function inputSchema(entries: v.ObjectEntries): object {
  const ignoreActions = ["check", "trim", "to_lower_case", "non_empty", "regex"];
  const { $schema: _, ...schema } = toJsonSchema(v.strictObject(entries), { target: "draft-2020-12", ignoreActions });
  return schema;
}
