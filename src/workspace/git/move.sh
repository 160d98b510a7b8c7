# Changes the worktree's files under a journal, which names the state to reach if this process dies.

# Arguments: the branch, its commit, its shelf, the commit whose files are being left, and a ref to keep that under.
begin_move() {
  # A checkpoint holds only what has reached the disk, and the journal is useless without the objects it names.
  [[ -z $3$5 ]] || sync -f .git
  [[ -d $STATE_DIR/next ]] || mkdir "$STATE_DIR/next"
  # One process renames both, the journal first. While it exists no handle is accepted, whatever `branch` says.
  echo "1 $1 ${2:--} ${3:--} ${4:--} ${5:--}" >"$STATE_DIR/next/journal"
  echo "$1" >"$STATE_DIR/next/branch"
  mv -f "$STATE_DIR"/next/{journal,branch} "$STATE_DIR"
  prepared=$1
  [[ -z $5 ]] || git update-ref "$5" "$4"
}

# Replaces the files of the commit $1, whatever state they are in, with the commit $2 and its shelf $3.
force_files() {
  local path marked=()
  # Git refuses to replace an edited file that has one of these marks, and the snapshot holds its bytes.
  for path in "${hidden[@]}"; do [[ ! -e $path ]] || marked+=("$path"); done
  if ((${#marked[@]})); then
    each "${marked[@]}" | git update-index -z --no-assume-unchanged --stdin
    each "${marked[@]}" | git update-index -z --no-skip-worktree --stdin
    list "${marked[@]}"
    note "No longer marked assume-unchanged or skip-worktree, so edits to them will be committed: $listed."
  fi
  git read-tree --reset "${1:-$EMPTY_TREE}"
  if [[ -z $3 ]]; then
    git read-tree --reset -u "${2:-$EMPTY_TREE}"
  else
    git read-tree --reset -u "$3^"
    unpack_shelf "$3"
  fi
}

# Arguments: the branch, its commit, the shelf that was put back, and the commit that the branch's ref has now.
end_move() {
  if [[ -z $2 ]]; then
    git update-ref -d "refs/heads/$1"
  elif [[ $2 != "$4" ]]; then
    git update-ref -m "prepare: moving to $2" "refs/heads/$1" "$2"
  fi
  [[ $current == "$1" ]] || git symbolic-ref -m "checkout: moving from ${current:-$head} to $1" HEAD "refs/heads/$1"
  current=$1 head=$2
  [[ -n ${same_submodules-} || ! -f .gitmodules ]] || echo "${3:-$2}" >"$STATE_DIR/submodules-due"
  prune_carried
  if [[ -n $3 ]]; then
    sync -f .git
    git update-ref -d "refs/shelves/$1.shelf"
  fi
  record_branch "$1"
  rm -f "$STATE_DIR/journal"
}

record_branch() {
  [[ $prepared == "$1" ]] || replace_file "$STATE_DIR/branch" "$1"$'\n'
  prepared=$1
}

# Finishes the move in the journal. Files may have been edited since it stopped, so it starts with a snapshot.
resume_move() {
  local version branch tip shelf from keep known=() paths=() differing commit path
  read -r version branch tip shelf from keep <"$STATE_DIR/journal"
  [[ $version == 1 ]] ||
    fail "A newer release of the server left a branch switch unfinished. Prepare with that release."
  tip=${tip#-} shelf=${shelf#-} from=${from#-} keep=${keep#-}
  [[ -z $keep ]] || git update-ref "$keep" "$from"
  read_head
  scan
  known=("${from:-$EMPTY_TREE}" "${tip:-$EMPTY_TREE}" ${shelf:+"$shelf" "$shelf^"})
  for commit in "${known[@]}"; do
    collect differing git diff-tree -r -z --name-only --no-renames "${tip:-$EMPTY_TREE}" "$commit"
    paths+=("${differing[@]}")
  done
  take_snapshot "${paths[@]}"
  # A diff against several trees lists the files that match none of them.
  collect differing git diff -z --name-only --no-renames "$snapshot" "${known[@]}" --
  for path in "${differing[@]}"; do
    [[ -s $path || -L $path ]] || continue
    name_rescue interrupted "$snapshot"
    git update-ref "$rescue_ref" "$snapshot"
    sync -f .git
    note "Edits that were in the way of an unfinished switch, such as to $path, are kept at $rescue_ref."
    break
  done
  force_files "$snapshot" "$tip" "$shelf"
  same_submodules=''
  end_move "$branch" "$tip" "$shelf" ''
  note "Finished an interrupted switch to $branch.${keep:+ The state before it is kept at $keep.}"
}
