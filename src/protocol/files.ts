import type { Report } from "../report.ts";

export interface FileRequests {
  readFile: { path: string; startLine?: number | undefined; lineCount?: number | undefined };
  writeFile: {
    path: string;
    content: string;
    encoding?: "utf8" | "base64" | undefined;
    executable?: boolean | undefined;
  };
  editFile: { path: string; edits: { oldText: string; newText: string; replaceAll?: boolean | undefined }[] };
  applyPatch: { patch: string };
  listFiles: { path?: string | undefined; glob?: string | undefined };
  search: {
    pattern: string;
    path?: string | undefined;
    glob?: string | undefined;
    literal?: boolean | undefined;
    ignoreCase?: boolean | undefined;
    context?: number | undefined;
  };
}

/** Told the absolute paths that are about to change. It may throw, and then nothing does. */
export type BeforeChange = (paths: string[]) => void;

/** Relative paths start at `cwd`. */
export type FileOperation<Name extends keyof FileRequests> = (
  request: FileRequests[Name],
  cwd: string,
  beforeChange?: BeforeChange,
) => Report | Promise<Report>;
