import { Sandbox } from "railway";
import { UserError } from "../../errors.ts";
import type { WatchedBackend } from "../channel.ts";
import { createBuilds } from "./builds.ts";
import { createCreator } from "./create.ts";
import { refused } from "./failures.ts";
import { createGateway } from "./gateway.ts";
import { openPipe } from "./pipe.ts";
import { createSandboxes, type Options } from "./sandboxes.ts";
import type { Timing } from "./timing.ts";
import { watchToolchain } from "./toolchain.ts";

/** Railway keeps each built template as a checkpoint, named by its hash. */
const isTemplate = (name: string) => /^[0-9a-f]{64}$/i.test(name.trim());

export function createBackend(options: Options, packages: string[], timing: Timing) {
  const sandboxes = createSandboxes(options, timing);

  async function destroy(id: string): Promise<void> {
    await sandboxes.use(id, (sandbox) => sandbox.destroy(), {
      async intercept(_, send) {
        const data = await send();
        if (data.sandboxDestroy === null) throw sandboxes.forget(id);
        return data;
      },
    });
    sandboxes.forget(id);
  }

  const builds = createBuilds(options, packages, timing);
  const gateway = createGateway(destroy, timing);
  const creator = createCreator({ options, sandboxes, builds, gateway, timing });

  const backend: WatchedBackend = {
    list: sandboxes.list,
    create: creator.create,
    destroy,
    watch: (id, call) => watchToolchain(id, call, packages),

    async heartbeat(id) {
      sandboxes.note((await sandboxes.use(id, (sandbox) => sandbox.heartbeat())).toJSON());
    },

    async checkpoints() {
      const all = await Sandbox.checkpoints(await options());
      return all.flatMap(({ key, createdAt }) =>
        isTemplate(key) ? [] : { name: key, createdAt: Date.parse(createdAt) },
      );
    },

    async checkpoint(id, name) {
      if (isTemplate(name)) throw new UserError("Railway reserves names of 64 hex digits. Choose another name.");
      await sandboxes.use(id, (sandbox) => sandbox.checkpoint(name));
    },

    async deleteCheckpoint(name) {
      if (isTemplate(name)) return false;
      let deleted = false;
      const watched = await options(async (_, send) => {
        const data = await send();
        deleted = data.sandboxCheckpointDelete === true;
        return data;
      });
      try {
        // A checkpoint's id is its name.
        await Sandbox.deleteCheckpoint(name, watched);
      } catch (error) {
        if (!refused(error, /checkpoint not found/i)) throw error;
      }
      return deleted;
    },

    async open(id, program, listener, withoutProfile) {
      const info = await sandboxes.running(id);
      const pipe = await openPipe({ sandboxes, gateway, timing }, { id, program, withoutProfile }, listener);
      return { pipe, info };
    },
  };
  return { backend, probeParts: { builds, gateway, bare: creator.bare } };
}
