import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism, cpus, loadavg, release, tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import { CLI } from "../tests/support/world.ts";
import { isMet, showTable } from "./support/table.ts";

/** Each is a file here, whose default export yields tables. */
const GROUPS =
  "protocol proxy sdk files jobs search git worktrees undo setup lifecycle github streams relay scale".split(" ");
const PEERS = ["railway", "@modelcontextprotocol/server", "mcp-remote"];

const groups = process.argv.length > 2 ? process.argv.slice(2).map((name) => name.toLowerCase()) : GROUPS;
if (groups.some((name) => !GROUPS.includes(name)))
  quit(`Usage: npm run bench -- [group ...]\nGroups: ${GROUPS.join(" ")}`);
if (!existsSync(CLI)) quit("The server is not built. Run `npm run bench`, which builds it first.");

function quit(message) {
  console.error(message);
  process.exit(1);
}

// Gigabytes pass through this folder, so it goes even when the run is interrupted.
const scratch = mkdtempSync(join(tmpdir(), "bench-"));
process.env.TMPDIR = scratch;
process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));
process.on("SIGINT", () => process.exit(130));

const versionOf = (program) => execFileSync(program, ["--version"], { encoding: "utf8" }).trim();
const manifestOf = (folder) => JSON.parse(readFileSync(join(import.meta.dirname, "..", folder, "package.json")));
const packages = [".", ...PEERS.map((name) => `node_modules/${name}`)].map(manifestOf);
console.log(`# Benchmarks

- Machine: ${availableParallelism()} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, \
Linux ${release()}, load ${loadavg()[0].toFixed(2)} at the start
- Programs: Node ${process.version}, ${versionOf("git")}, ${versionOf("bwrap")}
- Packages: ${packages.map(({ name, version }) => `${name} ${version}`).join(", ")}

Railway and GitHub are simulated on loopback. Contenders take turns, and each figure is a median after a warm-up, \
unless its table says otherwise. Every result is checked.`);

const judged = [];
for (const name of groups) {
  console.error(`[${Math.round(process.uptime())} s] ${name}`);
  const { default: tables } = await import(`./${name}.ts`);
  for await (const table of tables()) {
    console.log(`\n${showTable(table)}`);
    judged.push(...table.rows.filter(({ goals }) => goals?.length).map((row) => ({ title: table.title, row })));
  }
}

const missed = judged.filter(({ row }) => !isMet(row));
console.log(`\n## Summary\n\n${judged.length - missed.length} of ${judged.length} rows meet their targets. \
The run took ${Math.round(process.uptime())} s.\n`);
for (const { title, row } of missed) {
  const misses = row.goals.filter(({ met }) => !met).map(({ value, text }) => `${value}, target ${text}`);
  console.log(`- Missed in "${title}": ${row.name}: ${misses.join("; ")}`);
}
process.stdout.write("", () => process.exit());
