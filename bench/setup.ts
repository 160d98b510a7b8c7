import { BACKENDS } from "../tests/support/world.ts";
import { addTree, TREE_SIZES } from "./support/inputs.ts";
import { race, timed } from "./support/measure.ts";
import { nameOf, withStage } from "./support/stage.ts";
import { atMost, count, ms, times } from "./support/table.ts";

const MOST_SLOWER = 1.1;

export default async function* () {
  for (const backend of BACKENDS) {
    yield {
      title: `The check for set-up, ${nameOf(backend)}`,
      note:
        "A prepare of a repository with nothing to set up, against the same with `setup: false`. Set-up lists the " +
        "tracked files again only when the index has changed, so that is measured too.",
      rows: await withStage(backend, compare),
    };
  }
}

async function compare({ http, github }) {
  const rows = [];
  for (const size of TREE_SIZES) {
    const repository = addTree(github, size);
    for (const [state, command] of [
      ["unchanged"],
      ["after a change to the index", "touch $(git rev-parse --git-path index)"],
    ]) {
      // Each has a branch of its own, since going from one setting to the other writes a record.
      const prepare = (branch, setup, expected) => async () => {
        const call = () => http.prepare(repository, branch, { setup });
        const { sandbox, sandboxId, worktree } = await call();
        if (command) {
          // With the handle, the command's own check would list the files, and leave the prepare nothing to do.
          await http.exec(sandboxId, command, { cwd: worktree });
          // This waits for the command's snapshot, which would otherwise run beside the prepare.
          await http.call("repository_undo", { sandbox });
        }
        return timed(call, { setup: expected });
      };
      await http.prepare(repository, "main");
      const contenders = {
        checked: prepare("checked", undefined, "none"),
        skipped: prepare("skipped", false, "skipped"),
      };
      const { checked, skipped } = await race(contenders, { rounds: 15 });
      rows.push({
        name: `${count(size)} files, ${state}`,
        Checked: ms(checked),
        Skipped: ms(skipped),
        Ratio: times(checked / skipped),
        goals: [atMost(checked / skipped, MOST_SLOWER, times)],
      });
    }
  }
  return rows;
}
