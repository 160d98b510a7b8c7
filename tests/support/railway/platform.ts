import { createHash, randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { copyDisk, createMachine, removeFolder } from "./machine.ts";

export const PLANS = {
  free: { defaultIdle: 5, maxIdle: 5, never: false, sandboxes: 10 },
  hobby: { defaultIdle: 30, maxIdle: 120, never: false, sandboxes: 50 },
  pro: { defaultIdle: 30, maxIdle: 120, never: true, sandboxes: 100 },
};

const REGION = "us-west2";

/** An error that the API reports in its answer. Any other is a bug in the fake. */
export class ApiError extends Error {}

export const isLive = ({ status }) => status === "RUNNING" || status === "CREATING";

/** Holds back what a sandbox sends on a connection. Returns what lets it go on. */
function stall(connection) {
  const { send } = connection;
  const held = [];
  connection.send = (data) => held.push(data);
  return () => {
    connection.send = send;
    for (const data of held) send(data);
  };
}

const hashOf = ({ instructions, variables }) =>
  createHash("sha256")
    .update(JSON.stringify([instructions, variables]))
    .digest("hex");

/**
 * Sandboxes, checkpoints and builds, with no notion of a network. These options, all off unless given, stand for what
 * Railway may do with checkpoints and time-outs:
 *
 * - `clock`: the time that idleness and ages go by, in place of the real one.
 * - `execDefersIdle`: a sandbox does not idle out while a socket to it is open.
 * - `replaceDeletesFirst`: a checkpoint is gone from the moment that its replacement starts.
 * - `replaceNeedsRoom`: at the quota, not even a replacement is allowed.
 * - `checkpointQuota`: how many there may be, in place of the plan's number.
 * - `failCaptures`: a capture starts, and then fails.
 * - `captureLateMinutes`: the answer is a failure, and the checkpoint appears this much later.
 * - `captureStallMs`: the sandbox sends nothing for this long.
 * - `checkpointDays`: a checkpoint expires at this age.
 * - `captureLoses`: a path that checkpoints leave out.
 * - `withoutNode`: the ids of sandboxes in which no runner starts.
 * - `duringCapture`, `beforeDestroy`: awaited at that moment, for a test to step in.
 */
export function createPlatform(folder, options) {
  const sandboxes = new Map();
  const checkpoints = new Map();
  const builds = new Map();
  const work = new Set();
  let lastTime = 0;
  let closed = false;

  const plan = () => PLANS[options.plan] ?? options.plan;
  const inEnvironment = (map, id) => [...map.values()].filter((it) => it.environmentId === id).reverse();
  const newFolder = () => join(folder, randomUUID().slice(0, 8));

  function now() {
    lastTime = Math.max(lastTime + 1, (options.clock ?? Date).now());
    return new Date(lastTime).toISOString();
  }

  /** Returns what cancels the action. */
  function after(minutes, action) {
    if (options.clock) return options.clock.after(minutes * 60_000, action);
    const timer = setTimeout(action, minutes * options.minuteMs).unref();
    return () => clearTimeout(timer);
  }

  /** Work on the disk, which `close` waits for. */
  function track(promise) {
    const done = () => work.delete(promise);
    work.add(promise);
    promise.then(done, done);
    return promise;
  }

  function add(environmentId, fields) {
    const sandbox = {
      id: randomUUID(),
      environmentId,
      networkIsolation: "ISOLATED",
      domains: [],
      region: REGION,
      idleTimeoutMinutes: null,
      createdAt: now(),
      connections: new Set(),
      ...fields,
    };
    sandboxes.set(sandbox.id, sandbox);
    return sandbox;
  }

  function touch(sandbox) {
    sandbox.cancelIdle?.();
    if (!sandbox.idleTimeoutMinutes) return;
    const isDeferred = () => options.execDefersIdle && sandbox.connections.size > 0;
    sandbox.cancelIdle = after(sandbox.idleTimeoutMinutes, () => (isDeferred() ? touch(sandbox) : destroy(sandbox)));
  }

  async function destroy(sandbox, status = "DESTROYED") {
    if (options.beforeDestroy && !closed) await options.beforeDestroy(sandbox);
    if (!isLive(sandbox)) return;
    sandbox.cancelIdle?.();
    Object.assign(sandbox, { status, idleTimeoutMinutes: null });
    for (const connection of sandbox.connections) connection.close(1011, "session ended");
    // A copy of the disk that is under way finishes first.
    await track(Promise.allSettled([sandbox.made, sandbox.copying]).then(() => sandbox.machine?.destroy()));
  }

  function running(environmentId, id) {
    const sandbox = sandboxes.get(id);
    if (sandbox?.environmentId !== environmentId) throw new ApiError("Sandbox not found");
    if (sandbox.status !== "RUNNING") throw new ApiError(`Sandbox is not running (${sandbox.status})`);
    return sandbox;
  }

  function sourceOf({ environmentId, sourceSandboxId, template }) {
    if (sourceSandboxId) {
      const { machine, region } = running(environmentId, sourceSandboxId);
      return { folder: machine.folder, region };
    }
    if (!template) return {};
    const checkpoint = checkpoints.get(`${environmentId}/${template.name ?? hashOf(template)}`);
    if (!checkpoint) throw new ApiError("Sandbox checkpoint not found");
    return checkpoint;
  }

  async function create(input) {
    const { defaultIdle, maxIdle, never, sandboxes: most } = plan();
    const { environmentId, networkIsolation = "ISOLATED", publicDomains = [] } = input;
    const idle = Math.max(0, input.idleTimeoutMinutes ?? defaultIdle);
    if (closed) throw new ApiError("Problem processing request");
    if (idle > maxIdle || (idle === 0 && !never)) {
      throw new ApiError(`idleTimeoutMinutes must be between 1 and ${maxIdle} minutes`);
    }
    if (publicDomains.length > 0 && networkIsolation !== "PRIVATE") throw new ApiError("Domains require PRIVATE");
    if (inEnvironment(sandboxes, environmentId).filter(isLive).length >= most) {
      throw new ApiError(`This environment has reached its limit of ${most} sandboxes`);
    }
    const source = sourceOf(input);
    const region = input.region ?? source.region ?? REGION;
    if (source.region && source.region !== region) throw new ApiError(`The source is in region ${source.region}`);

    const sandbox = add(environmentId, {
      status: "CREATING",
      idleTimeoutMinutes: idle,
      networkIsolation,
      region,
      input,
    });
    sandbox.domains = publicDomains.map(({ port }) => ({
      prefix: "app",
      port,
      domain: `app-${port}-${sandbox.id.slice(0, 8)}.up.railway.test`,
    }));
    sandbox.made = createMachine(newFolder(), { ...options, source: source.folder }).then((machine) => {
      const lacksNode = (command) => options.withoutNode?.includes(sandbox.id) && command.includes("node -e");
      const exec = (command, ...rest) => machine.exec(lacksNode(command) ? "false" : command, ...rest);
      sandbox.machine = { ...machine, exec };
    });
    await track(sandbox.made);
    const boot = () => {
      if (options.failBoots) return void destroy(sandbox, "FAILED");
      if (!isLive(sandbox)) return;
      sandbox.status = "RUNNING";
      touch(sandbox);
    };
    if (options.bootMs) setTimeout(boot, options.bootMs).unref();
    else boot();
    return sandbox;
  }

  function save(environmentId, key, fields) {
    const checkpoint = { id: key, key, environmentId, createdAt: now(), ...fields };
    deleteCheckpoint(environmentId, key);
    checkpoints.set(`${environmentId}/${key}`, checkpoint);
    return checkpoint;
  }

  function deleteCheckpoint(environmentId, key) {
    const copy = checkpoints.get(`${environmentId}/${key}`)?.folder;
    // A sandbox may still be booting from it.
    if (copy) track(Promise.allSettled(work).then(() => removeFolder(copy)));
    return checkpoints.delete(`${environmentId}/${key}`);
  }

  async function checkpoint(environmentId, id, name) {
    const sandbox = running(environmentId, id);
    if (!/^[\w.-]+$/.test(name) || /^[0-9a-f]{64}$/.test(name)) throw new ApiError("Invalid checkpoint name");
    const quota = options.checkpointQuota ?? plan().sandboxes;
    const takesRoom = (it) => it.folder && (it.key !== name || options.replaceNeedsRoom);
    if (inEnvironment(checkpoints, environmentId).filter(takesRoom).length >= quota) {
      throw new ApiError(`This environment has reached its limit of ${quota} checkpoints`);
    }
    if (options.replaceDeletesFirst) deleteCheckpoint(environmentId, name);
    if (options.failCaptures) throw new ApiError("The snapshot could not be taken");
    const copy = await capture(sandbox);
    const finish = () => {
      const saved = save(environmentId, name, { folder: copy, region: sandbox.region });
      const expire = () =>
        checkpoints.get(`${environmentId}/${name}`) === saved && deleteCheckpoint(environmentId, name);
      if (options.checkpointDays) after(options.checkpointDays * 24 * 60, expire);
      return saved;
    };
    if (!options.captureLateMinutes) return finish();
    after(options.captureLateMinutes, finish);
    throw new ApiError("Problem processing request");
  }

  /** Resolves to the folder of a copy of the disk. */
  async function capture(sandbox) {
    const copy = newFolder();
    const resume = options.captureStallMs ? [...sandbox.connections].map(stall) : [];
    sandbox.copying = track(copyDisk(sandbox.machine.folder, copy));
    await sandbox.copying;
    if (options.captureLoses) await rm(join(copy, options.captureLoses), { recursive: true, force: true });
    await Promise.all([options.duringCapture?.(sandbox), options.captureStallMs && sleep(options.captureStallMs)]);
    for (const goOn of resume) goOn();
    return copy;
  }

  /** The steps are recorded, not run: a fake sandbox has the host's tools. */
  function build(environmentId, input) {
    const id = hashOf(input);
    const key = `${environmentId}/${id}`;
    if (checkpoints.has(key) || builds.get(key)?.status === "BUILDING") return builds.get(key);
    const started = { id, environmentId, status: "BUILDING", input };
    builds.set(key, started);
    const finish = () => {
      started.status = options.failBuilds ? "FAILED" : "READY";
      if (!options.failBuilds) save(environmentId, id, { region: input.region ?? REGION });
    };
    if (options.buildMs) setTimeout(finish, options.buildMs).unref();
    else finish();
    return started;
  }

  async function close() {
    closed = true;
    await Promise.all([...sandboxes.values()].map((sandbox) => destroy(sandbox)));
    await Promise.allSettled(work);
    await removeFolder(folder);
  }

  return {
    ...{ sandboxes, checkpoints, builds, inEnvironment, add, touch, running },
    ...{ create, destroy, checkpoint, deleteCheckpoint, build, close },
  };
}
