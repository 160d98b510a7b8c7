import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { chatOf } from "../runner/git/world.ts";
import { BACKENDS, KILL_RUNNERS, startWorld, until } from "../support/world.ts";

const KEY = "sk_Qw8Zr2Lm9Xv4Tn6Hb3Jc7Pd5";
const PEM = "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\n-----END KEY-----";
const ODD = `pä's "$(w)" \\örd`;
const MASK = "[secret:KEY]";
const settings = (secrets) => ({ REPOSITORY_ENV: JSON.stringify({ "Acme/*": secrets }) });
const SETTINGS = settings({ KEY, PEM, ODD, DEBUG: "1", MODE: "production" });

/** Any six characters in a row of the key or the PEM's lines. */
const PARTS = [KEY, ...PEM.split("\n").slice(1, -1)].flatMap((text) =>
  [...text.slice(5)].map((_, at) => text.slice(at, at + 6)),
);
const LEAK = new RegExp(PARTS.join("|"));

/** A snapshot may be under way, so the exit code can tell of a file that went while it was looked for. */
const linesOf = (command, args) => spawnSync(command, args, { encoding: "utf8" }).stdout.split("\n").filter(Boolean);

/** The files and the git objects under a folder on the host that hold a secret. */
function leaksUnder(folder) {
  const stores = linesOf("find", [folder, "-path", "*git/HEAD", "-printf", "%h\\n"]);
  const objectsOf = (store) =>
    execFileSync("git", ["--git-dir", store, "cat-file", "--batch-all-objects", "--batch"], {
      encoding: "latin1",
      maxBuffer: 1e8,
    });
  expect(stores.length).toBeGreaterThan(1);
  return [
    ...linesOf("grep", ["-rlE", "--devices=skip", LEAK.source, folder]),
    ...stores.filter((store) => LEAK.test(objectsOf(store))),
  ];
}

