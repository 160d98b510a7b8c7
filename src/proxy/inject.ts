import { at, isObject, parseExact } from "./json.ts";
import { LINK_NAMES, type Link } from "./link.ts";
import { type Message, messageFrom } from "./message.ts";

/** What the link adds to a call's arguments, given the `inputSchema` of its tool. A wrong value is worse than none. */
export function valuesToFill(link: Link, schema: unknown, args: unknown): Link {
  if (!isObject(args ?? {})) return {};
  const named = (name: string) => at(args, name) ?? undefined;
  if (named("deploymentId") !== undefined) return {};
  if (LINK_NAMES.some((name) => named(name) !== undefined && named(name) !== link[name])) return {};
  const values: Link = {};
  for (const name of LINK_NAMES) {
    if (link[name] && named(name) === undefined && at(schema, "properties", name)) values[name] = link[name];
  }
  return values;
}

/** The `tools/call` with the link's values in it, or undefined when it is to go as it came. */
export function inject(call: Message, link: Link, schema: unknown): { message: Message; values: Link } | undefined {
  if (call.method !== "tools/call" || at(call.value, "id") === undefined) return undefined;
  const values = valuesToFill(link, schema, at(call.value, "params", "arguments"));
  if (Object.keys(values).length === 0) return undefined;
  const exact = parseExact(call.text);
  const params = at(exact, "params");
  if (!isObject(params)) return undefined;
  params.arguments = Object.assign(params.arguments ?? {}, values);
  return { message: messageFrom(exact), values };
}
