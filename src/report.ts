/** What a tool answers: `key: value` lines, an empty line, then the body. Undefined fields are left out. */
export interface Report {
  fields: Record<string, string | number | boolean | undefined>;
  body?: string | undefined;
  image?: { mimeType: string; data: string } | undefined;
}

/** The most text in one result. */
export const RESULT_CHARS = 30_000;
/** The most text in a body, which leaves room for the fields and for notices. */
export const BODY_CHARS = 26_000;

/** Keeps the head and the tail of a long text, cut at line ends where there are any, and says what is left out. */
export function clip(text: string, limit: number, advice = ""): string {
  if (text.length <= limit) return text;
  const gap = (count: number) => `\n[… ${count} characters left out${advice && `. ${advice}`}]\n`;
  const room = Math.max(0, limit - gap(text.length).length);
  const head = headOf(text, Math.floor(room / 4));
  const tail = tailOf(text, room - head.length);
  return head + gap(text.length - head.length - tail.length) + tail;
}

/** At most `limit` characters from the start, without half a surrogate pair. */
export function headOf(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const lineEnd = text.lastIndexOf("\n", limit);
  return lineEnd > limit / 2 ? text.slice(0, lineEnd) : text.slice(0, limit).replace(/[\ud800-\udbff]$/, "");
}

/** At most `limit` characters from the end, without half a surrogate pair. */
export function tailOf(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const start = text.length - limit;
  const lineEnd = text.indexOf("\n", start - 1);
  if (lineEnd >= 0 && lineEnd < start + limit / 2) return text.slice(lineEnd + 1);
  return text.slice(start).replace(/^[\udc00-\udfff]/, "");
}

/** Values come from sandboxes and strangers, so a line break in one must not start another field. */
export function showReport({ fields, body }: Report): string {
  let head = "";
  for (const [key, value] of Object.entries(fields)) {
    if (value !== undefined) head += `${`${key}: ${value}`.replace(/\r\n|[\r\n]/g, "\\n")}\n`;
  }
  return clip(`${head}\n${body ?? ""}`, RESULT_CHARS);
}

/** A length of time in the largest unit that keeps it readable. */
export function showDuration(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}
