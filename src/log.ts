export const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

export type Log = (level: Exclude<LogLevel, "silent">, message: string, fields?: Record<string, unknown>) => void;

/** JSON lines. The lines of one turn of the event loop leave in one write. */
export function createLog(least: LogLevel, write: (text: string) => void): Log {
  let lines = "";
  const flush = () => {
    write(lines);
    lines = "";
  };
  return (level, message, fields) => {
    if (LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(least)) return;
    if (lines === "") setImmediate(flush);
    lines += `${JSON.stringify({ time: new Date().toISOString(), level, message, ...fields })}\n`;
  };
}
