import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { BACKENDS, KILL_RUNNERS, startWorld, until } from "../support/world.ts";

const peakMegabytes = (pid) => Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;
const WAIT_FOR_GO = "until [ -e go ]; do sleep 0.05; done; rm go";

describe.each(BACKENDS)("jobs on the %s backend", (backend) => {
  let world;
  let server;
  let sandbox;
  const exec = (command, more) => server.exec(sandbox, command, more);
  const output = (jobId, more) => server.call("sandbox_job_output", { sandbox, jobId, ...more });
  const control = (jobId, more) => server.call("sandbox_job_control", { sandbox, jobId, ...more });
  const countProcesses = async (word) =>
    Number(
      (
        await exec(`cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n' | grep -cxf <(echo $WORD) || true`, {
          env: { WORD: word },
        })
      ).body,
    );

  beforeAll(async () => {
    world = await startWorld(backend, {
      railway: { crlf: true, profile: "[ -n \"$SANDBOX_JOB\" ] || printf 'Welcome'" },
    });
    server = await world.start({ SANDBOX_ENV_GREETING: "hello" });
    ({ sandbox } = await server.call("sandbox_create"));
  });
  afterAll(() => world.close());

  test("a non-zero exit is a result, with both streams in order", async () => {
    expect(await exec("echo a; echo b >&2; echo c; exit 7")).toMatchObject({
      status: "exited",
      exitCode: "7",
      body: "a\nb\nc\n",
    });
    expect(await exec("true")).toMatchObject({ exitCode: "0", body: "(no output)" });
    expect((await exec("kill -9 $$")).exitCode).toBe("137");
  });

  test("writing to /dev/stderr loses no earlier output", async () => {
    expect((await exec("echo one; echo two >/dev/stderr; echo three | tee /dev/stdout")).body).toBe(
      "one\ntwo\nthree\nthree\n",
    );
  });

  test("cwd, env and stdin arrive as text, and the operator's variables are there", async () => {
    await exec("mkdir -p 'a $b'");
    const env = { ODD: "it's $(id) `id`\n", PATH: "/usr/bin:/bin", JOB_ID: "mine" };
    const { body } = await exec('pwd; echo "$ODD$PATH $JOB_ID $GREETING"; cat', { cwd: "~/a $b", env, stdin: "ünï\n" });
    expect(body).toBe("/root/a $b\nit's $(id) `id`\n/usr/bin:/bin mine hello\nünï\n");
    expect((await exec("wc -c", { stdin: "x".repeat(5_000_000) })).body).toBe("5000000\n");
    expect((await exec("echo a\r\necho b\r\n")).body).toBe("a\nb\n");
    expect(await server.refusal("sandbox_exec", { sandbox, command: "true", cwd: "nowhere" })).toContain(
      "not a directory",
    );
  });

  test("nothing waits for a pager, an editor or input", async () => {
    const command =
      "git init -q p && cd p && git commit -q --allow-empty -m m && git commit -q --allow-empty --amend && git log | wc -l; read x";
    expect(await exec(command)).toMatchObject({ status: "exited", exitCode: "1", body: "5\n" });
  });

  test("a job ends when its shell does, and stop ends what it left behind", async () => {
    const job = await exec("sleep 61 & echo hi", { waitSeconds: 10 });
    expect(job).toMatchObject({ status: "exited", exitCode: "0", body: "hi\n" });
    expect(await countProcesses("61")).toBe(1);
    await control(job.jobId, { stop: true });
    expect(await countProcesses("61")).toBe(0);
  });

  test("200 MB of output gives its head and tail, the whole log is on disk, and the server does not grow", async () => {
    const before = peakMegabytes(server.pid);
    const job = await exec("echo START; yes 0123456789 | head -c 200000000; echo END; exit 3");
    expect(job).toMatchObject({ exitCode: "3", cursor: "200000010" });
    expect(job.body).toMatch(/^START\n[\s\S]*left out[\s\S]*END\n$/);
    expect(job.text.length).toBeLessThan(30_000);
    expect((await exec(`wc -c <${job.log}`)).body).toBe("200000010\n");
    expect(peakMegabytes(server.pid) - before).toBeLessThan(40);
  });

  test.runIf(backend === "local")("a job is stopped at 1 GiB of output", async () => {
    const job = await exec("trap '' PIPE; cat /dev/zero; sleep 62", { waitSeconds: 40 });
    expect(job).toMatchObject({ status: "stopped", cursor: String(1024 ** 3), note: expect.stringContaining("1 GiB") });
    expect(await countProcesses("62")).toBe(0);
  });

  test("colours and progress bars become plain text", async () => {
    const { body } = await exec(
      "printf '\\e[1;31mred\\e[0m\\n'; for p in 1 50 100; do printf '\\r[%s%%]' $p; done; printf '\\r\\ndone\\n'",
    );
    expect(body).toBe("red\n[100%]\ndone\n");
  });

  test("a cursor gives only what is new, and never half a character", async () => {
    const { jobId } = await exec(`printf 'one \\342\\202'; ${WAIT_FOR_GO}; printf '\\254 two'`, { waitSeconds: 0 });
    await until(async () => (await output(jobId, { waitSeconds: 0 })).body === "one ");
    const { cursor, status } = await output(jobId, { waitSeconds: 0 });
    expect(status).toBe("running");
    await server.write(sandbox, "go", "");
    expect(await output(jobId, { cursor: Number(cursor) })).toMatchObject({ status: "exited", body: "€ two" });
  });

  test("a time-out and a stop end the whole tree, however it hides", async () => {
    const tree = (n) => `trap '' TERM; setsid sleep ${n} & env -i sleep ${n} & timeout 900 sleep ${n} & echo up; wait`;
    const [late, { jobId }] = await Promise.all([
      exec(tree(63), { timeoutSeconds: 1 }),
      exec(tree(64), { waitSeconds: 1 }),
    ]);
    expect(late).toMatchObject({ status: "timedOut", body: "up\n" });
    expect((await control(jobId, { stop: true })).status).toBe("stopped");
    expect([await countProcesses("63"), await countProcesses("64")]).toEqual([0, 0]);
    expect(await exec("exit 124", { timeoutSeconds: 5 })).toMatchObject({ status: "exited", exitCode: "124" });
  });

  test("a command can be interrupted, and sees none of the wrapper", async () => {
    expect((await exec("bash -c 'kill -INT $$; echo alive'; echo $?")).body).toBe("130\n");
    expect((await exec("env | grep -c -e ^JOB_ -e CLAIM; ls /proc/$$/fd | grep -xE '.|6.'")).body).toBe("0\n0\n1\n2\n");
  });

  test("an interactive job takes input from any server, and sees its end", async () => {
    const command = 'while read -r line; do echo "<$line>"; done; echo closed';
    const { jobId } = await exec(command, { interactive: true, stdin: "first\n", waitSeconds: 0 });
    await until(async () => (await output(jobId, { waitSeconds: 0 })).body === "<first>\n");
    expect(await control(jobId, { input: "second\n" })).toMatchObject({ status: "running", body: "<second>\n" });
    const other = await world.start();
    await other.call("sandbox_job_control", { sandbox, jobId, input: "third\n", closeInput: true });
    expect(await output(jobId)).toMatchObject({ exitCode: "0", body: "<first>\n<second>\n<third>\nclosed\n" });
    expect(await server.refusal("sandbox_job_control", { sandbox, jobId, input: "x" })).toContain("has ended");
    await other.kill();
  });

  test("a service answers early, and a long wait reports progress", async () => {
    const notes = [];
    const onprogress = ({ message }) => notes.push(message);
    const job = await server.call(
      "sandbox_exec",
      { sandbox, command: "echo listening; sleep 900", service: true },
      { onprogress },
    );
    expect(job).toMatchObject({ status: "running", body: "listening\n" });
    expect(notes).toContain("listening");
    expect((await control(job.jobId, { stop: true })).status).toBe("stopped");
  });

  test("a job outlives its runner, runs once, and keeps its exit code", async () => {
    const job = await exec(`echo ran >>runs; ${KILL_RUNNERS}; sleep 0.5; echo ok; exit 5`);
    expect(job).toMatchObject({ status: "exited", exitCode: "5", body: "ok\n" });
    expect(await server.read(sandbox, "runs")).toBe("ran\n");
  });

  test("a job and its time-out outlive the server, and the list shows a job whose reply never came", async () => {
    const late = await exec("sleep 65", { timeoutSeconds: 2, waitSeconds: 0 });
    const unanswered = exec(`touch started; ${WAIT_FOR_GO}; echo ok`).catch(() => "no reply");
    await until(async () => (await exec("test -e started")).exitCode === "0");
    await server.kill();
    expect(await unanswered).toBe("no reply");
    server = await world.start();
    const [, jobId] = /^(\w+): touch started.*\[running/m.exec((await output()).body);
    const waiting = output(jobId);
    await server.write(sandbox, "go", "");
    expect(await waiting).toMatchObject({ status: "exited", exitCode: "0", body: "ok\n" });
    expect((await output(late.jobId)).status).toBe("timedOut");
  });

  test("a job whose wrapper is killed is lost, not running for ever", async () => {
    expect((await exec("kill -9 $PPID")).status).toBe("lost");
  });

  test("the 65th running job is refused, and old jobs are pruned", async () => {
    const jobs = await Promise.all(Array.from({ length: 64 }, () => exec("sleep 66", { waitSeconds: 0 })));
    expect(await server.refusal("sandbox_exec", { sandbox, command: "true" })).toContain("64 jobs are running");
    await Promise.all(jobs.map(({ jobId }) => control(jobId, { stop: true })));
    for (let count = 0; count < 220; count++) await exec("true");
    expect(Number((await exec("ls ~/.railway-sandbox-mcp/jobs | wc -l")).body)).toBeLessThanOrEqual(251);
    expect(await server.refusal("sandbox_job_output", { sandbox, jobId: jobs[0].jobId })).toContain("no job");
  });
});
