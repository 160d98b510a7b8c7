const SIGNALS = ["SIGTERM", "SIGINT"];
/** Under npm one Ctrl-C arrives twice: from the terminal, and passed on by npm. */
const ECHO_MS = 1000;

/** Resolves at the first SIGTERM or Ctrl-C. A later one ends the process at once. */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    const stop = () => {
      resolve();
      for (const signal of SIGNALS) setTimeout(() => process.off(signal, stop), ECHO_MS).unref();
    };
    for (const signal of SIGNALS) process.on(signal, stop);
  });
}
