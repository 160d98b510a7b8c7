import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { imageOf } from "./image.ts";

const AGENT = readFileSync(new URL("agent.pl", import.meta.url), "utf8");
const NODE_PREFIX = dirname(dirname(realpathSync(process.execPath)));
const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

// A real snapshot is atomic, so a copy during which files came or went is made again.
const COPY = `list() { find "$1/root" "$1/tmp" -printf '%i %p\\n' | cksum; }
mkdir -p "$2"
for attempt in 1 2 3 4 5; do
  before=$(list "$1")
  cp -a "$1/root" "$1/tmp" "$2/" && [ "$before" = "$(list "$1")" ] && exit
  [ $attempt = 5 ] || rm -rf "$2/root" "$2/tmp"
done`;

const shell = (script, ...args) => promisify(execFile)("/bin/sh", ["-c", script, "sh", ...args]);
export const copyDisk = (from, to) => shell(COPY, from, to);
export const removeFolder = (folder) => shell('rm -rf "$1" || { chmod -R u+rwX "$1"; rm -rf "$1"; }', folder);

/** A folder under bubblewrap. It starts at its first exec, or at once if its /root is a small file system. */
export async function createMachine(home, { source, diskBytes, profile = "", ...options }) {
  const image = imageOf(options);
  const run = join(home, "run");
  for (const name of ["root", "tmp", "run"]) mkdirSync(join(home, name), { recursive: true });
  // As on Railway, only a login shell finds Node.
  writeFileSync(join(run, "profile"), `export PATH=/opt/node/bin:${SYSTEM_PATH}\n${image.profile}\n${profile}\n`);
  if (image.release) writeFileSync(join(run, "os-release"), image.release);

  const execs = new Map();
  const streams = new Set();
  let nextId = 1;
  let agent;
  let stopped = false;

  function accept(stream) {
    streams.add(stream);
    stream.on("error", () => {}).on("close", () => streams.delete(stream));
    stream.once("readable", () => {
      const header = stream.read(5);
      const exec = header && execs.get(header.readUInt32BE());
      if (exec) exec.attach(header[4], stream);
      else stream.destroy();
    });
  }

  async function start() {
    const server = createServer({ allowHalfOpen: true }, accept).listen(join(run, "stdio"));
    const child = spawn(
      "bwrap",
      [
        ...["--unshare-user", "--uid", "0", "--gid", "0", "--unshare-pid", "--as-pid-1", "--new-session"],
        ...["--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE", "--clearenv", "--info-fd", "3"],
        ...["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc"].flatMap((path) => ["--ro-bind-try", path, path]),
        ...["--ro-bind", NODE_PREFIX, "/opt/node", "--ro-bind", run, "/run/fake"],
        ...["--ro-bind", join(run, "profile"), "/etc/profile", "--proc", "/proc", "--dev", "/dev"],
        ...(image.release ? ["--ro-bind", join(run, "os-release"), realpathSync("/etc/os-release")] : []),
        ...(diskBytes ? ["--size", String(diskBytes), "--tmpfs", "/root"] : ["--bind", join(home, "root"), "/root"]),
        ...["--bind", join(home, "tmp"), "/tmp", "--chdir", "/", "/usr/bin/perl", "-e", AGENT],
      ],
      { stdio: ["pipe", "pipe", "inherit", "pipe"], env: { PATH: process.env.PATH }, detached: true },
    );
    child.stdin.on("error", () => {});
    const ended = once(child, "exit").finally(() => {
      server.close();
      for (const stream of streams) stream.destroy();
      for (const exec of execs.values()) exec.abandon();
    });
    const lines = createInterface(child.stdout).on("line", (line) => {
      const [event, id, value] = line.split(" ");
      execs.get(Number(id))?.[event](Number(value));
    });
    const failed = ended.then(() => Promise.reject(new Error("bubblewrap could not start a fake sandbox")));
    const [[info]] = await Promise.race([Promise.all([once(child.stdio[3], "data"), once(lines, "line")]), failed]);
    return { input: child.stdin, ended, pid: /"child-pid": (\d+)/.exec(info)[1] };
  }

  if (diskBytes) agent = start();
  const folder = diskBytes ? `/proc/${(await agent).pid}/root` : home;
  if (source) await copyDisk(source, folder);

  return {
    /** Holds `root` and `tmp`. */
    folder,

    /** Resolves to the command's streams, its exit code to come, and a way to signal its process group. */
    async exec(command, cwd, variables) {
      if (stopped) throw new Error("The fake sandbox is destroyed");
      agent ??= start();
      const { input } = await agent;
      const id = nextId++;
      const [pid, exit, ...stdio] = Array.from({ length: 5 }, () => Promise.withResolvers());
      execs.set(id, {
        started: pid.resolve,
        exited: exit.resolve,
        attach: (fd, stream) => stdio[fd].resolve(stream),
        abandon() {
          exit.resolve(-1);
          stdio[2].reject(new Error("The fake sandbox is destroyed"));
        },
      });
      const environment = Object.entries({ PATH: SYSTEM_PATH, ...variables }).map((pair) => pair.join("="));
      const words = [cwd, command, ...environment].map((word) => `x${Buffer.from(word).toString("hex")}`);
      input.write(`run ${id} ${words.join(" ")}\n`);
      const [group, stdin, stdout, stderr] = await Promise.all([pid, ...stdio].map(({ promise }) => promise));
      const drained = Promise.all([stdout, stderr].map((out) => new Promise((done) => out.on("end", done))));
      const exited = exit.promise.then(async (code) => {
        // A child left in the background may hold the streams open.
        await Promise.race([drained, new Promise((done) => setTimeout(done, 250).unref())]);
        execs.delete(id);
        for (const stream of [stdin, stdout, stderr]) stream.destroy();
        return code;
      });
      return { stdin, stdout, stderr, exited, signal: (name) => input.write(`kill ${group} ${name}\n`) };
    },

    /** Process 1 signals -1, which is every other process of the sandbox's own PID namespace. */
    killAll: async () => (await agent).input.write("kill 1 KILL\n"),

    async destroy() {
      stopped = true;
      const running = await agent?.catch(() => undefined);
      running?.input.end();
      await running?.ended;
      await removeFolder(home);
    },
  };
}
