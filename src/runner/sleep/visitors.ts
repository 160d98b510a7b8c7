import { jobIdOf, listProcesses, socketsOf } from "../processes.ts";
import { listSockets, type TcpSocket } from "../sockets.ts";

const CLOSED = "0";

const addressOf = (end: string) => end.split(":")[0];
const isFromWithin = ({ local, remote }: TcpSocket) => addressOf(local) === addressOf(remote);
const endsOf = ({ local, remote }: TcpSocket) => `${local} ${remote}`;

/**
 * Whether one of these connections from the sandbox's own address is held by something other than a job, as a proxy
 * of Railway's would be. A closed one has no owner to ask, and is taken for a service's poll.
 */
function hasOutsideClient(connections: TcpSocket[]): boolean {
  if (connections.length === 0) return false;
  const clientEnds = new Set(connections.map(({ local, remote }) => `${remote} ${local}`));
  const jobs = new Set(listProcesses().filter(jobIdOf).flatMap(socketsOf));
  // Listed after the jobs' sockets, so that one which closed meanwhile is not taken for another's.
  return listSockets().some((it) => clientEnds.has(endsOf(it)) && it.inode !== CLOSED && !jobs.has(it.inode));
}

/** Returns what tells whether a preview has had a new connection since it was last asked. An idle one is no visit. */
export function watchForVisitors(): (ports: number[]) => boolean {
  let seen = new Set<string>();
  return (ports) => {
    if (ports.length === 0) return false;
    const connections = listSockets().filter(({ port, listening }) => ports.includes(port) && !listening);
    const fresh = connections.filter((connection) => !seen.has(endsOf(connection)));
    seen = new Set(connections.map(endsOf));
    return !fresh.every(isFromWithin) || hasOutsideClient(fresh);
  };
}
