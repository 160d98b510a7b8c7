# Starts every script. A fork costs as much as a small git command, so these helpers use builtins and set variables
# instead of printing. Scripts run one at a time, so scratch files have fixed names.
set -euo pipefail
shopt -s inherit_errexit nullglob dotglob globstar
LC_ALL=C
# The inputs are not for the repository's hooks, to which such names may mean something else.
export -n URL BRANCH BASE DEFAULT_BRANCH MESSAGE COMMIT FORCE

EMPTY_TREE=4b825dc642cb6eb9a060e54bf8d69288fbee4904
scratch=$STATE_DIR/git-scratch
fields='' notes=''

field() { fields+="$1: $2"$'\n'; }
note() { notes+="$*"$'\n'; }
answer() { printf '%s\n%s' "$fields" "$notes"; }

# A refusal that the user can fix. run.ts knows the exit code.
fail() {
  printf '%s\n%s' "$*" "$notes"
  exit 10
}

# Sets the variable $1 to the text of the file $2, or to nothing.
slurp() {
  printf -v "$1" ''
  [[ ! -f $2 ]] || IFS= read -rd '' "$1" <"$2" || true
}

# Sets the array $1 to the NUL-ended output of a command. Unlike a pipe, a file keeps the exit code and reads quickly.
collect() {
  "${@:2}" >"$scratch"
  mapfile -td '' "$1" <"$scratch"
}

each() { (($# == 0)) || printf '%s\0' "$@"; }

replace_file() {
  printf '%s' "$2" >"$1.new"
  mv -f "$1.new" "$1"
}

# Sets $listed to the first few arguments.
list() {
  printf -v listed '%s, ' "${@:1:10}"
  listed=${listed%, }
  (($# <= 10)) || listed+=" and $(($# - 10)) more"
}

# Sets $quoted to a word that is safe in a suggested command.
quote() { printf -v quoted %q "$1"; }

# Applies a git setting to the rest of the script.
configure() {
  local count=${GIT_CONFIG_COUNT:-0}
  export "GIT_CONFIG_KEY_$count=$1" "GIT_CONFIG_VALUE_$count=$2" GIT_CONFIG_COUNT=$((count + 1))
}

git_is_running() {
  local process name
  for process in /proc/[0-9]*; do
    [[ $process/cwd -ef . ]] && read -r name 2>/dev/null <"$process/comm" && [[ $name == git* ]] && return
  done
  return 1
}

# A killed git, or a checkpoint taken while one ran, leaves lock files that nothing else would remove.
clear_stale_locks() {
  local tries
  for ((tries = 0; tries < 20; tries++)); do
    locks=(.git/*.lock .git/refs/**/*.lock)
    ((${#locks[@]})) || return 0
    if ! git_is_running; then
      rm -f "${locks[@]}"
      return
    fi
    sleep 0.1
  done
  return 1
}

require_no_locks() {
  clear_stale_locks ||
    fail "Another git command is running in the worktree and holds ${locks[0]}. Wait for it or stop its job," \
      "then try again."
}

# Sets $current to the checked-out branch (nothing when detached), and $operation to what git is in the middle of.
# A rebase or a bisection detaches HEAD, but still belongs to its branch.
read_head() {
  local text
  current='' operation=''
  slurp text .git/HEAD
  [[ -n $text ]] || fail "The worktree is no longer a git repository. Call repository_prepare to set it up again."
  [[ $text != "ref: refs/heads/"* ]] || current=${text#ref: }
  if [[ -f .git/rebase-apply/applying ]]; then
    operation=am
  elif [[ -d .git/rebase-merge || -d .git/rebase-apply ]]; then
    operation=rebase
    slurp current .git/rebase-merge/head-name
    [[ -n $current ]] || slurp current .git/rebase-apply/head-name
  elif [[ -f .git/MERGE_HEAD ]]; then
    operation=merge
  elif [[ -f .git/REVERT_HEAD ]]; then
    operation=revert
  elif [[ -f .git/CHERRY_PICK_HEAD || -d .git/sequencer ]]; then
    operation=cherry-pick
  elif [[ -f .git/BISECT_START ]]; then
    operation=bisect
    [[ -n $current ]] || slurp current .git/BISECT_START
  fi
  current=${current#refs/heads/}
  current=${current%$'\n'}
  [[ $current != "detached HEAD" ]] || current=''
}

# Sets $way_out to the ways of ending $operation.
explain_operation() {
  case $operation in
    merge) way_out='Edit any conflicted files and call repository_commit, or run `git merge --abort`.' ;;
    bisect) way_out='End it with `git bisect reset`.' ;;
    conflict) way_out='Edit the conflicted files and call repository_commit, or run `git reset --merge`.' ;;
    *)
      way_out="Edit any conflicted files and run \`git add -u && git $operation --continue\`,"
      way_out+=" or run \`git $operation --abort\`."
      ;;
  esac
}

require_branch() {
  read_head
  if [[ $operation == @(rebase|am|bisect) ]]; then
    explain_operation
    fail "A git $operation is in progress. $way_out"
  fi
  [[ $current != "$BRANCH" ]] || return 0
  quote "$BRANCH"
  [[ -n $current ]] || fail "HEAD is detached, but this handle is for $BRANCH. Run \`git switch $quoted\`, or keep" \
    'the work here with `git switch -c <name>` and prepare that branch.'
  fail "HEAD is on $current, but this handle is for $BRANCH. Run \`git switch $quoted\`, or call repository_prepare" \
    "with branch $current and use its handle."
}

# Sets $default to the remote's default branch.
read_default() {
  slurp default .git/refs/remotes/origin/HEAD
  default=${default#ref: refs/remotes/origin/}
  default=${default%$'\n'}
  default=${default:-${DEFAULT_BRANCH:-main}}
}

# Sets $base_ref to what the branch $1 was started from, while that exists, or else to the default branch.
read_base() {
  local config
  read_default
  slurp config .git/config
  if [[ $config == *sandboxBase* ]] && base_ref=$(git config "branch.$1.sandboxBase"); then
    git rev-parse --quiet --verify "$base_ref^{commit}" >/dev/null && return
  fi
  base_ref=refs/remotes/origin/$default
}
