import { readIfThere } from "./state.ts";

const LISTENING = "0A";

export interface TcpSocket {
  port: number;
  listening: boolean;
  /** Both ends, as the kernel names them. */
  ends: string;
  inode: string;
}

/** The TCP sockets of the sandbox's network. A connection stays listed for a minute after it closes. */
export function listSockets(): TcpSocket[] {
  const lines = ["tcp", "tcp6"].flatMap((name) => readIfThere(`/proc/net/${name}`)?.split("\n").slice(1, -1) ?? []);
  return lines.map((line) => {
    const fields = line.trim().split(/\s+/);
    const [, local = "", remote, state] = fields;
    const port = Number.parseInt(local.split(":")[1] ?? "", 16);
    return { port, listening: state === LISTENING, ends: `${local} ${remote}`, inode: fields[9] ?? "" };
  });
}
