# Stands in for an image's package manager and mise, so that the template's real steps can run. It is read by each
# login shell, after $PHP (the one version that the distribution has). What is installed is a line in $installed.
installed=/root/.image-packages

has() { grep -qsxE -- "$1" $installed; }
absent() { echo "bash: $1: command not found" >&2; return 127; }

offered() {
  case $1 in
    php-* | "php$PHP"-* | git | git-lfs | unzip | procps | composer | ca-certificates | curl | jq) ;;
    *) echo "E: Unable to locate package $1" >&2; return 100 ;;
  esac
}

apt-get() {
  local word simulated='' packages=()
  # A test holds an install up with this file.
  while [[ -e /tmp/slow-mirror ]]; do sleep 0.05; done
  if [[ $MIRROR == down ]]; then echo "E: Failed to fetch" >&2; return 100; fi
  [[ $1 == install ]] || return 0
  for word in "${@:2}"; do
    case $word in
      -s) simulated=1 ;;
      -* | *::*) ;;
      *) offered "$word" || return; packages+=("$word") ;;
    esac
  done
  for word in "${packages[@]}"; do
    has "$word" && continue
    echo "Inst $word"
    [[ $simulated ]] || echo "$word" >>$installed
  done
}

mise() {
  [[ $MIRROR != down ]] || { echo "mise ERROR could not download" >&2; return 1; }
  case $1 in
    use) echo "$3" >>$installed ;;
    exec) printf '%s\n' "${@:7}" >>$installed ;;
  esac
}

# Says a version if a package is installed, and otherwise acts as a missing command.
answer() { if has "$2"; then echo "$3"; else absent "$1"; fi; }
php() { answer php 'php[0-9.]*-cli' "PHP $PHP.1 (cli)"; }
composer() { answer composer composer "Composer version 2.8.8"; }
git-lfs() { answer git-lfs git-lfs "git-lfs/3.6.1 (GitHub; linux amd64; go 1.24.4)"; }
pnpm() { answer pnpm pnpm@10 10.1.0; }
yarn() { answer yarn yarn@1 1.22.22; }
node() { if [[ $1 != --version ]]; then command node "$@"; elif has node@22; then echo v22.22.0; else echo v24.1.0; fi; }
update-alternatives() { [[ $3 == /usr/bin/php$PHP ]]; }
curl() { echo "curl: (6) Could not resolve host" >&2; return 6; }
