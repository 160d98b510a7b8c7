# Sourced by the commands beside it. It leaves the shell in the checkout, with the tools on PATH and the npm
# dependencies installed. What is missing comes from conda-forge, into .tools, or else from Debian.
set -euo pipefail
CDPATH='' cd -P "$(dirname "${BASH_SOURCE[0]}")/.."
tools=$PWD/.tools

say() { printf '%s\n' "$*" >&2; }
fail() { say "$*" && exit 1; }

works() {
  case $1 in
    node) "$2" -e 'const [major, minor] = process.versions.node.split("."); process.exit(major * 1000 + +minor < 22018 ? 1 : 0)' ;;
    bwrap) "$2" --unshare-user --unshare-pid --unshare-net --ro-bind / / --proc /proc "$BASH" -c : ;;
    *) "$2" --version ;;
  esac >/dev/null 2>&1 </dev/null
}

# Makes the first copy of a program that works the one that PATH finds.
use_installed() {
  local program=$1 file
  while IFS= read -r file; do
    if [[ -x $file ]] && works "$program" "$file"; then
      [[ $(type -P "$program") == "$file" ]] || PATH=${file%/*}:$PATH
      return 0
    fi
  done < <(
    type -aP "$program" || true
    printf '%s\n' "$tools/$program/bin/$program" "${NVM_DIR:-${HOME-}/.nvm}"/versions/node/*/bin/"$program"
  )
  return 1
}

from_conda() {
  local program=$1 package=$2 conda
  conda=$(type -P micromamba || type -P mamba || type -P conda || type -P "${MAMBA_EXE:-${CONDA_EXE-}}") || return 1
  say "Getting $package from conda-forge, into $tools/$program."
  rm -rf "${tools:?}/$program"
  "$conda" create --yes --quiet --prefix "$tools/$program" --override-channels --channel conda-forge "$package" >&2 &&
    use_installed "$program"
}

from_debian() {
  local program=$1 package=$2 as_root=env
  type -P apt-get >/dev/null || return 1
  if [[ $(id -u) != 0 ]]; then
    sudo -n true 2>/dev/null || return 1
    as_root=sudo
  fi
  say "Installing $package on this machine, with apt-get."
  $as_root apt-get -qq update >&2 || true
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "$package" >&2 &&
    use_installed "$program"
}

get() { use_installed "$1" || from_conda "$1" "$2" || from_debian "$1" "$2"; }

# The server also looks in sbin, which an ordinary user's PATH may leave out.
has_nft() { PATH=$PATH:/usr/sbin:/sbin type -P nft >/dev/null; }

# For what only a sandbox's network needs. A failure to get it is remembered, and slows no later run.
optional() {
  local package=$1 is_there=$2 install=$3
  $is_there && return
  [[ -e $tools/no-$package ]] || $install || true
  $is_there && return
  mkdir -p "$tools" && : >"$tools/no-$package"
  say "Sandboxes will have no internet access until you install $package."
}

# Debian's own Node is too old.
use_installed node || from_conda node nodejs=24 ||
  fail "Install Node.js 22.18 or newer (https://nodejs.org/en/download), then run this again."
type -P npm >/dev/null || fail "Install npm, then run this again."
get git git || fail "Install git, then run this again."

# Elsewhere there are no local sandboxes, and the server says to use Railway.
if [[ $OSTYPE == linux* && ${local_sandboxes-} != no ]]; then
  get bwrap bubblewrap ||
    say "Local sandboxes and the tests need bubblewrap (on Debian or Ubuntu: sudo apt-get install bubblewrap). If it is installed, this machine or container forbids user namespaces. A server with RAILWAY_TOKEN set runs without it."

  optional slirp4netns "use_installed slirp4netns" "get slirp4netns slirp4netns"
  # conda-forge has no nftables.
  optional nftables has_nft "from_debian nft nftables"

  # The tests' sandboxes look for it under /usr, so conda-forge's would not do.
  if [[ ${0##*/} == test ]]; then
    use_installed git-lfs || from_debian git-lfs git-lfs || say "The tests of Git LFS will fail until you install git-lfs."
  fi
fi

node -e '
  const installed = require("./node_modules/.package-lock.json").packages;
  const current = ([path, { version, optional }]) => !path || (installed[path] ? installed[path].version === version : optional);
  process.exit(Object.entries(require("./package-lock.json").packages).every(current) ? 0 : 1);
' 2>/dev/null || {
  say "Installing the npm dependencies."
  npm ci --include=dev --no-audit --no-fund >&2
}
