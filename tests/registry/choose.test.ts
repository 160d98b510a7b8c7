import { expect, test } from "vitest";
import { choose } from "../../src/registry/choose.ts";

const KEY = "acme/shop";
const at = (createdAt, more = {}, status = "running") => ({
  info: { id: `s${createdAt}`, createdAt, status },
  ...more,
});
const marked = (createdAt, key = KEY) => at(createdAt, { assignment: { repository: { key }, marked: true } });
const claimed = (createdAt) => at(createdAt, { assignment: { repository: { key: KEY }, marked: false } });
const starting = (createdAt) => at(createdAt, {}, "creating");
const unreadable = (createdAt) => at(createdAt, { failure: new Error("down") });
const found = (id, spares = []) => ({ kind: "found", info: { id }, spares });

test.each([
  ["strangers and other repositories are passed over", [at(1), marked(2, "acme/other")], { kind: "none" }],
  ["the oldest claim wins, and the others are spare", [claimed(1), claimed(2)], found("s1", ["s2"])],
  ["a marked sandbox is never spare", [marked(1), marked(2), claimed(3)], found("s1", ["s3"])],
  ["a marker beats an older claim, which is left alone", [claimed(1), marked(2)], found("s2")],
  ["an unreadable sandbox might be the one", [unreadable(1)], { kind: "unreadable", id: "s1" }],
  ["but not once a marked one is found", [unreadable(1), starting(2), marked(3)], found("s3")],
  ["an older sandbox that is starting is waited for", [starting(1), claimed(2)], { kind: "starting" }],
  ["a younger one is not", [claimed(1), starting(2), unreadable(3)], found("s1")],
  ["nor is one that has been starting for too long", [starting(-400_000)], { kind: "none" }],
  ["an unsigned marker stops the search", [at(1, { disputed: KEY })], { kind: "disputed", id: "s1" }],
  ["but cannot hide the signed one", [at(1, { disputed: KEY }), marked(2)], found("s2")],
])("%s", (_name, candidates, choice) => {
  expect(choose(candidates, KEY, 10)).toMatchObject(choice);
  expect(choose(candidates.toReversed(), KEY, 10)).toMatchObject(choice);
});
