import { createHash } from "node:crypto";
import { text } from "node:stream/consumers";

/** Thrown by a route to answer with an error. */
export const problem = (status, message, more) => ({ status, body: { message, ...more } });
export const notFound = () => problem(404, "Not Found");
export const invalid = (error) => problem(422, "Validation Failed", { errors: [{ code: "custom", ...error }] });

/** One page of `items`, as the whole body or under `key`. */
export function paged(items, { url }, key, more) {
  const size = Math.min(100, Number(url.searchParams.get("per_page") ?? 30));
  const page = Number(url.searchParams.get("page") ?? 1);
  const slice = items.slice((page - 1) * size, page * size);
  const link = (number, rel) => {
    const target = new URL(url);
    target.searchParams.set("page", number);
    return `<${target}>; rel="${rel}"`;
  };
  const links = [page > 1 && link(page - 1, "prev"), page * size < items.length && link(page + 1, "next")];
  return {
    headers: links.some(Boolean) ? { link: links.filter(Boolean).join(", ") } : {},
    body: key ? { total_count: items.length, [key]: slice, ...more } : slice,
  };
}

/** `routes` maps "METHOD path pattern", relative to a repository unless it starts with a slash, to a handler. */
export async function serveRest({ request, response, url, hub, routes }) {
  const input = await text(request);
  const fault = hub.faults.find(({ match, times }) => times > 0 && match.test(`${request.method} ${request.url}`));
  if (fault) fault.times--;
  fault?.before?.();
  const skipped = fault && !fault.applied && (fault.status || fault.drop || fault.hang);
  const answer = skipped ? undefined : answerOf({ request, url, hub, routes, input });
  if (fault?.hang) return;
  if (fault?.drop) return response.destroy();

  const { status = 200, headers, body = { message: "Failed" } } = fault?.status ? fault : answer;
  const json = JSON.stringify(body);
  const etag = `"${createHash("sha1").update(json).digest("hex")}"`;
  const unchanged = status === 200 && request.headers["if-none-match"] === etag;
  const date = new Date(hub.now()).toUTCString();
  response.writeHead(unchanged ? 304 : status, { "content-type": "application/json", date, etag, ...headers });
  response.end(json);
}

function answerOf({ request, url, hub, routes, input }) {
  if (request.headers.authorization?.replace(/^(Bearer|token) /, "") !== hub.token) {
    return problem(401, "Bad credentials");
  }
  const path = url.pathname.replace(/^\/api(\/v3)?/, "");
  const [, name, id, rest = ""] = /^\/(?:repos\/([^/]+\/[^/]+)|repositories\/(\d+))(?:\/(.*))?$/.exec(path) ?? [];
  const repository = name ? hub.repositories.get(name.toLowerCase()) : hub.all().find((one) => `${one.id}` === id);
  if ((name || id) && !repository) return notFound();
  if (name && name.toLowerCase() !== repository.fullName.toLowerCase()) {
    const location = `${hub.apiUrl}/repositories/${repository.id}${rest && `/${rest}`}${url.search}`;
    return { ...problem(request.method === "GET" ? 301 : 307, "Moved Permanently"), headers: { location } };
  }
  for (const [pattern, route] of Object.entries(routes)) {
    const match = new RegExp(`^${pattern}$`).exec(`${request.method} ${repository ? rest : path}`);
    if (!match) continue;
    try {
      const context = { hub, repository, url, query: Object.fromEntries(url.searchParams) };
      return route({ ...context, body: input && JSON.parse(input) }, ...match.slice(1).map(decodeURIComponent));
    } catch (error) {
      if (error instanceof Error) throw error;
      return error;
    }
  }
  return notFound();
}
