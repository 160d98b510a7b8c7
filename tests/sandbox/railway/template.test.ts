import { execFile, spawnSync } from "node:child_process";
import { appendFileSync, cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { instruction, instructions, readSurvey, STEPS, TOOLCHAIN_FILE } from "../../../src/sandbox/railway/template.ts";
import { FRESH, setUp } from "./setup.ts";

const run = promisify(execFile);

test("every step is valid Bash, and holds nothing that Railway would expand", () => {
  for (const step of Object.values(STEPS)) expect(spawnSync("bash", ["-n"], { input: step }).status).toBe(0);
  expect(instructions(["jq"], "us-west2").join()).not.toMatch(/\$\{\{/);
});

test("a step stops at its first failure, and takes the operator's packages as plain words", async () => {
  const { fake } = await setUp();
  const { id } = await fake.addSandbox();
  const step = instruction('printf "[%s]" "$@"\nfalse\necho went on', ["a; id", "it's"]);
  expect(await fake.run(id, step)).toMatchObject({ exitCode: 1, stdout: "[a; id][it's]" });
});

test("a fresh sandbox boots from the template, with the operator's packages", async () => {
  const { fake, backend } = await setUp({ image: "debian", settings: { packages: ["jq"] } });
  const { id } = await backend.create(FRESH);
  expect(fake.sandboxes()[0].input.template.instructions).toEqual(instructions(["jq"], ""));
  const { found, ...lacks } = readSurvey((await fake.run(id, `cat ${TOOLCHAIN_FILE}`)).stdout);
  expect(found.slice(1)).toEqual([
    "git-lfs 3.6.1",
    "node 22.22.0",
    "php 8.4.1",
    "composer 2.8.8",
    "pnpm 10.1.0",
    "yarn 1.22.22",
  ]);
  expect(lacks).toEqual({ missing: [], other: [] });
});

test("a mirror that is down fails the build, so that Railway does not keep a template with nothing in it", async () => {
  const { fake, backend } = await setUp({ image: "debian", mirrorDown: true });
  await backend.create(FRESH);
  expect(fake.sandboxes()[0].input.template).toBeUndefined();
});

// Needs root, debootstrap and a Debian mirror. The Node steps are left out: they need the mise of Railway's image.
// Debian 12 under another name stands for any distribution that has no PHP 8.4.
test.runIf(process.env.TEST_TEMPLATE === "1").each([
  { suite: "trixie", id: "debian", php: "8.4" },
  { suite: "bookworm", id: "ubuntu", php: "8.2" },
])(
  "in a real $suite that is called $id, the apt steps give a PHP and a Composer that run the PHP fixture's tests",
  { timeout: 1_200_000 },
  async ({ suite, id, php }) => {
    const root = mkdtempSync(join(tmpdir(), "template-"));
    onTestFinished(() => rmSync(root, { recursive: true }));
    await run("debootstrap", ["--variant=minbase", suite, root]);
    appendFileSync(join(root, "usr/lib/os-release"), `ID=${id}\n`);
    const inside = (command) =>
      run(
        "bwrap",
        [
          ...["--bind", root, "/", "--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/tmp"],
          ...["--unshare-pid", "--die-with-parent", "--clearenv", "--chdir", "/", "/bin/sh", "-c", command],
        ],
        { maxBuffer: 1e8 },
      );

    const packages = ["jq", "libz-dev", "no-such-package"];
    const step = (name) => inside(instruction(STEPS[name], packages));
    const survey = async () => readSurvey((await step("survey")).stdout);
    expect((await survey()).missing).toEqual(expect.arrayContaining(["php", "composer", "jq (in SANDBOX_PACKAGES)"]));
    await step("sources");
    await step("packages");
    const { missing, other } = await survey();
    expect({ missing, other: other.length }).toEqual({
      missing: ["node", "pnpm", "yarn", "no-such-package (in SANDBOX_PACKAGES)"],
      other: php === "8.4" ? 0 : 1,
    });
    expect((await inside("php --version")).stdout).toContain(`PHP ${php}.`);
    expect((await inside("jq --version")).stdout).toMatch(/^jq-/);

    const shop = join(root, "root/shop");
    cpSync(new URL("../../../fixtures/php-shop", import.meta.url), shop, { recursive: true });
    const composerTest = () => inside(instruction("cd /root/shop; COMPOSER_ALLOW_SUPERUSER=1 composer test", []));
    await expect(composerTest()).rejects.toMatchObject({ code: 1, stdout: expect.stringContaining("FAIL") });
    const cart = join(shop, "src/Cart.php");
    writeFileSync(cart, readFileSync(cart, "utf8").replace("['price']", "['price'] * $item['quantity']"));
    expect((await composerTest()).stdout).toMatch(/^(PASS .*\n)+$/);
  },
);
