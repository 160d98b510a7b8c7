const rounded = (value) => Number(value.toPrecision(3)).toLocaleString("en");

export const count = (value) => Math.round(value).toLocaleString("en");
export const ms = (value) => (value >= 1000 ? `${rounded(value / 1000)} s` : `${rounded(value)} ms`);
export const times = (value) => `${rounded(value)}×`;
export const bytes = (value) => (Math.abs(value) >= 1e6 ? `${rounded(value / 1e6)} MB` : `${rounded(value / 1e3)} KB`);

export const atMost = (value, limit, show) => ({ value: show(value), text: `≤ ${show(limit)}`, met: value <= limit });
export const atLeast = (value, limit, show) => ({ value: show(value), text: `≥ ${show(limit)}`, met: value >= limit });
export const isMet = ({ goals }) => goals.every(({ met }) => met);

/** A row has a `name`, any `goals`, and a text for each of its other columns. */
export function showTable({ title, note, rows }) {
  const cells = rows.map(({ name, goals = [], ...columns }) => ({
    "": name,
    ...columns,
    Target: goals.map(({ text }) => text).join("; "),
    Met: goals.length === 0 ? "" : isMet({ goals }) ? "yes" : "**no**",
  }));
  const head = Object.keys(cells[0]).filter((column) => cells.some((row) => row[column]));
  const lines = [head, head.map(() => "---"), ...cells.map((row) => head.map((column) => row[column] ?? ""))];
  return `## ${title}\n\n${note}\n\n${lines.map((line) => `| ${line.join(" | ")} |`).join("\n")}`;
}
