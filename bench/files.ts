import { onEachBackend } from "./support/compare.ts";
import { cycle, LINE_BYTES, lineOf, textOf } from "./support/inputs.ts";
import { inSandbox, timed } from "./support/measure.ts";
import { bytes, count } from "./support/table.ts";

const SMALL_LINES = 20;
const ADDED_MS = 2;
const path = "file.js";

export default () =>
  onEachBackend("Files", async function* ({ http }) {
    const { sandbox } = await http.call("sandbox_create");
    const caseOf = (tool, argsOf, expected) => ({
      tool,
      call(tools) {
        const args = { sandbox, ...argsOf() };
        return timed(() => tools.call(tool, args), expected);
      },
    });

    for (const size of [SMALL_LINES, 8000, 80_000]) {
      const content = textOf(size);
      const input = bytes(content.length);
      const isSmall = size === SMALL_LINES;
      const common = { size, input, allowed: isSmall ? () => ADDED_MS : undefined };
      // Starting a process costs more than the whole of a small call, so there the floor is the round trip alone.
      const bare = (command, pattern) =>
        isSmall ? undefined : [`\`${command.split(" ")[0]}\``, () => inSandbox(http, sandbox, command, pattern)];
      const rewrite = bare(`sed s/value${size}/other/ ${path} >copy.js`);

      const written = { bytes: String(size * LINE_BYTES) };
      const write = caseOf("sandbox_write_file", () => ({ path, content }), written);
      yield { ...write, ...common, bare: bare(`cp ${path} copy.js`) };

      const end = { path, startLine: size - SMALL_LINES + 1 };
      const read = caseOf("sandbox_read_file", () => end, { body: textOf(SMALL_LINES, end.startLine) });
      yield { ...read, ...common, bare: bare(`tail -n +${end.startLine} ${path}`, /compute/) };

      const swaps = (numbers) => {
        const pairs = numbers.map((number) => [lineOf(number), lineOf(-number)]);
        return [pairs, pairs.map((pair) => pair.toReversed())];
      };
      const edits = cycle(...swaps([size]).map(([[oldText, newText]]) => [{ oldText, newText }]));
      const edit = caseOf("sandbox_edit_file", () => ({ path, edits: edits() }), { replacements: "1" });
      yield { ...edit, ...common, bare: rewrite };

      await http.write(sandbox, path, content);
      const numbers = Array.from({ length: Math.ceil(size / 400) }, (_, at) => at * 400 + 10);
      const patches = swaps(numbers).map((pairs) => {
        const hunks = pairs.map(([old, next], at) => `@@\n ${lineOf(numbers[at] - 1)}-${old}+${next}`);
        return `*** Begin Patch\n*** Update File: ${path}\n${hunks.join("")}*** End Patch\n`;
      });
      const next = cycle(...patches);
      const patch = caseOf("sandbox_apply_patch", () => ({ patch: next() }), { body: `updated ${path}` });
      yield { ...patch, ...common, input: `${input}, hunks: ${count(numbers.length)}`, bare: rewrite };
    }
  });
