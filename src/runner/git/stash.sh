# All worktrees share one stash. In a command, `git stash pop` and its like mean the newest entry that is not another
# branch's. $other_branches has their names, between spaces.
git() {
  local entry ref subject own='' others=''
  [[ $1 == stash && ${2-} =~ ^(pop|apply|drop|show|clear)$ && ! " ${*:3}" =~ \ [^-] ]] || { command git "$@"; return; }
  while read -r ref subject; do
    entry=${subject%%:*}
    if [[ $other_branches == *" ${entry##* } "* ]]; then others=1; else own=${own:-$ref}; fi
  done < <(command git stash list --format='%gd %gs')
  if [[ -z $others ]]; then command git "$@"; elif [[ $own && $2 != clear ]]; then command git "$@" "$own"; else
    echo "That would take another branch's stash, which may be another chat's. Name the entry if you mean it:" >&2
    command git stash list >&2
    return 1
  fi
}
