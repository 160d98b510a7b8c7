import { STATE_DIR } from "../../protocol/messages.ts";
import { shellWord } from "../../shell.ts";

/** Holds `due` until the steps have run, and then what the last of them printed. */
export const TOOLCHAIN_FILE = `${STATE_DIR}/toolchain`;

const PHP_PARTS = "cli,mbstring,xml,curl,zip,bcmath,intl,sqlite3,mysql,pgsql,gd,readline,redis";
const PHP_MODULES =
  "bcmath ctype curl dom fileinfo gd intl mbstring openssl pdo_mysql pdo_pgsql pdo_sqlite redis tokenizer xml zip";

/** Without the option, an update from a mirror that is down succeeds, and packages would seem not to exist. */
const UPDATE = "apt-get update -o APT::Update::Error-Mode=any";
const INSTALL = "DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends -o DPkg::Lock::Timeout=300";
/** A simulated install, since `apt-cache show` also succeeds for a package that others only refer to. */
const AVAILABLE = 'available() { apt-get install -s --no-install-recommends -- "$@" >/dev/null 2>&1; }';

/**
 * Bash scripts, run in this order, whose arguments are the operator's packages. Railway caches a build by their text.
 * So a step fails on what may pass, such as a mirror that is down, and not on what the image's distribution lacks.
 */
export const STEPS = {
  // Debian 13 has PHP 8.4, and other releases of Debian get it from its Debian maintainer's repository.
  sources: `${AVAILABLE}
DEBIAN_FRONTEND=noninteractive dpkg --configure -a
${UPDATE}
${INSTALL} ca-certificates curl
. /etc/os-release
if [[ $ID == debian ]] && ! available php8.4-cli; then
  curl -fsSL https://packages.sury.org/php/apt.gpg -o /usr/share/keyrings/sury.gpg
  echo "deb [signed-by=/usr/share/keyrings/sury.gpg] https://packages.sury.org/php/ $VERSION_CODENAME main" \\
    >/etc/apt/sources.list.d/sury.list
  ${UPDATE}
fi`,

  // Where there is no PHP 8.4, the packages with no version in their names give the distribution's own.
  packages: `${AVAILABLE}
php=php8.4
available php8.4-cli || php=php
wanted=(git git-lfs unzip procps "$php"-{${PHP_PARTS}} composer "$@")
if ! available "\${wanted[@]}"; then
  found=()
  for package in "\${wanted[@]}"; do
    if available "\${found[@]}" "$package"; then found+=("$package"); else echo "Cannot install $package"; fi
  done
  wanted=("\${found[@]}")
fi
${INSTALL} -- "\${wanted[@]}"
if [[ $php == php8.4 ]]; then update-alternatives --set php /usr/bin/php8.4; fi`,

  node: `mise use --global node@22
mise exec node@22 -- npm install --global --force pnpm@10 yarn@1
mise reshim
node --version`,

  survey: `export COMPOSER_ALLOW_SUPERUSER=1
tool() {
  local version wanted=$2
  version=$("$1" --version 2>/dev/null | grep -Eo '[0-9]+(\\.[0-9]+)+' | head -n 1)
  if [[ -z $version ]]; then echo "missing $1"; return; fi
  echo "found $1 $version"
  if [[ -n $wanted && $version != "$wanted".* ]]; then echo "other $1 $wanted (it has $version)"; fi
}
survey() {
  tool git; tool git-lfs; tool node 22; tool php 8.4; tool composer 2; tool pnpm; tool yarn
  if php --version >/dev/null 2>&1; then
    for module in ${PHP_MODULES}; do
      php --ri "$module" >/dev/null 2>&1 || echo "missing PHP's $module"
    done
  fi
  for package; do
    plan=$(apt-get install -s --no-upgrade -- "$package" 2>&1) || plan=Inst
    if grep -q ^Inst <<<"$plan"; then echo "missing $package (in SANDBOX_PACKAGES)"; fi
  done
}
mkdir -p ${STATE_DIR}
survey "$@" >${TOOLCHAIN_FILE}.new
mv ${TOOLCHAIN_FILE}.new ${TOOLCHAIN_FILE}
cat ${TOOLCHAIN_FILE}`,
};

export interface Survey {
  found: string[];
  missing: string[];
  /** Tools that are there in another version than the one that was wanted. */
  other: string[];
}

/** Reads what the survey step printed, among whatever a login profile did. */
export function readSurvey(text: string): Survey {
  const lines = text.split("\n");
  const of = (kind: keyof Survey) =>
    lines.flatMap((line) => (line.startsWith(`${kind} `) ? line.slice(kind.length).trim() : []));
  return { found: of("found"), missing: of("missing"), other: of("other") };
}

/** A step as Railway runs it. Only a login shell finds mise and its shims. */
export function instruction(step: string, packages: string[]): string {
  const script = `set -e\nexec </dev/null\n${step}`;
  return ["HOME=/root bash -lc", ...[script, "step", ...packages].map(shellWord)].join(" ");
}

/** A build boots only in the region that it was made in, so each region gets a recipe, and a build, of its own. */
export function instructions(packages: string[], region: string): string[] {
  const steps = Object.values(STEPS).map((step) => instruction(step, packages));
  return region ? [`true ${shellWord(region)}`, ...steps] : steps;
}

/** The same steps as one command, for a sandbox that has no template. It goes on past one that fails. */
export function installCommand(packages: string[]): string {
  const steps = Object.entries(STEPS).map(
    ([name, step]) => `echo '== ${name}'\n${instruction(step, packages)} || echo "== ${name} failed with code $?"`,
  );
  // A listing of jobs shows a command's start.
  return ["# Installs the toolchain, since Railway's template was not available.", ...steps].join("\n");
}
