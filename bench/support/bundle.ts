import { mkdtempSync } from "node:fs";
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
