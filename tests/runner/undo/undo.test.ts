import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { seeded } from "../../support/random.ts";
import { PICTURE, useRepositories } from "../git/world.ts";

const newRepository = useRepositories();
const GIT_STATE = "git rev-parse HEAD; git ls-files --stage; git for-each-ref; git count-objects";

test("a destructive command is taken back, and so is the undo, with HEAD, the index and the refs untouched", async () => {
  const chat = await newRepository().prepare("fix");
  await chat.write({ "a.txt": "edited", "new/file": "new", ".env": "secret" });
  await chat.sh("echo staged >b.txt; git add b.txt; echo later >b.txt");
  const [before, gitState] = [await chat.picture(), await chat.sh(GIT_STATE)];
  const { step } = await chat.exec("git checkout -- . && git clean -fdx");
  const after = await chat.picture();

  const undone = await chat.undo(step);
  expect(undone).toMatchObject({ status: "undone", files: "4" });
  expect(undone.body).toBe(`Put back: .env, a.txt, b.txt, new/file.\nTo take this back, undo step ${undone.step}.`);
  expect([await chat.picture(), await chat.sh(GIT_STATE)]).toEqual([before, gitState]);
  await chat.undo(undone.step);
  expect(await chat.picture()).toBe(after);
});

test("each tool that can change files gives its step, and the list says what each did", async () => {
  const chat = await newRepository().prepare();
  const patch = "*** Begin Patch\n*** Delete File: b.txt\n*** Add File: c.txt\n+c\n*** End Patch";
  const shell = { interactive: true, waitSeconds: 0 };
  const results = [
    await chat.call("sandbox_write_file", { path: "new.txt", content: "new\n" }),
    await chat.exec("echo more >>a.txt; echo made >made.txt; rm new.txt"),
    await chat.call("sandbox_edit_file", { path: "made.txt", edits: [{ oldText: "made", newText: "edited" }] }),
    await chat.exec("true"),
    await chat.call("sandbox_apply_patch", { patch }),
    await chat.commit("Save it"),
    await chat.exec("bash", shell),
  ];
  results.push(
    await chat.call("sandbox_job_control", { jobId: results.at(-1).jobId, input: "rm c.txt\n", closeInput: true }),
  );
  expect(results.map(({ step }) => Number(step))).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  expect((await chat.call("sandbox_write_file", { path: "/tmp/outside", content: "" })).step).toBeUndefined();
  expect(
    (await chat.undo()).body
      .replace(/ \(\d+ s ago\)/g, "")
      .split("\n")
      .slice(1),
  ).toEqual([
    "8. input: rm c.txt: deleted c.txt",
    "7. exec: bash: no file changed",
    "6. commit: Save it: no file changed",
    "5. patch: changed b.txt; added c.txt",
    "4. exec: true: no file changed",
    "3. edit: changed made.txt",
    "2. exec: echo more >>a.txt; echo made >made.txt; rm new.txt: changed a.txt; added made.txt; deleted new.txt",
    "1. write: added new.txt",
  ]);
});

test("paths limit an undo to files and folders, and bad ones change nothing", async () => {
  const chat = await newRepository({ "src/a": "a", "src2/b": "b", c: "c", d: "d" }).prepare();
  const { step } = await chat.exec("rm -r src src2 c d; mkdir src; echo new >src/new");
  await expect(chat.undo(step, ["../other"])).rejects.toThrow("outside the worktree");
  await expect(chat.undo(undefined, ["c"])).rejects.toThrow("paths needs step");
  await expect(chat.undo(99)).rejects.toThrow(
    "Step 99 does not exist, so nothing was changed. This branch has steps 1 to 1.",
  );
  await chat.undo(step, ["./src/", `${chat.worktree}/c`]);
  expect(await chat.status()).toBe(" D d\n D src2/b");
  expect((await chat.undo(step, ["missing"])).body).toContain("No file that undo holds differs");
});

test("an undo says that HEAD has moved, and its advice moves it back", async () => {
  const chat = await newRepository().prepare("fix");
  await chat.write({ "a.txt": "one" });
  const { commit } = await chat.commit();
  await chat.write({ "b.txt": "draft" });
  for (const command of ["git reset -q --hard HEAD~", "git checkout -qf main"]) {
    const { body } = await chat.undo((await chat.exec(command)).step);
    await chat.sh(/HEAD has moved.*?`(.*?)`/.exec(body)[1]);
    expect(await chat.sh("git rev-parse HEAD; git status --short --branch")).toBe(`${commit}\n## fix\n M b.txt`);
  }
});

