/** In minutes, like the time-outs that they come from. */
export interface Schedule {
  /** How often the runner is asked for its activity, and so the longest that a change waits for its checkpoint. */
  look: number;
  /** How long a heartbeat lasts. Undefined for a sandbox that never idles out. */
  heartbeat: number | undefined;
  /** How long an unused channel stays open. */
  linger: number;
}

export function scheduleFor(idleTimeoutMinutes: number): Schedule {
  if (idleTimeoutMinutes <= 0) return { look: 1, heartbeat: undefined, linger: 5 };
  // A tenth is kept for the checkpoint itself, and a fifth for a heartbeat that has to be sent again.
  return {
    look: 0.9 * Math.min(idleTimeoutMinutes / 3, 5),
    heartbeat: 0.8 * idleTimeoutMinutes,
    linger: Math.min(idleTimeoutMinutes / 2, 5),
  };
}
