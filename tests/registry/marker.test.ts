import { expect, test } from "vitest";
import { createMarkers } from "../../src/registry/marker.ts";
import { nextName } from "../../src/registry/slots.ts";
import { parseRepository } from "../../src/repository.ts";
import { seeded } from "../support/random.ts";

const GITHUB = "https://github.com";
const shop = parseRepository("acme/shop", GITHUB);
const markers = createMarkers("secret", GITHUB);
const identify = (reply, info = {}) =>
  markers.identify({ marker: null, claim: null, ...reply }, { id: "one", createdAt: Date.now(), ...info });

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
  expect(identify({ marker: JSON.stringify(STORED) }).assignment).toEqual({
    repository: shop,
    options: { cpu: 2 },
    marked: true,
  });
  expect(nextName(shop, "awake")).toBe("mcp-auto-c566806a55dcd4dd646c-acme.shop");
  expect(nextName(parseRepository(`gitlab.com/a/b/${"c".repeat(100)}`, GITHUB), "awake")).toMatch(/^[\w.-]{63}$/);
});

test("a fork's copy of the marker counts for nothing", () => {
  expect(identify({ marker: markers.marker(shop, "one", {}) }, { id: "fork" })).toEqual({ info: expect.anything() });
});

test.each([
  [{ repository: "github.com/acme/secret" }, "acme/secret"],
  [{ options: { networkIsolation: "PRIVATE" } }, "acme/shop"],
  [{ format: 2 }, "acme/shop"],
  [{ signature: "" }, "acme/shop"],
])("a marker changed by %j is disputed", (change, disputed) => {
  const identity = identify({ marker: JSON.stringify({ ...STORED, ...change }) });
  expect([identity.assignment, identity.disputed]).toEqual([undefined, disputed]);
  expect(identity.unsignedOptions).not.toHaveProperty("networkIsolation");
});

test.each([
  ["secret", "changed", true],
  ["changed", "other", true],
  ["changed", "changed too", false],
  ["changed", undefined, false],
  ["other", "secret", false],
])("with the secrets %s and %s, a marker and a claim hold: %s", (secret, otherSecret, holds) => {
  const signer = createMarkers("secret", GITHUB, "other");
  const reader = createMarkers(secret, GITHUB, otherSecret);
  const info = { id: "one", createdAt: Date.now() };
  const replies = [
    { marker: signer.marker(shop, "one", {}), claim: null },
    { marker: null, claim: signer.claim(shop, {}, undefined) },
  ];
  expect(replies.map((reply) => "assignment" in reader.identify(reply, info))).toEqual([holds, holds]);
});

test("the repository of any marker or claim comes back as it was signed", () => {
  const hosts = ["gitea", "gitea:3000", "git.example.com", "10.0.0.7:8443", "[fd00::1]", "ghe"];
  const parts = ["me", "a.b", "tree", "src", "-", "x.git", ".github", "Shop"];
  for (let seed = 0; seed < 300; seed++) {
    const { pick } = seeded(seed);
    const [host, name] = [pick(hosts), pick(parts)];
    const onGitHub = host === "ghe";
    const owner = onGitHub || seed % 2 ? pick(parts) : `${pick(parts)}/${pick(parts)}`;
    const key = onGitHub ? `${owner}/${name}` : `${host}/${owner}/${name}`;
    const repository = { key, host, owner, name, url: `https://${host}/${owner}/${name}.git`, onGitHub };
    const own = createMarkers("secret", "https://ghe");
    const info = { id: "one", createdAt: Date.now() };
    const [marker, claim] = [own.marker(repository, "one", {}), own.claim(repository, {}, undefined)];
    expect(own.identify({ marker, claim: null }, info).assignment?.repository).toEqual(repository);
    expect(own.identify({ marker: null, claim }, info).assignment?.repository).toEqual(repository);
  }
});

test("a claim counts only in a sandbox made at about its time", () => {
  const claim = markers.claim(shop, {}, undefined);
  expect(identify({ claim }).assignment).toMatchObject({ repository: shop, marked: false });
  for (const minutes of [-3, 61])
    expect(identify({ claim }, { createdAt: Date.now() + minutes * 60_000 }).assignment).toBeUndefined();
  expect(identify({ claim: createMarkers("other", GITHUB).claim(shop, {}, undefined) }).assignment).toBeUndefined();
});

test("no damage to a marker throws, or yields anything but what was signed", () => {
  const text = JSON.stringify(STORED);
  for (let seed = 0; seed < 500; seed++) {
    const random = seeded(seed);
    const at = random.int(0, text.length);
    const marker =
      text.slice(0, at) + random.text(0, 2, ['"', "1", "é", "}", "/", " "]) + text.slice(at + random.int(0, 3));
    const { assignment } = identify({ marker, claim: marker });
    expect([undefined, { repository: shop, options: { cpu: 2 }, marked: true }], marker).toContainEqual(assignment);
  }
});
