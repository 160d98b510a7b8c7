import { createHash } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { BACKENDS, startWorld } from "../support/world.ts";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

describe.each(BACKENDS)("files on the %s backend", (backend) => {
  let world;
  let server;
  let sandbox;
  const call = (name, args) => server.call(`sandbox_${name}`, { sandbox, ...args });

  beforeAll(async () => {
    world = await startWorld(backend, { railway: { crlf: true } });
    world.github.addRepository("acme/shop", { fixture: "node-shop" });
    server = await world.start();
    ({ sandbox } = await server.prepare("acme/shop", "files"));
  });
  afterAll(() => world.close());

  test("bytes survive the channel, small and large", async () => {
    for (const content of ["\ufeffa\r\nb\u2028 😀\n", '"\\😀\n'.repeat(700_000)]) {
      expect((await call("write_file", { path: "new/file", content })).bytes).toBe(String(Buffer.byteLength(content)));
      expect((await server.exec(sandbox, "sha1sum <new/file")).body).toContain(
        createHash("sha1").update(content).digest("hex"),
      );
    }
  });

  test("an image comes as an image, large ones too", async () => {
    const data = Buffer.concat([Buffer.from(PNG, "base64"), Buffer.alloc(3_000_000, 7)]).toString("base64");
    await call("write_file", { path: "dot.png", content: data, encoding: "BASE64" });
    const reads = await Promise.all([1, 2, 3].map(() => call("read_file", { path: "dot.png" })));
    for (const { content } of reads) expect(content[1].data === data && content[1].mimeType).toBe("image/png");
  });

  test("a patch is found by search and by the listing, and ignored files are not", async () => {
    const patch =
      "*** Begin Patch\n*** Add File: src/tax.js\n+export const needle = 1;\n*** Add File: .env\n+needle\n*** End Patch";
    await call("apply_patch", { patch });
    expect((await call("search", { pattern: "need\\w+", glob: null })).body.trim()).toBe(
      "src/tax.js:1:export const needle = 1;",
    );
    expect((await call("list_files", { glob: "src/*.js" })).body.trim().split("\n").sort()).toEqual([
      "src/cart.js",
      "src/tax.js",
    ]);
  });

  test("a FIFO, a directory and a missing file are errors that name the cause", async () => {
    await server.exec(sandbox, "mkfifo /tmp/pipe");
    const read = (path) => server.refusal("sandbox_read_file", { sandbox, path });
    expect(await read("/tmp/pipe")).toContain("FIFO");
    expect(await read("src")).toContain("directory");
    expect(await read("nothing")).toContain("does not exist");
  });

  test("edits at once, through two replicas, all land", async () => {
    const replicas = [server, await world.start()];
    const lines = Array.from({ length: 60 }, (_, index) => `<${index}>`);
    // Large enough that an edit gives way to other calls halfway.
    await server.write(sandbox, "shared.txt", `${lines.join("\n")}\n${"padding\n".repeat(100_000)}`);
    const edit = (oldText, index) =>
      replicas[index % 2].call("sandbox_edit_file", {
        sandbox,
        path: "shared.txt",
        edits: [{ oldText, newText: "done" }],
      });
    await Promise.all(lines.map(edit));
    expect((await server.exec(sandbox, "grep -c done shared.txt")).body).toBe("60\n");
  });
});
