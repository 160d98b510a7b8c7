# Shelves and rescue refs. docs/branches.md gives their format, which later releases must keep reading.

# Git on a scratch index, through a second git folder whose attributes turn off every conversion of bytes.
raw() {
  GIT_DIR=$STATE_DIR/raw.git GIT_WORK_TREE=$WORKTREE GIT_OBJECT_DIRECTORY=$WORKTREE/.git/objects \
    git -c core.symlinks=true -c core.fileMode=true "$@"
}

reset_raw() {
  rm -rf "$STATE_DIR/raw.git"
  mkdir -p "$STATE_DIR"/raw.git/{refs,info}
  echo 'ref: refs/heads/raw' >"$STATE_DIR/raw.git/HEAD"
  echo '* -text -filter -ident -working-tree-encoding' >"$STATE_DIR/raw.git/info/attributes"
}

# Sets $obstacle to the first parent of the path $1 that is there but is not a real folder.
find_obstacle() {
  local rest=$1
  obstacle=''
  while [[ $rest == */* ]]; do
    obstacle+=${rest%%/*}
    rest=${rest#*/}
    [[ -L $obstacle || (-e $obstacle && ! -d $obstacle) ]] && return
    obstacle+=/
  done
  return 1
}

# Git keeps only the executable bit, so other modes go in the message, as lines of hexadecimal st_mode and path.
unusual_modes() {
  each "$@" | xargs -0r stat --printf 'mode %f %n\0' -- |
    sed -zE '/^mode (81a4|81ed|[^8]...) /d; s/\\/\\\\/g; s/\n/\\n/g' | tr '\0' '\n'
}

# Commits the scanned state, and the files among the arguments whether ignored or not, as $snapshot. Changes no file.
# Sets $hidden to the files marked assume-unchanged or skip-worktree, whose edits a scan does not see.
take_snapshot() {
  local tree=${head:-$EMPTY_TREE}^{tree} files=("${present[@]}" "${untracked[@]}") path staged
  ((${#unmerged[@]})) || tree=$(git write-tree)
  git ls-files -vz | sed -zn 's/^[a-zS] //p' >"$scratch"
  mapfile -td '' hidden <"$scratch"
  for path in "$@" "${hidden[@]}" "${unmerged[@]}"; do
    if [[ -f $path || -L $path ]] && ! find_obstacle "$path"; then files+=("$path"); fi
  done
  staged=$(git commit-tree --no-gpg-sign -m "Staged changes" ${head:+-p "$head"} "$tree")
  reset_raw
  raw read-tree "$staged"
  each "${absent[@]}" | raw update-index -z --force-remove --stdin
  each "${files[@]}" | raw update-index -z --add --replace --stdin
  tree=$(raw write-tree)
  { printf 'Uncommitted changes\n\n' && unusual_modes "${files[@]}"; } >"$scratch"
  snapshot=$(git commit-tree --no-gpg-sign -F "$scratch" -p "$staged" "$tree")
}

# Makes the index and the files those of the shelf $1, given that both now match its staged commit.
unpack_shelf() {
  local entries i old_mode new_mode old new path line mode deleted=() written=() staged=()
  collect entries git diff-tree -r -z --no-renames --ignore-submodules "$1^" "$1"
  for ((i = 0; i < ${#entries[@]}; i += 2)); do
    old_mode=${entries[i]:1:6} new_mode=${entries[i]:8:6} old=${entries[i]:15:40} new=${entries[i]:56:40}
    path=${entries[i + 1]}
    if [[ $new_mode == 000000 ]]; then deleted+=("$path"); else written+=("$new_mode $new"$'\t'"$path"); fi
    [[ $old_mode == 000000 ]] || staged+=("$old_mode $old"$'\t'"$path")
  done
  if ((${#deleted[@]})); then
    each "${deleted[@]}" | xargs -0 rm -f --
    each "${deleted[@]}" | sed -zn 's|/[^/]*$||p' | xargs -0r rmdir -p -- 2>/dev/null || true
  fi
  reset_raw
  each "${written[@]}" | raw update-index -z --index-info
  raw checkout-index --all --force
  # Forgetting these files' sizes makes git compare their contents, which may differ in line endings alone.
  each "${staged[@]}" | git update-index -z --index-info
  git cat-file commit "$1" >"$scratch"
  while IFS= read -r line; do
    [[ $line == 'mode '* ]] || continue
    printf -v mode %o $((16#${line:5:4} & 07777))
    printf -v path %b "${line:10}"
    [[ -L $path || ! -f $path ]] || chmod "$mode" -- "$path"
  done <"$scratch"
}

# Sets $shelf_base to the commit that the shelf $1 was made on, or to nothing if its branch had none.
read_shelf_base() { shelf_base=$(git rev-parse --quiet --verify "$1~2") || true; }

# Prints the shelf $1 as it would be on the commit $2. Fails if they conflict.
transplant_shelf() {
  local staged files
  [[ -z $shelf_base ]] || git merge-base --is-ancestor "$shelf_base" "$2" || return
  staged=$(git merge-tree --write-tree --allow-unrelated-histories "$2" "$1^") &&
    files=$(git merge-tree --write-tree --allow-unrelated-histories "$2" "$1") &&
    staged=$(git commit-tree --no-gpg-sign -m "Staged changes" -p "$2" "$staged") &&
    git cat-file commit "$1" | sed '1,/^$/d' | git commit-tree --no-gpg-sign -p "$staged" "$files"
}

# Sets $rescue_ref to a name for the commit $2. $1 says why it is kept.
name_rescue() { TZ=UTC printf -v rescue_ref 'refs/rescue/%s/%(%Y%m%d-%H%M%S)T-%s' "$1" -1 "${2:0:8}"; }

# Moves the shelf $3 of the branch $2 to a rescue ref of the kind $1.
retire_shelf() {
  name_rescue "$1" "$3"
  git update-ref "$rescue_ref" "$3"
  git update-ref -d "refs/shelves/$2.shelf"
  note "Changes shelved earlier on $2 were not put back. They are kept at $rescue_ref;" \
    "\`git cherry-pick --no-commit $rescue_ref~1 $rescue_ref\` applies them."
}
