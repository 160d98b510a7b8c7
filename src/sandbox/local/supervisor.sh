# Runs one sandbox from the host, in the sandbox's folder and in a session of its own, so that it needs no server.
# Descriptor 3 is the listening socket and 4 the lock on `running`. It prints "ready" once the sandbox can be entered.
# The last four of these are empty for a sandbox that is to get no network from slirp4netns.
bwrap=$1 linger=$2 slirp=$3 nsenter=$4 nft=$5 rules=$6
shift 6
trap 'kill -KILL 0' EXIT

# Whatever the server inherited would otherwise be open inside.
for inherited in /proc/self/fd/*; do
  inherited=${inherited##*/}
  ((inherited > 4)) && exec {inherited}>&-
done

# Bubblewrap lends the host's own device files, whose modes the host's root could change. From a read-only mount they
# still open for writing. Only this new mount namespace sees the remount.
((EUID)) || guard=(unshare --map-root-user --mount sh -c 'mount -n -o remount,bind,ro /dev && exec "$@"' guard)

[[ -p stop ]] || mkfifo stop || exit
# Descriptor 6 reaches its end when bubblewrap exits, which is after the last process inside.
exec 6< <(exec -c "${guard[@]}" "$bwrap" --args 5 --info-fd 6 "$@" 4>&- 5<arguments 6>&1 2>&1)
exec 3>&- 7<>stop
while read -r -t 20 -u 6 line && [[ $line != ready ]]; do
  [[ $line =~ \"child-pid\":\ *([0-9]+) ]] && init=${BASH_REMATCH[1]}
  [[ $line == [{}\"]* ]] || errors+="$line "
done
[[ $line == ready ]] || { echo "$errors" >&2 && exit; }

raise_firewall() {
  "$nsenter" --target "$init" --user --net --preserve-credentials "$nft" "$rules" >network.log 2>&1
}
connect_network() {
  read -r -n 1 -t 10 < <(
    exec "$slirp" --configure --mtu 65520 --disable-host-loopback --exit-fd 6 --ready-fd 3 "$init" tap0 \
      3>&1 >network.log 2>&1
  )
}
go_offline() { echo "$1 ($(head -n 1 network.log))" >offline; }
if [[ $slirp ]]; then
  if ! raise_firewall; then
    go_offline "nft could not set up the firewall"
  elif ! connect_network; then
    go_offline "slirp4netns failed"
  fi
fi

# Sets `patience`: for how many seconds, with no server attached, the processes now inside keep the sandbox up.
count_processes() {
  local process name count=0
  for process in /proc/[0-9]*; do
    [[ $process/ns/pid -ef /proc/$init/ns/pid ]] || continue
    read -r -d '' name <"$process/cmdline"
    [[ $name == sandbox-job ]] && quiet=0
    ((count += 1))
  done
  # Two of them are the init and the acceptor.
  patience=$((count > 2 || linger < 5 ? linger : 5))
}

# Servers share the lock on `attached`. This returns holding it, so that none attaches to a sandbox that is ending.
await_idle() {
  local quiet=0 patience
  exec 8<attached
  # A sandbox whose folder was moved or deleted ends even while a job runs.
  while [[ $PWD -ef . ]]; do
    flock -n 8 || { quiet=0 && flock 8; }
    count_processes
    ((quiet++ >= patience)) && return
    flock -u 8
    read -r -t 1 -u 6
  done
}

mv -f socket.new socket || exit
# The server may be gone by now.
trap '' PIPE
echo ready
exec >/dev/null 2>&1

{ await_idle; echo >&7; read -r -u 6; } &
{ read -r -u 6; kill -KILL 0; } &
# This group ends with the init, so the pid is still the init's: none is ever stored, or signalled from outside.
read -r -u 7
kill -KILL "$init"
wait
