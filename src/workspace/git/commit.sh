# Commits every change, or those under the literal paths. Takes BRANCH and MESSAGE.

# Git writes no markers for a binary file, or for one that a side deleted, so there only an edit shows a decision.
is_undecided() {
  local stages
  [[ -f $1 ]] || return 1
  stages=$(git ls-files --unmerged -- ":(literal)$1")
  [[ $stages == *"$(git hash-object -- "$1")"* ]] || return 1
  [[ $stages != *$' 2\t'* || $stages != *$' 3\t'* ]] || { [[ -s $1 ]] && ! grep -qI '' -- "$1"; }
}

refuse_conflicts() {
  local path added=() marked=() undecided=()
  # `git add` hides a conflict from status without resolving it.
  [[ -z $operation ]] || collect added git ls-files -z --resolve-undo
  local -A suspects=()
  for path in "${unmerged[@]}" "${added[@]#*$'\t'}"; do suspects[$path]=1; done
  for path in "${!suspects[@]}"; do
    if [[ -f $path ]] && grep -qE '^(<{7,}|>{7,}) ' -- "./$path"; then marked+=("$path"); fi
  done
  if ((${#marked[@]})); then
    list "${marked[@]}"
    fail "Conflict markers remain in $listed. Edit each file to what it should be, then commit again."
  fi
  for path in "${unmerged[@]}"; do
    if is_undecided "$path"; then undecided+=("$path"); fi
  done
  ((${#undecided[@]})) || return 0
  list "${undecided[@]}"
  fail "These conflicts have no markers, because the file is binary or one side deleted it: $listed. Edit or delete" \
    'each file, or keep it as it is with `git add`, then commit again.'
}

finish() {
  field commit "$(git rev-parse HEAD)"
  note "$(git show --no-color --no-show-signature --format='%h %s' --stat=120 --stat-count=50 \
    --diff-merges=first-parent)"
  scan
  ((dirty == 0)) || note "Paths that still have uncommitted changes: $dirty."
  note "GitHub gets it with repository_push."
  if ((${#nested[@]})); then
    list "${nested[@]}"
    note "Left out, as repositories of their own: $listed. Delete a folder's .git to commit its files."
  fi
  answer
  exit
}

require_no_locks
require_branch
read_paths
scan
refuse_conflicts
each "${unmerged[@]}" | git update-index -z --add --remove --stdin

((${#pathspecs[@]} == 0)) || scan "${pathspecs[@]}"
each "${absent[@]}" | git update-index -z --force-remove --stdin
each "${present[@]}" "${untracked[@]}" | git update-index -z --add --replace --stdin
if [[ -n $operation && ${#pathspecs[@]} != 0 ]]; then
  note "A $operation is committed whole, so this commit also has the files that it changed."
  pathspecs=()
fi

if [[ $operation != merge ]] && git diff-index --cached --quiet "${head:-$EMPTY_TREE}" -- "${pathspecs[@]}"; then
  if [[ -n $head && $(git cat-file commit HEAD | sed '1,/^$/d') == "$(git stripspace <<<"$MESSAGE")" ]]; then
    note "Already committed."
    finish
  fi
  ((${#pathspecs[@]} == 0)) || fail "Nothing to commit under those paths. They are literal and start at the worktree;" \
    'an ignored file needs `git add --force` first. repository_diff shows what has changed.'
  fail "Nothing to commit: no file has changed, apart from any that are ignored or in a submodule or nested repository."
fi

printf '%s\n' "$MESSAGE" >"$scratch.message"
git commit --quiet --cleanup=whitespace --file="$scratch.message" -- "${pathspecs[@]}" >&2 ||
  fail "Nothing was committed: git or one of the repository's hooks refused, as shown below. Fix that," \
    "then commit again."
finish
