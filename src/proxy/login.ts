import { UserError } from "../errors.ts";
import { at, textAt } from "./json.ts";
import { type Env, given } from "./link.ts";

export interface Login {
  token: string | undefined;
  /** What to do when the token is missing or refused. */
  advice: string;
  /** It comes from the Railway CLI's file, so it is required, and it can change while the proxy runs. */
  stored: boolean;
}

const RAILWAY_ORIGIN = "https://mcp.railway.com";
const NO_RESTART = "in a terminal, then try again. No restart is needed.";

/** The credential for one request to `url`. `readConfig` is called only when the CLI's login may be sent. */
export function chooseLogin(url: URL, env: Env, readConfig: () => unknown, nowMs: number): Login {
  if (url.origin !== RAILWAY_ORIGIN) return fromVariable(env, "MCP_PROXY_TOKEN");
  const login = fromVariable(env, "RAILWAY_API_TOKEN");
  return login.token ? login : storedLogin(readConfig(), nowMs);
}

function fromVariable(env: Env, name: string): Login {
  const token = given(env[name]?.replace(/^\s*bearer\s/i, ""));
  if (token && /[^\x20-\x7e]/.test(token)) {
    throw new UserError(`${name} holds a line break or a character outside ASCII. Set it to the token alone.`);
  }
  const advice = `Set ${name} to a token that this server accepts, in the client's entry for the proxy, and restart it.`;
  return { token, advice, stored: false };
}

/** Never refreshes: a refresh token works once, and using the CLI's would sign the user out. */
function storedLogin(config: unknown, nowMs: number): Login {
  const accessToken = given(textAt(config, "user", "accessToken"));
  const expiresAt = at(config, "user", "tokenExpiresAt");
  if (accessToken && typeof expiresAt === "number" && expiresAt * 1000 <= nowMs) {
    const advice = `The Railway login has expired. To renew it, run \`railway whoami\` ${NO_RESTART}`;
    return { token: undefined, advice, stored: true };
  }
  const token = accessToken ?? given(textAt(config, "user", "token"));
  return { token, advice: `Sign in to Railway: run \`railway login\` ${NO_RESTART}`, stored: true };
}
