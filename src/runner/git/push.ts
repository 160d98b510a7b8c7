import { UserError } from "../../errors.ts";
import type { GitRequests } from "../../protocol/git.ts";
import type { Report } from "../../report.ts";
import { shellWord } from "../../shell.ts";
import type { Context } from "../handlers.ts";
import type { Locks } from "../lock.ts";
import type { Undo } from "../undo/undo.ts";
import { requireBranch } from "./branch.ts";
import { followDefault } from "./default.ts";
import { readHead } from "./head.ts";
import { type Hooks, hasHooks, type Outcome, runWithoutHooks } from "./hooks.ts";
import { pushLfs } from "./lfs.ts";
import { readRecord } from "./records.ts";
import { aheadRef, type BranchRefs, localRef, pushedRef, remoteRef, setRefs, shortName } from "./refs.ts";
import { THROUGH_RELAY } from "./remote.ts";
import { commitOf, type Git, gitFailure, isAncestor } from "./run.ts";
import { isEmptyStart } from "./start.ts";
import { countChanges, readStatus } from "./status.ts";
import { describeWithdrawn, findWithdrawn, type Withdrawn } from "./withdrawn.ts";
import type { Worktree } from "./worktree.ts";
import { handleOf, type Worktrees } from "./worktrees.ts";

const SETTINGS = [
  "remote.origin.mirror=false",
  "push.pushOption=",
  "push.negotiate=false",
  "advice.pushUpdateRejected=false",
];
const ONE_REF = ["--porcelain", "--no-follow-tags", "--recurse-submodules=no", "--no-signed"];

interface Parts {
  hooks: Hooks;
  worktrees: Worktrees;
  undo: Undo;
  locks: Locks;
}

interface PushFacts {
  branch: string;
  force: boolean;
  /** Whether the remote branch, if there is one, is part of what is pushed. */
  isFastForward: boolean;
  /** Whether the local branch once held all that the remote one has. A fetch alone does not count. */
  hasHeldRemote: boolean;
  withdrawn: Withdrawn | undefined;
}

const takeIn = (branch: string) =>
  `Run \`git fetch --prune && git merge ${shellWord(`origin/${branch}`)}\` with sandbox_exec (after a conflict, edit the ` +
  "files and call repository_commit), then push again.";

/** Why the push must not be made, if it must not. */
function objectionTo({ branch, force, isFastForward, hasHeldRemote, withdrawn }: PushFacts): string | undefined {
  if (withdrawn) return describeWithdrawn(withdrawn);
  if (isFastForward || (force && hasHeldRemote)) return undefined;
  if (force)
    return `origin/${branch} has commits that this branch never held, and force would destroy them. ${takeIn(branch)}`;
  const rewritten = hasHeldRemote ? " If you amended or rebased those commits, push with force: true instead." : "";
  return `origin/${branch} has commits that this branch lacks. ${takeIn(branch)}${rewritten}`;
}

async function readFacts(git: Git, refs: BranchRefs, commit: string, force: boolean): Promise<PushFacts> {
  const { branch, remote } = refs;
  const [isFastForward, withdrawn] = await Promise.all([
    !remote || isAncestor(git, remote, commit),
    findWithdrawn(git, { ...refs, tip: commit }),
  ]);
  if (isFastForward || !remote) return { branch, force, isFastForward, hasHeldRemote: true, withdrawn };
  const held = [commit, ...(await git.lines(["rev-list", "--walk-reflogs", localRef(branch), "--"]))];
  const unseen = await git.text(["rev-list", "-1", "--stdin", remote], {
    input: held.map((one) => `^${one}\n`).join(""),
  });
  return { branch, force, isFastForward, hasHeldRemote: unseen === "", withdrawn };
}

/** The lease makes the remote refuse if it is no longer as it was judged. */
function pushArguments({ repository }: Worktree, branch: string, commit: string, expected: string | undefined) {
  const route = repository.remote.canRelay ? THROUGH_RELAY : [];
  const lease = `--force-with-lease=${localRef(branch)}:${expected ?? ""}`;
  const settings = SETTINGS.flatMap((setting) => ["-c", setting]);
  return [...settings, ...route, "push", ...ONE_REF, lease, "origin", `${commit}:${localRef(branch)}`];
}

function checkOutcome({ ok, output }: Outcome, branch: string, commit: string): void {
  if (ok) return;
  const verdict = output.split("\n").findLast((line) => line.includes(`${commit}:${localRef(branch)}\t`)) ?? "";
  if (verdict.includes("[rejected]"))
    throw gitFailure(`origin/${branch} has changed since the last fetch. Push again.`, output);
  if (verdict.includes("[remote rejected]")) {
    const advice = `Fix that and push again; for a protected branch, prepare a new branch with base ${commit} and push that.`;
    throw gitFailure(`The remote refused the push, as shown below. ${advice}`, output);
  }
  throw gitFailure(
    "The push failed in the pre-push hook or on the way to the remote, as shown below. Fix that, then push again.",
    output,
  );
}

