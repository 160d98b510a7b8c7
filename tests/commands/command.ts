import { spawn } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";
import { CLI } from "../support/world.ts";

/** Starts a program that the test's end kills. `ended` resolves to its exit code and all that it printed. */
export function startProgram(file, args, options) {
  const child = spawn(file, args, { stdio: ["ignore", "pipe", "pipe"], ...options });
  const printed = { stdout: "", stderr: "" };
  for (const name of Object.keys(printed)) {
    child[name].setEncoding("utf8").on("data", (text) => {
      printed[name] += text;
    });
  }
  onTestFinished(() => void child.kill("SIGKILL"));
  return { child, printed, ended: once(child, "close").then(([code]) => ({ code, ...printed })) };
}

export const startCommand = (args, env = {}) => startProgram(process.execPath, [CLI, ...args], { env });
export const runCommand = (args, env) => startCommand(args, env).ended;
