import { expect, onTestFinished, test } from "vitest";
import { embedWorld } from "../../support/embedded.ts";
import { until } from "../../support/world.ts";
import { chatOf } from "../git/world.ts";

async function start(options) {
  const world = await embedWorld(options);
  onTestFinished(world.close);
  const server = await world.start();
  return { world, server, chat: chatOf(server, await server.prepare("acme/shop", "work")) };
}

test("a step can be undone after the sandbox has ended and been restored", async () => {
  const { world, server, chat } = await start();
  await chat.write({ draft: "kept" });
  const { step } = await chat.exec("git clean -fd");
  await server.product.save();
  await world.railway.expire(chat.sandboxId);
  await until(() => world.railway.openSockets() === 0);
  expect((await chat.undo(step)).notice).toContain("restored");
  expect(await chat.read("draft")).toBe("kept");
});

test("a full disk loses old steps, and not the call", async () => {
  const { chat } = await start({ diskBytes: 200_000_000 });
  for (let round = 0; round < 5; round++) await chat.sh("head -c 6000000 /dev/urandom >data");
  await chat.undo();
  await chat.exec("cat /dev/zero >~/filler");
  await chat.write({ note: "x".repeat(3_000_000) });
  expect(await chat.sh("wc -c <note")).toBe("3000000");
  await expect(chat.undo(2)).rejects.toThrow("no longer kept");

  await chat.sh("rm ~/filler");
  await chat.undo((await chat.exec("rm note")).step);
  expect(await chat.sh("wc -c <note")).toBe("3000000");
});

test("on a low disk the last steps of each branch stay, with every edit before them", async () => {
  const { server, chat } = await start({ diskBytes: 30_000_000 });
  const other = chatOf(server, await server.prepare("acme/shop", "other"));
  const names = ["a", "b", "c", "d", "e", "f"];
  await chat.sh(`touch ${names.join(" ")}; git add -A`);
  await chat.undo();
  await Promise.all(names.map((name) => chat.write({ [name]: name })));
  const { step } = await chat.exec(
    "git checkout -- .; head -c $(($(df --output=avail -B1 . | tail -1) - 2000000)) /dev/zero >filler",
  );
  await expect(other.write({ large: "x".repeat(4_000_000) })).rejects.toThrow("disk is full");
  expect((await chat.undo(step)).body).toContain("have come since: filler");
  expect(await chat.sh(`cat ${names.join(" ")}`)).toBe("abcdef");
});
