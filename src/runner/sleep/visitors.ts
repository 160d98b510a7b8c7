import { readIfThere } from "../state.ts";

const LISTENING = "0A";

/** The connections to these local ports, open or closed within the last minute, as the kernel names them. */
function connectionsTo(ports: number[]): string[] {
  const tables = ["tcp", "tcp6"].map((name) => readIfThere(`/proc/net/${name}`) ?? "");
  return tables
    .flatMap((table) => table.split("\n"))
    .flatMap((line) => {
      const [, local = "", remote, state] = line.trim().split(/\s+/);
      const port = Number.parseInt(local.split(":")[1] ?? "", 16);
      return ports.includes(port) && state !== LISTENING ? `${local} ${remote}` : [];
    });
}

/** Returns what tells whether a preview has had a new connection since it was last asked. An idle one is no visit. */
export function watchForVisitors(): (ports: number[]) => boolean {
  let seen = new Set<string>();
  return (ports) => {
    if (ports.length === 0) return false;
    const connections = connectionsTo(ports);
    const isVisited = connections.some((connection) => !seen.has(connection));
    seen = new Set(connections);
    return isVisited;
  };
}
