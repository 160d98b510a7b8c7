/** A clock that stands still until a test moves it, or until the server waits on it. */
export function createTestClock() {
  const timers = new Set();
  let now = Date.now();

  /** Runs the actions that fall due, one after another, each to its end. */
  async function wait(ms) {
    const end = now + ms;
    for (;;) {
      const [next] = [...timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
      if (!next) break;
      timers.delete(next);
      now = Math.max(now, next.at);
      await next.action();
    }
    now = Math.max(now, end);
  }

  return {
    now: () => now,
    wait,
    after(ms, action) {
      const timer = { at: now + ms, action };
      timers.add(timer);
      return () => timers.delete(timer);
    },
  };
}
