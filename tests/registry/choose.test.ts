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
const unreadable = (createdAt, failingSince) => at(createdAt, { failure: new Error("down"), failingSince });
const LONG_AGO = -400_000;
const found = (id, spares = []) => ({ kind: "found", info: { id }, spares });

test.each([
  ["strangers and other repositories are passed over", [at(1), marked(2, "acme/other")], { kind: "none" }],
  ["the oldest claim wins, and the others are spare", [claimed(1), claimed(2)], found("s1", ["s2"])],
  [
    "a marked sandbox is never spare",
    [marked(1), marked(2), claimed(3)],
    { ...found("s2", ["s3"]), twins: [{ id: "s1" }] },
  ],
  ["a marker beats an older claim, which is left alone", [claimed(1), marked(2)], found("s2")],
  ["an unreadable sandbox might be the one", [unreadable(1)], { kind: "unreadable", id: "s1" }],
  ["but not for good", [unreadable(1, LONG_AGO)], { kind: "none", passedOver: ["s1"] }],
  [
    "and one that has just failed still counts",
    [unreadable(1, LONG_AGO), unreadable(2)],
    { kind: "unreadable", id: "s2" },
  ],
  [
    "an old claim beside a marker may have lost its own",
    [claimed(LONG_AGO), marked(2)],
    { twins: [{ createdAt: LONG_AGO }] },
  ],
  ["nothing is waited for once a marked one is found", [unreadable(1), starting(2), marked(3)], found("s3")],
  ["an older sandbox that is starting is waited for", [starting(1), claimed(2)], { kind: "starting" }],
  ["a younger one is not", [claimed(1), starting(2), unreadable(3)], found("s1")],
  ["nor is one that has been starting for too long", [starting(LONG_AGO)], { kind: "none" }],
  ["an unsigned marker stops the search", [at(1, { disputed: KEY })], { kind: "disputed", id: "s1" }],
  ["but cannot hide the signed one", [at(1, { disputed: KEY }), marked(2)], found("s2")],
])("%s", (_name, candidates, choice) => {
  expect(choose(candidates, KEY, 10)).toMatchObject(choice);
  expect(choose(candidates.toReversed(), KEY, 10)).toMatchObject(choice);
});

test("an unreadable sandbox that the last checkpoint could have been taken of is never passed over", () => {
  expect(choose([unreadable(1, LONG_AGO)], KEY, 10, { awakeAt: 5 })).toMatchObject({
    kind: "unreadable",
    waitMs: Infinity,
  });
  expect(choose([unreadable(6, LONG_AGO)], KEY, 10, { awakeAt: 5 })).toMatchObject({ kind: "none" });
});
