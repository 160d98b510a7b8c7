# What prepare says about the branch that it leaves the worktree on.

GUIDE_BYTES=12000
MANIFESTS=(package.json pnpm-lock.yaml yarn.lock package-lock.json bun.lock composer.json composer.lock artisan
  pyproject.toml requirements.txt uv.lock go.mod Cargo.toml Gemfile pom.xml build.gradle build.gradle.kts Makefile
  .env.example)

# Sets $ahead and $behind, of $head against the commit $1.
count_commits() {
  local counts
  ahead=0 behind=0
  [[ -n $head && -n $1 && $head != "$1" ]] || return 0
  counts=$(git rev-list --left-right --count "$head...$1")
  ahead=${counts%$'\t'*} behind=${counts#*$'\t'}
}

describe_remote() {
  quote "origin/$target"
  if [[ -z $head && -n $remote$base ]]; then
    note "The remote now has commits, but files or jobs here are in their way. Move those files, then prepare again."
  elif [[ -z $head ]]; then
    note "The remote is empty, and $target has no commits yet."
  elif [[ -z $remote && -n $pushed && -z $created$DISCARD ]]; then
    note "origin/$target was deleted, as happens when its pull request is merged. For new work, prepare a new branch;" \
      "discardChanges: true restarts this one from $base_name."
  elif [[ -z $remote && -n $created && $head == "$base" ]]; then
    note "Started $target from $base_name.${fetch_error:+ That is as of the last fetch that worked, so may be stale.}"
  elif [[ -z $remote ]]; then
    note "$target is not on the remote."
  elif ((ahead + behind == 0)); then
    note "Level with origin/$target."
  else
    note "$ahead ahead of origin/$target, $behind behind."
    if ((ahead == 0)); then
      note "It was not fast-forwarded, because of running jobs or local files. When those are out of the way or" \
        "committed, run \`git merge $quoted\`."
    elif ((behind > 0)) && [[ -n $pushed ]] && ! git merge-base --is-ancestor "$pushed" "$remote"; then
      note "origin/$target was force-pushed. To move the commits made here onto it, run" \
        "\`git rebase --onto $quoted ${pushed:0:12}\`; to take it as it is, prepare with discardChanges: true."
    elif ((behind > 0)); then
      note "They have diverged. Run \`git merge $quoted\` before pushing; if you rewrote these commits," \
        "push with force: true."
    fi
  fi
}

# True after a squash or a rebase merge too, where the base has the changes without the commits.
base_has_changes() {
  local merged
  merged=$(git merge-tree --write-tree "$base" "$head" 2>/dev/null) &&
    [[ $merged == "$(git rev-parse "$base^{tree}")" ]]
}

describe_base() {
  local ahead behind
  [[ -n $head && -n $base && $head != "$base" && $base_ref != "refs/remotes/origin/$target" ]] || return 0
  count_commits "$base"
  quote "$base_name"
  if ((behind > 0)) && [[ -n $pushed ]] && { ((ahead == 0)) || base_has_changes; }; then
    note "$base_name already has all that is committed here, so this branch looks merged. For new work," \
      "prepare a new branch."
    return
  fi
  note "$ahead ahead of the base $base_name, $behind behind."
  ((behind == 0)) || note "$base_name has moved. To take it in, commit your changes and run \`git merge $quoted\`;" \
    "after a conflict, edit the files and call repository_commit."
}

describe_project() {
  local name found=() text
  for name in "${MANIFESTS[@]}"; do [[ ! -f $name ]] || found+=("$name"); done
  ((${#found[@]} == 0)) || note "Manifests: ${found[*]}"
  for name in AGENTS.md CLAUDE.md; do
    [[ -f $name && -s $name ]] || continue
    read -rN $((GUIDE_BYTES + 1)) text <"$name" &&
      text=${text%$'\n'*}$'\n'"[The rest is left out. Read $name with sandbox_read_file.]"
    note $'\n'"$name:"$'\n'"${text%$'\n'}"
    break
  done
}

describe() {
  local fetch_error
  field branch "$target"
  [[ ! -f $STATE_DIR/submodules-due ]] || field submodules due
  slurp fetch_error "$STATE_DIR/fetch-error"
  [[ -z $fetch_error ]] || notes="The fetch failed, so what follows about the remote may be out of date. Prepare \
again to retry. Git said:"$'\n'"${fetch_error:0:2000}"$'\n'$notes
  if [[ -f $STATE_DIR/recreated && -z $fetch_error ]]; then
    note "The repository's .git had been deleted, so it was fetched anew. Unpushed commits and shelves are gone;" \
      "the files that were left are uncommitted changes."
    rm "$STATE_DIR/recreated"
  fi
  describe_remote
  describe_base
  ((dirty == 0)) || note "Paths with uncommitted changes: $dirty. repository_diff shows them."
  if ((${#carried[@]})); then
    list "${!carried[@]}"
    note "Left by another branch, and kept out of commits by .git/info/exclude: $listed."
  fi
  describe_project
}
