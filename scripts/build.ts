// Builds dist/. With --clean, nothing of an earlier build is left in it.
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";

/** A server that is running still loads the chunks of the build that it started from. */
const KEEP_OLD_MS = 7 * 86_400_000;

const root = join(import.meta.dirname, "..");
const dist = join(root, "dist");
const common = {
  absWorkingDir: root,
  bundle: true,
  platform: "node",
  mainFields: ["module", "main"],
  loader: { ".sh": "text" },
  minifyWhitespace: true,
  minifySyntax: true,
  metafile: true,
  write: false,
  logLevel: "warning",
};

function noticeOf(folder) {
  const { name, version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`${name} has no licence file, so it cannot be bundled.`);
  return `## ${name} ${version}\n\n${readFileSync(join(folder, file), "utf8").trim()}\n`;
}

/** The libraries are inlined, which is why package.json has only devDependencies. Their licences travel with the code. */
function noticesOf(bundles) {
  const inputs = bundles.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const libraries = new Set(inputs.flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const notices = [...libraries].sort().map((folder) => noticeOf(join(root, folder)));
  return ["# Libraries in this bundle\n", ...notices].join("\n");
}

/** Tests and servers may be using dist/, so no file is ever missing or half written. */
function publish(name, text) {
  const draft = join(dist, `.${name}.${process.pid}`);
  writeFileSync(draft, text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  renameSync(draft, join(dist, name));
}

function removeOthers(current, olderThan) {
  for (const name of readdirSync(dist).filter((entry) => !current.has(entry))) {
    const builtAt = statSync(join(dist, name), { throwIfNoEntry: false })?.mtimeMs;
    if (builtAt < olderThan) rmSync(join(dist, name), { recursive: true, force: true });
  }
}

const bundles = await Promise.all([
  build({
    ...common,
    entryPoints: ["src/cli.ts"],
    outdir: "dist",
    format: "esm",
    target: "node22",
    // Split, so that each command and each backend loads only its own code.
    splitting: true,
    // dotenv is CommonJS, and requires only Node's own modules.
    banner: { js: "const require=process.getBuiltinModule;" },
  }),
  build({ ...common, entryPoints: ["src/runner/main.ts"], outfile: "dist/runner.cjs", target: "node18", minify: true }),
]);
const outputs = bundles.flatMap(({ outputFiles }) => outputFiles);
const files = new Map(outputs.map(({ path, text }) => [basename(path), text]));
files.set("THIRD-PARTY-NOTICES.md", noticesOf(bundles));

mkdirSync(dist, { recursive: true });
// The entry goes last, once every chunk that it names is there.
for (const [name, text] of files) if (name !== "cli.js") publish(name, text);
publish("cli.js", files.get("cli.js"));
removeOthers(files, process.argv.includes("--clean") ? Number.POSITIVE_INFINITY : Date.now() - KEEP_OLD_MS);
