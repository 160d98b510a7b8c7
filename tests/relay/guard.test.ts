import { expect, test } from "vitest";
import { admit } from "../../src/relay/policy.ts";
import { parseUpdates } from "../../src/relay/updates.ts";
import { parseRepository } from "../../src/repository.ts";
import { seeded } from "../support/random.ts";

const pktLine = (line) => (Buffer.byteLength(line) + 4).toString(16).padStart(4, "0") + line;
const ID = "a".repeat(40);

test("updates are known at the flush and not before, whatever follows", () => {
  for (let seed = 0; seed < 200; seed++) {
    const random = seeded(seed);
    const id = () => random.text(40, 40, [..."0123456789abcdef"]);
    const updates = random.list(0, 3, () => ({
      commit: id(),
      ref: `refs/${random.text(1, 4, ["heads/", "é", "0000", "x"])}`,
    }));
    const lines = [
      ...random.list(0, 2, () => `shallow ${id()}\n`),
      ...updates.map(
        ({ commit, ref }, index) =>
          `${id()} ${commit} ${ref}${index ? "" : "\0 report-status"}${random.pick(["", "\n"])}`,
      ),
    ];
    const head = Buffer.from(`${lines.map(pktLine).join("")}0000`);
    expect(parseUpdates(head.subarray(0, random.int(0, head.length - 1))), `seed ${seed}`).toBeUndefined();
    expect(parseUpdates(Buffer.concat([head, Buffer.from(pktLine(`${ID} ${ID} refs/later`))])), `seed ${seed}`).toEqual(
      updates,
    );
  }
});

test.each([
  ["a certificate", pktLine("push-cert\0")],
  ["a delimiter", "0001"],
  ["a length that is not hex", "0x10"],
  ["two updates in a line", pktLine(`${ID} ${ID} refs/a\n${ID} ${ID} refs/b`)],
  ["endless shallow lines", pktLine(`shallow ${ID}`).repeat(6000)],
])("a push that opens with %s is refused", (_name, text) => {
  expect(() => parseUpdates(Buffer.from(text))).toThrow("ref updates");
});

const settings = {
  rules: { serverUrl: "https://github.com", allowed: ["acme/shop", "acme/lib"] },
  dependencies: ["acme/*", "other/*"],
};
const ask = (method, path) => admit(method, path, parseRepository("acme/shop", "https://github.com"), settings);

test("the upstream URL is built from the name, not from the path", () => {
  expect(ask("POST", "/Acme/LIB.git/git-upload-pack").repository.url).toBe("https://github.com/acme/lib.git");
});

test.each([
  ["GET", "/acme/shop.git/HEAD"],
  ["GET", "/acme/shop.git/git-upload-pack"],
  ["DELETE", "/acme/shop.git/git-upload-pack"],
  ["POST", "/acme/shop.git/../../other/x.git/git-upload-pack"],
  ["GET", "/acme/shop.git/info/refs?service=git-upload-pack&service=git-receive-pack"],
  ["POST", "/example.org/shop.git/git-upload-pack"],
  ["POST", "/other/lib.git/git-upload-pack"],
  ["POST", "/acme/not-allowed.git/git-upload-pack"],
])("%s %s does not pass", (method, path) => {
  expect(() => ask(method, path)).toThrow(/smart HTTP only|may not read/);
});
