import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { startProgram } from "../commands/command.ts";
import { expectMainJob, ROOT, run, scratchFolder } from "./checkout.ts";

const dockerfile = readFileSync(join(ROOT, "Dockerfile"), "utf8");
const sentToBuilder = readFileSync(join(ROOT, ".dockerignore"), "utf8").match(/(?<=^!).*/gm);
const listAfter = (word) => JSON.parse(new RegExp(`${word} (\\[.*\\])`).exec(dockerfile)[1]);

/** Does a stage's COPY lines, into a folder that stands for /app. */
function copyStage(stage, earlier) {
  const app = scratchFolder();
  for (const [, from, paths] of stage.matchAll(/^COPY (--from=\S+ \/app\/)?(.*)/gm)) {
    const sources = paths.split(" ");
    const target = sources.pop();
    if (!from) expect(sentToBuilder).toEqual(expect.arrayContaining(sources));
    for (const source of sources) {
      const to = join(app, target, target.endsWith("/") ? basename(source) : "");
      cpSync(join(from ? earlier : ROOT, source), to, { recursive: true });
    }
  }
  return app;
}

test("the files that the Dockerfile copies build, run the main job, and answer its health check", async () => {
  const [, building, final] = dockerfile.split(/^FROM /m);
  const builder = copyStage(building);
  symlinkSync(join(ROOT, "node_modules"), join(builder, "node_modules"));
  await run(builder, "npm", "run", "build");
  const entry = listAfter("ENTRYPOINT")[1].replace("/app", copyStage(final, builder));
  const server = await expectMainJob("railway", entry);

  const env = { PORT: new URL(server.url).port };
  const health = async () => (await startProgram(process.execPath, listAfter("CMD").slice(1), { env }).ended).code;
  expect(await health()).toBe(0);
  expect(await server.kill("SIGTERM")).toBe(0);
  expect(await health()).toBe(1);
});
