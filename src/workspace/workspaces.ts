import { byDeadline } from "../deadline.ts";
import { hasCode, UserError } from "../errors.ts";
import type { Operation, Place, Requests } from "../protocol/messages.ts";
import type { Replies } from "../protocol/replies.ts";
import type { Located, NewSandbox } from "../registry/locate.ts";
import type { Registry } from "../registry/registry.ts";
import { type Repository, type RepositoryRules, worktreeOf } from "../repository.ts";
import type { Channels } from "../sandbox/channels.ts";
import { LEAST_MS } from "../sandbox/deliver.ts";
import { parseSandboxRef } from "./handle.ts";

/** The tool call that workspaces are opened for. */
export interface Caller {
  readonly startedAt: number;
  readonly deadline: number;
  progress(message: string): void;
  /** Adds a `notice` to the call's result or error. */
  notify(notice: string): void;
}

/** A sandbox as one tool call sees it. */
export interface Workspace {
  readonly id: string;
  call<Name extends Operation>(name: Name, request: Requests[Name]): Promise<Replies[Name]>;
}

export interface RepositoryWorkspace extends Workspace {
  readonly located: Located;
}

interface Parts {
  registry: Pick<Registry, "current" | "locate" | "identify" | "forget" | "takeNotice">;
  channels: Pick<Channels, "call">;
  rules: RepositoryRules;
}

export type Workspaces = ReturnType<typeof createWorkspaces>;

export function createWorkspaces({ registry, channels, rules }: Parts, caller: Caller) {
  function at(id: string, place?: Place): Workspace {
    const options = { startedAt: caller.startedAt, deadline: caller.deadline, place, onNote: caller.progress };
    return {
      id,
      async call(name, request) {
        try {
          return await channels.call(id, name, request, options);
        } catch (error) {
          if (hasCode(error, "gone")) registry.forget(id);
          throw error;
        } finally {
          const notice = registry.takeNotice(id);
          if (notice) caller.notify(notice);
        }
      },
    };
  }

  /** Finding a sandbox goes on past the deadline, but the call that asked for it does nothing more. */
  function inTime<Found>(finding: Promise<Found>): Promise<Found> {
    return byDeadline(finding, caller.deadline - LEAST_MS, () => {
      throw new UserError("The sandbox is still being found or restored.", "pending");
    });
  }

  /** A sandbox that turns out to have ended is looked for once more, which restores it. */
  async function openRepository(
    repository: Repository,
    branch?: string,
    newSandbox?: NewSandbox,
  ): Promise<RepositoryWorkspace> {
    const find = () => inTime(registry.locate(repository, newSandbox));
    let located = (newSandbox ? undefined : registry.current(repository)) ?? (await find());
    const here = () =>
      at(located.info.id, { root: worktreeOf(located.repository), url: located.repository.url, branch });
    return {
      get id() {
        return located.info.id;
      },
      get located() {
        return located;
      },
      async call(name, request) {
        try {
          return await here().call(name, request);
        } catch (error) {
          if (!hasCode(error, "gone")) throw error;
          located = await find();
          return here().call(name, request);
        }
      },
    };
  }

  return {
    /** For a sandbox that the caller has already identified. */
    at,
    openRepository,

    /** Takes a tool's `sandbox`: a handle or an id. */
    async open(ref: string): Promise<Workspace> {
      const target = parseSandboxRef(ref, rules);
      if ("repository" in target) return openRepository(target.repository, target.branch);
      return at((await inTime(registry.identify(target.id))).info.id);
    },

    /** For a tool that takes only a handle. */
    async openBranch(ref: string): Promise<{ workspace: RepositoryWorkspace; branch: string }> {
      const handle = parseSandboxRef(ref, rules);
      if ("repository" in handle)
        return { workspace: await openRepository(handle.repository, handle.branch), branch: handle.branch };
      throw new UserError(
        "This tool takes the handle that repository_prepare returns, like acme/shop#main, not an id.",
      );
    },
  };
}
