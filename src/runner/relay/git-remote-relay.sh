# Git's remote helper for repositories that need the server's credential.
remote=$1 url=$2
path=${url#*://*/}
path=${path%/}
path=${path%.git}
find_relay || { echo "$unreachable $url. Run the command again." >&2 && exit 1; }
set -f
for pattern in $patterns; do
  [[ ${path,,} == $pattern ]] || continue
  no_proxy=127.0.0.1 exec git -c "http.extraHeader=X-Relay-Key: $key" remote-http "$remote" "http://127.0.0.1:$port/$path.git"
done
exec git remote-http "$remote" "$url"
