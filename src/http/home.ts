import { html } from "hono/html";
import { page } from "../auth/layout.ts";
import { resourceAt } from "../auth/protocol.ts";
import { isLoopback } from "../loopback.ts";
import { shellWord } from "../shell.ts";

/** Anyone may open this, so it is given nothing but the address that they came to. */
export function homePage(origin: string): Promise<Response> {
  const url = resourceAt(origin);
  const chatClients = isLoopback(new URL(origin).hostname)
    ? html`<p>They cannot reach an address on your own computer. <code>scripts/deploy</code> puts a server on Railway
        for them.</p>`
    : html`<ol>
        <li>In Claude, open <b>Customize</b>, then <b>Connectors</b>, and add a custom connector. In ChatGPT, open
          <b>Plugins</b>, and add a custom MCP server with OAuth.</li>
        <li>Enter the address above. Leave the client id and secret empty.</li>
        <li>Paste <code>MCP_AUTH_TOKEN</code> into the sign-in page that opens.</li>
      </ol>`;
  const content = html`
    <p>It gives a chat client a development machine for each repository, where the model edits, tests, commits and
      pushes. The client connects to:</p>
    <pre>${url}</pre>
    <p>Only the owner can sign in, with the <code>MCP_AUTH_TOKEN</code> from this server's settings.</p>
    <h2>Claude and ChatGPT</h2>
    ${chatClients}
    <h2>Claude Code</h2>
    <p>With <code>MCP_AUTH_TOKEN</code> exported:</p>
    <pre>claude mcp add --transport http sandbox ${shellWord(url)} --header "Authorization: Bearer $MCP_AUTH_TOKEN"</pre>
    <h2>Then ask</h2>
    <p>“Fix issue 12 in acme/shop, and open a pull request.”</p>
    <small>Other clients are in <code>docs/clients.md</code>, which comes with the server.</small>`;
  return page("This MCP server is running", content, 200);
}
