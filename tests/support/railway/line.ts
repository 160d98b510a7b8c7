/** One direction of a network: it runs each action `delayMs` after it was given, in order, at any rate. */
export function createLine(delayMs) {
  if (delayMs === 0) return (action) => action();
  const queue = [];

  function drain() {
    while (queue[0]?.due <= performance.now()) {
      queue[0].action();
      queue.shift();
    }
    if (queue.length > 0) wait();
  }

  // Timers are good to a millisecond, which would be a tenth of a typical delay, so the last one is spun.
  function wait() {
    const left = queue[0].due - performance.now();
    if (left >= 1) setTimeout(drain, Math.floor(left));
    else setImmediate(drain);
  }

  return (action) => {
    if (queue.push({ due: performance.now() + delayMs, action }) === 1) wait();
  };
}
