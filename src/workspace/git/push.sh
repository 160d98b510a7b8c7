# Moves BRANCH on the remote to COMMIT, and nothing else. Also takes FORCE and CAN_RELAY.

ref=refs/heads/$BRANCH
quote "origin/$BRANCH"
take_in="Run \`git fetch --prune && git merge $quoted\` with sandbox_exec (after a conflict, edit the files and call \
repository_commit), then push again."
settings=(-c remote.origin.mirror=false -c push.pushOption= -c push.negotiate=false -c advice.pushUpdateRejected=false)
[[ -z $CAN_RELAY ]] || settings+=(-c remote.origin.vcs=relay)
options=(--porcelain --no-follow-tags --recurse-submodules=no --no-signed)

require_no_locks
# A repeated call must not wait for a slow hook again, over a commit that the remote has already held.
slurp pushed ".git/refs/pushed/$BRANCH.pushed"
[[ $pushed != "$COMMIT"$'\n' ]] || options+=(--no-verify)
if [[ -n $FORCE ]] && expected=$(git rev-parse --quiet --verify "refs/remotes/origin/$BRANCH"); then
  # A lease alone is not enough: any fetch renews it, whether or not the new commits were taken in.
  unseen=$({ echo "$COMMIT" && git rev-list --walk-reflogs "$ref" --; } | sed 's/^/^/' |
    git rev-list -1 --stdin "$expected")
  [[ -z $unseen ]] || fail "origin/$BRANCH has commits that this branch never held, and force would destroy them." \
    "$take_in"
  options+=("--force-with-lease=$ref:$expected")
fi

code=0
git "${settings[@]}" push "${options[@]}" origin "$COMMIT:$ref" >"$scratch.push" || code=$?
# The pre-push hook shares git's standard output.
outcome=$(grep -aF "$COMMIT:$ref"$'\t' "$scratch.push" | tail -n 1) || true
if ((code != 0)); then
  tail -c 12000 "$scratch.push" >&2
  case $outcome in
    *'(non-fast-forward)')
      fail "origin/$BRANCH has commits that this branch lacks. $take_in If you amended or rebased those commits," \
        "push with force: true instead."
      ;;
    *'[rejected]'*) fail "origin/$BRANCH has changed since the last fetch. $take_in" ;;
    *'[remote rejected]'*)
      fail "The remote refused the push, as shown below. Fix that and push again; for a protected branch, prepare" \
        "a new branch with base $COMMIT and push that."
      ;;
    *) fail "The push failed in the pre-push hook or on the way to the remote, as shown below. Fix that," \
      "then push again." ;;
  esac
fi

git update-ref "refs/pushed/$BRANCH.pushed" "$COMMIT"
git update-ref -m "update by push" "refs/remotes/origin/$BRANCH" "$COMMIT"
git config --replace-all "branch.$BRANCH.remote" origin
git config --replace-all "branch.$BRANCH.merge" "$ref"
if [[ $outcome == =* ]]; then field status upToDate; else field status pushed; fi
scan
((dirty == 0)) || note "Uncommitted changes were not pushed (paths: $dirty). Call repository_commit, then push again."
read_head
read_base "$BRANCH"
[[ -z $operation ]] || note "A git $operation is unfinished, so its result was not pushed."
if [[ $base_ref != "refs/remotes/origin/$BRANCH" ]] && git merge-base --is-ancestor "$COMMIT" "$base_ref" 2>/dev/null; then
  note "This branch has no commits that ${base_ref#refs/*/} lacks, so there is nothing for a pull request yet."
fi
answer
