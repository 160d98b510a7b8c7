import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { createReader } from "../../src/config/reader.ts";

export interface Terminal {
  /** Whether a person is typing. */
  isInteractive: boolean;
  say(text: string): void;
  /** At the end of input, the answer is empty. */
  ask(question: string, options?: { hidden: boolean }): Promise<string>;
  /** Gives the keyboard back, so that Ctrl-C reaches the programs that run next. */
  close(): void;
}

export function openTerminal(): Terminal {
  const { stdin, stdout } = process;
  const isInteractive = Boolean(stdin.isTTY);
  let isHidden = false;
  const output = new Writable({
    write(chunk, _encoding, done) {
      if (!isHidden) stdout.write(chunk);
      done();
    },
  });

  function listen() {
    const lines = createInterface({ input: stdin, output, terminal: isInteractive, historySize: 0 });
    // Left alone, readline would take Ctrl-C for an empty answer.
    lines.on("SIGINT", () => {
      lines.close();
      process.exit(130);
    });
    return { lines, answers: lines[Symbol.asyncIterator]() };
  }

  // Not until the first question, since `railway login` may need the keyboard.
  let reading: ReturnType<typeof listen> | undefined;
  return {
    isInteractive,
    say: (text) => console.log(text),
    async ask(question, options) {
      reading ??= listen();
      reading.lines.setPrompt(question);
      stdout.write(question);
      isHidden = options?.hidden ?? false;
      const { value = "" } = await reading.answers.next();
      if (isHidden || !isInteractive) stdout.write("\n");
      isHidden = false;
      return value.trim();
    },
    close: () => reading?.lines.close(),
  };
}

/** Asks until the answer is a token, by the server's own rule, or is empty. */
export async function askToken(terminal: Terminal, question: string): Promise<string | undefined> {
  for (;;) {
    const read = createReader({ That: await terminal.ask(question, { hidden: true }) });
    const token = read.secret("That");
    if (read.problems.length === 0) return token;
    terminal.say(read.problems.join("\n"));
  }
}
