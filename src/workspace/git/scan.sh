# Reads the state of the worktree, in one pass over its files.

CARRIED_START='# Ignored on an earlier branch. Delete a line to let repository_commit take that path.'
CARRIED_END='# End of the paths from earlier branches.'
declare -A carried=()

# Fills $carried with the paths of our block in .git/info/exclude, and $other_excludes with the rest of that file.
read_carried() {
  local line path inside=''
  carried=() other_excludes=''
  [[ -f .git/info/exclude ]] || return 0
  while IFS= read -r line || [[ -n $line ]]; do
    if [[ $line == "$CARRIED_START" ]]; then
      inside=1
    elif [[ $line == "$CARRIED_END" ]]; then
      inside=''
    elif [[ -n $inside && $line == /?* ]]; then
      IFS= read path <<<"${line#/}" # without -r, to drop the pattern's backslashes
      carried[$path]=1
    else
      other_excludes+=$line$'\n'
    fi
  done <.git/info/exclude
}

# A "!" line in .gitignore outranks .git/info/exclude, so git can call a carried path untracked.
is_carried() {
  local path=$1
  ((${#carried[@]})) || return 1
  until [[ -n ${carried[$path]-} ]]; do
    path=${path%/}
    [[ $path == */* ]] || return 1
    path=${path%/*}/
  done
}

# Sets $head (nothing before the first commit) and sorts the paths that match the arguments into arrays. $changed has
# the tracked ones that differ, each of which is also in $present or $absent, unless only the index lacks it.
scan() {
  local entries entry path
  head='' changed=() present=() absent=() unmerged=() untracked=() ignored=() nested=()
  read_carried
  collect entries git status --porcelain=v2 -z --branch --no-ahead-behind --no-renames --untracked-files=all \
    --ignored=matching --ignore-submodules=dirty -- "$@"
  for entry in "${entries[@]}"; do
    case $entry in
      '# branch.oid '[0-9a-f]*) head=${entry##* } ;;
      '! '*) ignored+=("${entry:2}") ;;
      '? '*)
        path=${entry:2}
        if is_carried "$path"; then
          ignored+=("$path")
        elif [[ $path == */ ]]; then
          nested+=("$path")
        else
          untracked+=("$path")
        fi
        ;;
      'u '*) unmerged+=("${entry#* * * * * * * * * * }") ;;
      '1 '*)
        path=${entry#* * * * * * * * }
        changed+=("$path")
        case ${entry:2:2} in
          ?D) absent+=("$path") ;;
          D.) ;;
          *) present+=("$path") ;;
        esac
        ;;
    esac
  done
  dirty=$((${#changed[@]} + ${#unmerged[@]} + ${#untracked[@]}))
}

# Sets $pathspecs from LITERAL_0, LITERAL_1 and so on.
read_paths() {
  local name
  pathspecs=()
  for name in "${!LITERAL_@}"; do
    pathspecs+=(":(literal)${!name}")
  done
}
