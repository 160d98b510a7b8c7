import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { POSTGRES_RECIPE, postgresAdvice } from "../../src/runner/jobs/postgres.ts";
import { BACKENDS, startWorld, until } from "../support/world.ts";

/** Debian's postgresql package has its programs here, off the PATH. */
const BIN = "$(echo /usr/lib/postgresql/*/bin | cut -d' ' -f1)";
const sql = (query) => `psql postgres://postgres:any@127.0.0.1:$PGPORT/postgres -Atqc "${query}"`;

test("the docs give the recipe that results give", () => {
  const docs = readFileSync(new URL("../../docs/databases.md", import.meta.url), "utf8");
  expect(/```sh\n(.*?)\n```/s.exec(docs)[1].replaceAll("\n", "; ")).toBe(POSTGRES_RECIPE);
});

test.each([
  ["sudo -u postgres psql", "bash: line 1: sudo: command not found"],
  ["systemctl start postgresql", "System has not been booted with systemd as init system (PID 1)."],
  ["apt-get install -y postgresql", "E: Could not open lock file /var/lib/dpkg/lock-frontend"],
  ["npm test", "Error: connect ECONNREFUSED 127.0.0.1:5432"],
])("%s, failing, gets the recipe", (command, output) => {
  expect(postgresAdvice(command, output)).toContain(POSTGRES_RECIPE);
});

test.each([
  ["sudo make", "bash: line 1: sudo: command not found"],
  ["psql -c 'select x'", 'ERROR:  column "x" does not exist'],
  ["grep -r postgres .", "a.yml:image: postgres:16"],
])("%s gets no recipe", (command, output) => expect(postgresAdvice(command, output)).toBeUndefined());

describe.each(BACKENDS)("PostgreSQL on %s", (backend) => {
  let world;
  let server;
  let port;
  beforeAll(async () => {
    world = await startWorld(backend);
    // The fake Railway's sandboxes share the host's ports, where 5432 may be taken.
    const probe = createServer().listen(0, "127.0.0.1");
    await once(probe, "listening");
    port = String(probe.address().port);
    probe.close();
    server = await world.start({ SANDBOX_ENV_PGPORT: port });
  });
  afterAll(() => world.close());

  async function start(sandbox, command) {
    const service = await server.exec(sandbox, command, { service: true, waitSeconds: 0 });
    await until(async () => {
      const { status, text } = await server.call("sandbox_job_output", {
        sandbox,
        jobId: service.jobId,
        waitSeconds: 0,
      });
      if (status !== "running") throw new Error(text);
      return (await server.exec(sandbox, "pg_isready -h 127.0.0.1")).exitCode === "0";
    }, 40_000);
    return service;
  }

  test("each usual attempt fails with the recipe", async () => {
    const { sandbox } = await server.call("sandbox_create");
    await server.exec(sandbox, `unshare -U ${BIN}/initdb -N /tmp/mine`);
    const attempts = [
      `${BIN}/initdb /tmp/data`,
      `${BIN}/pg_ctl start -D /tmp/data`,
      `${BIN}/postgres -D /tmp/data 2>&1 | tail`,
      "su postgres -c 'psql -l'",
      "runuser -u nobody initdb /tmp/data",
      `unshare -U ${BIN}/postgres -D /tmp/mine -c listen_addresses=`,
      "psql -l",
    ];
    for (const command of attempts) {
      const { postgres, text } = await server.exec(sandbox, command);
      expect(postgres ?? text, command).toContain(POSTGRES_RECIPE);
    }
    expect((await server.exec(sandbox, "PATH=/nowhere; initdb")).postgres).toMatch(
      /not installed.*apt-get.*service: true/,
    );
  });

  test("the recipe in a result starts a database, whose rows outlast a stop and a copy of the running disk", async () => {
    const { sandbox } = await server.call("sandbox_create");
    const { postgres } = await server.exec(sandbox, `${BIN}/initdb /tmp/data`);
    const [, recipe] = /this command: `(.*?)`/.exec(postgres);
    const { jobId } = await start(sandbox, recipe);
    await server.exec(sandbox, sql("create table t (a text); insert into t values ('é')"));
    expect((await server.call("sandbox_job_output", { sandbox, jobId, waitSeconds: 0 })).ports).toBe(port);
    expect((await server.exec(sandbox, recipe)).body).toBe("PostgreSQL is running already\n");
    const fork = (await server.call("sandbox_create", { forkOf: sandbox })).sandbox;
    await server.call("sandbox_job_control", { sandbox, jobId, stop: true });

    for (const id of [sandbox, fork]) {
      const service = await start(id, recipe);
      expect((await server.exec(id, sql("select a, length(a) from t"))).body).toBe("é|1\n");
      await server.call("sandbox_job_control", { sandbox: id, jobId: service.jobId, stop: true });
    }
  }, 120_000);
});
