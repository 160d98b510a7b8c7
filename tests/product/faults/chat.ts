import { expect } from "vitest";
import { git } from "../../support/github/git.ts";

export const REPOSITORY = "acme/shop";
export const FILES = ["one.txt", "two.txt"];
const LOOK = "pwd; git branch --show-current; echo --; cat *.txt; echo --; git log --format=%s; echo --";

/**
 * What the user should have. Every change carries a name of its own. One that was acknowledged must be there exactly
 * once; one whose call failed may be there once or not at all, and whichever is seen first must then stay so.
 */
export function createLedger() {
  let sure = [];
  let doubtful = [];
  return {
    record: (name, acknowledged) => (acknowledged ? sure : doubtful).push(name),
    now: () => [...sure],
    reset(names) {
      sure = [...names];
    },
    check(found, label, { settled = true } = {}) {
      sure.push(...doubtful.filter((name) => found.includes(name)));
      doubtful = settled ? [] : doubtful.filter((name) => !found.includes(name));
      expect(found.toSorted(), label).toEqual(sure.toSorted());
    },
  };
}

/**
 * One chat, which takes issue after issue. `attempt` is a call that a fault may cut short, and resolves to false then.
 * `insist` repeats a call until it works, as a model would.
 */
export function createChat(id, { random, github, attempt, insist, runs, tally }) {
  const finished = [];
  let issues = 0;
  let work;

  function nextIssue() {
    const branch = `chat${id}-${++issues}`;
    work = {
      branch,
      sandbox: `${REPOSITORY}#${branch}`,
      lines: createLedger(),
      commits: createLedger(),
      before: new Map(),
    };
  }

  async function prepare(more) {
    const prepared = await insist("repository_prepare", { repository: REPOSITORY, branch: work.branch, ...more });
    if (!work.worktree && prepared.body.includes("took over")) tally.takeovers++;
    work.worktree ??= prepared.worktree;
    return prepared;
  }

  async function change(name, tool, args) {
    const before = work.lines.now();
    const result = await attempt(tool, { sandbox: work.sandbox, ...args });
    const done = result && result.status !== "lost" && result;
    if (done) work.before.set(done.step, before);
    work.lines.record(name, done);
    return done;
  }

  async function awaitJobs() {
    const { body } = await insist("sandbox_job_output", { sandbox: work.sandbox });
    for (const [, jobId] of body.matchAll(/^(\w+): .*\[running, [^,]*\]$/gm)) {
      await insist("sandbox_job_output", { sandbox: work.sandbox, jobId });
    }
  }

  async function commitAll(name) {
    const { sandbox } = work;
    await insist("sandbox_write_file", { sandbox, path: "notes.md", content: name });
    await insist("repository_commit", { sandbox, message: name });
    work.commits.record(name, true);
  }

  const actions = {
    edit: (name) =>
      change(name, "sandbox_edit_file", {
        path: random.pick(FILES),
        edits: [{ oldText: "END\n", newText: `${name}\nEND\n` }],
      }),
    add: (name) => change(name, "sandbox_write_file", { path: `${name}.txt`, content: `${name}\n` }),

    async job(name) {
      const done = await change(name, "sandbox_exec", {
        command: `echo ${name} | tee -a ~/runs >>jobs.txt; sleep 0.03; exit 4`,
      });
      if (done) expect(done).toMatchObject({ status: "exited", exitCode: "4" });
      else await awaitJobs();
      runs.record(name, done);
    },

    commit: commitAll,

    /** A destructive command, and its undo. If the reply is lost, the list of steps tells whether it began. */
    async wreck(name) {
      const { sandbox } = work;
      const command = `: ${name}; ${random.pick(["git checkout -- . && git clean -fd", "rm -f *.txt", "git stash -uq"])}`;
      const done = await attempt("sandbox_exec", { sandbox, command });
      await awaitJobs();
      const listed = async () =>
        new RegExp(`^(\\d+)\\. exec: : ${name};`, "m").exec((await insist("repository_undo", { sandbox })).body)?.[1];
      const step = done ? done.step : await listed();
      if (step) await insist("repository_undo", { sandbox, step: Number(step) });
      if (step) tally.undos++;
    },

    async undo() {
      const step = random.pick([...work.before.keys()]);
      if (!step) return;
      const before = work.lines.now();
      const args = { sandbox: work.sandbox, step: Number(step) };
      const done = await attempt("repository_undo", args);
      if (done) work.before.set(done.step, before);
      else await insist("repository_undo", args);
      work.lines.reset(work.before.get(step));
      tally.undos++;
    },

    async merge(name) {
      await commitAll(name);
      github.commit(REPOSITORY, "main", { [`news/${name}.md`]: name }, "News");
      await prepare({ mergeBase: true });
    },

    /** The branch is pushed and then deleted on the remote, so that any chat's next issue can take its worktree. */
    async finish(name) {
      await commitAll(name);
      const { commit } = await insist("repository_push", { sandbox: work.sandbox });
      expect(git(github.gitDir(REPOSITORY), ["rev-parse", work.branch])).toBe(commit);
      git(github.gitDir(REPOSITORY), ["branch", "-D", work.branch]);
      finished.push({ ...work, worktree: undefined });
      nextIssue();
      await prepare();
    },

    async revisit() {
      if (finished.length > 0) await verify(random.pick(finished.slice(-4)));
    },
  };

  /** The chat sees its own changes and no others, and its worktree stays where it is while the work is unfinished. */
  async function verify({ sandbox, branch, lines, commits, worktree } = work) {
    const { body } = await insist("sandbox_exec", { sandbox, command: LOOK }, ({ exitCode }) => exitCode === "0");
    const [place, files, log] = body.split("--\n");
    const [path, checkedOut] = place.split("\n");
    const names = (text) => text.match(/^n\d+-\d$/gm) ?? [];
    expect([path, checkedOut]).toEqual([worktree ?? path, branch]);
    lines.check(names(files), `lines on ${branch} in round ${tally.rounds}`);
    commits.check(names(log), `commits on ${branch} in round ${tally.rounds}`);
  }

  nextIssue();
  return {
    start: () => prepare(),
    act: (action, round) => actions[action](`n${round}-${id}`),
    verify,
    async verifyAll() {
      for (const one of [work, ...finished.slice(-10)]) await verify(one);
    },
  };
}