async function describePush({ git, gitDir }: Worktree, refs: BranchRefs, hasOwnCommits: boolean): Promise<string> {
  const left = countChanges(await readStatus(git));
  const { operation } = readHead(gitDir);
  const isBase = refs.base.ref === remoteRef(refs.branch);
  const lines = [
    left > 0 && `Uncommitted changes were not pushed (paths: ${left}). Call repository_commit, then push again.`,
    operation && `A git ${operation} is unfinished, so its result was not pushed.`,
    !isBase &&
      !hasOwnCommits &&
      `This branch has no commits that ${shortName(refs.base.ref)} lacks, so there is nothing for a pull request yet.`,
  ];
  return lines.filter(Boolean).join("\n");
}

export function commitToPush(which: GitRequests["commitToPush"], context: Context, { hooks }: Parts): Promise<string> {
  return hooks.inTurn(context, async ({ git, gitDir, branch }) => {
    requireBranch(readHead(gitDir), branch);
    const tip = await commitOf(git, "HEAD");
    if (!tip || (which === "tip" && (await isEmptyStart(git, tip))))
      throw new UserError(`${branch} has no commits yet. Call repository_commit first.`);
    return which === "tip" ? tip : git.text(["rev-list", "-1", "--first-parent", "--max-parents=0", tip]);
  });
}

export function pushDefault({ commit, defaultBranch }: GitRequests["pushDefault"], context: Context, { hooks }: Parts) {
  return hooks.inTurn(context, async (worktree) => {
    await pushLfs(worktree, commit);
    const outcome = await runWithoutHooks(worktree, pushArguments(worktree, defaultBranch, commit, undefined));
    // Another chat may have made it a moment ago, which serves as well.
    if (!/\[rejected\]|already exists/.test(outcome.output)) checkOutcome(outcome, defaultBranch, commit);
    return null;
  });
}

export async function push(
  { commit, force, defaultBranch }: GitRequests["push"],
  context: Context,
  parts: Parts,
): Promise<Report> {
  const { hooks, worktrees, undo, locks } = parts;
  const { branch } = handleOf(context);
  const { repository } = await worktrees.open(context);
  // If the fetch fails, the lease still holds the push to what was last seen.
  const isFresh = !(await repository.remote.fetch());
  const refs = await (await followDefault(repository, defaultBranch, locks)).of(branch);
  const renamedTo = refs.remote ? undefined : readRecord(branch)?.renamedTo;
  if (renamedTo) {
    throw new UserError(
      `The default branch ${branch} was renamed to ${renamedTo}, so a push would make it again. To take these commits ` +
        `to a pull request, call repository_prepare with a new branch and base: "${commit}", then push that.`,
    );
  }

  return hooks.inTurn(context, async (worktree) => {
    const { git } = worktree;
    const isUpToDate = isFresh && refs.remote === commit;
    let step: number | undefined;
    if (!isUpToDate) {
      const objection = objectionTo(await readFacts(git, refs, commit, force));
      if (objection) throw new UserError(objection);
      await pushLfs(worktree, commit);
      const args = pushArguments(worktree, branch, commit, refs.remote);
      // A repeated call must not wait for a slow hook again, over a commit that the remote has already held.
      if (refs.pushed !== commit && (await hasHooks(worktree, ["pre-push"]))) {
        const job = await worktrees.change(context, async () => {
          step = await undo.begin(worktree, "push, with its hook", context.deadline);
          return hooks.start(worktree, args, "git push, with its pre-push hook", step);
        });
        checkOutcome(await hooks.outcomeOf(job, context).finally(() => undo.snapshotSoon(worktree)), branch, commit);
      } else {
        checkOutcome(await runWithoutHooks(worktree, args), branch, commit);
      }
    }

    const hasOwnCommits = !refs.base.commit || !(await isAncestor(git, commit, refs.base.commit));
    const isAhead = hasOwnCommits && refs.base.ref !== remoteRef(branch);
    const now = {
      [remoteRef(branch)]: commit,
      [pushedRef(branch)]: commit,
      ...(isAhead && { [aheadRef(branch)]: commit }),
    };
    // A fetch that began before the push would otherwise take the branch for deleted.
    await locks.hold("fetch", () => setRefs(git, "update by push", now));
    await repository.remote.track(branch);
    const status = refs.remote === commit ? "upToDate" : "pushed";
    return { fields: { status, commit, step }, body: await describePush(worktree, refs, hasOwnCommits) };
  });
}
