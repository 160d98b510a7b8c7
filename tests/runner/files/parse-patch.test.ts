import { expect, test } from "vitest";
import { UserError } from "../../../src/errors.ts";
import { applyHunks } from "../../../src/runner/files/hunks.ts";
import { parsePatch } from "../../../src/runner/files/parse-patch.ts";
import { seeded } from "../../support/random.ts";

const unpaced = () => undefined;
const parse = (patch) => parsePatch(patch, unpaced);

const WRAPPERS = [
  (patch) => patch,
  (patch) => `%%bash\napply_patch <<"EOF"\n${patch}\nEOF\n`,
  (patch) => `Here it is:\n\n\`\`\`diff\n${patch}\n\`\`\`\n- done`,
  (patch) => `\ufeff\n${patch.replaceAll("\n", "\r\n")}\r\n`,
  (patch) => patch.replace(/^/gm, "    "),
  (patch) => patch.replace(/^\*\*\* .*/gm, (marker) => `${marker.toLowerCase()} `),
  (patch) => patch.replace("*** Begin Patch\n", ""),
  (patch) => patch.replace("Begin Patch", "Begin Patch ***").replace("End Patch", "End Patch ***"),
  (patch) => `${patch}\n${patch.slice(0, 16)}*** End Patch`,
];

test.each([
  ["", /names no file/],
  ["--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b", /Line 2 .*Update File: PATH/],
  ["*** Begin Patch\n*** Add File: f\n+cut sh", /cut short/],
  ["*** Begin Patch\n*** Add File: f\nplain\n*** End Patch", /Line 3 .* must start with "\+"/],
  ["*** Begin Patch\n*** Update File: f\n@@\nplain\n*** End Patch", /Line 4 .* must start with a space/],
  ["*** Begin Patch\n*** Add File:\n*** End Patch", /names no file/],
  ["*** Begin Patch\n*** Add File: f\n*** Move to: g\n*** End Patch", /must follow/],
  ["*** Begin Patch\n*** Add File: f\n*** End Patch\n+more", /no file's section/],
])("%j is refused with its cause", async (patch, cause) => {
  await expect(parse(patch)).rejects.toThrow(cause);
});

test("a patch in any wrapping makes the change that it was written for, or says that it is ambiguous", async () => {
  let applied = 0;
  for (let seed = 0; seed < 2000; seed++) {
    const random = seeded(seed);
    const word = () => random.pick(["", "}", "+x", "-x", "@@", "*** End of File", `w${random.int(0, 30)}`]);
    const hunks = random.list(1, 4, () => ({
      gap: random.list(0, 4, word),
      lines: [
        ` w${random.int(0, 30)}`,
        ...random.list(1, 5, () => random.pick([" ", "-", "+"]) + word()),
        random.pick(["+", "-"]) + word(),
        ...random.list(0, 2, () => ` ${word()}`),
      ],
    }));
    const ending = random.pick(["\n", "\r\n"]);
    const side = (without) =>
      hunks
        .flatMap(({ gap, lines }) => [
          ...gap,
          ...lines.filter((line) => line[0] !== without).map((line) => line.slice(1)),
        ])
        .map((line) => line + ending)
        .join("");
    const body = hunks
      .map(({ lines }, index) => (index > 0 || random.chance(0.5) ? "@@\n" : "") + lines.join("\n"))
      .join("\n")
      .replace(/^ $/gm, random.pick([" ", ""]));
    const [file] = await parse(random.pick(WRAPPERS)(`*** Begin Patch\n*** Update File: f\n${body}\n*** End Patch`));
    const result = await applyHunks(side("+"), file.hunks, file.path, unpaced).catch((error) => error);
    if (result instanceof Error) expect(result.message, `seed ${seed}`).toMatch(/matches \d+ places/);
    else expect(result, `seed ${seed}`).toBe(side("-"));
    applied += Number(typeof result === "string");
  }
  expect(applied).toBeGreaterThan(1900);
});

test("any jumble of lines is applied or refused, and never crashes", async () => {
  const pieces = [
    "@@",
    "@@ a",
    "@@ -0,0 +1 @@",
    "@@ -9 +9",
    " a",
    "-a",
    "+b",
    "-",
    "+",
    " ",
    "",
    "\r",
    "\\ No newline",
  ];
  const markers = ["*** End of File", "*** Move to: g", "*** Add File: h", "*** End Patch", "***"];
  for (let seed = 0; seed < 3000; seed++) {
    const random = seeded(seed);
    const body = random.list(0, 8, () => random.pick(random.chance(0.1) ? markers : pieces)).join("\n");
    const outcome = await parse(`*** Update File: f\n${body}\n*** End Patch`)
      .then(([file]) => applyHunks(random.text(0, 6, ["a", "\n", "a\n", " "]), file.hunks, "f", unpaced))
      .catch((error) => error);
    expect(typeof outcome === "string" || outcome instanceof UserError, `seed ${seed}: ${outcome}`).toBe(true);
  }
});
