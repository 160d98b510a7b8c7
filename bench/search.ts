import { onEachBackend } from "./support/compare.ts";
import { addTree, pathOf, TREE_SIZES, textOf } from "./support/inputs.ts";
import { inSandbox, timed } from "./support/measure.ts";
import { count } from "./support/table.ts";

const LIST = "git ls-files --cached --others --exclude-standard";

export default () =>
  onEachBackend("Search, listing and ranged reads", async function* ({ http, github }) {
    for (const size of TREE_SIZES) {
      const { sandbox } = await http.prepare(addTree(github, size), "main");
      const caseOf = (tool, series, args, expected, [command, pattern]) => ({
        tool,
        series,
        size,
        input: `${series}, ${count(size)} files`,
        call: (tools) => timed(() => tools.call(tool, { sandbox, ...args }), expected),
        bare: [`\`${/^(git )?\S+/.exec(command)[0]}\``, () => inSandbox(http, sandbox, command, pattern)],
        rounds: size === 5000 ? 41 : undefined,
        allowed: size >= 5000 ? (bare) => 1.3 * bare : undefined,
      });

      const found = { body: `${pathOf(size - 1)}:11:// needle` };
      yield caseOf("sandbox_search", "one match", { pattern: "need+le" }, found, [
        "git grep -nIP --untracked 'need+le'",
        /:11:\/\/ needle\n$/,
      ]);
      yield caseOf("sandbox_list_files", "all", {}, { body: /^long\.js\nsrc\/part0\// }, [LIST, /file\d+\.js\n$/]);
      yield caseOf("sandbox_list_files", "a glob", { glob: "file4?.js" }, { files: "10" }, [
        `${LIST} ':(glob)**/file4?.js'`,
        /^(.*file4\d\.js\n){10}$/,
      ]);
      const range = { path: "long.js", startLine: size - 49, lineCount: 40 };
      yield caseOf("sandbox_read_file", `40 lines near the end`, range, { body: textOf(40, size - 49) }, [
        `sed -n '${size - 49},${size - 10}p;${size - 10}q' long.js`,
        /^(export.*\n){40}$/,
      ]);
    }
  });
