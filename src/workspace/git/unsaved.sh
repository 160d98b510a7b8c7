# Names, a line each, the work that exists only in this sandbox.

export GIT_OPTIONAL_LOCKS=0

# Arguments: a folder in a repository, and the words that start its lines.
check_files() {
  local count branch
  count=$(git -C "$1" status --porcelain --untracked-files=normal --ignore-submodules=none | wc -l)
  branch=$(git -C "$1" branch --show-current)
  ((count == 0)) || note "$2uncommitted changes on ${branch:-a detached HEAD} (paths: $count)"
  [[ -z $branch ]] || return 0
  count=$(git -C "$1" rev-list --count HEAD --not --branches "${SAVED[@]}" --tags)
  ((count == 0)) || note "$2unpushed commits on a detached HEAD: $count"
}

check_refs() {
  local refs ref count
  refs=$(git -C "$1" for-each-ref --format='%(refname)' refs/heads refs/shelves refs/rescue refs/stash)
  while read -r ref; do
    case $ref in
      refs/heads/*)
        count=$(git -C "$1" rev-list --count "$ref" --not "${SAVED[@]}" --)
        ((count == 0)) || note "$2unpushed commits on ${ref#refs/heads/}: $count"
        ;;
      refs/shelves/*) ref=${ref%.shelf} && note "$2shelved changes on ${ref#refs/shelves/}" ;;
      refs/stash) note "$2stashes: $(git -C "$1" rev-list --walk-reflogs --count refs/stash)" ;;
      refs/rescue/discarded/*) ;;
      refs/rescue/*)
        [[ -z $(git -C "$1" rev-list -1 "$ref" --not "${SAVED[@]}" --) ]] || note "$2rescued work at $ref"
        ;;
    esac
  done <<<"$refs"
}

check_repository() {
  local links path
  check_files "$@"
  check_refs "$@"
  git -C "$1" ls-files -z --stage | sed -zn 's/^160000 [^\t]*\t//p' >"$scratch"
  mapfile -td '' links <"$scratch"
  for path in "${links[@]}"; do
    path=$1/$path
    [[ ! -e $path/.git ]] || check_repository "$path" "in ${path#./}: "
  done
}

SAVED=(--remotes --glob=refs/pushed)
if [[ ! -f .git/HEAD ]]; then
  files=(*)
  ((${#files[@]} == 0)) || note "files in a worktree that is no longer a git repository"
  answer
  exit
fi

[[ ! -s $STATE_DIR/journal ]] || note "an interrupted branch switch, which repository_prepare finishes"
check_repository . ''
read_carried
for path in "${!carried[@]}"; do
  [[ ! -e $path.git ]] || check_repository "./${path%/}" "in ${path%/}: "
done
# `git worktree list -z` needs git 2.36, which Ubuntu 22.04 lacks.
for entry in .git/worktrees/*/; do
  slurp path "${entry}gitdir"
  path=${path%/.git$'\n'}
  [[ $path == /* ]] || path=$entry$path
  [[ ! -e $path/.git ]] || check_files "$path" "in $path: "
done
answer
