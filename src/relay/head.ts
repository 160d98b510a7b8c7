// Asks a remote for its default branch, in version 2 of git's protocol (gitprotocol-v2), which sends only the refs
// that are asked for.

export interface RemoteHead {
  /** The default branch. On an empty remote, the name that it will have. */
  branch: string;
  isEmpty: boolean;
}

const pktLine = (line: string) => (Buffer.byteLength(line) + 4).toString(16).padStart(4, "0") + line;

/** The body of an `ls-refs` request. `unborn` is refused by a server that has not offered it. */
export function listRefsRequest(prefix: string, unborn: boolean): Buffer {
  const words = ["symrefs\n", ...(unborn ? ["unborn\n"] : []), `ref-prefix ${prefix}\n`];
  return Buffer.from(`${pktLine("command=ls-refs\n")}0001${words.map(pktLine).join("")}0000`);
}

export const offersUnborn = (advertisement: string) => /ls-refs=.*\bunborn\b/.test(advertisement);

/** Reads the answer to a request for HEAD. A HEAD that names no commit may still have other branches beside it. */
export function parseHead(answer: string): { branch: string | undefined; exists: boolean } {
  const [, commit, branch] = /(unborn|[0-9a-f]{40}) HEAD(?: symref-target:refs\/heads\/([^ \n]+))?/.exec(answer) ?? [];
  return { branch, exists: commit !== undefined && commit !== "unborn" };
}
