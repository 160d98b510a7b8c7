import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { GIT_ENV } from "../../tests/support/github/git.ts";

export function quantile(values, share) {
  assert.ok(values.length > 0, "nothing was measured");
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
}

export const median = (values) => quantile(values, 0.5);

/** `expected` holds, for fields of the result, their values or patterns. */
export function check(result, expected) {
  for (const [key, value] of Object.entries(expected)) {
    const agrees = value instanceof RegExp ? value.test(result[key] ?? "") : result[key] === value;
    if (!agrees) assert.fail(`${key} should be ${value}, in ${JSON.stringify(result).slice(0, 2000)}`);
  }
  return result;
}

/** Milliseconds that `work` takes. Its result is checked once the clock has stopped. */
export async function timed(work, expected) {
  const start = performance.now();
  const result = await work();
  const elapsed = performance.now() - start;
  check(result, expected);
  return elapsed;
}

/**
 * Runs the contenders in turn, each leading in its turn, for at least `rounds` and `budgetMs` after a warm-up.
 * A contender resolves to a figure, or to an object of figures, and the result holds their medians.
 */
export async function race(contenders, { rounds = 5, budgetMs = 400, warmUp = true } = {}) {
  const entries = Object.entries(contenders);
  async function play(least, duration) {
    const samples = Object.fromEntries(entries.map(([name]) => [name, []]));
    for (let round = 0, end = performance.now() + duration; round < least || performance.now() < end; round++) {
      for (const [name, run] of entries) samples[name].push(await run());
      entries.push(entries.shift());
    }
    return samples;
  }
  if (warmUp) await play(1, budgetMs / 4);
  return mapValues(await play(rounds, budgetMs), (samples) =>
    typeof samples[0] === "number"
      ? median(samples)
      : mapValues(samples[0], (_, key) => median(samples.map((sample) => sample[key]))),
  );
}

export const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));

/** Times `work`, and `probe` again and again beside it. */
export async function beside(work, probe) {
  const probes = [];
  let working = true;
  const worked = work().finally(() => {
    working = false;
  });
  const probing = async () => {
    while (working) {
      probes.push(await probe());
      await sleep(10);
    }
  };
  const [elapsed] = await Promise.all([worked, probing()]);
  return { elapsed, probes };
}

/** Resident bytes of a process: now, and the most so far. */
export function memoryOf(pid) {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const read = (name) => new RegExp(`${name}:\\s+(\\d+)`).exec(status)[1] * 1024;
  return { now: read("VmRSS"), peak: read("VmHWM") };
}

/** The user and system time of all of a process's threads, which Linux counts in hundredths of a second. */
export function cpuMsOf(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11);
  return (Number(user) + Number(system)) * 10;
}

/** The shell times the command itself, so that nothing of ours counts towards a floor. */
async function timeInShell(run, command, pattern) {
  const output = await run(`set -e; out=$(mktemp); start=$EPOCHREALTIME
{ ${command}; } >"$out" 2>&1
end=$EPOCHREALTIME; echo $((\${end/[.,]/} - \${start/[.,]/})); tail -c 5000 "$out"; rm "$out"`);
  const [, microseconds, printed] = /^(\d+)\n(.*)$/s.exec(output);
  assert.match(printed, pattern, `${command} printed: ${printed}`);
  return microseconds / 1000;
}

/** Both resolve to the milliseconds of a bare command, which must succeed and print what matches `pattern`. */
export function inSandbox(tools, sandbox, command, pattern = /^$/) {
  const run = async (script) => check(await tools.exec(sandbox, script), { exitCode: "0" }).body;
  return timeInShell(run, command, pattern);
}

export function onHost(cwd, command, pattern = /^$/, env = GIT_ENV) {
  const run = async (script) => (await promisify(execFile)("bash", ["--norc", "-c", script], { cwd, env })).stdout;
  return timeInShell(run, command, pattern);
}
