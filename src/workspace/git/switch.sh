# Puts the worktree on a branch. Takes BRANCH, BASE, DISCARD and DEFAULT_BRANCH, any of which may be empty.

UNFINISHED="The switch is unfinished, and no work is lost. Until repository_prepare finishes it, the handle is \
refused: use the sandbox's id, from sandbox_list, to fix the cause."

configure core.hooksPath /dev/null
configure submodule.recurse false

refuse_if_jobs_run() {
  [[ -z ${RUNNING_JOBS-} ]] || fail "Jobs are running in the worktree, and its files would change under them:" \
    "${RUNNING_JOBS//$'\n'/, }. Wait for them with sandbox_job_output, or prepare again with stopJobs: true."
}

# Sets $base_ref from BASE. A branch on the remote wins over the local one of that name, which may be stale.
resolve_base() {
  local name=${BASE#refs/heads/}
  for base_ref in "refs/remotes/origin/$name" "refs/remotes/$name" "refs/heads/$name" "refs/tags/$name"; do
    [[ $name != HEAD ]] && git show-ref --quiet --verify "$base_ref" || continue
    [[ $base_ref == "refs/remotes/origin/$name" ]] || return 0
    [[ -z $(git rev-list -1 --ignore-missing "refs/heads/$name" "^$base_ref" --) ]] ||
      note "The base is origin/$name, which lacks some commits of the local $name. Push that first to build on them."
    return
  done
  base_ref=$(git rev-parse --quiet --verify --end-of-options "$BASE^{commit}") && return
  base_ref=refs/remotes/origin/$default
  [[ ${name#origin/} == "$default" ]] ||
    fail "The base $BASE is not a branch, tag or commit of this repository. Leave base out to start from $default."
}

# Scans the files, and meanwhile sets $tip, $remote, $pushed, $shelf, $own_shelf (the current branch's) and $base to
# commits, or to nothing.
read_state() {
  local reader name id peeled place
  local -A ids=()
  local names=("refs/heads/$target" "refs/remotes/origin/$target" "refs/pushed/$target.pushed"
    "refs/shelves/$target.shelf" "refs/shelves/$current.shelf" "$base_ref")
  # Not a process substitution, for which bash's `wait` now and then loses the exit code.
  git for-each-ref --format='%(refname) %(objectname) -%(*objectname) %(worktreepath)' "${names[@]}" >"$scratch.refs" &
  reader=$!
  scan
  wait "$reader"
  while read -r name id peeled place; do
    peeled=${peeled#-}
    ids[$name]=${peeled:-$id}
    [[ $name != "${names[0]}" || -z $place || $place -ef . ]] ||
      fail "$target is checked out in $place. Work there, or free it with \`git worktree remove\`."
  done <"$scratch.refs"
  tip=${ids[${names[0]}]-} remote=${ids[${names[1]}]-} pushed=${ids[${names[2]}]-}
  shelf=${ids[${names[3]}]-} own_shelf=${ids[${names[4]}]-} base=${ids[$base_ref]-}
  [[ $base_ref == refs/* ]] || base=$base_ref
  base_name=${base_ref#refs/*/}
}

# Sets $goal to the commit that the branch is to be on, before any fast-forward.
choose_goal() {
  goal=${tip:-${remote:-$base}}
  if [[ -n $DISCARD ]]; then
    goal=${remote:-$base}
  elif [[ $target == "$current" ]] && ((dirty)); then
    goal=$tip
  elif [[ -n $shelf ]]; then
    read_shelf_base "$shelf"
    goal=${tip:-${shelf_base:-$goal}}
  fi
}

# Sets $restore to the shelf to put back on $goal, if there is one that fits.
choose_shelf() {
  restore=''
  [[ -n $shelf && -z $DISCARD ]] || return 0
  [[ $target != "$current" || $dirty == 0 ]] || return 0
  restore=$shelf
  [[ $shelf_base == "$goal" ]] || restore=$(transplant_shelf "$shelf" "$goal") || restore=''
}

# Sets $from to a commit that holds the present files, and $keep to the ref that it must stay under, if any.
hold_current() {
  from=$head keep=''
  if ((dirty)); then
    take_snapshot
    from=$snapshot
  fi
  if [[ -z $current ]]; then
    [[ $dirty != 0 || -n $(git rev-list -1 HEAD --not --branches --remotes --tags) ]] || return 0
    name_rescue detached "$from"
    keep=$rescue_ref kept_note="HEAD was detached. Its commits and uncommitted changes are kept at $keep."
  elif [[ $target != "$current" ]]; then
    ((dirty)) || return 0
    keep=refs/shelves/$current.shelf
    kept_note="Shelved the uncommitted changes of $current (paths: $dirty). Preparing it again puts them back."
  elif [[ -n $DISCARD && -n $from && $from != "$goal" ]]; then
    name_rescue discarded "$from"
    keep=$rescue_ref
    kept_note="The discarded state is kept at $keep; \`git restore --source=$keep .\` brings back its files."
  fi
}

create_branch() {
  local error
  if [[ $goal == "$remote" ]]; then
    error=$(git branch --quiet --track -- "$target" "refs/remotes/origin/$target" 2>&1)
  else
    error=$(git update-ref -m "branch: Created from $base_name" "refs/heads/$target" "$goal" '' 2>&1)
  fi || fail "The branch $target could not be created. Choose another name. Git said: $error"
  tip=$goal created=1
}

move_to_goal() {
  refuse_if_jobs_run
  hold_current
  compare_trees "${from:-$EMPTY_TREE}" "${restore:-${goal:-$EMPTY_TREE}}" ${restore:+"$restore^"}
  if ((${#in_the_way[@]})); then
    list "${in_the_way[@]}"
    fail "Preparing $target would overwrite files that git does not hold here (ignored, or in a nested repository):" \
      "$listed. Nothing was changed. Move them elsewhere with sandbox_exec, then prepare again."
  fi
  [[ -n $tip || -z $goal ]] || create_branch
  if [[ -n $shelf && -z $restore ]]; then
    local kind=${DISCARD:+discarded}
    retire_shelf "${kind:-displaced}" "$target" "$shelf"
  fi
  [[ $keep != refs/shelves/* || -z $own_shelf ]] || retire_shelf displaced "$current" "$own_shelf"
  if [[ $target != "$current" && $tip != "$goal" ]]; then
    name_rescue discarded "$tip"
    git update-ref "$rescue_ref" "$tip"
    note "The discarded commits are kept at $rescue_ref."
  fi
  carry_ignored
  begin_move "$target" "$goal" "$restore" "$from" "$keep"
  if [[ $dirty != 0 || -n $restore ]]; then
    force_files "$from" "$goal" "$restore"
  elif [[ $head != "$goal" ]] && ! git read-tree -m -u "${head:-$EMPTY_TREE}" "${goal:-$EMPTY_TREE}"; then
    resume_move
  fi
  end_move "$target" "$goal" "$restore" "$tip"
  [[ -z $keep ]] || note "$kept_note"
  if ((${#nested[@]})); then
    list "${nested[@]}"
    note "Nested repositories cannot be shelved, so they stay where they are: $listed."
  fi
  [[ -z ${RUNNING_SERVICES-} ]] || note "Still running, now on these files: ${RUNNING_SERVICES//$'\n'/, }"
  dirty=0
  if [[ -n $restore ]]; then
    note "Put back the changes that were shelved on $target."
    scan
  fi
}

# Moves the branch on to the commit $1, unless that would touch uncommitted work. A crash goes back to before it.
fast_forward() {
  local old=${head:-$EMPTY_TREE}
  [[ -z ${RUNNING_JOBS-}$operation ]] || return 0
  compare_trees "$old" "$1"
  ((${#in_the_way[@]} == 0)) && git read-tree -n -m -u "$old" "$1" 2>/dev/null || return 0
  snapshot=''
  ((dirty == 0)) || take_snapshot
  carry_ignored
  begin_move "$target" "$head" "$snapshot" "$1" ''
  git read-tree -m -u "$old" "$1"
  end_move "$target" "$1" '' "$head"
}

trap '[[ ! -s $STATE_DIR/journal ]] || echo "$UNFINISHED" >&2' EXIT
require_no_locks
slurp prepared "$STATE_DIR/branch"
prepared=${prepared%$'\n'} created=''
if [[ -s $STATE_DIR/journal ]]; then
  refuse_if_jobs_run
  resume_move
fi

read_head
read_default
target=${BRANCH:-${current:-${prepared:-$default}}}
# At first, HEAD only has the name that git init gave it.
[[ -n $BRANCH$prepared ]] || git rev-parse --quiet --verify HEAD >/dev/null || target=$default
if [[ -n $BASE ]]; then resolve_base; else read_base "$target"; fi
read_state
[[ -n $operation || ${#unmerged[@]} == 0 ]] || operation=conflict

if [[ -n $operation ]]; then
  explain_operation
  [[ $target == "$current" && -z $DISCARD ]] ||
    fail "A git $operation is unfinished on ${current:-a detached HEAD}, so nothing was changed." \
      "$way_out Then prepare again."
  note "A git $operation is unfinished. $way_out"
  head=$tip
else
  choose_goal
  choose_shelf
  if [[ $target != "$current" || $goal != "$head" || -n $restore || (-n $DISCARD && $dirty$shelf != 0) ]]; then
    move_to_goal
  elif [[ -n $shelf ]]; then
    retire_shelf displaced "$target" "$shelf"
  fi
fi
record_branch "$target"
if [[ -n $BASE && $base_ref != "refs/heads/$target" ]]; then git config "branch.$target.sandboxBase" "$base_ref"; fi

[[ -n $head || -z $remote$base ]] || fast_forward "${remote:-$base}"
count_commits "$remote"
if ((ahead == 0 && behind > 0)); then
  fast_forward "$remote"
  [[ $head != "$remote" ]] || { note "Fast-forwarded to origin/$target (new commits: $behind)." && behind=0; }
fi
describe
# What the remote has held is not unpushed work, even once the remote branch is merged and deleted.
if [[ -n $remote && $remote != "$pushed" && $behind == 0 ]]; then
  git update-ref "refs/pushed/$target.pushed" "$remote"
elif [[ -z $remote && -n $pushed && -n $created$DISCARD ]]; then
  git update-ref -d "refs/pushed/$target.pushed"
fi
answer
