import { toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { UserError } from "../errors.ts";
import { isJsonObject } from "../mcp/jsonrpc.ts";

const SHOWN_ISSUES = 5;

/** The parts of valibot's schemas that say what a value should be. */
interface Shape {
  type: string;
  wrapped?: Shape;
  item?: Shape;
  value?: Shape;
  entries?: Record<string, Shape>;
  options?: unknown;
}

const Json = v.pipe(v.string(), v.parseJson());

/**
 * Reads a value as the model meant it, where there is no doubt: `null` or `""` for what it leaves out, JSON in a
 * string, a whole number for a text, a choice in another case. Anything else is left for the schema to refuse.
 */
function asMeant(value: unknown, shape: Shape | undefined): unknown {
  if (!shape) return value;
  if (shape.wrapped) return value === "" ? undefined : asMeant(value, shape.wrapped);
  if (shape.type === "string") return Number.isSafeInteger(value) || typeof value === "boolean" ? String(value) : value;
  if (typeof value === "string") {
    const folded = value.trim().toLowerCase();
    if (Array.isArray(shape.options)) return shape.options.find((choice) => choice.toLowerCase() === folded) ?? value;
    const json = v.safeParse(Json, shape.type === "boolean" ? folded : value);
    return json.success && typeof json.output !== "string" ? asMeant(json.output, shape) : value;
  }
  // Valibot would take a list for an object.
  if (Array.isArray(value)) return shape.item ? value.map((item) => asMeant(item, shape.item)) : "a list";
  if (!isJsonObject(value)) return value;
  const given = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(given.map(([key, item]) => [key, asMeant(item, shape.value ?? shape.entries?.[key])]));
}

function signature(name: string, shape: Shape): string {
  if (shape.wrapped) return signature(`${name}?`, shape.wrapped);
  return shape.item?.entries ? `${name}: [{${signatures(shape.item.entries)}}]` : name;
}

function signatures(entries: Record<string, Shape>): string {
  return Object.entries(entries)
    .map(([name, shape]) => signature(name, shape))
    .join(", ");
}

/** Returns a parser of a tool's arguments, whose errors name what is wrong and what would be right. */
export function inputParser(entries: v.ObjectEntries): (args: Record<string, unknown>) => Record<string, unknown> {
  const schema = v.strictObject(entries);
  return (args) => {
    const parsed = v.safeParse(schema, asMeant(args, schema), { abortPipeEarly: true });
    if (parsed.success) return parsed.output;
    const problems = parsed.issues.slice(0, SHOWN_ISSUES).map(describe);
    const optional = Object.values(entries).some(({ type }) => type === "optional")
      ? " Leave out any ? not needed."
      : "";
    throw new UserError(`${problems.join("\n")}\nThe arguments are: ${signatures(entries) || "none"}.${optional}`);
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
