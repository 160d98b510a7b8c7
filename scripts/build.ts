import { rmSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const root = join(import.meta.dirname, "..");
const common = {
  absWorkingDir: root,
  bundle: true,
  platform: "node",
  mainFields: ["module", "main"],
  loader: { ".sh": "text" },
  minifyWhitespace: true,
  minifySyntax: true,
  logLevel: "warning",
};

rmSync(join(root, "dist"), { recursive: true, force: true });
await Promise.all([
  // Split, so that each command and each backend loads only its own code.
  build({ ...common, entryPoints: ["src/cli.ts"], outdir: "dist", format: "esm", target: "node22", splitting: true }),
  build({ ...common, entryPoints: ["src/runner/main.ts"], outfile: "dist/runner.cjs", target: "node18", minify: true }),
]);
