import { cpSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";

/** Bundles a file of bench/servers as scripts/build.ts does the product, and resolves to its path. */
export async function bundle(name) {
  const outdir = mkdtempSync(join(tmpdir(), "bundle-"));
  await build({
    entryPoints: [join(import.meta.dirname, `../servers/${name}.ts`)],
    outdir,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    platform: "node",
    format: "esm",
    target: "node22",
    mainFields: ["module", "main"],
    loader: { ".sh": "text" },
    minifyWhitespace: true,
    minifySyntax: true,
  });
  return join(outdir, `${name}.mjs`);
}

/** The built product with a runner that keeps no steps. Resolves to its command. */
export async function buildWithoutUndo() {
  const folder = mkdtempSync(join(tmpdir(), "bundle-"));
  const root = join(import.meta.dirname, "../..");
  const standIn = () => ({ path: join(root, "bench/servers/no-undo.ts") });
  cpSync(join(root, "dist"), join(folder, "dist"), { recursive: true });
  cpSync(join(root, "package.json"), join(folder, "package.json"));
  await build({
    entryPoints: [join(root, "src/runner/main.ts")],
    outfile: join(folder, "dist/runner.cjs"),
    bundle: true,
    platform: "node",
    target: "node18",
    loader: { ".sh": "text" },
    minify: true,
    plugins: [{ name: "no-undo", setup: ({ onResolve }) => onResolve({ filter: /\/undo\/undo\.ts$/ }, standIn) }],
  });
  return join(folder, "dist/cli.js");
}
