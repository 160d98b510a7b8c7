import { readIfThere } from "./state.ts";

const LISTENING = "0A";
const MAPPED_IPV4 = /\b0{16}FFFF0000/g;

export interface TcpSocket {
  port: number;
  listening: boolean;
  /** Each end as the kernel names it, with an IPv4 address the same in both tables. */
  local: string;
  remote: string;
  /** "0" once no process holds it. */
  inode: string;
}

/** The TCP sockets of the sandbox's network. A connection stays listed for a minute after it closes. */
export function listSockets(): TcpSocket[] {
  const lines = ["tcp", "tcp6"].flatMap((name) => readIfThere(`/proc/net/${name}`)?.split("\n").slice(1, -1) ?? []);
  return lines.map((line) => {
    const fields = line.replace(MAPPED_IPV4, "").trim().split(/\s+/);
    const [, local = "", remote = "", state] = fields;
    const port = Number.parseInt(local.split(":")[1] ?? "", 16);
    return { port, listening: state === LISTENING, local, remote, inode: fields[9] ?? "" };
  });
}
