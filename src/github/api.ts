import * as v from "valibot";
import { UserError } from "../errors.ts";
import { Refusal } from "./refusal.ts";
import { type Account, createTransport, type Limits } from "./transport.ts";

export type GitHub = ReturnType<typeof createGitHub>;
/** One tool call's access to one repository. Paths are relative to the repository, unless they start with `/`. */
export type Api = ReturnType<typeof openApi>;
type Schema<Output> = v.GenericSchema<unknown, Output>;

const MOST_PAGES = 30;
const Json = v.fallback(v.pipe(v.string(), v.parseJson()), undefined);

export function createGitHub({ apiUrl, token }: { apiUrl: string; token: string }) {
  const account = { token, limitedUntil: 0 };
  const root = apiUrl.replace(/\/+$/, "");
  let last: Promise<unknown> = Promise.resolve();
  return {
    open: (repository: string, limits: Limits) => openApi(root, account, repository, limits),
    /** For work that looks before it writes: one at a time, so that each sees what the one before it made. */
    inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
      const result = last.then(work, work);
      last = result;
      return result;
    },
  };
}

function openApi(root: string, account: Account, repository: string, limits: Limits) {
  const { send, download, sleep, now, hide } = createTransport(account, limits);
  /** Earlier answers by URL: polling with their ETags costs none of the rate limit. */
  const known = new Map<string, { etag: string | undefined; data: unknown; more: boolean }>();
  const urlOf = (path: string) => root + (path.startsWith("/") ? path : `/repos/${repository}${path && `/${path}`}`);

  /** The caller is sent to the new name, so that it passes the same checks as any other. */
  async function moved(location: string): Promise<UserError> {
    const path = location.startsWith(`${root}/`) ? location.slice(root.length) : "";
    const [, id, name, number] =
      /^\/(?:repositories\/(\d+)|repos\/([\w.-]+\/[\w.-]+))(?:\/issues\/(\d+))?/.exec(path) ?? [];
    const found = id && v.parse(Json, (await send("GET", `${root}/repositories/${id}`)).text);
    const target = v.is(v.object({ full_name: v.string() }), found) ? found.full_name : name;
    if (!target) return new UserError("GitHub's API redirects elsewhere. Ask the operator to check GITHUB_API_URL.");
    const place = `repository ${target}${number ? ` and number ${number}` : ""}`;
    return new UserError(`That has moved from ${repository}, and nothing was changed. Repeat the call with ${place}.`);
  }

  async function dataOf({ response, text }: { response: Response; text: string }): Promise<unknown> {
    const data = v.parse(Json, text);
    if (response.ok) return data;
    if (response.status < 400) throw await moved(response.headers.get("location") ?? "");
    throw new Refusal(repository, response, data);
  }

  async function page<Output>(path: string, schema: Schema<Output>) {
    const earlier = known.get(path);
    const answer = await send("GET", urlOf(path), { etag: earlier?.etag });
    const { status, headers } = answer.response;
    const more = /rel="next"/.test(headers.get("link") ?? "");
    const etag = headers.get("etag") ?? undefined;
    const latest = status === 304 && earlier ? earlier : { etag, more, data: await dataOf(answer) };
    known.set(path, latest);
    return { data: expected(schema, latest.data), more: latest.more };
  }

  return {
    repository,
    now,
    hide,
    page,
    get: async <Output>(path: string, schema: Schema<Output>) => (await page(path, schema)).data,

    /** Every page. They are asked for by number, so the token goes to no URL that an answer chose. */
    async list<Item>(path: string, schema: Schema<Item[]>): Promise<Item[]> {
      const items: Item[] = [];
      for (let number = 1; number <= MOST_PAGES; number++) {
        const { data, more } = await page(
          `${path}${path.includes("?") ? "&" : "?"}per_page=100&page=${number}`,
          schema,
        );
        items.push(...data);
        if (!more) return items;
      }
      throw new UserError(`That has over ${MOST_PAGES * 100} comments or checks, too many to read. Open it on GitHub.`);
    },

    async write<Output>(method: "POST" | "PATCH" | "PUT", path: string, body: object, schema: Schema<Output>) {
      return expected(schema, await dataOf(await send(method, urlOf(path), { body })));
    },

    /** Runs a GraphQL mutation, and returns the messages of its errors. */
    async mutate(query: string, variables: object): Promise<string[]> {
      const answer = await send("POST", `${root.replace(/\/v3$/, "")}/graphql`, { body: { query, variables } });
      const Result = v.object({ errors: v.optional(v.array(v.object({ message: v.string() })), []) });
      return expected(Result, await dataOf(answer)).errors.map(({ message }) => message);
    },

    /** The text behind a path that redirects to a signed URL. */
    async *stream(path: string): AsyncGenerator<string> {
      const { response, text } = await send("GET", urlOf(path));
      const location = response.headers.get("location");
      if (response.status !== 302 || !location) throw new Refusal(repository, response, v.parse(Json, text));
      yield* download(location);
    },

    /** Looks until `done` or the time `until`, less and less often, and returns what it saw last. */
    async poll<Seen>(until: number, look: () => Promise<Seen>, done: (seen: Seen) => boolean): Promise<Seen> {
      // What follows a wait, such as reading logs or merging, needs time too.
      const last = Math.min(until, limits.deadline - 6000);
      for (let pause = 250; ; pause = Math.min(pause * 2, 4000)) {
        const seen = await look();
        if (done(seen) || Date.now() >= last) return seen;
        await sleep(Math.max(1, Math.min(pause, last - Date.now())));
      }
    },
  };
}

export function expected<Output>(schema: Schema<Output>, data: unknown): Output {
  const result = v.safeParse(schema, data);
  if (result.success) return result.output;
  const at = v.getDotPath(result.issues[0]) ?? "its top";
  throw new UserError(
    `The answer is not what GitHub's API sends (at ${at}). Ask the operator to check GITHUB_API_URL.`,
  );
}