test("exact bytes, modes, links and odd names come back, whatever the attributes, and after git has pruned", async () => {
  const files = {
    ".gitattributes": "* text=auto\n*.bat eol=crlf\n*.up filter=up\n",
    a: "a\n",
    "x.bat": "x\n",
    "d/x": "x",
    e: "e",
    hidden: "h",
  };
  const chat = await newRepository(files).prepare();
  await chat.sh(`git config filter.up.clean 'tr a-z A-Z'; git config filter.up.smudge 'tr A-Z a-z'
    printf 'one\\r\\ntwo\\n' >a; echo MiXed >n.up; ln -s nowhere link; echo key >$'k\\xe9y\\n"\\\\'; chmod 600 k*; chmod 750 e
    echo odd >./-rf; echo odd >':(glob)*'; git update-index --assume-unchanged hidden; echo edited >hidden`);
  const before = await chat.picture();
  const { step } =
    await chat.exec(`git add -A; git stash -q; git stash drop -q; git reflog expire --expire=now --all; git gc -q --prune=now
    rm -rf d e x.bat; echo file >d; mkdir e; echo in >e/x; ln -s /tmp x.bat; echo gone >hidden; chmod 400 a`);
  await chat.undo(step);
  expect(await chat.picture()).toBe(before);
});

test("it holds .env files, what .worktreeinclude lists and tracked files that are ignored, and leaves other ignored files alone", async () => {
  const rules = ".env*\nconfig/\n*.log\nnode_modules/\n";
  const chat = await newRepository({
    ".gitignore": rules,
    ".worktreeinclude": "config/local.json\n",
    "kept.log": "tracked",
  }).prepare();
  await chat.sh(
    "mkdir -p app config node_modules; for f in app/.env.local config/{local,other}.json kept.log out.log node_modules/.env; do echo old >$f; done",
  );
  const all = "app/.env.local config/{local,other}.json kept.log out.log node_modules/.env";
  await chat.undo((await chat.exec(`for f in ${all} .env; do echo new >$f; done`)).step);
  expect(await chat.sh(`cat ${all} | xargs; ls .env 2>&- || true`)).toBe("old old new old new new");
});

test("files that a step only stopped ignoring are not deleted, and ones that it began to ignore come back", async () => {
  const chat = await newRepository({ ".gitignore": "node_modules/\n*.db\n" }).prepare();
  await chat.sh("mkdir node_modules; echo dep >node_modules/x; echo rows >dev.db; echo old >notes");
  const before = await chat.picture();
  const undone = await chat.undo((await chat.exec("echo notes >.gitignore; echo new >notes")).step);
  expect(await chat.picture()).toBe(before);
  await chat.undo(undone.step);
  expect(await chat.sh("cat notes dev.db")).toBe("new\nrows");
});

test("an edit to an ignored file can be undone", async () => {
  const chat = await newRepository({ ".gitignore": "*.db\n" }).prepare();
  await chat.sh("echo rows >dev.db");
  const { step } = await chat.call("sandbox_write_file", { path: "dev.db", content: "oops" });
  const undone = await chat.undo(step);
  expect(await chat.read("dev.db")).toBe("rows\n");
  await chat.undo(undone.step);
  expect(await chat.read("dev.db")).toBe("oops");
});

test("what is too large is named, and is never deleted or overwritten", async () => {
  const chat = await newRepository({ "a.txt": "a", "b.txt": "b", c: "c", ".gitignore": "*.db\n" }).prepare();
  await chat.sh("truncate -s 21M lost shrinks");
  expect((await chat.undo()).body).toContain("Left out for their size, so undo cannot bring them back: lost, shrinks.");
  const { step } = await chat.exec(
    "rm lost b.txt c; echo small >shrinks; truncate -s 21M a.txt grown; mkdir c; echo rows >c/x.db",
  );
  const { body } = await chat.undo(step);
  expect(body).toMatch(
    /Put back: b\.txt\.\n.*for their size: lost, shrinks\.\nIn the way.*: a\.txt, c\/\..*\n.*since: grown\./,
  );
  expect(await chat.sh("stat -c %s a.txt grown shrinks c/x.db | xargs")).toBe("22020096 22020096 6 5");
});

test("a repository that a step cloned stays whole", async () => {
  const chat = await newRepository().prepare();
  expect((await chat.undo((await chat.exec("git clone -q . inner")).step)).body).toContain("have come since: inner/.");
  expect(await chat.sh("git -C inner status --short")).toBe("");
});

