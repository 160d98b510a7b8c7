import { execFile, spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { instruction, instructions, STEPS } from "../../../src/sandbox/railway/template.ts";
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

test.each([
  ["v22.20.0", 0],
  ["v24.1.0", 1],
])("with Node %s the last step exits with %i", async (version, exitCode) => {
  const { fake } = await setUp({ profile: `node() { echo ${version}; }; pnpm() { :; }; yarn() { :; }` });
  const { id } = await fake.addSandbox();
  expect((await fake.run(id, instructions([], "").at(-1))).exitCode).toBe(exitCode);
});

test("a fresh sandbox boots from the template, with the operator's packages", async () => {
  const { fake, backend } = await setUp({ settings: { packages: ["ripgrep"] } });
  await backend.create(FRESH);
  const booted = fake.sandboxes()[0].input.template.instructions;
  expect(booted).toEqual(instructions(["ripgrep"], ""));
  expect(booted.filter((step) => step.includes("ripgrep"))).toEqual([expect.stringContaining("php8.4-cli")]);
});

// Needs root, debootstrap and a Debian mirror. The Node steps are left out: they need the mise of Railway's image.
test.runIf(process.env.TEST_TEMPLATE === "1")(
  "in a real Debian 13, the apt steps give a PHP and a Composer that run the PHP fixture's tests",
  { timeout: 1_200_000 },
  async () => {
    const root = mkdtempSync(join(tmpdir(), "template-"));
    onTestFinished(() => rmSync(root, { recursive: true }));
    await run("debootstrap", ["--variant=minbase", "trixie", root]);
    const inside = (command) =>
      run(
        "bwrap",
        [
          ...["--bind", root, "/", "--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/tmp"],
          ...["--unshare-pid", "--die-with-parent", "--clearenv", "--chdir", "/", "/bin/sh", "-c", command],
        ],
        { maxBuffer: 1e8 },
      );

    await expect(inside(instruction(STEPS.assertPhp, []))).rejects.toThrow();
    for (const step of [STEPS.sources, STEPS.packages, STEPS.profile, STEPS.assertPhp]) {
      await inside(instruction(step, ["jq"]));
    }
    expect((await inside("jq --version")).stdout).toMatch(/^jq-/);

    const shop = join(root, "root/shop");
    cpSync(new URL("../../../fixtures/php-shop", import.meta.url), shop, { recursive: true });
    const composerTest = () => inside(instruction("cd /root/shop; composer test", []));
    await expect(composerTest()).rejects.toMatchObject({ code: 1, stdout: expect.stringContaining("FAIL") });
    const cart = join(shop, "src/Cart.php");
    writeFileSync(cart, readFileSync(cart, "utf8").replace("['price']", "['price'] * $item['quantity']"));
    expect((await composerTest()).stdout).toMatch(/^(PASS .*\n)+$/);
  },
);
