import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { accessSync, constants, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { findProgram } from "../../../src/sandbox/local/host.ts";
import { FRESH, put, setUp, shell, startServer, temporaryFolder } from "./support.ts";

function canUseSlirp() {
  try {
    accessSync("/dev/net/tun", constants.R_OK | constants.W_OK);
    return findProgram("slirp4netns", process.env.PATH) !== undefined;
  } catch {
    return false;
  }
}

async function listenOnLoopback() {
  const server = createServer((socket) => socket.end("reached\n")).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  return (address) =>
    `timeout 5 bash -c 'cat </dev/tcp/${address}/${server.address().port}' 2>/dev/null || echo failed`;
}

test.runIf(canUseSlirp())("ISOLATED has a route and a resolver, and no way to the host's loopback", async () => {
  const { backend } = await setUp();
  const reach = await listenOnLoopback();
  const { id, network } = await backend.create(FRESH);
  expect(network).toBe("ISOLATED");
  expect(await shell(backend, id, "cat /proc/net/route /etc/resolv.conf")).toMatch(/tap0\t00000000.*10\.0\.2\.3$/s);
  // 10.0.2.2 is the address that slirp4netns would map to the host's loopback.
  for (const address of ["localhost", "10.0.2.2"]) expect(await shell(backend, id, reach(address))).toBe("failed");
});

test.for(["missing", "broken"])("with slirp4netns %s the network is none, and stays closed", async (state) => {
  const path = temporaryFolder();
  symlinkSync(findProgram("bwrap", process.env.PATH), join(path, "bwrap"));
  if (state === "broken") put(join(path, "slirp4netns"), "#!/bin/sh\nexit 1");
  const { backend } = await setUp({ path });
  const reach = await listenOnLoopback();
  const { id, network } = await backend.create(FRESH);
  expect([network, (await backend.list())[0].network]).toEqual(["none", "none"]);
  expect(await shell(backend, id, reach("127.0.0.1"))).toBe("failed");
});

test("PRIVATE shares the host's network", async () => {
  const { backend } = await setUp();
  const reach = await listenOnLoopback();
  const { id, network } = await backend.create({ ...FRESH, options: { networkIsolation: "PRIVATE" } });
  expect(network).toBe("PRIVATE");
  expect(await shell(backend, id, reach("localhost"))).toBe("reached");
});

// The host here is a network namespace of the test's own, with one address that is not loopback, and a resolver.
const OWN_HOST = ["unshare", "--map-root-user", "--net", "--mount"];
const canMakeHost = () => spawnSync(OWN_HOST[0], [...OWN_HOST.slice(1), "ip", "link", "set", "lo", "up"]).status === 0;

test.runIf(canUseSlirp() && canMakeHost())("ISOLATED resolves a name and reaches it, but not loopback", async () => {
  const { dataDir } = await setUp();
  const resolver = join(temporaryFolder(), "resolv.conf");
  put(resolver, "nameserver 127.0.0.1\n");
  const prepare =
    'ip link set lo up && ip addr add 192.0.2.1/32 dev lo && mount --bind "$0" /etc/resolv.conf && exec "$@"';
  const program = `const reach = (host) => fetch("http://" + host + ":8000", { signal: AbortSignal.timeout(5000) }).then((reply) => reply.text(), () => "failed");
    Promise.all(["outside.test", "10.0.2.2", "10.0.2.3"].map(reach)).then((all) => process.stdout.write(all.join(), () => process.exit()));`;
  const server = await startServer(
    { dataDir },
    `const dns = process.getBuiltinModule("dgram").createSocket("udp4").bind(53, "127.0.0.1");
    dns.on("message", (query, { port, address }) => {
      const question = query.subarray(12, query.indexOf(0, 12) + 5);
      const answer = question.at(-3) === 1 ? [192, 12, 0, 1, 0, 1, 0, 0, 0, 9, 0, 4, 192, 0, 2, 1] : [];
      const header = [query[0], query[1], 129, 128, 0, 1, 0, answer.length / 16, 0, 0, 0, 0];
      dns.send(Buffer.from([...header, ...question, ...answer]), port, address);
    });
    process.getBuiltinModule("http").createServer((_, reply) => reply.end("reached")).listen(8000, "0.0.0.0");
    const { id } = await backend.create(FRESH);
    await backend.open(id, ${JSON.stringify(program)}, { onText: console.log, onClose: () => process.exit() });`,
    { under: [...OWN_HOST, "sh", "-c", prepare, resolver] },
  );
  expect(await Promise.all([text(server.stdout), text(server.stderr)])).toEqual(["reached,failed,failed\n", ""]);
});
