import type { Readable, Writable } from "node:stream";
import { UserError } from "../errors.ts";
import { isLoopback } from "../loopback.ts";
import { runBridge } from "./bridge.ts";
import { type Env, given, readCliConfig, resolveLink } from "./link.ts";
import { chooseLogin } from "./login.ts";

export interface ProxyOptions {
  url: string;
  env: Env;
  cwd: string;
  home: string;
  stdin: Readable;
  stdout: Writable;
  stderr: Writable;
}

/** Bridges stdio to a Streamable HTTP server. Resolves after the end of input, once every request has its answer. */
export async function runProxy({ url: typed, env, cwd, home, ...stdio }: ProxyOptions): Promise<void> {
  const url = parseServerUrl(typed);
  const silenceMs = parseTimeout(env.MCP_PROXY_TIMEOUT_SECONDS);
  // Always the production file: whatever RAILWAY_ENV says, only Railway's production server is sent a login.
  const readLogin = () => chooseLogin(url, env, () => readCliConfig(home), Date.now());
  // A malformed token stops the start, not each request.
  readLogin();
  const link = resolveLink(readCliConfig(home, env.RAILWAY_ENV), cwd, env);
  await runBridge({ url, link, readLogin, silenceMs, ...stdio });
}

/** Its errors never quote the URL, which may hold a secret. */
export function parseServerUrl(typed: string): URL {
  const url = URL.parse(typed.trim());
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new UserError("The proxy needs the server's whole URL, such as https://example.com/mcp.");
  }
  if (url.username || url.password) {
    throw new UserError("The URL holds a user name or a password. Remove it, and put the token in MCP_PROXY_TOKEN.");
  }
  if (url.protocol === "http:" && !isLoopback(url.hostname)) {
    throw new UserError(`Plain http would expose the token, so it is only for loopback. Use https://${url.host}.`);
  }
  return url;
}

function parseTimeout(typed: string | undefined): number {
  const seconds = Number(given(typed) ?? 300);
  if (seconds > 0 && seconds <= 86_400) return Math.ceil(seconds * 1000);
  throw new UserError("MCP_PROXY_TIMEOUT_SECONDS must be a number above 0 and at most 86400. Correct or remove it.");
}
