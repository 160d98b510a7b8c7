import { stripVTControlCharacters } from "node:util";

const TAIL_LINES = 30;
const CLUE_LINES = 40;
const LINES_A_CLUE = 16;
const LINE_CHARS = 2000;

const STAMP = /^\d{4}-\d\d-\d\dT[\d:.]+Z /;
const ERROR = "##[error]";
const STEP = "##[group]Run ";
/** How test runners and compilers open the report of a failure. */
const CLUE =
  /^\s*(not ok |(--- )?FAIL|[✖✗✘×●⨯] |Traceback |panic: |##\[error\])|(Error|Exception|\berror(\[\w+\]| TS\d+)?): /;
const PASS = /^\s*(ok |PASS|[✓✔] |# Subtest)/;

interface Line {
  /** Its place in the step, which shows where lines are left out. */
  index: number;
  text: string;
}

/**
 * The lines of an Actions log that explain a failure: the failing step's first clues, and what led up to its error.
 * `endedAt`, the second in which that step ended, tells it from other steps that printed errors. Memory stays flat.
 */
export async function excerptOf(log: AsyncIterable<string>, endedAt: number): Promise<string[]> {
  let step = startStep();
  let found: Line[] | undefined;
  let inPreamble = false;
  for await (const lines of batchesOf(log)) {
    for (const line of lines) {
      const stamp = STAMP.exec(line)?.[0] ?? "";
      const text = plain(line.slice(stamp.length));
      const isError = text.startsWith(ERROR);
      const startsStep = text.startsWith(STEP);
      const isCleanUp = text === "Post job cleanup.";
      if (found && (startsStep || isError || isCleanUp) && Date.parse(stamp.trim()) >= endedAt + 1000) {
        return show(found);
      }
      if (isCleanUp) found ??= step.lines();
      if (startsStep || isCleanUp) step = startStep();
      // The group that opens a step only repeats its script and its variables.
      if (isError || text === "##[endgroup]") inPreamble = false;
      if (startsStep || (!inPreamble && text !== "##[endgroup]" && text.trim() !== "")) step.add(text);
      if (startsStep) inPreamble = true;
      if (isError) found = step.lines();
    }
  }
  return show(found ?? step.lines());
}

function startStep() {
  const clues: Line[] = [];
  const tail: Line[] = [];
  let count = 0;
  let keepUntil = 1;
  return {
    add(text: string) {
      const line = { index: count++, text };
      if (clues.length < CLUE_LINES) {
        if (CLUE.test(text) && !PASS.test(text)) keepUntil = line.index + LINES_A_CLUE;
        if (line.index < keepUntil) clues.push(line);
      }
      if (tail.push(line) > TAIL_LINES) tail.shift();
    },
    lines: () => [...clues.filter(({ index }) => index < count - tail.length), ...tail],
  };
}

function show(lines: Line[]): string[] {
  return lines.flatMap(({ index, text }, place) => {
    const gap = index - (lines[place - 1]?.index ?? -1) - 1;
    const shown = text.replace(/^##\[group\]/, "");
    return gap > 0 ? [`[… ${gap} lines]`, shown] : [shown];
  });
}

/** Without colours, and with only the last state of a progress bar. */
function plain(line: string): string {
  const text = stripVTControlCharacters(line).trimEnd();
  return text.slice(text.lastIndexOf("\r") + 1);
}

/** The lines of each chunk, cut to a length, so that a log with no line ends is not held whole. */
async function* batchesOf(chunks: AsyncIterable<string>): AsyncGenerator<string[]> {
  let rest = "";
  for await (const chunk of chunks) {
    const lines = (rest + chunk).split("\n").map((line) => line.slice(0, LINE_CHARS));
    rest = lines.pop() ?? "";
    yield lines;
  }
  yield [rest];
}
