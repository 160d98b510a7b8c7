import { dirname } from "node:path";

/** A file, a folder or a link, as `find` lists it. */
export interface Entry {
  isFolder: boolean;
  inode: string;
  /** When its content or anything about it last changed, in seconds. No program can set this. */
  changedAt: string;
  /** What a faithful copy has too: kind, mode, time of the last write and, but for a folder, size. */
  looks: string;
}

/** By path. A path has a character for each of its bytes, since it need not be text. */
export type Listing = Map<string, Entry>;

export const FIND_FORMAT = "%y %i %C@ %m %T@ %s %p\\0";

export function parseListing(output: string): Listing {
  const listing: Listing = new Map();
  for (const line of output.split("\0").slice(0, -1)) {
    const [kind, inode = "", changedAt = "", mode, writtenAt, size, ...path] = line.split(" ");
    const isFolder = kind === "d";
    const looks = `${kind} ${mode} ${writtenAt} ${isFolder ? "" : size}`;
    listing.set(path.join(" "), { isFolder, inode, changedAt, looks });
  }
  return listing;
}

export interface Evidence {
  /** The disk before a copy was made of it in use. */
  before: Listing;
  copy: Listing;
  /** The disk now that it stands still. */
  now: Listing;
  /** In seconds. A file that changed after this may have changed again within one tick of the disk's clock. */
  recent: number;
  /** Inodes that are written through memory, which leaves their times as they were. */
  mapped: Set<string>;
}

/** What to delete from the copy, and then what to copy again, so that it equals the disk. */
export function planCatchUp({ before, copy, now, recent, mapped }: Evidence): { remove: string[]; recopy: string[] } {
  // By inode, so that the names of one file are copied together and stay one file.
  const stale = new Set(mapped);
  for (const [path, { inode, changedAt, looks }] of now) {
    const was = before.get(path);
    const isUntouched = was?.inode === inode && was.changedAt === changedAt && Number(changedAt) < recent;
    if (!isUntouched || copy.get(path)?.looks !== looks) stale.add(inode);
  }

  function canStay(path: string, copied: Entry): boolean {
    const entry = now.get(path);
    if (!entry) return false;
    return entry.isFolder ? copied.isFolder : !copied.isFolder && !stale.has(entry.inode);
  }

  const unwanted = new Set([...copy].flatMap(([path, copied]) => (canStay(path, copied) ? [] : path)));
  const outdated = new Set([...now].flatMap(([path, { inode }]) => (stale.has(inode) ? path : [])));
  // Replacing a file changes the time of its folder.
  const disturbed = new Set([...unwanted, ...outdated].map((path) => dirname(path)));
  return {
    remove: [...unwanted].filter((path) => !unwanted.has(dirname(path))),
    recopy: [...now.keys()].filter((path) => outdated.has(path) || disturbed.has(path)),
  };
}
