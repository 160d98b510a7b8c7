import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { exactly } from "../../src/relay/exact.ts";
import { createRelay } from "../../src/relay/relay.ts";
import { createUpstream } from "../../src/relay/upstream.ts";
import { parseRepository } from "../../src/repository.ts";
import { oidOf } from "../support/github/lfs.ts";
import { startGitHub } from "../support/github/server.ts";
import { seeded } from "../support/random.ts";

const UPDATE = { ref: "refs/heads/topic", commit: "a".repeat(40) };
let github;
let relay;
let own;

beforeAll(async () => {
  github = await startGitHub();
  for (const name of ["acme/shop", "acme/lib", "acme/secret"]) {
    github.addRepository(name, { private: true });
    github.addLfsObject(name, name);
  }
  const settings = { rules: { serverUrl: github.serverUrl, allowed: [] }, dependencies: ["acme/lib"] };
  relay = createRelay(createUpstream(github.token), settings);
  own = parseRepository("acme/shop", github.serverUrl);
});
afterAll(() => github.close());

const pathOf = (name, bytes) => `/${name}.git/info/lfs/objects/${oidOf(bytes)}/${bytes.length}`;
const ask = (method, path, body, id = "box") => relay.carry(id, own, { value: { method, path, headers: {} }, body });
const upload = (name, bytes, { sent = bytes, id } = {}) =>
  ask("PUT", pathOf(name, bytes), Readable.from(Buffer.from(sent)), id);
const pushing = (work) => relay.allowing("box", UPDATE, work);

test.each(["acme/shop", "acme/lib"])("an object of %s comes as bytes alone, with no header", async (name) => {
  const { value, body } = await ask("GET", pathOf(name, name));
  expect([value, await text(body)]).toEqual([{ status: 200, headers: {} }, name]);
});

test("what the rules do not allow is refused before GitHub is asked", async () => {
  const before = github.requests.length;
  await expect(ask("GET", pathOf("acme/secret", "acme/secret"))).rejects.toThrow("may not read");
  await expect(upload("acme/shop", "x")).rejects.toThrow("repository_push");
  await expect(pushing(() => upload("acme/lib", "x"))).rejects.toThrow("repository_push");
  await expect(pushing(() => upload("acme/shop", "x", { id: "another" }))).rejects.toThrow("repository_push");
  await expect(pushing(() => ask("PUT", pathOf("acme/shop", "x")))).rejects.toThrow("could not read");
  for (const path of ["objects/batch", "locks", "verify"]) {
    await expect(ask("POST", `/acme/shop.git/info/lfs/${path}`, Readable.from([]))).rejects.toThrow("only");
  }
  expect(github.requests).toHaveLength(before);
});

test.each(["wrong", "rig", "right and more"])(
  "an upload that sends %j for another object is not stored",
  async (sent) => {
    await expect(pushing(() => upload("acme/shop", "right", { sent }))).rejects.toThrow("damaged");
    expect(github.lfsObjects("acme/shop").has(oidOf("right"))).toBe(false);
  },
);

test("an object that the server has is not sent again", async () => {
  const before = github.requests.length;
  await pushing(() => upload("acme/shop", "acme/shop"));
  expect(github.requests.slice(before).map(({ path }) => path)).toEqual(["/acme/shop.git/info/lfs/objects/batch"]);
});

test("storage, and a host that it redirects to, get no token, and that host gets none of storage's headers", async () => {
  const seen = [];
  const cache = createServer(({ headers }, response) => response.end(String(seen.push(headers))));
  await once(cache.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => cache.close().closeAllConnections());
  github.setLfsQuirks("acme/lib", { redirectsTo: `http://127.0.0.1:${cache.address().port}` });
  expect(await text((await ask("GET", pathOf("acme/lib", "acme/lib"))).body)).toBe("1");
  expect(Object.keys(seen[0]).sort()).toEqual(["connection", "host", "user-agent"]);
  const stored = github.requests.findLast(({ path }) => path.includes("signature="));
  expect(stored.headers).not.toHaveProperty("authorization");
});

test("an address that is not https is not followed", async () => {
  github.setLfsQuirks("acme/lib", { redirectsTo: "ftp://127.0.0.1" });
  await expect(ask("GET", pathOf("acme/lib", "acme/lib"))).rejects.toThrow("not https");
});

test("once a download has failed slowly, the repository's next ones fail at once, and other repositories' work", async () => {
  github.setLfsQuirks("acme/lib", { statuses: Array(5).fill(503) });
  await expect(ask("GET", pathOf("acme/lib", "acme/lib"))).rejects.toThrow("HTTP 503");
  const before = github.requests.length;
  await expect(ask("GET", pathOf("acme/lib", "acme/lib"))).rejects.toThrow("HTTP 503");
  expect(github.requests).toHaveLength(before);
  expect(await text((await ask("GET", pathOf("acme/shop", "acme/shop"))).body)).toBe("acme/shop");
});

test("only the right bytes are passed on whole, however they are cut", async () => {
  for (let seed = 0; seed < 300; seed++) {
    const random = seeded(seed);
    const chunks = random.list(1, 5, () => random.text(0, 4, [..."ab"]));
    const whole = chunks.join("");
    const right = random.pick([whole, whole.slice(1), `${whole}a`, random.text(1, 6, [..."ab"])]) || "a";
    let passed = "";
    const failed = await (async () => {
      const source = Readable.from(chunks.map((chunk) => Buffer.from(chunk)));
      for await (const chunk of exactly({ oid: oidOf(right), size: right.length }, source)) passed += chunk;
    })().catch(() => true);
    if (right === whole) expect([failed, passed], `seed ${seed}`).toEqual([undefined, whole]);
    else expect([failed, passed.length < right.length], `seed ${seed}`).toEqual([true, true]);
  }
});
