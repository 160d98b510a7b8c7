import { existsSync, readFileSync, realpathSync, renameSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { findProgram } from "../../../src/sandbox/local/host.ts";
import { describeView } from "../../../src/sandbox/local/view.ts";
import { FRESH, put, setUp, shell, temporaryFolder } from "./support.ts";

function stubEnv(name, value) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

test("commands run as root in /root with no capabilities, and can write only there and in /tmp", async () => {
  const { backend } = await setUp();
  const { id } = await backend.create(FRESH);
  expect(await shell(backend, id, "echo $(whoami) $PWD")).toBe("root /root");
  expect(await shell(backend, id, "cat /proc/self/status")).toMatch(/CapPrm:\t0+\nCapEff:\t0+\n.*NoNewPrivs:\t1/s);
  const paths = "/ /usr /usr/bin /etc /etc/passwd /host/bin /proc/sys/kernel/core_pattern /root /tmp";
  expect(await shell(backend, id, `for path in ${paths}; do [ -w $path ] && echo $path; done`)).toBe("/root\n/tmp");
});

test("a sandbox sees neither the host's home and secrets, nor DATA_DIR, nor another sandbox", async () => {
  const { backend, dataDir } = await setUp();
  const home = temporaryFolder(homedir());
  const [one, other] = await Promise.all([backend.create(FRESH), backend.create(FRESH)]);
  await shell(backend, other.id, "touch /root/theirs /tmp/theirs; (exec -a theirs sleep 600) &>/dev/null &");
  const paths = [home, dataDir, import.meta.filename, "/etc/shadow", "/etc/ssh", "/etc/ssl/private", "/etc/machine-id"];
  const look = `for path in "${paths.join('" "')}" /root/theirs /tmp/theirs /etc/passwd; do [ -e "$path" ] && echo "$path"; done`;
  expect(await shell(backend, one.id, look)).toBe("/etc/passwd");
  const count = "grep -lzx 'their[s]' /proc/[0-9]*/cmdline 2>/dev/null | wc -l";
  expect([await shell(backend, one.id, count), await shell(backend, other.id, count)]).toEqual(["0", "1"]);
});

test("a DATA_DIR or a home inside the system's folders is covered", () => {
  stubEnv("HOME", "/usr/share");
  const record = { version: 1, createdAt: 0, network: "ISOLATED", variables: {} };
  const options = describeView("/usr/include/a", record, { dataDir: "/usr/include", path: "" }).options.join(" ");
  expect(options).toMatch(/--ro-bind-try \/usr \/usr .*--tmpfs \/usr\/share .*--tmpfs \/usr\/include /s);
});

test("processes inside have the creation variables and nothing of the server's environment", async () => {
  stubEnv("SERVER_SECRET", "not-for-sandboxes");
  const { backend } = await setUp();
  const { id } = await backend.create({ ...FRESH, variables: { GREETING: "two words\n$(id) --bind" } });
  const environments = await shell(backend, id, "cat /proc/[0-9]*/environ");
  expect(environments).toContain("GREETING=two words\n$(id) --bind\0");
  expect(environments).not.toContain("not-for-sandboxes");
});

test("a login shell has this Node, npm, git and the host's certificates", async () => {
  const { backend } = await setUp();
  const { id } = await backend.create(FRESH);
  expect(await shell(backend, id, "node --version")).toBe(process.version);
  expect(await shell(backend, id, "npm prefix --global")).toBe("/root/.local");
  expect(await shell(backend, id, "git init -qb main a && git -C a status -sb")).toContain("No commits yet on main");
  const bundle = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"].find(existsSync);
  expect(await shell(backend, id, `cat ${bundle}`)).toBe(readFileSync(bundle, "utf8").trim());
});

test.runIf(findProgram("php", process.env.PATH))("the host's PHP runs", async () => {
  const { backend } = await setUp();
  const { id } = await backend.create(FRESH);
  expect(await shell(backend, id, "php -r 'echo json_encode([6 * 7]);'")).toBe("[42]");
});

test.for(["/tmp", "/var/tmp", homedir()])("tools under %s run, and show nothing else there", async (parent) => {
  const home = realpathSync(temporaryFolder(parent));
  stubEnv("HOME", home);
  const prefix = join(home, "my checkout/.tools/php");
  put(join(prefix, "bin/php"), `#!/bin/sh\ncat "${prefix}/lib/php/answer"`);
  put(join(prefix, "lib/php/answer"), "php ran\n");
  put(join(home, ".local/bin/composer"), "#!/bin/sh\necho composer ran");
  put(join(home, ".local/bin/git"), "#!/bin/sh\necho git ran");
  put(join(home, ".local/libexec/git-core/helper"), "");
  for (const folder of ["", "my checkout", "my checkout/.tools/php/etc", ".local/share", ".local/bin"]) {
    put(join(home, folder, "secret"), "");
  }
  const { backend } = await setUp({ path: `${prefix}/bin:${home}/.local/bin:${process.env.PATH}` });
  const { id } = await backend.create(FRESH);
  expect(await shell(backend, id, "php; composer; git")).toBe("php ran\ncomposer ran\ngit ran");
  const found = await shell(backend, id, `find -L ${home} /host${home} -name secret -o -name helper 2>/dev/null`);
  expect(found).toContain("helper");
  expect(found).not.toContain("secret");
  expect(await shell(backend, id, `touch "${prefix}/bin/php"`)).toContain("Read-only file system");
});

const isRoot = process.getuid() === 0;

test.runIf(isRoot)("under root, the devices and /proc are on read-only mounts, and still work", async () => {
  const { backend } = await setUp();
  const { id } = await backend.create(FRESH);
  const mounts = (await shell(backend, id, "cat /proc/self/mountinfo")).split("\n").map((line) => line.split(" "));
  const readOnly = mounts.filter((mount) => mount[5].startsWith("ro,"));
  const devices = ["null", "zero", "full", "random", "urandom", "tty"].map((name) => `/dev/${name}`);
  expect(readOnly.map((mount) => mount[4])).toEqual(expect.arrayContaining(["/proc", ...devices]));
  const input = await shell(backend, id, "sed -n 's/^mnt_id:\\s*//p' /proc/1/fdinfo/0");
  expect(readOnly.map(([mountId]) => mountId)).toContain(input);
  expect(await shell(backend, id, "echo >/dev/null && echo >/dev/shm/a && head -c 3 /dev/urandom | wc -c")).toBe("3");
});

test.runIf(isRoot).for(["/usr/local", "/usr/src"])("a checkout in %s lends its tools, not its .env", async (parent) => {
  const checkout = temporaryFolder(parent);
  put(join(checkout, ".env"), "GITHUB_TOKEN=secret");
  put(join(checkout, ".tools/composer"), "#!/bin/sh\necho composer ran");
  const before = process.cwd();
  process.chdir(checkout);
  onTestFinished(() => process.chdir(before));
  const { backend } = await setUp({ path: `${checkout}/.tools:${process.env.PATH}` });
  const { id } = await backend.create(FRESH);
  expect(await shell(backend, id, `composer; ls -A ${checkout}`)).toBe("composer ran\n.tools");
});

/** A tool's prefix, whose lib and share a sandbox sees. */
function installTool(parent) {
  const prefix = realpathSync(temporaryFolder(parent));
  put(join(prefix, "bin/php"), "#!/bin/sh\necho php ran");
  put(join(prefix, "lib/php/extension"), "");
  return { prefix, path: `${prefix}/bin:${process.env.PATH}` };
}

const FIND_SECRET = (folder) => `php; grep -Rls "TOKEN=secre[t]" ${folder} /host${folder}`;

test.for(["/tmp", "/var/tmp", ...(isRoot ? ["/usr/local/share"] : [])])(
  "a settings file among the tools in %s is hidden, with its backup, and after an editor replaces it",
  async (parent) => {
    const { prefix, path } = installTool(parent);
    const settingsFile = join(prefix, "share/server/my settings");
    for (const suffix of ["", "~", ".new"]) put(settingsFile + suffix, "TOKEN=secret");
    const unaware = await setUp({ path });
    expect(await shell(unaware.backend, (await unaware.backend.create(FRESH)).id, FIND_SECRET(prefix))).toContain(
      "my settings",
    );

    const { backend } = await setUp({ path, settingsFile });
    const { id } = await backend.create(FRESH);
    renameSync(`${settingsFile}.new`, settingsFile);
    expect(await shell(backend, id, FIND_SECRET(prefix))).toBe("php ran");
  },
);

test("a settings file is hidden though it is named by a link, or shown by one", async () => {
  const { prefix, path } = installTool("/var/tmp");
  const elsewhere = temporaryFolder("/var/tmp");
  put(join(elsewhere, "server/settings"), "TOKEN=secret");
  symlinkSync(elsewhere, join(prefix, "share"));
  const settingsFile = join(temporaryFolder(), "link");
  symlinkSync(join(elsewhere, "server/settings"), settingsFile);
  const { backend } = await setUp({ path, settingsFile });
  const { id } = await backend.create(FRESH);
  expect(await shell(backend, id, `${FIND_SECRET(prefix)}; ls ${prefix}/share`)).toBe("php ran\nserver");
});

test("a settings file in a folder that sandboxes need is refused", async () => {
  const { prefix, path } = installTool();
  const settingsFile = join(prefix, "lib/settings");
  put(settingsFile, "TOKEN=secret");
  const { backend } = await setUp({ path, settingsFile });
  await expect(backend.create(FRESH)).rejects.toThrow(`settings are in ${prefix}/lib, which sandboxes need`);
});
