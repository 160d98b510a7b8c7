import { randomBytes } from "node:crypto";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { git } from "../tests/support/github/git.ts";
import { cloneUrlOf } from "./support/inputs.ts";
import { beside, check, median, memoryOf, onHost, quantile, timed } from "./support/measure.ts";
import { smallCall, withStage } from "./support/stage.ts";
import { atMost, bytes, ms, times } from "./support/table.ts";

const FILES = 100;
const FILE_BYTES = 1e6;
/** Random bytes, so that all 100 MB travel. */
const FILL = `mkdir new; head -c ${FILES * FILE_BYTES} /dev/urandom | split --bytes=${FILE_BYTES} - new/`;
const ROUTES = [
  { name: "Railway 2 ms away", backend: "railway", latencyMs: 2, most: { Clone: 4500, Push: 2300, small: 6 } },
  { name: "Railway 20 ms away", backend: "railway", latencyMs: 20, most: { Clone: 26_000, Push: 9000, small: 36 } },
  { name: "local backend", backend: "local" },
];
/** A server that held a transfer in memory would grow by at least this. */
const GROWTH_BYTES = FILES * FILE_BYTES;

export default async function* () {
  const rows = [];
  for (const route of ROUTES)
    rows.push(...(await withStage(route.backend, (stage) => transfer(stage, route), route.latencyMs)));
  yield {
    title: "100 MB through the git relay",
    note:
      "One run each. The clone is a prepare, in a running sandbox whose repository was empty until then. The floor is " +
      "git going direct, with no latency. Small reads share the channel meanwhile. Growth is the server's peak " +
      "memory less what it held before the clone.",
    rows,
  };
}

async function transfer({ http, github, server, home }, { name, most }) {
  const repository = "acme/large";
  github.addRepository(repository, { private: true, empty: true });
  const { sandboxId } = await http.prepare(repository, "main");
  const small = await smallCall(http, sandboxId);
  const files = Array.from({ length: FILES }, (_, at) => [`old/${at}`, randomBytes(FILE_BYTES)]);
  github.commit(repository, "main", Object.fromEntries(files));
  const before = memoryOf(server.pid).now;

  async function measure(action, floor, work, expected) {
    const { elapsed, probes } = await beside(() => timed(work, expected), small);
    const growth = memoryOf(server.pid).peak - before;
    const speeds = most
      ? [atMost(elapsed, most[action], ms), atMost(median(probes), most.small, (time) => `${ms(time)} a read`)]
      : [];
    return {
      name: `${action}, ${name}`,
      Ours: ms(elapsed),
      Floor: ms(floor),
      Ratio: times(elapsed / floor),
      "Small read": ms(median(probes)),
      "99th percentile": ms(quantile(probes, 0.99)),
      Growth: bytes(growth),
      goals: [...speeds, atMost(growth, GROWTH_BYTES, bytes)],
    };
  }

  const folder = mkdtempSync(join(home, "clone-"));
  const bareClone = await onHost(folder, `git clone --quiet ${cloneUrlOf(github, repository)} .`);
  const sandbox = `${repository}#ours`;
  const clone = await measure("Clone", bareClone, () => http.prepare(repository, "ours"), { sandbox });
  check(await http.exec(sandbox, "cat old/* | wc -c"), { body: `${FILES * FILE_BYTES}\n` });

  // Packed beforehand, or the push would mostly time git's compression.
  const plain = "git -c core.compression=0";
  const add = `${FILL}; ${plain} add new; git commit --quiet --message=Add; ${plain} repack --quiet -d --window=0`;
  await Promise.all([
    onHost(folder, add),
    http.exec(sandbox, add, { waitSeconds: 40 }).then((job) => check(job, { exitCode: "0" })),
  ]);
  const barePush = await onHost(folder, "git push --quiet origin HEAD:theirs");
  const push = await measure("Push", barePush, () => http.call("repository_push", { sandbox }), { status: "pushed" });
  const arrived = git(github.gitDir(repository), ["ls-tree", "ours:new"]).split("\n");
  check(arrived, { length: FILES });
  return [clone, push];
}
