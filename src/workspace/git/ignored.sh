# Ignored files and nested repositories belong to no branch: they are never overwritten, and they stay ignored.

write_carried() {
  local path special block=''
  for path; do
    for special in '\' '*' '?' '[' ' '; do path=${path//"$special"/"\\$special"}; done
    block+=/${path//[$'\r\n']/?}$'\n'
  done
  replace_file .git/info/exclude "$other_excludes${block:+$CARRIED_START$'\n'$block$CARRIED_END$'\n'}"
  read_carried
}

# Compares the tree $1, which the files now match, with the others, which they are about to. Sets $in_the_way to what
# git does not hold and would overwrite, and leaves what carry_ignored and the submodule step need to know.
compare_trees() {
  local from=$1 to entries summary i path file files
  local -A leaving
  declare -gA arriving_in=()
  in_the_way=() dropped_submodules=() rules_change='' same_submodules=1
  for to in "${@:2}"; do
    [[ $to != "$from" ]] || continue
    collect entries git diff-tree -r -z --no-renames --ignore-submodules=none "$from" "$to"
    summary=${entries[*]}
    [[ $summary != *.gitignore* ]] || rules_change=1
    [[ $summary != *[:\ ]160000\ * ]] || same_submodules=''
    [[ ${#ignored[@]}${#nested[@]} != 00 || $summary == *:160000\ * ]] || continue
    leaving=()
    for ((i = 0; i < ${#entries[@]}; i += 2)); do
      [[ ${entries[i]} == *D ]] || continue
      path=${entries[i + 1]}
      leaving[$path]=1
      [[ ${entries[i]} != :160000* || ! -e $path/.git ]] || dropped_submodules+=("$path/")
    done
    for ((i = 0; i < ${#entries[@]}; i += 2)); do
      [[ ${entries[i]} == *A || ${entries[i]} == :160000*T ]] || continue
      path=${entries[i + 1]}
      file=$path
      while [[ $file == */* ]]; do file=${file%/*} && arriving_in[$file/]=1; done
      if find_obstacle "$path"; then
        [[ -n ${leaving[$obstacle]-} ]] || in_the_way+=("$obstacle")
      elif [[ -L $path || (-e $path && ! -d $path) ]]; then
        in_the_way+=("$path")
      elif [[ -d $path && ${entries[i]:8:6} != 160000 ]]; then
        collect files find "./$path" ! -type d -print0
        for file in "${files[@]}"; do
          [[ -n ${leaving[${file#./}]-} ]] || { in_the_way+=("$path/") && break; }
        done
      fi
    done
  done
}

# A folder that the destination has files in is carried by its present contents, so that those files stay visible.
add_carried() {
  local path child
  for path; do
    if [[ -z ${arriving_in[$path]-} ]]; then
      to_carry+=("$path")
      continue
    fi
    for child in "$path"*; do
      if [[ -d $child && ! -L $child ]]; then add_carried "$child/"; else to_carry+=("$child"); fi
    done
  done
}

# Runs before any file changes, so that a crash never finds a secret unignored.
carry_ignored() {
  local to_carry=() repositories=("${nested[@]}" "${dropped_submodules[@]}")
  [[ -n $rules_change ]] || ((${#carried[@]} + ${#repositories[@]})) || return 0
  ignored+=("${repositories[@]}")
  add_carried "${ignored[@]}"
  ((${#to_carry[@]} + ${#carried[@]} == 0)) || write_carried "${to_carry[@]}"
}

# Keeps in the block only what this branch's own rules do not ignore.
prune_carried() {
  local matches i path kept=()
  ((${#carried[@]})) || return 0
  each "${!carried[@]}" | sed -z 's|^|./|; s|/$||' |
    git check-ignore -z --stdin --no-index --verbose --non-matching >"$scratch" || (($? == 1)) || return 0
  mapfile -td '' matches <"$scratch"
  for ((i = 0; i < ${#matches[@]}; i += 4)); do
    [[ ${matches[i]} != *.gitignore || ${matches[i + 2]} == '!'* ]] || continue
    path=${matches[i + 3]#./}
    [[ -n ${carried[$path]-} ]] || path+=/
    kept+=("$path")
  done
  write_carried "${kept[@]}"
}
