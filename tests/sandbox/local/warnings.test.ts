import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { pathWith, put, temporaryFolder } from "./support.ts";
import { AS_ORDINARY_USER, canMakeHost, makeHost, NEIGHBOUR } from "./test-host.ts";

/** Names are looked up only on the test's own host. */
async function warningsOf({ settings = {}, env = {}, files = {}, prepare = "", as = [] }) {
  const host = await makeHost();
  const home = temporaryFolder();
  for (const [name, content] of Object.entries(files)) put(join(home, name), content);
  host.run(`for file in /etc/pip.conf /etc/npmrc; do [ ! -f $file ] || mount --bind /dev/null $file; done; ${prepare}`);
  const server = await host.serve({}, as);
  const warnings = await server.call("startupWarnings", settings, { PATH: process.env.PATH, HOME: home, ...env });
  return warnings.map((warning) => warning.replaceAll(home, "~"));
}

describe.runIf(canMakeHost())("at start", () => {
  test("each mirror and proxy that is out of reach is named once, with no password", async () => {
    const warnings = await warningsOf({
      settings: {
        githubServerUrl: "self.test",
        sandboxVariables: { PIP_INDEX_URL: "http://mirror.test:1/simple", DATABASE_URL: "http://mirror.test:9" },
      },
      env: { https_proxy: `me:hunter2@${NEIGHBOUR}:3128`, ALL_PROXY: "socks5h://localhost", NO_PROXY: "mirror.test" },
      files: {
        ".npmrc": '\ufeff@acme:registry="https://me:hunter2@mirror.test:2/"\r\n; registry=http://mirror.test:9\r\n',
        ".config/pip/pip.conf": "[global]\nextra-index-url =\n  http://mirror.test:1/a\n  http://mirror.test:3/b\n",
        ".config/composer/config.json": '{"repositories":[{"type":"composer","url":"https:\\/\\/mirror.test"}]}',
      },
    });
    expect(warnings.map((warning) => warning.split(", which")[0])).toEqual([
      "GITHUB_SERVER_URL names self.test:443 (198.51.100.2)",
      "SANDBOX_ENV_PIP_INDEX_URL names mirror.test:1 (10.1.2.3)",
      "https_proxy names 198.51.100.1:3128",
      "ALL_PROXY names localhost:1080 (127.0.0.1)",
      "~/.npmrc names mirror.test:2 (10.1.2.3)",
      "~/.config/pip/pip.conf names mirror.test:3 (10.1.2.3)",
      "~/.config/composer/config.json names mirror.test:443 (10.1.2.3)",
    ]);
    expect(warnings[0]).toContain("Add self.test:443 to LOCAL_NETWORK_ALLOW");
    expect(warnings[3]).toContain("listen on another address");
    expect(warnings.join()).not.toContain("hunter2");
  });

  test.runIf(existsSync("/etc/apt"))("apt's sources and proxy count too", async () => {
    const prepare = `cd /etc/apt; mkdir sources.list.d apt.conf.d
      echo 'URIs: http://mirror.test/debian' >sources.list.d/debian.sources
      echo 'Acquire::http::Proxy "http://192.168.1.9:3142";' >apt.conf.d/01proxy`;
    expect((await warningsOf({ prepare })).sort()).toEqual([
      expect.stringContaining("01proxy names 192.168.1.9:3142"),
      expect.stringContaining("debian.sources names mirror.test:80"),
    ]);
  });

  test.each([[[]], [AS_ORDINARY_USER]])("nothing is said of what is public or allowed, under %j", async (as) => {
    const settings = {
      githubServerUrl: "https://internet.test",
      networkAllow: [{ host: "mirror.test", ports: [443] }],
    };
    expect(await warningsOf({ settings, files: { ".npmrc": "registry=https://mirror.test/" }, as })).toEqual([]);
  });

  test("an exception that can open nothing is named", async () => {
    const networkAllow = ["misspelt.test", "this-machine", "10.0.2.15"].map((host) => ({ host, ports: [] }));
    const prepare = "echo 127.0.1.1 this-machine >>/etc/hosts";
    expect(await warningsOf({ settings: { networkAllow }, prepare })).toEqual([
      expect.stringContaining("misspelt.test, which has no IPv4 address"),
      expect.stringContaining("this-machine, which is 127.0.1.1 here"),
      expect.stringContaining("10.0.2.15, and no sandbox can reach that"),
    ]);
  });

  test("a machine that cannot have the firewall says why", async () => {
    const env = { PATH: pathWith({ nft: "echo 'not supported' >&2; exit 1" }) };
    expect(await warningsOf({ env })).toEqual([expect.stringMatching(/no network: .*not supported.*nf_tables/)]);
  });
});
