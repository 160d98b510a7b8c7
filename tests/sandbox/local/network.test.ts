import { once } from "node:events";
import { existsSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { findProgram, lock } from "../../../src/sandbox/local/host.ts";
import { findNetworkPrograms } from "../../../src/sandbox/local/programs.ts";
import { EVENTUALLY, FRESH, pathWith, put, setUp, shell, temporaryFolder } from "./support.ts";
import { AS_ORDINARY_USER, canMakeHost, INTERNET, MIRROR, makeHost, NEIGHBOUR, OWN, PRIVATE } from "./test-host.ts";

const NEARBY = [...PRIVATE, NEIGHBOUR, ...OWN];
// slirp4netns would take the second and third to the host's loopback.
const LOOPBACK = ["localhost", "10.0.2.2", "10.0.2.3", "udp:10.0.2.3", "udp:255.255.255.255", "udp:224.0.0.1"];
const allow = (host, ...ports) => ({ host, ports });
const bash = (command) =>
  `process.stdout.write(child_process.spawnSync("bash", ["-c", ${JSON.stringify(command)}]).stdout)`;
const BOOT = bash("[ -e /run/boot ] || { sleep 600 &>/dev/null & echo $RANDOM$RANDOM >/run/boot; }; cat /run/boot");

test("PRIVATE shares the host's network", async () => {
  const { backend } = await setUp();
  const server = createServer((socket) => socket.end("reached\n")).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const { id, network } = await backend.create({ ...FRESH, options: { networkIsolation: "PRIVATE" } });
  expect(network).toBe("PRIVATE");
  expect(await shell(backend, id, `cat </dev/tcp/127.0.0.1/${server.address().port}`)).toBe("reached");
});

describe.runIf(canMakeHost())("an ISOLATED sandbox", () => {
  test.each([
    [0, []],
    [1000, AS_ORDINARY_USER],
  ])("of a server with uid %i reaches the internet, and nothing near the host", async (uid, as) => {
    const server = await (await makeHost()).serve({}, as);
    const { id, network } = await server.call("create", FRESH);
    expect([await server.call("uid"), network]).toEqual([uid, "ISOLATED"]);
    const outside = [INTERNET, "internet.test", `udp:${INTERNET}`];
    const near = [...NEARBY, ...NEARBY.map((address) => `udp:${address}`), "mirror.test", "self.test", ...LOOPBACK];
    expect(await server.reached(id, [...outside, ...near])).toEqual(outside);
  });

  test("with every address allowed reaches all that is near, and still not the host's loopback", async () => {
    const server = await (await makeHost()).serve({ networkAllow: [allow("0.0.0.0/0")] });
    const { id } = await server.call("create", FRESH);
    expect(await server.reached(id, [...NEARBY, ...LOOPBACK])).toEqual(NEARBY);
  });

  test("reaches the names, ranges and ports that are allowed, and no others", async () => {
    const host = await makeHost();
    host.setHosts("172.16.0.9 only-in-hosts");
    const names = [allow("mirror.test"), allow("only-in-hosts", 8001), allow("misspelt.test")];
    const server = await host.serve({ networkAllow: [...names, allow("192.168.7.7/16"), allow(OWN[0], 8000)] });
    const { id } = await server.call("create", FRESH);
    const open = ["mirror.test", `${MIRROR}:8001`, "only-in-hosts:8001", "192.168.1.9", "self.test", `udp:${OWN[0]}`];
    const shut = ["10.9.0.1", "only-in-hosts", "self.test:8001", OWN[1], NEIGHBOUR];
    expect(await server.reached(id, [...open, ...shut])).toEqual(open);
  });

  test.each([[[]], [AS_ORDINARY_USER]])("cannot take its firewall down, under %j", async (as) => {
    const server = await (await makeHost()).serve({}, as);
    const { id } = await server.call("create", FRESH);
    const { nft } = findNetworkPrograms(process.env.PATH);
    // All in one connection, since the next one would put the rules back.
    const attempts = `${nft} flush ruleset 2>&1; unshare --user --keep-caps ${nft} flush ruleset 2>&1
      for address in ${INTERNET} ${MIRROR}; do cat </dev/tcp/$address/8000 && echo " from $address"; done`;
    const heard = await server.call("run", id, bash(attempts));
    expect(heard.match(/not permitted|from [\d.]+/g)).toEqual(["not permitted", "not permitted", `from ${INTERNET}`]);
  });

  test("has its firewall before any server has opened it", async () => {
    const host = await makeHost();
    const server = await host.serve();
    const { id } = await server.call("create", FRESH);
    const attached = await lock(join(host.dataDir, "sandboxes", id, "attached"), "shared");
    onTestFinished(() => attached.close());
    expect(host.reachedUnguarded(id, [INTERNET, MIRROR])).toEqual([INTERNET]);
  });

  test("in use follows a name that moves, and an address that the host gains", async () => {
    const host = await makeHost();
    host.setHosts(`${MIRROR} moving`);
    const server = await host.serve({ networkAllow: [allow("moving")], recheckMs: 50 });
    const { id } = await server.call("create", FRESH);
    const answers = (address) => `cat </dev/tcp/${address}/8000 &>/dev/null`;
    const watching = server.call(
      "run",
      id,
      bash(`${answers(INTERNET)} && ! ${answers("10.9.0.1")} && touch /root/watching || exit
        while ${answers(INTERNET)} || ! ${answers("10.9.0.1")}; do sleep 0.05; done; getent hosts moving`),
    );
    await expect
      .poll(() => existsSync(join(host.dataDir, "sandboxes", id, "disk/root/watching")), EVENTUALLY)
      .toBe(true);
    host.setHosts("10.9.0.1 moving");
    host.run(`ip addr add ${INTERNET} dev lo`);
    expect(await watching).toMatch(/^10\.9\.0\.1 +moving/);
  });

  test("loses an exception that the next server does not have", async () => {
    const host = await makeHost();
    const first = await host.serve({ networkAllow: [allow(MIRROR)] });
    const { id } = await first.call("create", FRESH);
    const boot = await first.call("run", id, BOOT);
    expect(await first.reached(id, [MIRROR])).toEqual([MIRROR]);
    const second = await host.serve();
    expect([await second.reached(id, [INTERNET, MIRROR]), await second.call("run", id, BOOT)]).toEqual([
      [INTERNET],
      boot,
    ]);
  });

  /** An nft that does nothing leaves a sandbox as release 0.1.0 did. */
  async function leftRunningWithNoFirewall(host) {
    const old = await host.serve({ path: pathWith({ nft: "exit 0" }) });
    const { id } = await old.call("create", FRESH);
    const boot = await old.call("run", id, BOOT);
    expect(await old.reached(id, [MIRROR])).toEqual([MIRROR]);
    old.kill();
    return { id, boot };
  }

  test("left running with no firewall gets one as the server starts, and keeps its processes", async () => {
    const host = await makeHost();
    const { id, boot } = await leftRunningWithNoFirewall(host);
    const server = await host.serve();
    expect(await server.call("list")).toMatchObject([{ id, network: "ISOLATED" }]);
    expect(host.reachedUnguarded(id, [INTERNET, MIRROR])).toEqual([INTERNET]);
    expect(await server.call("run", id, BOOT)).toBe(boot);
  });

  test("left running with no firewall is cut off if it cannot get one, and keeps its processes", async () => {
    const host = await makeHost();
    const { id, boot } = await leftRunningWithNoFirewall(host);
    const server = await host.serve({ path: pathWith({ nft: "echo 'Error: not supported' >&2; exit 1" }) });
    const networkProblem = "nft could not set up the firewall (Error: not supported)";
    expect(await server.call("list")).toMatchObject([{ id, network: "none", networkProblem }]);
    expect([await server.reached(id, [INTERNET, MIRROR]), await server.call("run", id, BOOT)]).toEqual([[], boot]);
  });

  const hide = (program) => (host) =>
    void host.run(`mount --bind /dev/null "${findNetworkPrograms(process.env.PATH)[program]}"`);
  const failing = (program) => () => pathWith({ [program]: "echo 'not supported' >&2; exit 1" });

  function onlyBubblewrap() {
    const path = temporaryFolder();
    symlinkSync(findProgram("bwrap", process.env.PATH), join(path, "bwrap"));
    return path;
  }

  test("that runs keeps its network when a command starts with no slirp4netns on its PATH", async () => {
    const host = await makeHost();
    const server = await host.serve();
    const { id } = await server.call("create", FRESH);
    await server.call("run", id, BOOT);
    await (await host.serve({ path: onlyBubblewrap() })).call("list");
    expect(await server.reached(id, [INTERNET, MIRROR])).toEqual([INTERNET]);
  });

  test("in use gets its server's rules back after a command with other exceptions has run", async () => {
    const host = await makeHost();
    const server = await host.serve({ recheckMs: 50 });
    const { id } = await server.call("create", FRESH);
    const root = join(host.dataDir, "sandboxes", id, "disk/root");
    const watching = server.call("run", id, bash("touch /root/watching; until [ -e /root/done ]; do sleep 0.1; done"));
    await expect.poll(() => existsSync(join(root, "watching")), EVENTUALLY).toBe(true);
    await (await host.serve({ networkAllow: [allow(MIRROR)] })).call("list");
    await expect.poll(() => host.reachedUnguarded(id, [INTERNET, MIRROR]), EVENTUALLY).toEqual([INTERNET]);
    put(join(root, "done"), "");
    await watching;
  });

  test.each([
    ["lacks slirp4netns (on Debian or Ubuntu: sudo apt-get install slirp4netns)", onlyBubblewrap],
    ["lacks nftables (on Debian or Ubuntu: sudo apt-get install nftables)", hide("nft")],
    ["nft could not set up the firewall (not supported)", failing("nft")],
    ["slirp4netns failed (not supported)", failing("slirp4netns")],
    ["needs /dev/net/tun", (host) => void host.run("mount -t tmpfs none /dev/net")],
  ])("has no network, and says why: %s", async (reason, spoil) => {
    const host = await makeHost();
    const server = await host.serve({ path: spoil(host) ?? process.env.PATH });
    const info = await server.call("create", FRESH);
    expect(info).toMatchObject({ network: "none", networkProblem: expect.stringContaining(reason) });
    expect(await server.call("list")).toEqual([info]);
    expect(await server.reached(info.id, [INTERNET, ...NEARBY, "localhost"])).toEqual([]);
  });
});
