# Opens both helpers. It finds a runner's port at each use, since runners come and go. A line of a relay file is: port,
# key, then the patterns that the server allows.
find_relay() {
  # Newest last. A workflow names its own runner, whose server is the one that expects its push.
  local index relays=("${0%/*}"/relays/* ${SANDBOX_RELAY:+"$SANDBOX_RELAY"})
  for ((index = ${#relays[@]} - 1; index >= 0; index--)); do
    { read -r port key patterns <"${relays[index]}" && : <>"/dev/tcp/127.0.0.1/$port"; } 2>/dev/null && return
  done
  return 1
}
unreachable="The MCP server is not connected to this sandbox, so git cannot reach"
