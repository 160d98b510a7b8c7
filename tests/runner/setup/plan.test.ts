import { expect, test } from "vitest";
import { showBriefing } from "../../../src/runner/setup/briefing.ts";
import { foreignCommands } from "../../../src/runner/setup/foreign.ts";
import { chooseInputs } from "../../../src/runner/setup/inputs.ts";
import { planSetup } from "../../../src/runner/setup/plan.ts";
import { askedIn } from "../../../src/runner/setup/versions.ts";
import { seeded } from "../../support/random.ts";

const json = JSON.stringify;
const filesOf = (files) => new Map(Object.entries(files));
const planOf = (files) => planSetup(filesOf(files));
const titlesOf = (files) => planOf(files).tasks.map(({ title }) => title);

test.each([
  [{ "package.json": "{ broken", "composer.json": json({ require: { php: "^8" } }) }, []],
  [{ "package-lock.json": "", ".nvmrc": "lts/*" }, ["get node lts (.nvmrc)", "npm install"]],
  [{ "pnpm-lock.yaml": "lockfileVersion: '6.0'" }, ["get pnpm 8 (pnpm-lock.yaml)", "pnpm install"]],
  [{ "yarn.lock": "__metadata:\n  version: 8" }, ["get yarn 4 (yarn.lock)", "yarn install"]],
  [{ "bun.lockb": "", "package-lock.json": "" }, ["get bun (bun.lockb)", "bun install"]],
  [
    { "package.json": json({ packageManager: "npm@10.1.0+sha1.a" }), "yarn.lock": "", "package-lock.json": "" },
    ["get npm 10.1.0 (package.json)", "npm install"],
  ],
  [{ "uv.lock": "", ".python-version": "3.12" }, ["get uv (uv.lock)", "uv install"]],
  [
    { "poetry.lock": "", ".python-version": "3.12" },
    ["get python 3.12 (.python-version)", "get poetry (poetry.lock)", "poetry install"],
  ],
  [
    { "api/composer.lock": "", "api/artisan": "", "api/.env.example": "", "web/package-lock.json": "" },
    [
      "get composer (api/composer.lock)",
      ".env from .env.example in api/",
      "composer install in api/",
      "npm install in web/",
      "Laravel's key in api/",
    ],
  ],
  [{ "composer.lock": "", "vendor/autoload.php": "", ".env.example": "", ".env": "" }, []],
  [{ ".sandbox/setup.sh": "", "package-lock.json": "", ".nvmrc": "18" }, ["get node 18 (.nvmrc)", ".sandbox/setup.sh"]],
])("%j needs %j", (files, titles) => expect(titlesOf(files)).toEqual(titles));

test("what is asked for and not done is named", () => {
  const { notes } = planOf({
    "package.json": json({ workspaces: ["apps/*"] }),
    "package-lock.json": "",
    "apps/old/package-lock.json": "",
    ".nvmrc": "22",
    ".tool-versions": "nodejs 22.1.0\nruby $(x)",
    "api/uv.lock": "",
    "api/.nvmrc": "18",
  });
  expect(notes).toEqual([
    ".tool-versions asks for ruby $(x), which set-up cannot read as a version.",
    "api/.nvmrc asks for node 18, but commands get node 22.1.0, from .tool-versions.",
    "Set-up does not install from apps/old/package-lock.json.",
  ]);
});

test("an install depends on its lock file and its runtime, and on nothing else", () => {
  const files = { "package.json": "{}", "package-lock.json": "1", ".nvmrc": "18" };
  const keyWith = (more) => planOf({ ...files, ...more }).tasks.find(({ title }) => title === "npm install").key;
  const changes = [{ "package-lock.json": "2" }, { ".nvmrc": "20" }, { "package.json": '{"a":1}' }, { "uv.lock": "" }];
  expect(changes.map((more) => keyWith(more) === keyWith({}))).toEqual([false, false, true, true]);
});

test("fixtures and examples are not projects", () => {
  const tracked = [
    "tests/fixtures/a/yarn.lock",
    "examples/b/uv.lock",
    "lib/package.json",
    "web/yarn.lock",
    "web/package.json",
  ];
  expect(chooseInputs(tracked).filter((path) => tracked.includes(path))).toEqual(["web/yarn.lock", "web/package.json"]);
});

