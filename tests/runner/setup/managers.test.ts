import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { useRepositories } from "../git/world.ts";
import { lockedFiles, PROJECTS } from "./projects.ts";

const OFFLINE = {
  SANDBOX_ENV_NPM_CONFIG_OFFLINE: "true",
  SANDBOX_ENV_NPM_CONFIG_UPDATE_NOTIFIER: "false",
  SANDBOX_ENV_YARN_DISABLE_SELF_UPDATE_CHECK: "true",
  SANDBOX_ENV_COMPOSER_DISABLE_NETWORK: "1",
  SANDBOX_ENV_UV_OFFLINE: "1",
};
const newRepository = useRepositories("local", { env: OFFLINE });

/** A local sandbox sees the programs under /usr, where .ci/run puts these. */
const isInstalled = (name) =>
  name === "npm" || ["/usr/bin", "/usr/local/bin"].some((bin) => existsSync(`${bin}/${name}`));
const installs = async (chat) => Number(await chat.sh("wc -l </tmp/installs"));

for (const [name, project] of Object.entries(PROJECTS)) {
  test.skipIf(!isInstalled(name))(
    `a ${name} project passes its tests as the first command, on two branches`,
    async () => {
      const repository = newRepository(lockedFiles(project));
      for (const [branch, setup] of Object.entries({ first: "running", second: project.second ?? "ready" })) {
        const chat = await repository.prepare(branch);
        const { body, exitCode, notice } = await chat.exec(project.test, { waitSeconds: 40 });
        expect({ setup: chat.setup, body, exitCode, notice, status: await chat.status() }).toEqual({
          setup,
          body: expect.stringContaining("passed"),
          exitCode: "0",
          notice: undefined,
          status: "",
        });
      }
      // Without discardWork, so it fails if anything counts as work.
      await repository.destroy();
    },
  );
}

test("an install by hand is not done again, but another lock file is installed, on a second branch too", async () => {
  const repository = newRepository(lockedFiles(PROJECTS.npm));
  const first = await repository.prepare("first");
  await first.write({ "libs/more/package.json": '{"name":"more","version":"1.0.0"}' });
  await first.sh("npm install --ignore-scripts ./libs/more");
  expect(await installs(first)).toBe(1);
  const second = await repository.prepare("second");
  expect([second.setup, await second.sh("ls node_modules"), await installs(second)]).toEqual(["running", "sum", 2]);
  await first.sh("git checkout -q .");
  expect([await first.sh("ls node_modules"), await installs(first)]).toEqual(["sum", 3]);
});

test("projects in folders, with no lock file or no .gitignore, are installed and leave git status clean", async () => {
  const { ".gitignore": _, ...app } = lockedFiles(PROJECTS.npm);
  const { "package-lock.json": __, ...unlocked } = app;
  const inner = Object.entries(app).map(([path, content]) => [`web app/${path}`, content]);
  const chat = await newRepository({ ...unlocked, ...Object.fromEntries(inner), ".env.example": "A=1" }).prepare();
  expect(await chat.sh("node check.js; node 'web app/check.js'; git status --porcelain")).toBe("passed\npassed");
});
