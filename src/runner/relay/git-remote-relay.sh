# Git's remote helper for repositories that need the server's credential. It finds a runner's port when it runs,
# since runners come and go. A line of a relay file is: port, key, then the patterns that the server allows.
remote=$1 url=$2
path=${url#*://*/}
path=${path%/}
path=${path%.git}
relays=("${0%/*}"/relays/*)
# Newest last. A workflow names its own runner, whose server is the one that expects its push.
if [[ $SANDBOX_RELAY ]]; then relays+=("$SANDBOX_RELAY"); fi

for ((index = ${#relays[@]} - 1; index >= 0; index--)); do
  { read -r port key patterns <"${relays[index]}" && : <>"/dev/tcp/127.0.0.1/$port"; } 2>/dev/null || continue
  set -f
  for pattern in $patterns; do
    [[ ${path,,} == $pattern ]] || continue
    no_proxy=127.0.0.1 exec git -c "http.extraHeader=X-Relay-Key: $key" remote-http "$remote" "http://127.0.0.1:$port/$path.git"
  done
  exec git remote-http "$remote" "$url"
done

echo "The MCP server is not connected to this sandbox, so git cannot reach $url. Run the command again." >&2
exit 1
