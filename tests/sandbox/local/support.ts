import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { build } from "esbuild";
import { onTestFinished } from "vitest";
import { findProgram } from "../../../src/sandbox/local/host.ts";
import { createLocalBackend } from "../../../src/sandbox/local/local.ts";

export const FRESH = { options: {}, variables: {} };
export const ECHO = "process.stdin.pipe(process.stdout)";
export const EVENTUALLY = { timeout: 20_000 };

export function temporaryFolder(parent = tmpdir()) {
  const folder = mkdtempSync(join(parent, "local-"));
  onTestFinished(() => {
    execFileSync("chmod", ["-R", "u+rwX", folder]);
    execFileSync("rm", ["-rf", folder]);
  });
  return folder;
}

export function put(file, content, mode = 0o755) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content, { mode });
}

/** A PATH on which these shell scripts stand in for the programs of their names. */
export function pathWith(scripts) {
  const folder = temporaryFolder();
  for (const [name, script] of Object.entries(scripts)) put(join(folder, name), `#!/bin/sh\n${script}`);
  return `${folder}:${process.env.PATH}`;
}

/** A PATH whose bwrap runs a command once the disk in use has been `copied`, or while the sandbox is `frozen`. */
export function pathWithCopyHooks({ copied = ":", frozen = ":" }) {
  const bwrap = findProgram("bwrap", process.env.PATH);
  return pathWith({
    bwrap: `case "$*" in *" tar "*) ${frozen};; *" cp "*) "${bwrap}" "$@"; ${copied}; exit;; esac; exec "${bwrap}" "$@"`,
  });
}

/** Every test has a DATA_DIR with spaces, and too long for a socket's path. */
export async function setUp(settings = {}) {
  const dataDir = settings.dataDir ?? join(temporaryFolder(), "data with spaces ".repeat(8));
  const backend = await createLocalBackend({ path: process.env.PATH, ...settings, dataDir });
  onTestFinished(async () => {
    for (const id of readdirSync(join(dataDir, "sandboxes"))) await backend.destroy(id);
  });
  return { backend, dataDir };
}

export async function connect(backend, id, program) {
  const closed = Promise.withResolvers();
  const heard = { text: "", closed: closed.promise };
  const opened = await backend.open(id, program, { onText: (text) => (heard.text += text), onClose: closed.resolve });
  return Object.assign(heard, opened);
}

/** Resolves to what a login shell printed. */
export async function shell(backend, id, command) {
  const args = JSON.stringify(["-lc", `exec 2>&1; ${command}`]);
  const run = await connect(backend, id, `process.stdout.write(child_process.spawnSync("bash", ${args}).stdout)`);
  await run.closed;
  return run.text.trim();
}

export function processesWhere(matches) {
  return readdirSync("/proc").filter((pid) => {
    try {
      return /^\d+$/.test(pid) && matches(`/proc/${pid}`);
    } catch {
      return false;
    }
  });
}

/** The pids of a sandbox's processes: those inside, and those that serve it from its folder. */
export function processesOf(id) {
  const serves = (process) => readlinkSync(`${process}/cwd`).includes(id);
  const inside = (process) => readFileSync(`${process}/mountinfo`, "utf8").includes(id);
  return processesWhere((process) => serves(process) || inside(process));
}

export function stoppedOf(id) {
  const ofSandbox = processesOf(id);
  const stopped = processesWhere((process) => /^State:\tT/m.test(readFileSync(`${process}/status`, "utf8")));
  return stopped.filter((pid) => ofSandbox.includes(pid));
}

/** Runs `code` in a process of its own, with a `backend` there. `under` is a command that execs it. */
export async function startServer(settings, code, { inherited = [], under = [] } = {}) {
  const outfile = join(temporaryFolder(), "server.mjs");
  const contents = `import { createLocalBackend } from "../../../src/sandbox/local/local.ts";
    import { startupWarnings } from "../../../src/sandbox/local/warnings.ts";
    const FRESH = ${JSON.stringify(FRESH)};
    const backend = await createLocalBackend(${JSON.stringify({ path: process.env.PATH, ...settings })});
    ${code}`;
  const stdin = { contents, resolveDir: import.meta.dirname };
  await build({ stdin, outfile, bundle: true, platform: "node", format: "esm", loader: { ".sh": "text" } });
  const [program, ...args] = [...under, process.execPath, outfile];
  const server = spawn(program, args, { stdio: ["pipe", "pipe", "pipe", ...inherited] });
  onTestFinished(() => void server.kill("SIGKILL"));
  return server;
}
