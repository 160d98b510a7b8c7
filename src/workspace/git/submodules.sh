# Brings submodules to the commits in the tree that submodules-due names. One with uncommitted changes is left alone.

[[ -f $STATE_DIR/submodules-due ]] || { answer && exit; }
read -r wanted <"$STATE_DIR/submodules-due"
git ls-tree -rz "$wanted" | sed -zn 's/^160000 commit //p' >"$scratch"
mapfile -td '' links <"$scratch"
# A shelf can want a submodule at another commit than the index does.
rm -f "$scratch.index.lock"
GIT_INDEX_FILE=$scratch.index git read-tree "$wanted"

for link in "${links[@]}"; do
  commit=${link:0:40} path=${link:41}
  quote "$path"
  retry="\`git submodule update --init --recursive -- $quoted\`"
  force=()
  if [[ -e $path/.git ]] && at=$(git -C "$path" rev-parse --quiet --verify HEAD); then
    contents=("$path"/*)
    if ((${#contents[@]} == 1)); then
      force=(--force) # cloned, then interrupted before its first checkout
    elif [[ $at == "$commit" ]]; then
      continue
    elif [[ -n $(git -C "$path" status --porcelain --untracked-files=normal --ignore-submodules=none) ]]; then
      note "The submodule $path has uncommitted changes, so it was left at another commit than this branch has." \
        "Commit or stash them there, then run $retry."
      continue
    elif [[ -n $(git -C "$path" rev-list -1 HEAD --not --branches --remotes --tags --glob=refs/rescue) ]]; then
      name_rescue detached "$at"
      git -C "$path" update-ref "$rescue_ref" "$at"
      note "Commits made in the submodule $path are kept there at $rescue_ref."
    fi
    # Submodule update would overwrite ignored files, so a checkout that refuses to goes first.
    if ((${#force[@]} == 0)); then
      git -C "$path" cat-file -e "$commit" 2>/dev/null || git -C "$path" fetch --quiet origin 2>/dev/null || true
      if git -C "$path" cat-file -e "$commit" 2>/dev/null &&
        ! error=$(git -C "$path" checkout --quiet --no-overwrite-ignore --detach "$commit" 2>&1); then
        note "The submodule $path was not updated. Once that is fixed, run $retry. Git said: ${error:0:600}"
        continue
      fi
    fi
  fi
  error=$(GIT_INDEX_FILE=$scratch.index git submodule --quiet update --init --recursive --checkout "${force[@]}" \
    -- ":(literal)$path" 2>&1) ||
    note "The submodule $path was not updated. A private one must be in the server's DEPENDENCY_REPOSITORIES." \
      "To try again, run $retry. Git said: ${error:0:600}"
done
rm -f "$STATE_DIR/submodules-due"
answer
