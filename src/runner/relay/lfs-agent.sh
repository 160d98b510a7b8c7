# Git LFS's transfer agent (docs/custom-transfers.md in git-lfs), of which it starts eight at a time. It hands each
# object's request to a runner, with what git-lfs knows of the repository, and prints the runner's answer.
LC_ALL=C
read -r init && echo '{}'
while read -r request && [[ $request =~ \"oid\":\"[0-9a-f]+\" ]]; do
  oid=${BASH_REMATCH[0]}
  settings=${settings:-$(git lfs env | grep -E '^(Endpoint|LocalGitDir|TempDir)')}
  body=$init$'\n'$request$'\n'$settings
  answer=$(find_relay && {
    printf 'POST /lfs HTTP/1.0\r\nX-Relay-Key: %s\r\nContent-Length: %d\r\n\r\n%s' "$key" "${#body}" "$body" >&3
    tail -n 1 <&3
  } 3<>"/dev/tcp/127.0.0.1/$port")
  [[ $answer == '{'* ]] || answer='{"event":"complete",'$oid',"error":{"code":1,"message":"'$unreachable' Git LFS. Run the command again."}}'
  printf '%s\n' "$answer"
done