test("versions are read however they are written", () => {
  for (let seed = 0; seed < 300; seed++) {
    const { pick, int } = seeded(seed);
    const version = [int(1, 30), int(0, 20), int(0, 9)].slice(0, int(1, 3)).join(".");
    const quoted = pick([`"${version}"`, `'${version}'`]);
    const value = pick([quoted, `[${quoted}, "1"]`, `[\n  ${quoted},\n]`, `{ os = "linux", version = ${quoted} }`]);
    const [name, lines] = pick([
      [".nvmrc", [pick(["", "v"]) + version]],
      [".node-version", [version + pick(["", ".x"])]],
      [".tool-versions", [`nodejs${pick([" ", "\t"])}${version}${pick(["", " 1.0"])}`]],
      ["mise.toml", ["[env]", 'a = "1"', "[tools]", `${pick(["node", '"node"'])} = ${value}`, "[tasks]", 'b = "2"']],
    ]);
    const noisy = lines.map((line) => pick(["", " ", "\n", "# note\n"]) + line + pick(["", " ", " # note"]));
    const text = pick(["", "\ufeff"]) + `${noisy.join("\n")}${pick(["", "\n"])}`.replaceAll("\n", pick(["\n", "\r\n"]));
    expect(askedIn(filesOf({ [name]: text }), ""), json(text)).toEqual([{ name: "node", version, source: name }]);
  }
});

test("other products' commands are found among whatever else their files have", () => {
  for (let seed = 0; seed < 200; seed++) {
    const { pick, text } = seeded(seed);
    const command = `make ${text(1, 6, ["a", "]", "}", "&& b", "//c", "$D"])}`;
    const value = json(pick([command, [command], { one: [command], two: "x" }]));
    const [name, content, shown = command] = pick([
      [".devcontainer.json", `{\n // "postCreateCommand": "no",\n "postCreateCommand": ${value}, "a": [],\n}`, value],
      [".cursor/environment.json", `{"start": "no", "install":${value}}`, value],
      [
        ".codex/environments/environment.toml",
        `[setup]\nscript = ${pick([`"${command}"`, `'''\n${command}\n'''`])}\n[b]\nscript = "no"`,
      ],
      [
        ".github/workflows/copilot-setup-steps.yml",
        `steps:\n  - ${pick(["", "name: a\n    "])}run: ${pick(["", "|\n\n      "])}${command}\n    shell: no\n  - uses: no\n`,
      ],
    ]);
    const files = filesOf({ [name]: content.replaceAll("\n", pick(["\n", "\r\n"])) });
    expect(foreignCommands(files), content).toEqual([`  ${name}: ${shown}`]);
  }
});

test("the briefing has the tree, the scripts, other products' commands, the template and the guide", () => {
  const files = filesOf({
    "package.json": json({ scripts: { release: "no", "test:unit": "vitest", lint: "biome ci", test: "node --test" } }),
    "api/composer.json": json({ scripts: { test: ["@clear", "phpunit"] } }),
    Makefile: "check := 1\ndev: deps\n\tserve\n",
    ".cursor/environment.json": json({ install: "npm i" }),
    ".github/pull_request_template.md": "## Why\r\n",
    "AGENTS.md": "Be brief.\n",
  });
  expect(showBriefing(["api/", "package.json"], files)).toBe(`Top of the tree: api/ package.json
Scripts in package.json:
  test: node --test
  lint: biome ci
  test:unit: vitest
Scripts in api/composer.json:
  test: @clear && phpunit
Scripts in Makefile:
  dev
Set-up commands for other products, which were not run:
  .cursor/environment.json: "npm i"

.github/pull_request_template.md:
## Why

AGENTS.md:
Be brief.
`);
});

test("the briefing stays short though every part of it is long", () => {
  const long = "A line of text.\n".repeat(5000);
  const names = Array.from({ length: 500 }, (_, at) => `test:${at}`);
  const files = filesOf({
    "package.json": json({ scripts: Object.fromEntries(names.map((name) => [name, long.slice(0, 500)])) }),
    ".cursor/environment.json": json({ install: long }),
    "pull_request_template.md": long,
    "AGENTS.md": long,
  });
  const briefing = showBriefing(names, files);
  expect(briefing.length).toBeLessThan(7200);
  expect(briefing).toMatch(/AGENTS\.md:\n(A line of text\.\n){200,}\[The rest is left out\. Read AGENTS\.md/);
});
