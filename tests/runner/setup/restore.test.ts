import { expect, onTestFinished, test } from "vitest";
import { embedWorld } from "../../support/embedded.ts";
import { until } from "../../support/world.ts";

test("a set-up that a restore cut off runs again before the next command", async () => {
  const world = await embedWorld();
  onTestFinished(() => world.close());
  const script = "echo run >>~/runs; [[ $(wc -l <~/runs) == 2 ]] || sleep 600; echo whole >~/result";
  world.github.addRepository("acme/slow", { files: { ".sandbox/setup.sh": script } });
  const server = await world.start();
  const { sandbox, sandboxId } = await server.prepare("acme/slow", "work");
  await until(async () => (await server.exec(sandboxId, "cat ~/runs")).body === "run\n");
  await server.product.save();
  await world.railway.expire(sandboxId);
  await until(() => world.railway.openSockets() === 0);
  expect((await server.exec(sandbox, "cat ~/runs ~/result")).body).toBe("run\nrun\nwhole\n");
});