test.each([
  [
    "a background process",
    (chat) => chat.sh("(until [ -e /tmp/go ]; do sleep 0.02; done; echo made >made) &>/dev/null &"),
  ],
  ["a command by the sandbox's id", (chat, server) => server.exec(chat.sandboxId, `echo made >${chat.worktree}/made`)],
  ["a write by the sandbox's id", (chat, server) => server.write(chat.sandboxId, `${chat.worktree}/made`, "made\n")],
  [
    "a command by another branch's handle",
    async (chat, _, other) => (await other()).sh(`echo made >${chat.worktree}/made`),
  ],
])("what %s wrote between two calls is held", async (_, write) => {
  const repository = newRepository();
  const chat = await repository.prepare();
  await chat.undo();
  await write(chat, repository.server, () => repository.prepare("other"));
  await chat.undo();
  await chat.write({ "/tmp/go": "" });
  await expect.poll(() => chat.read("made"), { timeout: 20_000 }).toBe("made\n");
  await chat.undo((await chat.exec("git clean -fd")).step);
  expect(await chat.read("made")).toBe("made\n");
});

test("steps belong to their branch, and are the same through any server", async () => {
  const repository = newRepository();
  const [one, two] = [await repository.prepare("one"), await repository.prepare("two")];
  const again = await repository.prepare("one", {}, await repository.world.start());
  await one.write({ draft: "one" });
  await two.write({ draft: "two" });
  expect((await again.exec("rm draft")).step).toBe("2");
  await one.undo(2);
  await two.undo(1);
  expect([await again.status(), await two.status()]).toEqual(["?? draft", ""]);
});

test("old steps go when a store outgrows its quota, and recent ones still work", { timeout: 180_000 }, async () => {
  const chat = await newRepository().prepare();
  const steps = [];
  for (let round = 0; round < 17; round++) {
    const { step, body } = await chat.exec("sha1sum data 2>&-; head -c 19000000 /dev/urandom >data");
    steps.push({ step, before: body });
  }
  const size = async () => Number.parseInt(await chat.sh("du -sm --exclude=pack ~/.railway-sandbox-mcp/undo"), 10);
  await expect.poll(size, { timeout: 60_000, interval: 500 }).toBeLessThanOrEqual(256);
  await expect(chat.undo(1)).rejects.toThrow("Step 1 is no longer kept");
  await chat.undo(steps.at(-3).step);
  expect(`${await chat.sh("sha1sum data")}\n`).toBe(steps.at(-3).before);
});

test("a store that a command has damaged costs its steps, not the call", async () => {
  const chat = await newRepository().prepare();
  await chat.write({ draft: "one" });
  await chat.sh("true");
  await chat.sh("cd ~/.railway-sandbox-mcp/undo/*; rm -rf git/objects/* facts");
  await chat.write({ draft: "two" });
  await chat.undo((await chat.exec("rm draft a.txt")).step);
  expect(await chat.sh("cat draft a.txt")).toBe("twoa");
});

test("after random edits, commands and undos, an undo gives the files of that moment", {
  timeout: 180_000,
}, async () => {
  const random = seeded(11);
  const repository = newRepository({
    a: "a\n",
    "d/x": "x\n",
    ".gitattributes": "* text=auto\n",
    ".gitignore": ".env\n",
  });
  const chat = await repository.prepare();
  const paths = ["a", "b", "d", "d/x", "d/y", "e/f/g", "e", ".env"];
  function randomCommand() {
    const path = random.pick(paths);
    const clear = `p=${path}; while [[ $p == */* ]]; do p=\${p%/*}; [[ -d $p && ! -L $p ]] || rm -f $p; done
      rm -rf ${path}; mkdir -p $(dirname ${path})`;
    const write = `${clear}; printf '${random.int(100, 999)}\\r\\n' >${path}`;
    const mode = `chmod ${random.pick([600, 644, 755, 700])} ${path}`;
    return random.pick([
      write,
      write,
      `${write}; ${mode}`,
      `[ ! -f ${path} ] || ${mode}`,
      `${clear}; ln -s nowhere ${path}`,
      clear,
      "git add -A",
      "git stash -uq",
    ]);
  }
  // From outside, so that looking is no step.
  const folder = `${repository.world.env.DATA_DIR}/sandboxes/${chat.sandboxId}/disk${chat.worktree}`;
  const look = () => repository.remote(`cd ${folder}; ${PICTURE}`);
  const pictures = new Map();
  for (let round = 0; round < 120; round++) {
    const before = look();
    const kind = pictures.size > 0 ? random.pick(["exec", "exec", "write", "write", "undo"]) : "exec";
    const target = random.pick([...pictures.keys()]);
    const { step } = await {
      exec: () => chat.exec(random.list(1, 3, randomCommand).join("\n")),
      write: () =>
        repository.server.attempt("sandbox_write_file", {
          sandbox: chat.sandbox,
          path: random.pick(paths),
          content: `${round}`,
        }),
      undo: () => chat.undo(target),
    }[kind]();
    if (step) pictures.set(step, before);
    if (kind === "undo") expect(look(), `round ${round}, step ${target}`).toBe(pictures.get(target));
  }
  expect(pictures.size).toBeGreaterThan(80);
});

