// The whole loop, offline: the real server and an MCP client, a local sandbox, and a stand-in for GitHub on loopback.
import { styleText } from "node:util";
import { startWorld } from "../tests/support/world.ts";

const repository = "acme/shop";
const branch = "fix/totals";
const started = performance.now();
const indent = (text) => text.replace(/^/gm, "   ");
let steps = 0;

/** Makes one tool call, and shows the fields and the lines of its result that `shown` matches. */
async function step(server, title, tool, args, shown) {
  const { sandbox: _, ...rest } = args;
  console.log(`\n${styleText("bold", `${++steps}. ${title}`)}`);
  const given = Object.entries(rest).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  console.log(indent(`${styleText("cyan", tool)} ${styleText("dim", given.join(" "))}`.trimEnd()));
  const result = await server.call(tool, args);
  for (const line of result.text.split("\n").filter((one) => shown.test(one))) {
    const colour = /^(-|✖|not ok|exitCode: [1-9])/.test(line) ? "red" : /^(\+|✔|ok|exitCode: 0)/.test(line) && "green";
    console.log(indent(`│ ${colour ? styleText(colour, line) : line}`));
  }
  return result;
}

async function loop(world) {
  world.github.addRepository(repository, { fixture: "node-shop", private: true, ci: "npm test" });
  const issue = world.github.addIssue(repository, {
    title: "Totals ignore quantities",
    body: "Three teas cost the same as one.",
  });
  const server = await world.start();
  const call = (...details) => step(server, ...details);
  console.log("The server is running, with a local sandbox and a stand-in for GitHub.");
  console.log(`Told to "fix issue ${issue.number} in ${repository}", a model makes calls like these scripted ones.`);

  await call("Read the issue", "github_issue", { repository, number: issue.number }, /^> \S/);
  const prepared = /^(status|sandbox|worktree): /;
  const { sandbox } = await call("Get a machine with the code", "repository_prepare", { repository, branch }, prepared);
  const test = { sandbox, command: "npm test" };
  const tested = /^exitCode: |^(ℹ|#) (pass|fail) |\d !== \d/;
  await call("Run the tests: one fails", "sandbox_exec", test, tested);
  const edits = [{ oldText: "item.price", newText: "item.price * item.quantity" }];
  await call("Fix the code", "sandbox_edit_file", { sandbox, path: "src/cart.js", edits }, /^[-+] /);
  await call("Run the tests again", "sandbox_exec", test, tested);
  await call("Look over the change", "repository_diff", { sandbox }, /^(diff |@@|[-+ ] )/);
  const title = "Count quantities in totals";
  const { commit } = await call("Commit", "repository_commit", { sandbox, message: title }, /^commit: /);
  await call("Push, with the token outside the sandbox", "repository_push", { sandbox }, /^status: /);
  const pull = await call("Open a pull request", "github_pull_request", { repository, branch, title }, /^number: /);
  await call("Wait for CI", "github_checks", { repository, ref: branch }, /^status: /);
  await call("Merge", "github_merge", { repository, number: Number(pull.number), commit }, /^status: /);
}

const world = await startWorld("local");
try {
  await loop(world);
} finally {
  await world.close();
}
console.log(`\nFrom issue to merge in ${((performance.now() - started) / 1000).toFixed(1)} s. Nothing is left behind.`);
console.log("To work on your own repositories, run scripts/start and connect a client: see docs/clients.md.");
