import { expect, test } from "vitest";
import { checkpointNameOf, createNotary } from "../../src/repository/marker.ts";
import { parseRepository } from "../../src/repository/name.ts";
import { seeded } from "../support/random.ts";

const GITHUB = "https://github.com";
const shop = parseRepository("acme/shop", GITHUB);
const notary = createNotary("secret", GITHUB);
const identify = (reply, info = {}) =>
  notary.identify({ marker: null, claim: null, ...reply }, { id: "one", createdAt: Date.now(), ...info });

/** Format 1 as users have it stored. Every later release must still read it. */
const STORED = {
  format: 1,
  repository: "github.com/acme/shop",
  sandboxId: "one",
  worktree: "/root/workspaces/acme/shop",
  options: { cpu: 2 },
  signature: "c6C5TcvoH9JKdgACrjAki0Y-nuHWOHUN_RXMpm3dvOg",
};

test("a stored marker still opens, and a stored checkpoint is still found", () => {
  expect(identify({ marker: JSON.stringify(STORED) }).tenant).toEqual({
    repository: shop,
    options: { cpu: 2 },
    marked: true,
  });
  expect(checkpointNameOf(shop)).toBe("mcp-auto-c566806a55dcd4dd646c-acme.shop");
  expect(checkpointNameOf(parseRepository(`gitlab.com/a/b/${"c".repeat(100)}`, GITHUB))).toMatch(/^[\w.-]{63}$/);
});

test("a fork's copy of the marker counts for nothing", () => {
  expect(identify({ marker: notary.marker(shop, "one", {}) }, { id: "fork" })).toEqual({ info: expect.anything() });
});

test.each([
  [{ repository: "github.com/acme/secret" }, "acme/secret"],
  [{ options: { networkIsolation: "PRIVATE" } }, "acme/shop"],
  [{ format: 2 }, "acme/shop"],
  [{ signature: "" }, "acme/shop"],
])("a marker changed by %j is disputed", (change, disputed) => {
  expect(identify({ marker: JSON.stringify({ ...STORED, ...change }) })).toEqual({ info: expect.anything(), disputed });
});

test("a claim counts only in a sandbox made at about its time", () => {
  const claim = notary.claim(shop, {}, undefined);
  expect(identify({ claim }).tenant).toMatchObject({ repository: shop, marked: false });
  for (const minutes of [-3, 61])
    expect(identify({ claim }, { createdAt: Date.now() + minutes * 60_000 }).tenant).toBeUndefined();
  expect(identify({ claim: createNotary("other", GITHUB).claim(shop, {}, undefined) }).tenant).toBeUndefined();
});

test("no damage to a marker throws, or yields anything but what was signed", () => {
  const text = JSON.stringify(STORED);
  for (let seed = 0; seed < 500; seed++) {
    const random = seeded(seed);
    const at = random.int(0, text.length);
    const marker =
      text.slice(0, at) + random.text(0, 2, ['"', "1", "é", "}", "/", " "]) + text.slice(at + random.int(0, 3));
    const { tenant } = identify({ marker, claim: marker });
    expect([undefined, { repository: shop, options: { cpu: 2 }, marked: true }], marker).toContainEqual(tenant);
  }
});