test("a merge whose files were undone is not concluded by the next commit", async () => {
  const repository = newRepository();
  const chat = await repository.prepare("fix");
  await chat.write({ "a.txt": "mine\n" });
  await chat.commit();
  repository.publish("main", { "a.txt": "theirs\n", "colleague.txt": "theirs" });
  const undone = await chat.undo((await repository.prepare("fix", { mergeBase: true })).step);
  await chat.write({ "b.txt": "more" });
  await expect(chat.commit("More")).rejects.toThrow("would revert the other side");
  await chat.sh(/still open.*?`(.*?)`/.exec(undone.body)[1]);
  await chat.commit("More");
  expect(await chat.sh("git rev-list --count HEAD..origin/main")).toBe("1");

  await repository.prepare("fix", { mergeBase: true });
  await chat.write({ "a.txt": "both\n" });
  await chat.commit("Merge");
  expect(await chat.sh("git ls-files colleague.txt")).toBe("colleague.txt");
});

test("what a step destroyed and undo does not hold is named", async () => {
  const chat = await newRepository({ ".gitignore": "*.db\n" }).prepare();
  await chat.sh("echo rows >dev.db; git init -q lib; echo f >lib/f");
  const { body } = await chat.undo((await chat.exec("git clean -ffdx")).step);
  expect(body).toMatch(
    /Put back: lib\/f\.\n.*git ignores them: dev\.db\.\nTheir own \.git was not put back.*: lib\/\./,
  );
});

test("an undo also takes back a later edit of an ignored file, and keeps a mode that was set at once", async () => {
  const chat = await newRepository({ ".gitignore": "local.json\n", key: "old" }).prepare();
  await chat.sh("echo old >local.json; echo new >key");
  await chat.sh("chmod 600 key");
  const { step } = await chat.exec("rm key");
  await chat.write({ "local.json": "new" });
  await chat.undo(step);
  expect(await chat.sh("cat local.json; stat -c %a key")).toBe("old\n600");
});

test("a nested repository that git cannot read leaves the rest of the worktree held", async () => {
  const chat = await newRepository().prepare();
  await chat.sh("git init -q fixture; echo junk >fixture/.git/index; echo draft >draft");
  await chat.undo((await chat.exec("rm draft")).step);
  expect(await chat.read("draft")).toBe("draft\n");
});

test("large tracked files share the budget of untracked ones", async () => {
  const chat = await newRepository().prepare();
  await chat.sh("truncate -s 19M data{1..7}; git add -A");
  expect((await chat.undo()).body).toMatch(/cannot bring them back: data\d, data\d\.$/);
});

test("a service costs a command no scan until it writes", async () => {
  const chat = await newRepository().prepare();
  await chat.exec("mkfifo /tmp/go; read </tmp/go; echo made >made; sleep 900", { service: true, waitSeconds: 0 });
  const scannedAt = async () => {
    await chat.undo();
    return JSON.parse(await chat.read(latest)).startedAt;
  };
  const latest = await chat.sh(
    "until [ -e /tmp/go ]; do sleep 0.02; done; echo ~/.railway-sandbox-mcp/undo/*/latest.json",
  );
  await expect.poll(async () => new Set([await scannedAt(), await scannedAt()]).size, { timeout: 20_000 }).toBe(1);
  const { step } = await chat.exec("echo >/tmp/go; until [ -e made ]; do sleep 0.02; done");
  expect((await chat.undo()).body).toMatch(new RegExp(`^${step}\\. .*added made`, "m"));
});

test("another runner's scan, between a step and the start of its command, is not taken for the files after it", async () => {
  const repository = newRepository();
  const [one, two] = [
    await repository.prepare("fix"),
    await repository.prepare("fix", {}, await repository.world.start()),
  ];
  for (let round = 0; round < 10; round++) {
    await two.write({ [`new${round}`]: "x" });
    await sleep(150 + round * 5);
    await one.sh("sleep 0.3; echo $$ >made");
    const made = await one.read("made");
    await one.undo((await one.exec("rm made")).step);
    expect(await one.read("made")).toBe(made);
  }
});
