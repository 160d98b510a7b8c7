import { byDeadline } from "../deadline.ts";
import { hasCode, UserError } from "../errors.ts";
import type { Report } from "../report.ts";
import type { FileRequests, JobRequests, Operation, Place, Replies, Requests } from "../runner/messages.ts";
import { LEAST_MS } from "../sandbox/deliver.ts";
import { type Handle, parseSandboxRef } from "./handle.ts";
import type { Identity } from "./marker.ts";
import { allowedRepository, worktreeOf } from "./name.ts";
import type { Site } from "./site.ts";

export interface Waiting {
  deadline: number;
  progress(message: string): void;
}

/** A sandbox as one tool call sees it. */
export interface Workspace {
  id: string;
  call<Name extends Operation>(name: Name, request: Requests[Name]): Promise<Replies[Name]>;
}

export function workspaceIn(site: Site, id: string, place: Place | undefined, waiting: Waiting): Workspace {
  const options = { deadline: waiting.deadline, place, onNote: waiting.progress };
  return { id, call: (name, request) => site.channels.call(id, name, request, options) };
}

/**
 * Does `work` in the sandbox that `find` gives, and adds the sandbox's notices to the outcome. If the sandbox turns out
 * to have ended before anything was done, it is looked for once more, which restores it.
 */
export async function workIn<Found extends { info: { id: string } }>(
  site: Site,
  find: () => Promise<Found>,
  work: (found: Found) => Promise<Report>,
  mayRestore = true,
): Promise<Report> {
  const found = await find();
  const { id } = found.info;
  try {
    const report = await work(found);
    const notice = site.takeNotice(id);
    return notice ? { ...report, fields: { ...report.fields, notice } } : report;
  } catch (error) {
    if (hasCode(error, "gone")) site.directory.forget(id);
    if (hasCode(error, "gone") && mayRestore) return workIn(site, find, work, false);
    const notice = error instanceof UserError && site.takeNotice(id);
    throw notice ? new UserError(`${error.message}\n\nNotice: ${notice}`, error.code) : error;
  }
}

/** Finding a sandbox goes on past the deadline, but the call that asked for it does nothing more. */
function inTime<Found>(finding: Promise<Found>, { deadline }: Waiting): Promise<Found> {
  return byDeadline(finding, deadline - LEAST_MS, () => {
    throw new UserError("The sandbox is still being found or restored.", "pending");
  });
}

/** A sandbox named by id is still subject to `ALLOWED_REPOSITORIES`. */
export function checkAllowed(site: Site, identity: Identity): Identity {
  const key = identity.tenant?.repository.key ?? identity.disputed;
  if (key) allowedRepository(key, site.settings.rules);
  return identity;
}

type Work = (workspace: Workspace) => Promise<Report>;
type HandleWork = (workspace: Workspace, handle: Handle) => Promise<Report>;

export function throughHandle(site: Site, handle: Handle, waiting: Waiting, work: HandleWork): Promise<Report> {
  const { repository, branch } = handle;
  const place = { worktree: worktreeOf(repository), branch };
  const find = async () => site.locator.current(repository) ?? inTime(site.locator.locate(repository), waiting);
  return workIn(site, find, ({ info }) => work(workspaceIn(site, info.id, place, waiting), handle));
}

/** For a tool whose `sandbox` is a handle or an id. */
export function inSandbox(site: Site, ref: string, waiting: Waiting, work: Work): Promise<Report> {
  const target = parseSandboxRef(ref, site.settings.rules);
  if ("repository" in target) return throughHandle(site, target, waiting, work);
  const find = async () => checkAllowed(site, await inTime(site.directory.identify(target.id), waiting));
  return workIn(site, find, ({ info }) => work(workspaceIn(site, info.id, undefined, waiting)), false);
}

/** For a tool that takes only a handle. */
export function inWorktree(site: Site, ref: string, waiting: Waiting, work: HandleWork): Promise<Report> {
  const target = parseSandboxRef(ref, site.settings.rules);
  if ("repository" in target) return throughHandle(site, target, waiting, work);
  throw new UserError("This tool takes the handle that repository_prepare returns, like acme/shop#main, not an id.");
}

/** For a tool that is one operation of the runner's. */
export function ask<Name extends keyof FileRequests | keyof JobRequests>(
  site: Site,
  ref: string,
  waiting: Waiting,
  name: Name,
  request: Requests[Name],
): Promise<Report> {
  return inSandbox(site, ref, waiting, (workspace) => workspace.call(name, request));
}
