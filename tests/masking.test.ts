import { expect, test } from "vitest";
import { createMasker, formsOf, maskWhole } from "../src/masking.ts";
import { seeded } from "./support/random.ts";

const KEY = "sk_test_Qw8Zr2Lm9Xv4";
const forms = formsOf([["KEY", KEY]]);

test.each([
  "",
  "1",
  "true",
  "hunter2",
  "production",
  "Development",
  "localhost",
  "127.0.0.1",
  "postgres",
  "http://localhost:8000",
  "postgres://postgres@127.0.0.1:5432/shop_test",
])("%j is not treated as a secret", (value) => expect(formsOf([["A", value]])).toEqual([]));

test("a secret is found as JSON and a URL spell it, and so are a URL's password and each line of a key", () => {
  const pem = "-----BEGIN KEY-----\nQUJDREVGR0hJSktM\r\nTU5PUFFSU1RVVldY\n-----END KEY-----\n";
  const secrets = { A: 'p"ss w/rd+1', DB: "postgres://app:Tr0ub4dor@db.test/app", PEM: pem };
  const mask = (text) => maskWhole(text, formsOf(Object.entries(secrets)));
  expect(mask(JSON.stringify({ a: secrets.A }))).toBe('{"a":"[secret:A]"}');
  expect(mask(`?a=${encodeURIComponent(secrets.A)}`)).toBe("?a=[secret:A]");
  expect(mask("password: Tr0ub4dor, host: db.test")).toBe("password: [secret:DB], host: db.test");
  expect(mask(pem)).toBe("[secret:PEM]\n");
  expect(mask("+-----BEGIN KEY-----\n+QUJDREVGR0hJSktM\n")).toBe("+-----BEGIN KEY-----\n+[secret:PEM]\n");
});

test("a prompt that ends like the start of a secret is shown at once, and more of one is held back", () => {
  expect(createMasker(forms).push("Run the tests")).toBe("Run the tests");
  expect(createMasker(formsOf([["DB", "postgres://a:b@c/d"]])).push("user postgres")).toBe("user postgres");
  const masker = createMasker(forms);
  expect([masker.push("a sk_test"), masker.push("ing\n")]).toEqual(["a ", "sk_testing\n"]);
});

test("a secret that the end cuts short is masked, and a chance match is not", () => {
  expect(createMasker(forms).end(`a ${KEY.slice(0, 12)}`, 4)).toBe("a [secret:KEY]");
  expect(createMasker(forms).end("a sk_te", 4)).toBe("a sk_te");
});

test("however a text is split, all of it comes through but the secrets, of which at most three characters do", () => {
  for (let seed = 0; seed < 2000; seed++) {
    const random = seeded(seed);
    const secrets = random.list(1, 3, (index) => [`S${index}`, random.text(8, 11, ["a", "b"])]);
    const values = secrets.map(([, value]) => value);
    const text = random.text(0, 12, [...values, ...values.map((value) => value.slice(0, 5)), "a", "b", " ", "\n"]);
    const masker = createMasker(formsOf(secrets));
    let shown = "";
    for (let at = 0, size = 0; at < text.length; at += size) {
      size = random.int(1, 12);
      shown += masker.push(text.slice(at, at + size));
    }
    shown += masker.end("", Number.POSITIVE_INFINITY);

    const covered = (skipped) =>
      [...text].map((_, at) =>
        values.some((value) =>
          [...value].some((_, back) => back >= skipped && back <= at && text.startsWith(value, at - back)),
        ),
      );
    const [anyPart, pastStart] = [covered(0), covered(3)];
    const expected = [...text].map((one, at) => (pastStart[at] ? "" : anyPart[at] ? `${one}?` : one)).join("");
    expect(shown.replace(/\[secret:S\d\]/g, ""), `seed ${seed}`).toMatch(new RegExp(`^${expected}$`));
    expect(shown.includes("[secret:"), `seed ${seed}`).toBe(anyPart.includes(true));
  }
});
