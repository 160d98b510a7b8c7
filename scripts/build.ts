import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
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
  metafile: true,
  logLevel: "warning",
};

function noticeOf(folder) {
  const { name, version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`${name} has no licence file, so it cannot be bundled.`);
  return `## ${name} ${version}\n\n${readFileSync(join(folder, file), "utf8").trim()}\n`;
}

rmSync(join(root, "dist"), { recursive: true, force: true });
const bundles = await Promise.all([
  // Split, so that each command and each backend loads only its own code.
  build({ ...common, entryPoints: ["src/cli.ts"], outdir: "dist", format: "esm", target: "node22", splitting: true }),
  build({ ...common, entryPoints: ["src/runner/main.ts"], outfile: "dist/runner.cjs", target: "node18", minify: true }),
]);

// The libraries are inlined, which is why package.json has only devDependencies. Their licences travel with the code.
const inputs = bundles.flatMap(({ metafile }) => Object.keys(metafile.inputs));
const libraries = new Set(inputs.flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
const notices = [...libraries].sort().map((folder) => noticeOf(join(root, folder)));
writeFileSync(join(root, "dist/THIRD-PARTY-NOTICES.md"), ["# Libraries in this bundle\n", ...notices].join("\n"));
