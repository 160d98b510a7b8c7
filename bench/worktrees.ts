import { execFileSync } from "node:child_process";
import { globSync, mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { GIT_ENV } from "../tests/support/github/git.ts";
import { BACKENDS } from "../tests/support/world.ts";
import { connectProxy } from "./support/clients.ts";
import { cloneUrlOf, namer } from "./support/inputs.ts";
import { check, onHost, race, timed } from "./support/measure.ts";
import { nameOf, withStage } from "./support/stage.ts";
import { atLeast, bytes, ms, times } from "./support/table.ts";

const ROOT = join(import.meta.dirname, "..");
const REPOSITORY = "acme/dependencies";
const FIRST_COMMAND = `node -p 'require("valibot").is(require("valibot").string(), "")'`;
const INSTALL = "npm ci --prefer-offline --ignore-scripts --no-audit --no-fund";
/** With the user's cache, registry and certificates. */
const NPM_ENV = { ...process.env, ...GIT_ENV };

/** The project is this one, which has over 300 MB of dependencies. */
export default async function* () {
  const rows = [];
  for (const backend of BACKENDS) rows.push(await withStage(backend, (stage) => secondBranch(backend, stage)));
  const note =
    "From the call that asks for a new branch to the end of a first command that loads a dependency. The peer is " +
    "`git worktree add` and `npm ci` on the host, from a warm cache and with no scripts or audit.";
  yield { title: "A second branch, ready to test", note, rows };
}

async function secondBranch(backend, { github, http, server, home }) {
  const files = Object.fromEntries(
    ["package.json", "package-lock.json", ".gitignore"].map((name) => [name, readFileSync(join(ROOT, name))]),
  );
  github.addRepository(REPOSITORY, { private: true, files });
  const clone = mkdtempSync(join(home, "clone-"));
  await onHost(
    clone,
    `git clone --quiet ${cloneUrlOf(github, REPOSITORY)} .; ${INSTALL}`,
    /added \d+ packages/,
    NPM_ENV,
  );
  const size = 1024 * Number.parseInt(execFileSync("du", ["-sk", "node_modules"], { cwd: clone }), 10);

  // The simulated sandbox has no registry, so its first install is put on its disk from outside.
  const { sandbox, worktree } = await http.prepare(REPOSITORY, undefined, { setup: false });
  const [disk] = globSync([`*/*${worktree}`, `*/*/*${worktree}`, `*/data/sandboxes/*/disk${worktree}`], {
    cwd: tmpdir(),
  });
  await onHost(clone, `touch node_modules/.package-lock.json; cp -a node_modules ${join(tmpdir(), disk)}`);
  check(await http.prepare(REPOSITORY), { setup: "ready" });

  const name = namer("branch");
  const ours = (tools) => async () => {
    let prepared;
    const readyToTest = async () => {
      prepared = await tools.prepare(REPOSITORY, name());
      return tools.exec(prepared.sandbox, FIRST_COMMAND);
    };
    const took = await timed(readyToTest, { body: "true\n" });
    await http.exec(sandbox, `git worktree remove --force ${prepared.worktree}; sync`);
    return took;
  };
  async function peer() {
    const folder = `../${name()}`;
    const took = await onHost(
      clone,
      `git worktree add --quiet ${folder}; cd ${folder}; ${INSTALL}; ${FIRST_COMMAND}`,
      /true\n$/,
      NPM_ENV,
    );
    await onHost(clone, `git worktree remove --force ${folder}; sync`);
    return took;
  }

  const proxy = await connectProxy(server.url, home);
  const took = await race({ http: ours(http), proxy: ours(proxy), peer }, { rounds: 3, budgetMs: 0, warmUp: false });
  await proxy.close();
  const sooner = took.peer / took.http;
  const columns = { HTTP: ms(took.http), Proxy: ms(took.proxy), Peer: ms(took.peer), Sooner: times(sooner) };
  return { name: `${nameOf(backend)}, ${bytes(size)}`, ...columns, goals: [atLeast(sooner, 5, times)] };
}
