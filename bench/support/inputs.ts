export const LINE_BYTES = 50;

/** Lines are numbered from 1, and no two are alike. */
export const lineOf = (number) =>
  `${`export const value${number} = compute(${number});`.padEnd(LINE_BYTES - 1, "/")}\n`;
export const textOf = (lines, first = 1) => Array.from({ length: lines }, (_, at) => lineOf(first + at)).join("");

export const TREE_SIZES = [50, 5000, 50_000];
export const pathOf = (index) => `src/part${Math.floor(index / 50)}/file${index}.js`;

/** A private repository of `size` files of 500 bytes, and one of `size` lines. The last small file holds "needle". */
export function addTree(github, size, suffix = "") {
  const files = Object.fromEntries(Array.from({ length: size }, (_, at) => [pathOf(at), textOf(10, at)]));
  files[pathOf(size - 1)] += "// needle\n";
  const repository = `acme/files-${size}${suffix}`;
  github.addRepository(repository, { private: true, files: { ...files, "long.js": textOf(size) } });
  return repository;
}

/** For bare git, which holds the simulated GitHub's token itself. */
export const cloneUrlOf = ({ serverUrl, token }, repository) =>
  `${serverUrl.replace("//", `//x-access-token:${token}@`)}/${repository}.git`;

/** Returns what gives a new name each time. */
export function namer(prefix) {
  let last = 0;
  return () => `${prefix}-${++last}`;
}

/** Returns what gives the values in turn, for ever. */
export function cycle(...values) {
  let turn = 0;
  return () => values[turn++ % values.length];
}
