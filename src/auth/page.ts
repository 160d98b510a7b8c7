import { html } from "hono/html";
import { page } from "./layout.ts";
import { GRANT_DAYS } from "./protocol.ts";
import { isLocalRedirect } from "./redirects.ts";

export interface Consent {
  origin: string;
  clientName: string;
  redirect: string;
}

export function consentPage({ origin, clientName, redirect }: Consent, problem?: string): Promise<Response> {
  const target = new URL(redirect);
  const content = html`
    <p>It will be able to run commands in your sandboxes, and to use this server's access to your repositories, for
      ${GRANT_DAYS} days. Allow it only if you started this yourself, just now.</p>
    <dl>
      <dt>The client calls itself</dt>
      <dd><b><bdi>${clientName}</bdi></b></dd>
      <dt>Its sign-in code goes to</dt>
      <dd><b>${showTarget(target)}</b><small>${target.href}</small></dd>
      <dt>It gets access to</dt>
      <dd><b>${new URL(origin).host}</b></dd>
    </dl>
    <form method="post">
      <label for="token">This server's <code>MCP_AUTH_TOKEN</code></label>
      <input id="token" name="token" type="password" autocomplete="current-password" required autofocus>
      ${problem && html`<p role="alert">${problem}</p>`}
      <button name="decision" value="allow">Allow</button>
      <button name="decision" value="deny" formnovalidate>Deny</button>
    </form>`;
  return page("Allow this client to use your sandboxes?", content, problem ? 403 : 200);
}

export function problemPage(problem: string): Promise<Response> {
  return page("This sign-in cannot go on", html`<p>${problem}</p>`, 400);
}

function showTarget(url: URL): string {
  if (isLocalRedirect(url)) return `A program on this computer (${url.host})`;
  return url.protocol.startsWith("http") ? url.host : `The app on this computer that opens ${url.protocol} links`;
}
