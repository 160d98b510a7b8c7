import { readFileSync } from "node:fs";
import { parse } from "dotenv";
import { hasCode, messageOf, UserError } from "../errors.ts";
import { isSetting, SERVER_NAMES } from "./names.ts";

/** The shortest names, such as `HOST=`, are also part of ordinary values. */
const SWALLOWED = new RegExp(`(${SERVER_NAMES.filter((name) => name.includes("_")).join("|")})[ \\t]*=`);

/** The `NAME=value` lines of a settings file. No error quotes the file, which holds secrets. */
export function readSettingsFile(path: string): Record<string, string> {
  const text = readText(path);
  // Node's own parser takes the next line for the value of `NAME=` and a space.
  const values = parse(text);
  const unread = firstUnreadLine(text, values);
  if (unread !== undefined) {
    throw new UserError(
      `Line ${unread} of ${path} is not a setting. Write NAME=value on one line, or start the line with # to leave it out.`,
    );
  }
  for (const [name, value] of Object.entries(values)) {
    const [, swallowed] = SWALLOWED.exec(value) ?? [];
    if (!swallowed) continue;
    throw new UserError(
      `The value of ${name}, in ${path}, holds ${swallowed}=. Close its quote, or start a new line before ${swallowed}.`,
    );
  }
  return values;
}

function readText(path: string): string {
  const notText = new UserError(
    `${path} is not UTF-8 text. Save it as UTF-8: Windows PowerShell's > and Notepad's "Unicode" write UTF-16.`,
  );
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    if (hasCode(error, "ERR_ENCODING_INVALID_ENCODED_DATA")) throw notText;
    throw new UserError(`The settings file ${path} cannot be read (${messageOf(error)}). Check the path of --config.`);
  }
  if (text.includes("\0")) throw notText;
  return text;
}

/** The parser skips what it does not understand, and a skipped line may be the one that limits the repositories. */
function firstUnreadLine(text: string, values: Record<string, string>): number | undefined {
  const lines = text.split(/\r\n?|\n/);
  for (let index = 0; index < lines.length; index++) {
    const line = lines[index] ?? "";
    if (/^\s*(#|$)/.test(line)) continue;
    const [name] = Object.keys(parse(line));
    if (name === undefined || !Object.hasOwn(values, name)) return index + 1;
    // A token in base64 on a line of its own reads as a name, which the banner would show.
    if (!isSetting(name) && values[name] === "=") return index + 1;
    index += continuationLines(lines, index, name);
  }
  return undefined;
}

/** How many more lines the quoted value that starts at `index` takes up. */
function continuationLines(lines: string[], index: number, name: string): number {
  const start = parse(lines[index] ?? "")[name];
  const quote = start?.match(/^["'`]/)?.[0];
  if (!quote) return 0;
  const closing = lines.findIndex((line, at) => at > index && line.replaceAll(`\\${quote}`, "").includes(quote));
  if (closing < 0) return 0;
  const whole = parse(lines.slice(index, closing + 1).join("\n"))[name];
  return whole === start ? 0 : closing - index;
}