describe.each(BACKENDS)("secrets on %s", (backend) => {
  let world;
  let server;
  let made = 0;
  beforeAll(async () => {
    world = await startWorld(backend);
    server = await world.start({ ...SETTINGS, LOG_LEVEL: "debug" });
  });
  afterAll(() => world.close());

  async function prepare({ owner = "acme", through = server, files = {} } = {}) {
    const name = `${owner}/r${++made}`;
    world.github.addRepository(name, { files: { "a.txt": "a\n", ".gitignore": ".env\n", ...files } });
    const chat = chatOf(through, await through.prepare(name, "work"));
    const refusal = (tool, args) => through.refusal(tool, { sandbox: chat.sandbox, ...args });
    const diskOf = (id) => world.railway?.folder(id) ?? join(world.env.DATA_DIR, "sandboxes", id);
    return { ...chat, name, refusal, diskOf, leaks: () => leaksUnder(diskOf(chat.sandboxId)) };
  }

  test("commands and hooks get the exact values, and other sandboxes get none", async () => {
    const chat = await prepare();
    const print = 'printf %s "$KEY$PEM$ODD" | base64 -w0';
    expect(await chat.sh(print)).toBe(Buffer.from(KEY + PEM + ODD).toString("base64"));
    expect(await chat.sh('echo "$DEBUG $MODE"; env | grep -c ^JOB_ || true')).toBe("1 production\n0");
    await chat.hook("pre-commit", 'echo "hook got $KEY"; exit 1');
    await chat.write({ "a.txt": "b\n" });
    expect(await chat.refusal("repository_commit", { message: "Work" })).toContain(`hook got ${MASK}`);

    const others = [
      (await prepare({ owner: "stranger" })).sandbox,
      (await server.call("sandbox_create")).sandbox,
      (await server.call("sandbox_create", { forkOf: chat.sandbox })).sandbox,
    ];
    for (const sandbox of others) {
      // With no JOB_MASKER, the log's copier is plain cat.
      const { body } = await server.exec(sandbox, "env; cat /proc/[0-9]*/environ | tr '\\0' '\\n'");
      expect(body).toContain("SANDBOX_JOB=");
      expect(body).not.toMatch(/^(JOB_SECRET_|JOB_MASK|KEY=)/m);
    }
  });

  test("set-up gets the values, and its failure is told without them", async () => {
    const chat = await prepare({ files: { ".sandbox/setup.sh": 'set -x; echo "no access with $KEY"; exit 1\n' } });
    const told = chat.text + (await chat.exec("true")).text;
    expect(told).toContain(`no access with ${MASK}`);
    expect(told).not.toMatch(LEAK);
    expect(chat.leaks()).toEqual([]);
  });

  test("output is masked, also when it is split across writes, coloured or cut short", async () => {
    const chat = await prepare();
    const split = `printf %s "\${KEY:0:9}"; sleep 0.2; printf %s "\${KEY:9:5}" >&2; sleep 0.2; echo "\${KEY:14}"`;
    expect(await chat.sh(`echo "$KEY $ODD"; echo "$PEM"; ${split}`)).toBe(
      `${MASK} [secret:ODD]\n[secret:PEM]\n${MASK}`,
    );
    expect(await chat.sh('echo "$KEY" | head -c 15')).toBe(MASK);
    expect(await chat.sh('sleep 5 & echo "$KEY"; printf pass')).toBe(`${MASK}\npass`);
    const long = await chat.exec('yes "$KEY" | head -50000 | tr -d "\\n"');
    expect(long.body).toContain("left out");
    expect(long.text).not.toMatch(LEAK);
    await chat.exec("cat", { stdin: `typed ${KEY}` });
    expect(await chat.sh(`echo typed ${KEY}`)).toBe(`typed ${MASK}`);
    expect((await chat.undo()).body).toContain(`echo typed ${MASK}`);
    expect((await chat.call("sandbox_job_output")).body).toContain(`echo typed ${MASK}`);
    expect(chat.leaks()).toEqual([]);
    expect(await chat.sh('echo "$KEY" | grep --color=always Lm9')).toBe(MASK);
  });

  test("a job's log stays masked while no runner is there, and so does its progress", async () => {
    const chat = await prepare();
    const command = `echo "first $KEY"; until [ -e /tmp/go ]; do sleep 0.05; done; ${KILL_RUNNERS}\necho "last $KEY"`;
    const { jobId } = await chat.exec(command, { waitSeconds: 0 });
    const progress = [];
    const onprogress = ({ message }) => progress.push(message);
    await until(async () => {
      await server.call("sandbox_job_output", { sandbox: chat.sandbox, jobId, waitSeconds: 2 }, { onprogress });
      return progress.includes(`first ${MASK}`);
    });
    await chat.write({ "/tmp/go": "" });
    expect(await chat.call("sandbox_job_output", { jobId })).toMatchObject({ body: `first ${MASK}\nlast ${MASK}\n` });
    expect(chat.leaks()).toEqual([]);
  });

  test("an interactive job shows its prompt, takes input, and can be stopped", async () => {
    const chat = await prepare();
    const { jobId } = await chat.exec('printf "Show keys"; read; echo "$KEY"; sleep 100', {
      interactive: true,
      waitSeconds: 0,
    });
    const shows = (text) =>
      until(async () => (await chat.call("sandbox_job_output", { jobId, waitSeconds: 0 })).body === text);
    await shows("Show keys");
    await chat.call("sandbox_job_control", { jobId, input: "y\n" });
    await shows(`Show keys${MASK}\n`);
    expect((await chat.call("sandbox_job_control", { jobId, stop: true })).status).toBe("stopped");
  });

  test("reads, searches, diffs and errors are masked, also at their limits", async () => {
    const chat = await prepare();
    await chat.sh(`printf 'K=%s\\n%s\\n' "$KEY" "$PEM" >a.txt; touch "$KEY.txt"
      { printf %25985s; echo "$KEY"; } >long.txt; { printf 'at%285s'; echo "$KEY"; } >wide.txt`);
    expect(await chat.read("a.txt")).toBe(`K=${MASK}\n[secret:PEM]\n`);
    const texts = [
      await chat.read("long.txt"),
      await chat.sh("tail -c +26001 long.txt"),
      (await chat.call("sandbox_search", { pattern: "^at" })).body,
      (await chat.call("sandbox_search", { pattern: "MIIE" })).body,
      (await chat.call("sandbox_list_files")).body,
      await chat.diff({ path: "a.txt" }),
      await chat.diff({ path: "long.txt" }),
      await chat.refusal("sandbox_read_file", { path: `no-${KEY}` }),
      (await chat.call("sandbox_edit_file", { path: "a.txt", edits: [{ oldText: "K=", newText: "L=" }] })).body,
    ];
    for (const [index, text] of texts.entries()) {
      expect(text, `text ${index}`).not.toMatch(LEAK);
      if (index !== 6) expect(text, `text ${index}`).toContain("[secret:");
    }
    expect(await server.refusal("repository_prepare", { repository: chat.name, branch: `a ${KEY}` })).toContain(MASK);
    expect(server.output()).toContain("DEBUG of acme/*");
    expect(server.output()).not.toMatch(LEAK);
  });

  test("nothing writes the mask over a secret", async () => {
    const chat = await prepare();
    await chat.sh('echo "K=$KEY" >.env');
    const content = await chat.read(".env");
    const calls = {
      sandbox_write_file: { path: ".env", content },
      sandbox_edit_file: { path: ".env", edits: [{ oldText: content, newText: `${content}B=1\n` }] },
      sandbox_apply_patch: { patch: `*** Begin Patch\n*** Add File: b\n+${content}*** End Patch\n` },
      sandbox_exec: { command: `echo '${content}' >.env` },
    };
    for (const [tool, args] of Object.entries(calls)) expect(await chat.refusal(tool, args)).toContain('"$KEY"');
    await chat.sh('[ "$(cat .env)" = "K=$KEY" ]');
  });

  test("undo and checkpoints hold no secret, and undo still puts the files back whole", async () => {
    const chat = await prepare();
    await chat.sh(`printf 'K=%s\\n%s\\n' "$KEY" "$ODD" >.env; chmod 600 .env; echo "$PEM" >key.pem`);
    const before = await chat.picture();
    const edit = await chat.call("sandbox_edit_file", { path: ".env", edits: [{ oldText: "K=", newText: "L=" }] });
    const edited = await chat.picture();
    expect(
      chat
        .leaks()
        .map((file) => file.split("/").pop())
        .sort(),
    ).toEqual([".env", "key.pem"]);
    const removal = await chat.exec("rm .env key.pem");
    await chat.call("sandbox_checkpoint", { name: "saved" });
    expect(leaksUnder(chat.diskOf((await server.call("sandbox_create", { checkpoint: "saved" })).sandbox))).toEqual([]);
    await chat.undo(removal.step);
    expect(await chat.picture()).toBe(edited);
    await chat.undo(edit.step);
    expect(await chat.picture()).toBe(before);
    await chat.sh("rm .env key.pem");
    expect(chat.leaks()).toEqual([]);
  });

  test("an undo that fails halfway leaves no placeholder in a file", async () => {
    const chat = await prepare();
    await chat.sh('echo "K=$KEY" >.env; echo lost >z.txt');
    const before = await chat.picture();
    const { step } = await chat.exec("rm .env z.txt");
    const object = "~/.railway-sandbox-mcp/undo/*/git/objects/$(echo lost | git hash-object --stdin | sed 's,..,&/,')";
    await chat.sh(`file=$(echo ${object}); mv $file /tmp/object; echo $file >/tmp/place`);
    await chat.refusal("repository_undo", { step: Number(step) });
    await chat.sh('[ ! -e .env ] || [ "$(cat .env)" = "K=$KEY" ]');
    await chat.sh("mv /tmp/object $(cat /tmp/place)");
    await chat.undo(step);
    expect(await chat.picture()).toBe(before);
  });

  test("undo leaves a file alone that has not changed, though its secret has changed or is no longer set", async () => {
    const first = await world.start(settings({ REGION: "us-east-1", OLD: "old-secret" }));
    const chat = await prepare({ through: first, files: { "regions.txt": "us-east-1 is the default\n" } });
    await chat.sh('echo "OLD=$OLD" >.env; echo "$REGION" >edited.txt');
    const { step } = await chat.exec("echo b >a.txt; echo us-west-9 >edited.txt");
    await first.kill();

    const again = chatOf(await world.start(settings({ REGION: "eu-west-1" })), chat);
    const { body } = await again.undo(step);
    expect(await again.sh("cat regions.txt .env edited.txt")).toBe(
      "us-east-1 is the default\nOLD=old-secret\n[secret:REGION]",
    );
    expect(body).toContain("Put back: a.txt, edited.txt.");
    expect(body).toMatch(/have changed since.*: REGION\./);
    expect(body).not.toContain("no longer set");
  });

  test("discardChanges and set-up store no secret, and undo brings back what they removed", async () => {
    const files = { ".npmrc": "a=1\n", ".sandbox/setup.sh": 'echo "token=$KEY" >>.npmrc\n' };
    const chat = await prepare({ files });
    const [, putBack] = /repository_undo with step (\d+)/.exec(chat.text + (await chat.exec("true")).text);
    expect(chat.leaks()).toEqual([]);
    await chat.undo(putBack);
    await chat.sh('grep -qx "token=$KEY" .npmrc; mkdir keys; echo "$PEM" >keys/a.pem; chmod 400 keys/a.pem');
    await chat.sh('echo "echo $KEY" >run.sh; chmod +x run.sh');
    const before = await chat.picture();
    const { step } = await server.prepare(chat.name, "work", { discardChanges: true });
    await chat.undo();
    expect(chat.leaks()).toEqual([]);
    await chat.sh("mkdir -p run.sh/empty");
    await chat.undo(step);
    expect(await chat.picture()).toBe(before);
  });

  test("a notice that waits on the disk holds no secret", async () => {
    const script = 'echo "$KEY" | grep --color=always -E "Zr2|Xv4|Hb3|Pd5"; exit 1\n';
    const chat = await prepare({
      files: { ".sandbox/setup.sh": `until [ -e /tmp/go ]; do sleep 0.05; done; ${script}` },
    });
    const wait = "touch /tmp/go; until grep -qs Set-up ~/.railway-sandbox-mcp/branches/*.notice; do sleep 0.05; done";
    await server.exec(chat.sandboxId, wait);
    // The job's log keeps the colours, and so the value.
    expect(chat.leaks().filter((file) => !file.endsWith("/output.log"))).toEqual([]);
    expect((await chat.exec("true")).notice).toContain(MASK);
  });

  test("a refused commit leaves no secret in Git LFS's store", async () => {
    const chat = await prepare({ files: { ".gitattributes": "*.bin filter=lfs -text\n" } });
    await chat.write({ "a.bin": "first\n" });
    await chat.commit();
    await chat.sh('echo "$KEY" >a.bin');
    expect(await chat.refusal("repository_commit", { message: "Work" })).toContain("a.bin holds the value of KEY");
    await chat.sh("git checkout -q a.bin");
    expect(chat.leaks()).toEqual([]);
  });

  test("a file that is left out of a commit does not stop it", async () => {
    const chat = await prepare();
    await chat.sh('echo "K=$KEY" >.env');
    world.github.commit(chat.name, "main", { ".gitignore": "other\n" });
    await server.prepare(chat.name, "work", { mergeBase: true });
    await chat.write({ "a.txt": "b\n" });
    await chat.commit();
    expect(await chat.status()).toBe("?? .env");
  });

  test("a commit with a secret is refused, by the file's name and the variable's", async () => {
    const chat = await prepare({ files: { "old.txt": `${ODD}\n` } });
    await chat.sh('printf "\\0%1048570s%s" "" "$KEY" >b.bin; echo more >>old.txt');
    const refused = await chat.refusal("repository_commit", { message: "Work" });
    expect(refused).toMatch(/: b\.bin holds the value of KEY\. /);
    expect(refused).not.toMatch(LEAK);
    expect(await chat.refusal("repository_commit", { message: KEY, paths: ["old.txt"] })).toMatch(/message .* of KEY/);
    await chat.sh("rm b.bin");
    expect(chat.leaks()).toEqual([]);
    await chat.commit();
    expect((await chat.push()).status).toBe("pushed");

    const head = await chat.sh("git rev-parse HEAD");
    await chat.hook("pre-commit", 'echo "$KEY" >built.js; git add built.js');
    await chat.write({ "a.txt": "b\n" });
    expect(await chat.refusal("repository_commit", { message: "Work" })).toMatch(
      /taken back.*built\.js holds the value of KEY/,
    );
    expect(await chat.sh("git rev-parse HEAD")).toBe(head);
  });

  test("a commit that a command made is not pushed while its history holds a secret", async () => {
    const chat = await prepare();
    await chat.sh(
      `echo "$KEY" >'b c.txt'; git add .; git commit -qm Add; git rm -q 'b c.txt'; git commit -qm "Drop $ODD"`,
    );
    const refused = await chat.refusal("repository_push");
    expect(refused).toMatch(/message of \w+ holds the value of ODD; in \w+, b c\.txt holds the value of KEY\. /);
    await chat.sh("git reset -q --soft origin/main; echo b >a.txt");
    await chat.commit();
    expect((await chat.push()).status).toBe("pushed");
  });

  test("new, changed and removed values reach a sandbox that exists", async () => {
    const first = await world.start({
      ...settings({ KEY, OLD: "old-secret" }),
      SANDBOX_ENV_A: "1",
      SANDBOX_ENV_B: "2",
    });
    const chat = await prepare({ through: first });
    const scratch = (await first.call("sandbox_create")).sandbox;
    const print = `echo "\${A-none} \${B-none} \${C-none} \${#KEY} \${#OLD} \${#NEW}"`;
    expect(await chat.sh(`echo "$KEY $OLD" >.env; ${print}`)).toBe(`1 2 none ${KEY.length} 10 0`);
    const { step } = await chat.exec("rm .env");
    await first.kill();

    const changed = settings({ KEY: "rotated-key", NEW: "new" });
    const second = await world.start({ ...changed, SANDBOX_ENV_A: "3", SANDBOX_ENV_C: "4" });
    const again = chatOf(second, chat);
    expect(await again.sh(print)).toBe("3 none 4 11 0 3");
    expect((await second.exec(scratch, print)).body).toBe("3 none 4 0 0 0\n");
    expect((await again.undo(step)).body).toMatch(/no longer set.*: OLD\./);
    expect(await again.sh("rev .env")).toBe("]DLO:terces[ yek-detator");
  });
});
