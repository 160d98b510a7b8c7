# Shows status and a diff that includes new files, without touching the index. Takes BRANCH, AGAINST and a literal path.

EMPTY_BLOB=e69de29bb2d1d6434b8b29ae775ad8c2e48c5391
export GIT_OPTIONAL_LOCKS=0
configure core.quotePath false
configure core.bigFileThreshold 8m

# Git is stopped by SIGPIPE once there is enough.
first_bytes() { "${@:2}" | head -c "$1" || (($? == 141)); }

read_head
read_paths
scan "${pathspecs[@]}"
from=${head:-$EMPTY_TREE} against=HEAD
if [[ $AGAINST == base ]]; then
  read_base "$BRANCH"
  from=$(git merge-base HEAD "$base_ref" 2>/dev/null) || from=$EMPTY_TREE
  against=${base_ref#refs/*/}
fi
field against "$against"
[[ $current == "$BRANCH" ]] || note "HEAD is ${current:+on }${current:-detached}, not on $BRANCH."
if [[ -n $operation ]]; then
  explain_operation
  note "A git $operation is unfinished. $way_out"
fi

status=$(git -c color.status=false status --short --no-branch --untracked-files=normal -- "${pathspecs[@]}" |
  sed -n '1,60p; 61s/.*/[More paths have changed.]/p')
note "${status:-No uncommitted changes.}"

if ((${#untracked[@]})); then
  rm -f "$scratch".index*
  [[ ! -f .git/index ]] || cp -p .git/index "$scratch.index"
  export GIT_INDEX_FILE=$scratch.index
  # An entry with no file times makes git read the file itself, so nothing has to be stored.
  each "${untracked[@]/#/100644 $EMPTY_BLOB$'\t'}" | git update-index -z --add --replace --index-info
fi
answer
echo
first_bytes 120000 git diff-index --patch --stat=120 --stat-count=60 --find-renames --no-color "$from" \
  -- "${pathspecs[@]}"
