import { shellWord } from "../../shell.ts";

const PHP_PARTS = "cli mbstring xml curl zip bcmath intl sqlite3 mysql pgsql gd readline redis".split(" ");
const PHP_MODULES =
  "bcmath ctype curl dom fileinfo gd intl mbstring openssl pdo_mysql pdo_pgsql pdo_sqlite redis tokenizer xml zip";
const PACKAGES = ["git", "unzip", "procps", ...PHP_PARTS.map((part) => `php8.4-${part}`), "composer"];

const INSTALL = "DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends";

/** Bash scripts, run in this order. Railway caches a build by their text, so any change builds anew. */
export const STEPS = {
  // Debian 13 has PHP 8.4. An older base image gets it from its Debian maintainer's repository.
  sources: `apt-get update
${INSTALL} ca-certificates curl
. /etc/os-release
if ! apt-cache show php8.4-cli >/dev/null 2>&1; then
  curl -fsSL https://packages.sury.org/php/apt.gpg -o /usr/share/keyrings/sury.gpg
  echo "deb [signed-by=/usr/share/keyrings/sury.gpg] https://packages.sury.org/php/ $VERSION_CODENAME main" \\
    >/etc/apt/sources.list.d/sury.list
  apt-get update
fi`,

  // The arguments are the operator's packages.
  packages: `${INSTALL} -- ${PACKAGES.join(" ")} "$@"
update-alternatives --set php /usr/bin/php8.4`,

  // Composer runs no plugins as root, and mise's shims fail in a repository whose mise.toml is not trusted.
  profile: `echo 'export COMPOSER_ALLOW_SUPERUSER=1 MISE_TRUSTED_CONFIG_PATHS=/root' >/etc/profile.d/sandbox.sh`,

  node: `mise use --global node@22
mise exec node@22 -- npm install --global --force pnpm@10 yarn@1
mise reshim`,

  assertPhp: `git --version
[[ $(php -r 'echo PHP_VERSION;') == 8.4.* ]]
for module in ${PHP_MODULES}; do php --ri "$module" >/dev/null; done
[[ $(composer --version --no-ansi) == *'Composer version 2.'* ]]`,

  assertNode: `[[ $(node --version) == v22.* ]]
pnpm --version
yarn --version`,
};

/** A step as Railway runs it. Only a login shell finds mise and its shims. */
export function instruction(step: string, packages: string[]): string {
  return ["HOME=/root bash -lc", ...[`set -e\n${step}`, "step", ...packages].map(shellWord)].join(" ");
}

/** A build boots only in the region that it was made in, so each region gets a recipe, and a build, of its own. */
export function instructions(packages: string[], region: string): string[] {
  const steps = Object.values(STEPS).map((step) => instruction(step, step === STEPS.packages ? packages : []));
  return region ? [`true ${shellWord(region)}`, ...steps] : steps;
}
