import { isIPv4 } from "node:net";
import { expect, test } from "vitest";
import { readLocal } from "../../../src/config/local.ts";
import { createReader } from "../../../src/config/reader.ts";
import { isBlocked } from "../../../src/sandbox/local/policy.ts";
import { seeded } from "../../support/random.ts";

function parse(typed) {
  const read = createReader({ LOCAL_NETWORK_ALLOW: typed });
  return { allowed: readLocal(read).networkAllow, problems: read.problems };
}

test.each([
  ["Mirror.Corp.Example.", "mirror.corp.example", []],
  ["nexus", "nexus", []],
  ["mirror.corp:80", "mirror.corp", [80]],
  ["mirror.corp/repository/npm/", "mirror.corp", []],
  ["bücher.corp", "xn--bcher-kva.corp", []],
  ["10.1.2.3", "10.1.2.3", []],
  ["10.1.2.3:4873/npm", "10.1.2.3", [4873]],
  ["10.1.2.3/16", "10.1.2.3/16", []],
  ["10.1.0.0/255.255.240.0", "10.1.0.0/20", []],
  ["0.0.0.0/0", "0.0.0.0/0", []],
  ["HTTPS://mirror.corp/npm/?a=b:1#c", "mirror.corp", [80, 443]],
  ["https://me:p%40ss@mirror.corp:443/simple", "mirror.corp", [443]],
  ["http://10.1.2.3/16", "10.1.2.3", [80, 443]],
  ["postgres://me:1234@DB.corp:5432/shop", "db.corp", [5432]],
])("LOCAL_NETWORK_ALLOW takes %s", (typed, host, ports) => {
  expect(parse(typed)).toEqual({ allowed: [{ host, ports }], problems: [] });
});

test("a list may be quoted, and split by commas, spaces or lines", () => {
  const { allowed } = parse(` "a.corp, 10.0.0.0/8;b.corp\r\n'c.corp'," `);
  expect(allowed.map(({ host }) => host)).toEqual(["a.corp", "10.0.0.0/8", "b.corp", "c.corp"]);
});

test.each([
  ...["*", "*.corp", ".corp", "10.1.*", "10.1", "010.0.0.1", "10.0.0.256", "10.0.0.1-10.0.0.9", "0.0.0.0"],
  ...["10.0.0.0/33", "10.0.0.0/-1", "10.1/16", "10.0.0.0/255.0.255.0", "a.corp:0", "a.corp:65536", "a.corp:http"],
  ...["localhost:4873", "http://127.0.0.1", "127.0.0.0/8", "fd00::1", "fd00::/8", "http://[fd00::1]", "a}b"],
])("LOCAL_NETWORK_ALLOW refuses %s, and then allows nothing", (typed) => {
  expect(parse(`good.corp,${typed}`)).toEqual({
    allowed: [],
    problems: [expect.stringMatching(/^LOCAL_NETWORK_ALLOW must be .*host name/)],
  });
});

test("whatever is typed, an exception holds only a plain host and real ports", () => {
  const random = seeded(12);
  const pieces = [
    "10.1.2.3",
    "a",
    "corp",
    ".",
    ":",
    "/",
    "8",
    "0",
    "99999",
    "http://",
    "x://",
    "@",
    "{",
    "#",
    "\\",
    "-",
  ];
  let taken = 0;
  for (let round = 0; round < 5000; round++) {
    const typed = random.text(1, 5, pieces);
    for (const { host, ports } of parse(typed).allowed) {
      taken += 1;
      const [address, bits] = host.split("/");
      expect(bits === undefined ? /^\w[\w.-]*$/.test(host) : isIPv4(address) && +bits <= 32, typed).toBe(true);
      expect(
        ports.filter((port) => !Number.isInteger(port) || port < 1 || port > 65_535),
        typed,
      ).toEqual([]);
    }
  }
  expect(taken).toBeGreaterThan(100);
});

test("the private ranges end where they should", () => {
  const blocked = (address) => isBlocked({ own: [], allowed: [] }, address, 80);
  const inside = ["10.255.255.255", "172.31.255.255", "100.127.255.255", "198.19.255.255", "255.255.255.255"];
  const outside = ["11.0.0.0", "172.15.255.255", "172.32.0.0", "100.128.0.0", "192.169.0.0", "223.255.255.255"];
  expect([...inside, ...outside].filter(blocked)).toEqual(inside);
});
