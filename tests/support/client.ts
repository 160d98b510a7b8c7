import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

/** A tool's result: its fields, `body`, the whole `text`, `content` and `isError`. */
export function readResult({ content, isError = false }) {
  const { text } = content[0];
  const end = text.indexOf("\n\n");
  const lines = isError ? [] : text.slice(0, end).split("\n");
  const fields = Object.fromEntries(lines.map((line) => line.split(/: (.*)/, 2)));
  return { ...fields, body: text.slice(end + 2), text, content, isError };
}

/** Ways to call tools through `callTool`, which gives a raw result. */
export function toolsOf(callTool) {
  const attempt = async (name, args = {}, options = undefined) => readResult(await callTool(name, args, options));

  /** Repeats a pending call, as a model would, and throws on an error. */
  async function call(name, args, options) {
    const result = await attempt(name, args, options);
    if (result.isError) throw new Error(`${name} failed: ${result.text}`);
    return result.status === "pending" && !name.startsWith("github_") ? call(name, args, options) : result;
  }

  return {
    attempt,
    call,
    /** Resolves to the error's text, and throws if there was none. */
    async refusal(name, args) {
      const result = await attempt(name, args);
      if (!result.isError) throw new Error(`${name} was not refused: ${result.text}`);
      return result.text;
    },
    prepare: (repository, branch, more) => call("repository_prepare", { repository, branch, ...more }),
    exec: (sandbox, command, more) => call("sandbox_exec", { sandbox, command, ...more }),
    write: (sandbox, path, content) => call("sandbox_write_file", { sandbox, path, content }),
    read: async (sandbox, path) => (await call("sandbox_read_file", { sandbox, path })).body,
  };
}

/** The official client, over HTTP. */
export async function connect(url, token, fetch) {
  const client = new Client({ name: "test", version: "1" });
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit, fetch }));
  return { client, ...toolsOf((name, args, options) => client.callTool({ name, arguments: args }, options)) };
}
