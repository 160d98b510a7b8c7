import type { IncomingMessage } from "node:http";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { messageOf, UserError } from "../errors.ts";

/** Git sends keep-alives every few seconds while it packs, but hooks on the server can be quiet for longer. */
const SILENCE_MS = 120_000;
const ANSWER_CHARS = 64 * 1024;

export interface Outgoing {
  method: string;
  headers: Record<string, string>;
  body?: Readable | undefined;
  signal?: AbortSignal | undefined;
}

/** One request, on `node:http`, since `fetch` holds a request's body. `who` names the other end in an error. */
export function send(who: string, url: string, { body, ...options }: Outgoing): Promise<IncomingMessage> {
  const client = url.startsWith("https:") ? process.getBuiltinModule("https") : process.getBuiltinModule("http");
  return new Promise<IncomingMessage>((resolve, reject) => {
    const request = client.request(url, { ...options, timeout: SILENCE_MS });
    request.on("response", resolve).on("error", reject);
    request.on("timeout", () => request.destroy(new Error("no answer")));
    if (body) pipeline(body.once("error", reject), request).catch(reject);
    else request.end();
  }).catch((error) => {
    if (error instanceof UserError) throw error;
    throw new UserError(`${who} could not be reached (${messageOf(error)}). Try again shortly.`);
  });
}

/** Where a redirect leads, if the response is one. */
export function redirectOf(url: string, { statusCode = 0, headers }: IncomingMessage): URL | null {
  return statusCode >= 300 && statusCode < 400 && headers.location ? URL.parse(headers.location, url) : null;
}

/** The start of an answer, which is all of any honest one here. */
export async function readStart(response: Readable): Promise<string> {
  let text = "";
  for await (const chunk of response.setEncoding("utf8")) {
    text += chunk;
    if (text.length > ANSWER_CHARS) break;
  }
  return text;
}
