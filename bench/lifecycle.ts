import { onEachBackend } from "./support/compare.ts";
import { inSandbox, onHost, timed } from "./support/measure.ts";
import { count } from "./support/table.ts";

const CREATED = { sandbox: /^\S+$/ };

/** Simulated Railway boots at once and copies disks with `cp`, so its rows show our share, and not Railway's. */
export default () =>
  onEachBackend("Lifecycle", async function* ({ http, home, railway }) {
    const destroy = (tools, sandbox) =>
      timed(() => tools.call("sandbox_destroy", { sandbox }), { status: "destroyed" });
    const create = (args) => async (tools) => {
      let made;
      const took = await timed(async () => (made = await tools.call("sandbox_create", args)), CREATED);
      return { made: took, ended: await destroy(tools, made.sandbox) };
    };
    const making = (args) => async (tools) => (await create(args)(tools)).made;

    const confine = () =>
      onHost(
        home,
        "bwrap --unshare-all --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 /usr/bin/true",
      );
    yield { tool: "sandbox_create", input: "fresh", call: making({}), bare: ["`bwrap`", confine] };

    const { sandbox } = await http.call("sandbox_create");
    const bare = (command) => inSandbox(http, sandbox, command);
    for (const size of [100, 1000]) {
      await bare(`rm -rf data; mkdir data; seq ${size} | split --lines=1 - data/`);
      const copyAndRemove = async () => [await bare("cp -a data copy"), await bare("rm -rf copy")];
      const copy = ["`cp -a`", async () => (await copyAndRemove())[0]];
      const input = `${count(size)} files`;
      const save = (tools) => tools.call("sandbox_checkpoint", { sandbox, name: "saved", replace: true });
      const saving = (tools) => timed(() => save(tools), { status: "saved" });
      yield { tool: "sandbox_checkpoint", size, input, call: saving, bare: copy };
      for (const [series, args] of Object.entries({ checkpoint: { checkpoint: "saved" }, fork: { forkOf: sandbox } })) {
        yield { tool: "sandbox_create", series, size, input: `${series} of ${input}`, call: making(args), bare: copy };
      }
      yield {
        tool: "sandbox_destroy",
        size,
        input,
        call: async (tools) => (await create({ checkpoint: "saved" })(tools)).ended,
        bare: ["`rm -rf`", async () => (await copyAndRemove())[1]],
      };
    }

    // On Railway, one more sandbox echoes the round trips.
    let live = railway ? 2 : 1;
    for (const size of [3, 30]) {
      for (; live < size; live++) await http.call("sandbox_create");
      const call = (tools) => timed(() => tools.call("sandbox_list"), { sandboxes: String(size) });
      yield { tool: "sandbox_list", size, input: `${size} sandboxes`, call };
    }
  });
