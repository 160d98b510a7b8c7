// A program that migrates the root and state folder in its arguments, and prints how many steps that took and its
// notes. A step starts a process or changes a file. Just before the step KILL_AT, it kills itself and its children.
import childProcess from "node:child_process";
import fs from "node:fs";
import { createGit } from "../../src/runner/git/run.ts";
import { migrate } from "../../src/runner/migrate/migrate.ts";

let steps = 0;
function count(module, names) {
  for (const name of names) {
    const real = module[name];
    module[name] = (...args) => {
      if (++steps === Number(process.env.KILL_AT)) process.kill(0, "SIGKILL");
      return real(...args);
    };
  }
}
count(childProcess, ["spawn"]);
count(fs, ["writeFileSync", "renameSync", "rmSync", "unlinkSync", "rmdirSync", "chmodSync"]);

const [root, stateDir] = process.argv.slice(2);
migrate({ root, stateDir, git: createGit(root, process.env), tell() {} }).then(
  (notes) => console.log(JSON.stringify({ steps, notes: notes.join("\n") })),
  (error) => console.log(JSON.stringify({ error: error.message })),
);
