import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { findNetworkPrograms } from "../../../src/sandbox/local/programs.ts";
import { put, setUp, startServer, temporaryFolder } from "./support.ts";

// Two network namespaces, joined to each other and to nothing else: a host for the server, and the world around it.
// Every address below exists only in them, so no packet can reach a real one whatever the firewall does.

export const INTERNET = "203.0.113.7";
export const MIRROR = "10.1.2.3";
export const PRIVATE = [MIRROR, "10.9.0.1", "172.16.0.9", "192.168.1.9", "100.64.0.9", "169.254.7.7"];
/** On the host's own network, which has public addresses. */
export const NEIGHBOUR = "198.51.100.1";
/** Of the interface that leads out, of the loopback interface, and of one that is down. */
export const OWN = ["198.51.100.2", "192.0.2.1", "192.0.2.2"];
const NAMES = { "internet.test": INTERNET, "mirror.test": MIRROR, "self.test": OWN[0] };

const OWN_HOST = ["--map-root-user", "--net", "--mount"];
/** The server is then not root and has no capabilities, and may still open /dev/net/tun. */
export const AS_ORDINARY_USER = ["unshare", "--map-user=1000", "--map-group=1000"];

export function canMakeHost() {
  try {
    findNetworkPrograms(process.env.PATH);
    return spawnSync("unshare", [...OWN_HOST, "ip", "link", "add", "type", "veth"]).status === 0;
  } catch {
    return false;
  }
}

const SERVICES = `
  for (const port of [8000, 8001]) net.createServer((socket) => socket.on("error", () => {}).end("hello")).listen(port);
  const echo = dgram.createSocket("udp4").bind(8000, () => console.log("ready"));
  echo.on("message", (message, { port, address }) => echo.send(message, port, address));
  process.stdin.resume().on("end", process.exit);`;

const RESOLVER = `
  const resolver = dgram.createSocket("udp4").bind(53, "127.0.0.1");
  resolver.on("message", (query, { port, address }) => {
    const question = query.subarray(12, query.indexOf(0, 12) + 5);
    const found = ${JSON.stringify(NAMES)}[question.subarray(1, -5).toString().replace(/[\\0-\\x1f]/g, ".")];
    const answer = found && question.at(-3) === 1 ? [192, 12, 0, 1, 0, 1, 0, 0, 0, 9, 0, 4, ...found.split(".")] : [];
    const header = [query[0], query[1], 129, found ? 128 : 131, 0, 1, 0, answer.length / 16, 0, 0, 0, 0];
    resolver.send(Buffer.from([...header, ...question, ...answer]), port, address);
  });`;

/** Prints those targets that answer. A target is `host`, `host:port` or `udp:host`. */
const probe = (targets) => `
  const answers = (target) => new Promise((resolve) => {
    const [host, port = 8000] = target.replace("udp:", "").split(":");
    if (!target.startsWith("udp:")) return net.connect(+port, host).on("data", () => resolve(true)).on("error", () => resolve(false));
    const socket = dgram.createSocket("udp4").on("message", () => resolve(true));
    socket.bind(() => {
      socket.setBroadcast(true);
      socket.setMulticastInterface("10.0.2.100");
      socket.send("hello", +port, host, (error) => error && resolve(false));
    });
  });
  const targets = ${JSON.stringify(targets)};
  Promise.all(targets.map(answers)).then((all) => process.stdout.write(JSON.stringify(targets.filter((_, i) => all[i])), () => process.exit()));`;

const ANSWER_CALLS = `
  const run = (id, program) => new Promise((resolve, reject) => {
    let heard = "";
    backend.open(id, program, { onText: (text) => (heard += text), onClose: () => resolve(heard) }).catch(reject);
  });
  const calls = { ...backend, run, startupWarnings, uid: process.getuid };
  for await (const line of process.getBuiltinModule("readline").createInterface(process.stdin)) {
    const [name, ...args] = JSON.parse(line);
    console.log(JSON.stringify(await calls[name](...args)));
  }`;

async function startServices([program, ...args], code) {
  const child = spawn(program, [...args, process.execPath, "-e", code], { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  await once(child.stdout, "data");
  return child.pid;
}

const entering = (pid) => ["nsenter", "--target", String(pid), "--user", "--net", "--mount", "--preserve-credentials"];

function runIn(pid, script) {
  const [program, ...args] = entering(pid);
  return execFileSync(program, [...args, "sh", "-ec", script], { encoding: "utf8" });
}

export async function makeHost() {
  const { dataDir } = await setUp();
  const etc = temporaryFolder();
  const files = { "resolv.conf": "nameserver 127.0.0.1\n", "nsswitch.conf": "hosts: files dns\n", hosts: "" };
  const setHosts = (lines) => put(join(etc, "hosts"), `127.0.0.1 localhost\n${lines}\n`);
  for (const [name, content] of Object.entries(files)) put(join(etc, name), content);
  setHosts("");

  const withLoopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"];
  const host = await startServices(["unshare", ...OWN_HOST, ...withLoopback], RESOLVER + SERVICES);
  const world = await startServices([...entering(host), "unshare", "--net", ...withLoopback], SERVICES);
  runIn(
    host,
    `for file in ${Object.keys(files).join(" ")}; do mount --bind "${etc}/$file" /etc/$file; done
    for folder in /etc/apt /run/nscd; do [ ! -d $folder ] || mount -t tmpfs none $folder; done
    ip link add out type veth peer name in netns ${world}; ip link set out up; ip link add unused type veth
    ip addr add ${OWN[0]}/24 dev out; ip addr add ${OWN[1]} dev lo; ip addr add ${OWN[2]} dev unused
    ip route add default via ${NEIGHBOUR}`,
  );
  runIn(
    world,
    `ip link set in up; ip addr add ${NEIGHBOUR}/24 dev in
    for address in ${INTERNET} ${PRIVATE.join(" ")}; do ip addr add $address dev lo; done`,
  );

  /** Sandboxes that are probed must be opened only through this: any other server would start them on the real host. */
  async function serve(settings = {}, as = []) {
    const server = await startServer({ dataDir, ...settings }, ANSWER_CALLS, { under: [...entering(host), ...as] });
    server.stderr.pipe(process.stderr);
    const replies = createInterface(server.stdout)[Symbol.asyncIterator]();
    async function call(...request) {
      server.stdin.write(`${JSON.stringify(request)}\n`);
      return JSON.parse((await replies.next()).value);
    }
    const reached = async (id, targets) => JSON.parse(await call("run", id, probe(targets)));
    return { call, reached, kill: () => server.kill("SIGKILL") };
  }

  /** Probes straight through a running sandbox's socket, so that no server looks after its firewall first. */
  function reachedUnguarded(id, targets) {
    const client = `const socket = net.connect("socket"); socket.write(process.argv[1] + "\\0"); socket.pipe(process.stdout)`;
    const cwd = join(dataDir, "sandboxes", id);
    return JSON.parse(execFileSync(process.execPath, ["-e", client, probe(targets)], { cwd, encoding: "utf8" }));
  }

  return { dataDir, serve, setHosts, reachedUnguarded, run: (script) => runIn(host, script) };
}
