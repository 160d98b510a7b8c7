import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const SRC = join(import.meta.dirname, "../src");
/** The other folders that each may import. Small modules at the top of src/ are open to all. */
const MAY_IMPORT = {
  http: ["auth", "mcp"],
  auth: ["mcp"],
  mcp: [],
  tools: ["mcp", "workspace", "registry", "relay", "sandbox", "protocol", "github"],
  workspace: ["registry", "relay", "sandbox", "protocol"],
  registry: ["sandbox", "protocol"],
  relay: ["protocol"],
  github: [],
  sandbox: ["protocol"],
  runner: ["protocol"],
  protocol: [],
  proxy: ["mcp"],
};

const imports = readdirSync(SRC, { recursive: true })
  .filter((file) => file.endsWith(".ts"))
  .flatMap((file) =>
    [...readFileSync(join(SRC, file), "utf8").matchAll(/(?:from |import\()"([^"\s]+)"[;)]/g)].map(([, name]) => ({
      file,
      target: name.startsWith(".") ? join(dirname(file), name) : undefined,
      name,
    })),
  );
const folderOf = (path) => (path?.includes("/") ? path.split("/")[0] : undefined);

test.each(Object.entries(MAY_IMPORT))("%s imports only %j", (folder, allowed) => {
  const own = imports.filter(({ file }) => folderOf(file) === folder);
  const strays = own.filter(({ target }) => ![undefined, folder, ...allowed].includes(folderOf(target)));
  expect(own).not.toEqual([]);
  expect(strays).toEqual([]);
});

test("the runner imports no package, since a sandbox has only Node", () => {
  const packages = imports.filter(
    ({ file, target, name }) => folderOf(file) === "runner" && !target && !name.startsWith("node:"),
  );
  expect(packages).toEqual([]);
});
