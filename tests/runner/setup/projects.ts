// Small projects for real package managers. Their dependencies are in the repository, so no registry is asked.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

const json = JSON.stringify;
const COUNT = "echo install >>/tmp/installs";
const CHECK = `if (require("sum")(1, 2) !== 3) process.exit(1); console.log("passed")`;
const sumIn = (folder) => ({
  [`${folder}/package.json`]: json({ name: "sum", version: "1.0.0" }),
  [`${folder}/index.js`]: "module.exports = (a, b) => a + b",
});
const NODE_APP = {
  ".gitignore": "node_modules/\n.env\n",
  "package.json": json({
    name: "app",
    scripts: { test: "node check.js", postinstall: `test ! -d .git -a ! -f .git || ${COUNT}` },
    dependencies: { sum: "file:libs/sum" },
  }),
  "check.js": CHECK,
  ...sumIn("libs/sum"),
};

const ARTISAN = `<?php
require __DIR__ . '/vendor/autoload.php';
$env = file_get_contents('.env');
if ($argv[1] === 'key:generate') file_put_contents('.env', str_replace('APP_KEY=', 'APP_KEY=' . uniqid(), $env));
else echo Acme\\Sum::of(1, 2) === 3 && preg_match('/^APP_KEY=\\w{13}$/m', $env) ? 'passed' : exit(1);
`;

const WHEEL = `import zipfile
with zipfile.ZipFile("adder-1.0-py3-none-any.whl", "w") as wheel:
    wheel.writestr("adder.py", "def add(a, b): return a + b")
    wheel.writestr("adder-1.0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: adder\\nVersion: 1.0\\n")
    wheel.writestr("adder-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
    wheel.writestr("adder-1.0.dist-info/RECORD", "")
`;

/** `lock` is the command that makes the files in `made`. `second` is the `setup` of a second branch. */
export const PROJECTS = {
  npm: { files: NODE_APP, lock: "npm install --offline", made: ["package-lock.json"], test: "npm test" },
  yarn: { files: NODE_APP, lock: "yarn install --offline", made: ["yarn.lock"], test: "yarn test" },
  pnpm: {
    files: {
      ".gitignore": "node_modules/\n",
      "pnpm-workspace.yaml": "packages:\n  - apps/*\n  - packages/*\n",
      "package.json": json({ name: "mono", scripts: { test: "pnpm -r test" } }),
      "apps/web/package.json": json({ scripts: { test: "node check.js" }, dependencies: { sum: "workspace:*" } }),
      "apps/web/check.js": CHECK,
      ...sumIn("packages/sum"),
    },
    lock: "pnpm install --offline",
    made: ["pnpm-lock.yaml"],
    test: "pnpm test",
  },
  composer: {
    files: {
      ".gitignore": "/vendor\n.env\n",
      ".env.example": "APP_NAME=Shop\nAPP_KEY=\n",
      artisan: ARTISAN,
      "composer.json": json({
        require: { "acme/sum": "1.0.0" },
        repositories: [{ type: "path", url: "libs/sum", options: { symlink: false } }, { "packagist.org": false }],
      }),
      "libs/sum/composer.json": json({ name: "acme/sum", version: "1.0.0", autoload: { "psr-4": { "Acme\\": "" } } }),
      "libs/sum/Sum.php": "<?php namespace Acme; class Sum { static function of($a, $b) { return $a + $b; } }",
    },
    lock: "composer update --no-install --no-audit",
    made: ["composer.lock"],
    test: "php artisan test",
  },
  uv: {
    files: {
      "pyproject.toml": `[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = ["adder"]
[tool.uv.sources]\nadder = { path = "adder-1.0-py3-none-any.whl" }\n`,
      "wheel.py": WHEEL,
    },
    lock: "python3 wheel.py; uv lock --offline",
    made: ["uv.lock", "adder-1.0-py3-none-any.whl"],
    test: `python -c 'import adder; assert adder.add(1, 2) == 3; print("passed")'`,
    second: "running",
  },
};

/** The project's files, with a lock file from the package manager that this machine has. */
export function lockedFiles({ files, lock, made }) {
  const home = mkdtempSync(join(tmpdir(), "project-"));
  const cwd = join(home, "app");
  try {
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      writeFileSync(join(cwd, path), content);
    }
    const env = {
      PATH: process.env.PATH,
      HOME: home,
      COMPOSER_ALLOW_SUPERUSER: "1",
      NPM_CONFIG_UPDATE_NOTIFIER: "false",
    };
    execFileSync("bash", ["-ec", lock], { cwd, env, stdio: "pipe" });
    return { ...files, ...Object.fromEntries(made.map((path) => [path, readFileSync(join(cwd, path))])) };
  } finally {
    rmSync(home, { recursive: true, force: true });
  }
}
