import { spawnServer } from "../tests/support/world.ts";
import { connectHttp } from "./support/clients.ts";
import { check, memoryOf, race, timed } from "./support/measure.ts";
import { nameOf, withStage } from "./support/stage.ts";
import { atMost, bytes, count, ms } from "./support/table.ts";

const SANDBOXES = 100;
const DESTROYED = 2000;
const PREPARES_AT_ONCE = 4;

export default async function* () {
  const name = nameOf("railway");
  const [calls, discovery] = await withStage("railway", async (stage) => {
    const repositories = await prepareAll(stage);
    const row = await burst(stage, repositories);
    await stage.server.kill();
    return [row, await discover(stage, repositories.at(SANDBOXES / 2))];
  });
  yield {
    title: `${SANDBOXES} sandboxes, ${2 * SANDBOXES} calls at once`,
    note: "Each repository's sandbox gets a command and a read. The sandboxes share this machine's cores with the server.",
    rows: [{ name, ...calls }],
  };
  yield {
    title: `Discovery among ${SANDBOXES} live and ${count(DESTROYED)} destroyed sandboxes`,
    note: "One run, from starting a server to its first read through a handle.",
    rows: [{ name, ...discovery }],
  };
}

async function prepareAll({ http, github }) {
  const repositories = Array.from({ length: SANDBOXES }, (_, at) => `acme/project-${at}`);
  for (const repository of repositories) github.addRepository(repository, { private: true });
  const queue = repositories.values();
  const work = async () => {
    for (const repository of queue) check(await http.prepare(repository, "main"), { reused: "false" });
  };
  await Promise.all(Array.from({ length: PREPARES_AT_ONCE }, work));
  return repositories;
}

const readName = (tools, repository) =>
  tools.attempt("sandbox_read_file", { sandbox: `${repository}#main`, path: "README.md" });

async function burst({ http, server }, repositories) {
  let errors = 0;
  async function all() {
    const start = performance.now();
    const calls = repositories.flatMap((repository) =>
      [
        readName(http, repository),
        http.attempt("sandbox_exec", { sandbox: `${repository}#main`, command: "cat README.md" }),
      ].map(async (call) => (await call).body === `# ${repository}\n`),
    );
    const answers = await Promise.all(calls);
    errors += answers.filter((isRight) => !isRight).length;
    return performance.now() - start;
  }
  const took = await race({ all });
  const { peak } = memoryOf(server.pid);
  return {
    "All answered in": ms(took.all),
    Errors: count(errors),
    "Server's peak memory": bytes(peak),
    goals: [atMost(errors, 0, (value) => `${value} errors`), atMost(peak, 250e6, bytes)],
  };
}

async function discover({ env, railway }, repository) {
  railway.seedDestroyed(DESTROYED);
  railway.requests.splice(0);
  const start = performance.now();
  const server = await spawnServer(env);
  try {
    const read = () => timed(() => readName(connectHttp(server.url), repository), { body: `# ${repository}\n` });
    await read();
    const Time = ms(performance.now() - start);
    return { Time, "API requests": count(railway.requests.length), "Next read": ms(await read()) };
  } finally {
    await server.kill();
  }
}
