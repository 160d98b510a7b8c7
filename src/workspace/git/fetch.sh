# Brings origin up to date. A failure is left in fetch-error for the switch to report, unless no fetch ever worked.
# Takes URL, CAN_RELAY and DEFAULT_BRANCH.

# Version 0 needs one HTTP request when nothing is new; version 2 needs two.
configure protocol.version 0
configure core.hooksPath /dev/null
configure http.lowSpeedLimit 1
configure http.lowSpeedTime 300

fetch() {
  git "$@" fetch --quiet --prune --no-prune-tags --no-auto-maintenance --no-recurse-submodules \
    --no-write-fetch-head origin 2>"$STATE_DIR/fetch-error"
}

fall_back_to_relay() {
  [[ -n $CAN_RELAY && -z $relayed ]] && fetch -c remote.origin.vcs=relay && git config remote.origin.vcs relay
}

has_remote_branch() {
  [[ -f .git/refs/remotes/origin/$1 ]] || git show-ref --quiet --verify "refs/remotes/origin/$1"
}

update_default() {
  local name first
  read_default
  for name in "$DEFAULT_BRANCH" "$default"; do
    if [[ -n $name && -f .git/refs/remotes/origin/HEAD ]] && has_remote_branch "$name"; then
      [[ $name == "$default" ]] || git remote set-head origin -- "$name"
      return
    fi
  done
  first=$(git for-each-ref --count=1 --format='%(refname:lstrip=3)' refs/remotes/origin)
  [[ -n $first ]] || return 0
  for name in "$DEFAULT_BRANCH" --auto main master "$first"; do
    [[ -n $name ]] && git remote set-head origin "$name" &>/dev/null && return
  done
}

# After .git was deleted, the files that are left become uncommitted changes on the branch that they belong to.
adopt_files() {
  local start files=(*)
  [[ ${files[*]} != .git ]] && ! git rev-parse --quiet --verify HEAD >/dev/null || return 0
  for start in "refs/remotes/origin/$prepared" refs/remotes/origin/HEAD; do
    git reset --quiet "$start" -- 2>/dev/null && return
  done
  return 0
}

clear_stale_locks || true # The holder may be a job that is about to be stopped.
slurp config .git/config
slurp prepared "$STATE_DIR/branch"
prepared=${prepared%$'\n'}
[[ -e .git || -z $prepared ]] || : >"$STATE_DIR/recreated"
if [[ ! -f $STATE_DIR/fetched || $config != *"url = $URL"$'\n'* ]]; then
  git -c init.defaultRefFormat=files init --quiet --object-format=sha1 \
    \
    --initial-branch="${prepared:-${DEFAULT_BRANCH:-main}}" 2>/dev/null
  mkdir -p .git/info
  git config --replace-all remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'
  git config --replace-all remote.origin.url "$URL"
fi
relayed=''
[[ $config != *"vcs = relay"* ]] || relayed=1
[[ -z $relayed || -n $CAN_RELAY ]] || git config --unset remote.origin.vcs

if fetch || fall_back_to_relay; then
  : >"$STATE_DIR/fetch-error" >>"$STATE_DIR/fetched"
  update_default
  [[ ! -f $STATE_DIR/recreated ]] || adopt_files
elif [[ -f $STATE_DIR/fetched ]]; then
  [[ -s $STATE_DIR/fetch-error ]] || echo "git fetch was stopped." >"$STATE_DIR/fetch-error"
else
  cat "$STATE_DIR/fetch-error" >&2
  echo "Could not fetch $URL. Check the name; a private repository needs a GITHUB_TOKEN on the server that can read it."
  # The server destroys a sandbox that is called empty, so that needs more than a missing marker.
  files=(*)
  [[ ${files[*]} == .git && -z $(git for-each-ref --count=1 refs/heads refs/shelves) ]] || exit 10
  exit 11
fi
