import { hash } from "node:crypto";
import { html, raw } from "hono/html";

const STYLE = `
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif; }
* { box-sizing: border-box; }
body { max-width: 32rem; margin: 8vh auto; padding: 0 1.25rem; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; line-height: 1.25; }
h2 { margin: 1.5rem 0 0; font-size: 1.125rem; }
h2 + * { margin-top: .25rem; }
ol { padding-left: 1.25rem; }
pre { padding: .75rem 1rem; border-radius: .5rem; background: #8882; white-space: pre-wrap; user-select: all; }
dl { padding: .25rem 1rem 1rem; border: 1px solid #8886; border-radius: .5rem; overflow: hidden; }
dt { margin-top: .75rem; }
dd { margin: 0; }
dt, small { font-size: .875rem; opacity: .75; }
small, label { display: block; }
label { margin: 1.5rem 0 .25rem; }
input, button { font: inherit; padding: .5rem .75rem; border: 1px solid #888; border-radius: .375rem; }
input { width: 100%; }
button { min-width: 7rem; margin: 1rem .5rem 0 0; background: none; color: inherit; cursor: pointer; }
button[value=allow] { background: #2457d6; border-color: #2457d6; color: #fff; }
[role=alert] { margin: .5rem 0 0; color: light-dark(#b3261e, #ff9c94); }
`;

const HEADERS = {
  "content-type": "text/html; charset=utf-8",
  "cache-control": "no-store",
  // No `form-action`: browsers apply it to the redirect that follows the form, too.
  "content-security-policy": `default-src 'none'; style-src 'sha256-${hash("sha256", STYLE, "base64")}'; base-uri 'none'; frame-ancestors 'none'`,
  "x-frame-options": "DENY",
  "x-content-type-options": "nosniff",
  // Under `no-referrer` the form would be sent with `Origin: null`, which is refused.
  "referrer-policy": "same-origin",
};

/** The frame of every page that the server shows. It runs no script, and loads nothing. */
export async function page(title: string, content: ReturnType<typeof html>, status: number): Promise<Response> {
  const document = await html`<!doctype html>
<html lang="en">
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>${title}</title>
  <style>${raw(STYLE)}</style>
  <main>
    <small>railway-sandbox-mcp</small>
    <h1>${title}</h1>
    ${content}
  </main>
</html>`;
  return new Response(document.toString(), { status, headers: HEADERS });
}
